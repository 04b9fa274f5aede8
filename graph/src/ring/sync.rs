//! The ring's atomics: the real ones, or loom's when it checks every interleaving.

#[cfg(not(loom))]
pub use core::sync::atomic::{AtomicU64, Ordering};

use fgraph_core::LocalAtomics;
#[cfg(loom)]
pub use loom::sync::atomic::{AtomicU64, Ordering};

#[cfg(not(loom))]
#[inline(always)]
pub fn compare_and_set<L: LocalAtomics>(word: &AtomicU64, expected: u64, new: u64) -> bool {
    L::compare_and_set(word, expected, new)
}

#[cfg(loom)]
pub fn compare_and_set<L: LocalAtomics>(word: &AtomicU64, expected: u64, new: u64) -> bool {
    word.compare_exchange(expected, new, Ordering::Relaxed, Ordering::Relaxed).is_ok()
}
