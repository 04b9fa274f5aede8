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

#[cfg(not(loom))]
#[inline(always)]
pub fn fetch_add<L: LocalAtomics>(word: &AtomicU64, amount: u64) -> u64 {
    L::fetch_add(word, amount)
}

#[cfg(loom)]
pub fn fetch_add<L: LocalAtomics>(word: &AtomicU64, amount: u64) -> u64 {
    word.fetch_add(amount, Ordering::Relaxed)
}
