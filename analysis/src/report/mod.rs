//! One row of figures for each function.

mod durations;

use std::collections::hash_map::Entry;
use std::io;

use fgraph_core::{End, Nanos, TaskId};
use foldhash::HashMap;

use crate::Trace;
use crate::calls::{Call, Gaps, Selection, Spot, Visitor};
use crate::file::FunctionId;
use durations::Durations;

/// The calls of all functions that have one name.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Row<'a> {
    /// The demangled name.
    pub name: &'a str,
    /// How many calls began.
    pub calls: u64,
    /// How many of them were unwound.
    pub unwound: u64,
    /// How many of them never ended.
    pub open: u64,
    /// The time within them. A call within another of its task counts once.
    pub total: Nanos,
    /// The time within them but outside their callees.
    pub self_time: Nanos,
    /// The shortest duration.
    pub min: Nanos,
    /// The median duration by nearest rank, within 1%.
    pub p50: Nanos,
    /// The 99th percentile by nearest rank, within 1%.
    pub p99: Nanos,
    /// The longest duration.
    pub max: Nanos,
    /// When the longest call began.
    pub max_start: Nanos,
    /// When the recorder stopped tracing the function, if it did. Later calls are not counted.
    pub throttled: Option<Nanos>,
}

/// The rows of the functions that `selection` keeps calls of, in the order of their definitions.
pub fn report<'a>(trace: &'a Trace, selection: &Selection) -> io::Result<(Vec<Row<'a>>, Gaps)> {
    let mut tallies = Tallies::default();
    let mut by_name = HashMap::default();
    for name in trace.names() {
        tallies.index.push(*by_name.entry(name).or_insert_with(|| {
            let row = Row { name, min: Nanos(u64::MAX), ..Row::default() };
            tallies.tallies.push(Tally { row, ..Tally::default() });
            tallies.tallies.len() - 1
        }));
    }
    for (function, time) in trace.throttled() {
        tallies.tallies[tallies.index[function.0 as usize]].row.throttled = Some(time);
    }
    let gaps = trace.walk(selection, &mut tallies)?;
    let called = tallies.tallies.into_iter().filter(|tally| tally.row.calls > 0);
    Ok((called.map(Tally::finish).collect(), gaps))
}

#[derive(Default)]
struct Tally<'a> {
    row: Row<'a>,
    durations: Durations,
    /// Open calls are counted by task, to tell recursion. One task's count is here, where it is
    /// quick to reach, and `guests` more are in [`Tallies::guest_calls`].
    host: TaskId,
    host_calls: u32,
    guests: u32,
}

impl<'a> Tally<'a> {
    fn finish(mut self) -> Row<'a> {
        let Row { calls, min, max, .. } = self.row;
        let [p50, p99] = [50, 99].map(|percent| {
            Nanos(self.durations.at_rank((calls * percent).div_ceil(100) - 1)).clamp(min, max)
        });
        Row { p50, p99, ..self.row }
    }
}

#[derive(Default)]
struct Tallies<'a> {
    /// For each function, its place in `tallies`.
    index: Vec<usize>,
    tallies: Vec<Tally<'a>>,
    guest_calls: HashMap<(TaskId, usize), u32>,
}

impl Visitor for Tallies<'_> {
    #[inline(always)]
    fn enter(&mut self, at: &Spot, function: FunctionId) -> io::Result<()> {
        let (task, index) = (at.place.task, self.index[function.0 as usize]);
        let tally = &mut self.tallies[index];
        if tally.host == task || (tally.host_calls == 0 && tally.guests == 0) {
            (tally.host, tally.host_calls) = (task, tally.host_calls + 1);
        } else {
            let calls = self.guest_calls.entry((task, index)).or_default();
            tally.guests += u32::from(*calls == 0);
            *calls += 1;
        }
        Ok(())
    }

    #[inline(always)]
    fn leave(&mut self, at: &Spot, call: &Call) -> io::Result<()> {
        let (task, index) = (at.place.task, self.index[call.function.0 as usize]);
        let tally = &mut self.tallies[index];
        let is_outermost = if tally.host == task {
            tally.host_calls -= 1;
            tally.host_calls == 0
        } else {
            let was_last = leave_as_guest(self.guest_calls.entry((task, index)));
            tally.guests -= u32::from(was_last);
            was_last
        };
        let row = &mut tally.row;
        row.calls += 1;
        row.unwound += u64::from(call.end == End::Unwound);
        row.open += u64::from(call.end == End::Open);
        row.total.0 = row.total.0.saturating_add(if is_outermost { call.duration.0 } else { 0 });
        row.self_time.0 = row.self_time.0.saturating_add(call.self_time.0);
        row.min = row.min.min(call.duration);
        if call.duration >= row.max {
            (row.max, row.max_start) = (call.duration, call.start);
        }
        tally.durations.add(call.duration.0);
        Ok(())
    }
}

/// Counts one open call less, and tells whether it was the last.
fn leave_as_guest<K>(calls: Entry<K, u32>) -> bool {
    match calls.and_modify(|calls| *calls -= 1) {
        Entry::Occupied(calls) if *calls.get() == 0 => calls.remove() == 0,
        _ => false,
    }
}
