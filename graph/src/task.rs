use fgraph_shadow_stack::{Frame, ShadowStack};

use crate::guard::Guard;

/// A task's tracing state, with notes `N` in each frame.
///
/// The host keeps one for each task, declared with an array for `F`; a reference to it coerces to
/// `&Task<N>`. All zeroes is a new task.
#[derive(Debug)]
#[repr(C)]
pub struct Task<N, F: ?Sized = [Frame<N>]> {
    pub(crate) guard: Guard,
    stack: ShadowStack<N, F>,
}

impl<N, const CAPACITY: usize> Task<N, [Frame<N>; CAPACITY]> {
    /// A task that can have a call in progress in each of the empty `frames`.
    pub const fn new(frames: [Frame<N>; CAPACITY]) -> Self {
        Self { guard: Guard::new(), stack: ShadowStack::new(frames) }
    }
}

impl<N> Task<N> {
    /// The task's calls in progress.
    #[inline]
    pub fn stack(&self) -> &ShadowStack<N> {
        &self.stack
    }

    /// Whether the tracer is at work on one of the task's calls.
    #[inline]
    pub fn is_in_tracer(&self) -> bool {
        self.guard.is_held_at_all()
    }
}
