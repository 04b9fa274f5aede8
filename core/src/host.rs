use core::sync::atomic::{AtomicU64, Ordering};

use crate::Ticks;

/// Identifies a task: anything with a stack of its own, such as a thread or a coroutine.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[repr(transparent)]
pub struct TaskId(pub u64);

/// What a CPU is running. Each context can interrupt those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Context {
    /// Ordinary code.
    Task,
    /// An interrupt, exception or signal handler.
    Interrupt,
    /// A non-maskable interrupt handler.
    Nmi,
}

/// The host's clock. It is read exactly twice for each traced call.
pub trait Clock {
    /// The time. It must be safe to call from any context, and must not be traced.
    fn now() -> Ticks;
}

/// Atomicity against interrupts on one CPU, which costs far less than atomicity across CPUs.
pub trait LocalAtomics {
    /// Stores `new` if `word` holds `expected`, and says whether it did. Other CPUs only read
    /// `word`.
    #[inline(always)]
    fn compare_and_set(word: &AtomicU64, expected: u64, new: u64) -> bool {
        word.compare_exchange(expected, new, Ordering::Relaxed, Ordering::Relaxed).is_ok()
    }

    /// Adds `amount` to `word`, and returns what it held. Other CPUs only read `word`.
    #[inline(always)]
    fn fetch_add(word: &AtomicU64, amount: u64) -> u64 {
        word.fetch_add(amount, Ordering::Relaxed)
    }
}
