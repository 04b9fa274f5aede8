//! What a user of the graph API writes.

use core::sync::atomic::AtomicU64;

use fgraph_core::CodeAddress;

use crate::filter::{Limits, Marks};
use crate::{Entry, Exit};

/// Two words that a user's entry callback can leave for its exit callback. They hold stale values
/// until written.
pub type FrameData = [AtomicU64; 2];

/// A user's callbacks and filters.
///
/// They run in whatever context made the call, interrupts and NMIs included, so they must not
/// block. Traced functions that they call are not traced.
pub trait GraphOps: Sync {
    /// A call has begun. Returns false to decline it: its exit is not reported, and its callees
    /// move up a level.
    ///
    /// Under a threshold or a caller filter this comes late, once the call has proved worth
    /// keeping, but still in order and with the time at which the call began.
    fn entry(&self, entry: &Entry, data: &FrameData) -> bool;

    /// A call that [`entry`](Self::entry) accepted has ended.
    fn exit(&self, exit: &Exit, data: &FrameData);

    /// A call went untraced because the task's shadow stack was full.
    fn overrun(&self) {}

    /// Whether a call's duration includes the time for which its task was switched out.
    fn counts_sleep(&self) -> bool {
        true
    }

    /// The depth and duration filters.
    fn limits(&self) -> Limits {
        Limits::NONE
    }

    /// What the function filters say about `function`.
    fn marks(&self, _function: CodeAddress) -> Marks {
        Marks::NONE
    }
}

/// A [`GraphOps`] in the form that [`Registry::register`](crate::Registry::register) takes.
///
/// It is a `static` because another CPU may still be inside a callback after it is unregistered.
pub struct GraphUser(pub(crate) &'static dyn GraphOps);

impl GraphUser {
    /// Wraps `ops`.
    pub const fn new(ops: &'static dyn GraphOps) -> Self {
        Self(ops)
    }
}
