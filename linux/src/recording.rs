//! The runtime's one observer: it filters calls and writes them to the thread's lane.

use core::sync::atomic::AtomicU32;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};

use fgraph_arch_x86_64::detour::keeping_sse;
use fgraph_arch_x86_64::{Cpu, set_tracing_on};
use fgraph_core::record::{Cell, Kind};
use fgraph_core::{Clock, TaskId, Ticks};
use fgraph_graph::calls::Ending;
use fgraph_graph::filter::{Limits, Marks, Scope};
use fgraph_graph::ring::{Mode, Ring};
use fgraph_graph::{Callbacks, Entry, Exit, Observer, Watch};
use fgraph_session::{Header, Lane};
use fgraph_shadow_stack::{Call, Position};

use crate::sys;
use crate::tasks::Task;
use crate::thread::{Local, Thread};

/// How often a waiting thread looks whether the recorder is still there.
const PATIENCE_NANOS: i64 = 20_000_000;
/// A flight recording spends at most one cell in this many on restating open calls.
const RESTATEMENT_PARTS: usize = 32;

/// A thread's lane.
#[derive(Clone, Copy)]
pub struct Output {
    pub ring: Ring<'static>,
    pub header: &'static Header,
    pub lane: &'static Lane,
}

/// Records one event in `thread`, of a function with `marks`.
#[derive(Clone, Copy)]
pub struct Recording {
    pub thread: &'static Thread,
    pub marks: Marks,
}

impl Recording {
    /// For an event that enters no function.
    #[inline(always)]
    pub fn of(thread: &'static Thread) -> Self {
        Self { thread, marks: Marks::NONE }
    }

    #[inline(always)]
    pub fn write(self, header: Cell) {
        let written = self
            .thread
            .output
            .get()
            .is_some_and(|output| output.ring.try_write::<Cpu>(header, &[]));
        if !written {
            write_at_limit(header.stamp, header.word);
        }
    }

    /// Says that what follows is in `task`, on the thread `tid` of the process `pid`.
    pub fn announce(self, time: Ticks, task: TaskId, pid: u32, tid: u32) {
        let (header, payload) = Cell::switch(time, task, pid, tid);
        if let Some(output) = self.thread.output.get() {
            output.write(self.thread, header, &payload);
        }
        self.thread.announced.set((task.0, tid));
    }
}

/// The calls in progress in `task`, outermost first, as records of `kind`.
pub fn calls_in_progress(task: &Task, kind: Kind) -> impl Iterator<Item = Cell> {
    let frames = task.stack().top().frames().iter().filter(|frame| !frame.is_empty());
    let entries = frames.filter_map(|frame| frame.notes.told(frame));
    entries.map(move |entry| Cell::call(kind, entry.time, entry.function, entry.depth))
}

#[cold]
#[inline(never)]
fn write_at_limit(stamp: u64, word: u64) {
    keeping_sse(&mut || {
        let thread = Local::get().thread();
        if let Some(output) = thread.output.get() {
            output.write(thread, Cell { stamp, word }, &[]);
        }
    });
}

impl Output {
    /// Writes a record, however long that takes.
    fn write(self, thread: &Thread, header: Cell, payload: &[Cell]) {
        let cells = 1 + payload.len();
        if self.ring.try_write::<Cpu>(header, payload) {
            return;
        }
        if self.header.mode() == Mode::Overwrite {
            // A call is on the shadow stack both before its entry is written and after its exit is.
            if header.kind().and_then(Kind::end).is_some() {
                self.restate(thread);
            }
            self.ring.write::<Cpu>(Mode::Overwrite, header, payload);
            if header.is(Kind::Entry) {
                self.restate(thread);
            }
            return;
        }
        while !self.ring.try_write::<Cpu>(header, payload) {
            if !self.header.has_recorder() {
                return set_tracing_on(false);
            }
            if !self.ring.make_room(Mode::Consume, cells) {
                self.wait_for_room(thread, cells);
            }
        }
    }

    fn wait_for_room(self, thread: &Thread, cells: usize) {
        let began = Cpu::now();
        let will_resume = thread.interrupted_at.get().is_some();
        self.ring.fill_hole(if will_resume {
            Cell::new(Kind::Lost, began, 1)
        } else {
            Cell::default()
        });
        self.lane.waiting.swap(1, SeqCst);
        // The recorder may have made room just before it could see the flag.
        if !self.ring.make_room(Mode::Consume, cells) {
            self.wake_recorder();
            sys::wait(&self.lane.waiting, 1, PATIENCE_NANOS);
        }
        self.lane.waited.fetch_add(Cpu::now().since(began).0, Relaxed);
    }

    /// Restates the task and its open calls, so that a snapshot can begin here.
    fn restate(self, thread: &Thread) {
        let Some(task) = Local::get().task.get() else { return };
        let (id, tid) = thread.announced.get();
        let (header, payload) =
            Cell::switch(Cpu::now(), TaskId(id), self.lane.pid.load(Relaxed), tid);
        self.ring.write::<Cpu>(Mode::Overwrite, header, &payload);
        for call in
            calls_in_progress(task, Kind::Ongoing).take(self.ring.capacity() / RESTATEMENT_PARTS)
        {
            self.ring.write::<Cpu>(Mode::Overwrite, call, &[]);
        }
    }

    pub fn wake_recorder(self) {
        self.header.doorbell.fetch_add(1, Release);
        sys::wake(&self.header.doorbell);
    }

    /// Wakes the recorder, and waits until `is_answered` accepts the value of `word`. Returns false
    /// if the recorder has gone.
    pub fn await_recorder(self, word: &AtomicU32, is_answered: impl Fn(u32) -> bool) -> bool {
        self.wake_recorder();
        while self.header.has_recorder() {
            let value = word.load(Acquire);
            if is_answered(value) {
                return true;
            }
            sys::wait(word, value, PATIENCE_NANOS);
        }
        false
    }
}

impl Observer for Recording {
    type Notes = Watch;

    #[inline(always)]
    fn now(&self) -> Ticks {
        Cpu::now()
    }

    #[inline(always)]
    fn admit(&self, _: &Call, parent: Option<&Watch>, watch: &Watch) -> bool {
        watch.admit(self.limits(), parent.map_or(Scope::OUTSIDE, Watch::scope), self.marks)
    }

    #[inline(always)]
    fn entered(&self, top: Position<'_, Watch>, call: &Call, now: Ticks) -> bool {
        Watch::enter(self, top, call, now)
    }

    #[inline(always)]
    fn leaving(&self, top: Position<'_, Watch>, ending: Ending) {
        Watch::leave(self, top, ending);
    }

    #[inline(always)]
    fn overran(&self) {
        let lost = Cell::new(Kind::Lost, Cpu::now(), 1);
        write_at_limit(lost.stamp, lost.word);
    }
}

impl Callbacks<Watch> for Recording {
    /// The recorder applies the threshold and the caller filter, for only it outlives a crash.
    const DEFERS: bool = false;

    #[inline(always)]
    fn watch<'n>(&self, watch: &'n Watch) -> Option<&'n Watch> {
        Some(watch)
    }

    #[inline(always)]
    fn limits(&self) -> Limits {
        let depth = self
            .thread
            .output
            .get()
            .map_or(0, |output| output.header.max_graph_depth.0.load(Relaxed));
        Limits { max_graph_depth: depth, ..Limits::NONE }
    }

    #[inline(always)]
    fn entry(&self, entry: &Entry, _: &Watch) -> bool {
        self.write(Cell::call(Kind::Entry, entry.time, entry.function, entry.depth));
        true
    }

    #[inline(always)]
    fn exit(&self, exit: &Exit, _: &Watch) {
        self.write(Cell::call(Kind::ending(exit.end), exit.time, exit.function, exit.depth));
    }
}
