//! Reading a ring piece by piece, without taking anything from it.

use fgraph_core::record::Cell;

use super::reader::copy_records;
use super::sync::Ordering::{Acquire, Relaxed};
use super::{Batch, EVICTING, Ring};

/// How far [`Ring::peek`] has come. The default, which is all zeroes, is at the oldest record.
#[derive(Clone, Copy, Debug, Default)]
pub struct Bookmark {
    position: u64,
    /// The losses that have been reported so far.
    evicted: u64,
    dropped: u64,
}

impl Ring<'_> {
    /// As [`read`](Self::read), but from `bookmark` on, and leaving the records where they are.
    /// Nothing may `read` meanwhile. If the writer evicts meanwhile, the count of lost records
    /// includes those that were peeked at in time.
    pub fn peek<'b>(self, bookmark: &mut Bookmark, buffer: &'b mut [Cell]) -> Batch<'b> {
        let shared = &self.state.shared;
        let tail = || shared.tail.load(Acquire) & !EVICTING;
        let length = loop {
            let start = bookmark.position.max(tail());
            let length = copy_records(buffer, |index| self.get(start + index as u64));
            if tail() <= start {
                bookmark.position = start + length as u64;
                break length;
            }
        };
        let news = |told: &mut u64, now: u64| now.saturating_sub(core::mem::replace(told, now));
        let mut lost = news(&mut bookmark.evicted, shared.evicted.load(Acquire));
        if length == 0 && bookmark.position == self.position() {
            lost += news(&mut bookmark.dropped, self.state.dropped.load(Relaxed));
        }
        Batch { lost, cells: &buffer[..length] }
    }
}
