//! The lock of the control path.

use core::cell::UnsafeCell;
use core::sync::atomic::AtomicBool;
use core::sync::atomic::Ordering::{Acquire, Release};

use crate::Error;
use crate::tasks::untraced;

/// A lock that never waits, since its holder may be the very code that was interrupted.
pub struct Lock<T> {
    is_held: AtomicBool,
    value: UnsafeCell<T>,
}

// SAFETY: `is_held` lets one caller at a time reach the value.
unsafe impl<T: Send> Sync for Lock<T> {}

impl<T> Lock<T> {
    pub const fn new(value: T) -> Self {
        Self { is_held: AtomicBool::new(false), value: UnsafeCell::new(value) }
    }

    /// Runs `work` on the value. What it calls of the kernel, such as the console, is not traced.
    pub fn with<R>(&self, work: impl FnOnce(&mut T) -> Result<R, Error>) -> Result<R, Error> {
        if self.is_held.swap(true, Acquire) {
            return Err(Error::BUSY);
        }
        // SAFETY: the lock is ours.
        let result = untraced(|| work(unsafe { &mut *self.value.get() }));
        self.is_held.store(false, Release);
        result
    }

    /// Takes the lock away from its holder.
    ///
    /// # Safety
    ///
    /// The holder must never run again.
    pub unsafe fn break_open(&self) {
        self.is_held.store(false, Release);
    }
}
