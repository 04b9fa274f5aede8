use fgraph_core::record::{Cell, Kind};

use super::sync::Ordering::{AcqRel, Acquire, Relaxed};
use super::{EVICTING, Ring};

/// Whole records taken from a ring.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Batch<'b> {
    /// How many records were lost before these. Other losses are among the cells, as
    /// [`Kind::Lost`] records.
    pub lost: u64,
    /// The records, for [`records`](fgraph_core::record::records) to split.
    pub cells: &'b [Cell],
}

impl Batch<'_> {
    /// Whether the ring had nothing to say.
    pub fn is_empty(&self) -> bool {
        self.lost == 0 && self.cells.is_empty()
    }
}

impl Ring<'_> {
    /// Takes the oldest records, as many as are complete and fit in `buffer`. It must have room
    /// for the longest record, which is at most [`MAX_RECORD_CELLS`](super::MAX_RECORD_CELLS).
    pub fn read(self, buffer: &mut [Cell]) -> Batch<'_> {
        self.take(buffer, |tail| tail & EVICTING == 0, |position| self.get(position))
    }

    /// As [`read`](Self::read), for when the writer has stopped for good, perhaps in mid-write.
    pub fn read_remains(self, buffer: &mut [Cell]) -> Batch<'_> {
        let head = self.position();
        self.take(buffer, |_| true, |position| self.get_or_pad(position, head))
    }

    /// Copies what the ring holds, or the oldest part of it that fits in `buffer`, and leaves it
    /// there. The writer may go on meanwhile.
    pub fn snapshot(self, buffer: &mut [Cell]) -> Batch<'_> {
        let shared = &self.state.shared;
        let start = shared.tail.load(Acquire) & !EVICTING;
        let head = self.position();
        let length = copy_records(buffer, |index| self.get_or_pad(start + index as u64, head));
        let overwritten = (shared.tail.load(Acquire) & !EVICTING).saturating_sub(start);
        let cells = buffer.get(overwritten as usize..length).unwrap_or_default();
        Batch { lost: shared.evicted.load(Relaxed), cells }
    }

    fn get_or_pad(self, position: u64, head: u64) -> Option<Cell> {
        (position < head).then(|| self.get(position).unwrap_or_default())
    }

    #[inline]
    fn take(
        self,
        buffer: &mut [Cell],
        may_read: impl Fn(u64) -> bool,
        cell_at: impl Fn(u64) -> Option<Cell>,
    ) -> Batch<'_> {
        let shared = &self.state.shared;
        let mut lost = 0;
        let length = loop {
            let tail = shared.tail.load(Acquire);
            if !may_read(tail) {
                break 0;
            }
            lost += shared.evicted.swap(0, Acquire);
            let start = tail & !EVICTING;
            let length = copy_records(buffer, |index| cell_at(start + index as u64));
            // Failing means that the writer has evicted what we copied, perhaps as we copied it.
            if shared.tail.compare_exchange(tail, start + length as u64, AcqRel, Relaxed).is_ok() {
                // With the ring drained, no later record may come to report the last drops.
                if length == 0 && self.state.dropped.load(Relaxed) != 0 && start == self.position()
                {
                    lost += self.state.dropped.swap(0, Relaxed);
                }
                break length;
            }
        };
        Batch { lost, cells: &buffer[..length] }
    }
}

/// Fills `buffer` with whole records, and returns how many cells they have.
#[inline]
pub(super) fn copy_records(buffer: &mut [Cell], cell_at: impl Fn(usize) -> Option<Cell>) -> usize {
    for (index, place) in buffer.iter_mut().enumerate() {
        let Some(cell) = cell_at(index) else { return index };
        *place = cell;
    }
    if cell_at(buffer.len()).is_some_and(|next| next.is(Kind::Payload)) {
        return buffer.iter().rposition(|cell| !cell.is(Kind::Payload)).unwrap_or(0);
    }
    buffer.len()
}
