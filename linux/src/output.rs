//! A thread's lane, and what to do when it is full.

use core::sync::atomic::AtomicU32;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};

use fgraph_arch_x86_64::detour::keeping_sse;
use fgraph_arch_x86_64::{Cpu, Registers, saving_trampoline, set_tracing_on};
use fgraph_core::record::{Cell, Kind};
use fgraph_core::{Clock, TaskId};
use fgraph_graph::ring::{Mode, Ring};
use fgraph_session::{Header, Lane};

use crate::recording::calls_in_progress;
use crate::sys;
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

saving_trampoline!("fgraph_write_at_limit" => write_at_limit);

extern "C" fn write_at_limit(registers: &mut Registers) {
    keeping_sse(&mut || {
        if let Some(output) = Local::get().output() {
            output.write_record(
                Cell { stamp: registers.rdi as u64, word: registers.rsi as u64 },
                &[],
            );
        }
    });
}

impl Output {
    /// Writes a record of one cell. This is fit for the traced path.
    #[inline(always)]
    pub fn write(&self, cell: Cell) {
        if !self.ring.try_write::<Cpu>(cell, &[]) {
            core::hint::cold_path();
            // SAFETY: the function changes no register. An ordinary call would have the fast path
            // spill its own, whether or not the call is made.
            unsafe {
                core::arch::asm!("call fgraph_write_at_limit", in("rdi") cell.stamp, in("rsi") cell.word)
            };
        }
    }

    /// Writes any record, however long that takes. It may use SSE registers.
    pub fn write_record(&self, header: Cell, payload: &[Cell]) {
        let thread = Local::get().thread();
        let cells = 1 + payload.len();
        if self.ring.try_write::<Cpu>(header, payload) {
            return;
        }
        if self.header.mode() == Mode::OverwriteUnread {
            // A call is on the shadow stack both before its entry is written and after its exit is.
            if header.kind().and_then(Kind::end).is_some() {
                self.restate(thread);
            }
            self.ring.write::<Cpu>(Mode::OverwriteUnread, header, payload);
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

    fn wait_for_room(&self, thread: &Thread, cells: usize) {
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
    fn restate(&self, thread: &Thread) {
        let Some(task) = Local::get().task.get() else { return };
        let (id, tid) = thread.announced.get();
        let (header, payload) =
            Cell::switch(Cpu::now(), TaskId(id), self.lane.pid.load(Relaxed), tid);
        self.ring.write::<Cpu>(Mode::OverwriteUnread, header, &payload);
        for call in
            calls_in_progress(task, Kind::Ongoing).take(self.ring.capacity() / RESTATEMENT_PARTS)
        {
            self.ring.write::<Cpu>(Mode::OverwriteUnread, call, &[]);
        }
    }

    pub fn wake_recorder(&self) {
        self.header.doorbell.fetch_add(1, Release);
        sys::wake(&self.header.doorbell);
    }

    /// Wakes the recorder, and waits until `is_answered` accepts the value of `word`. Returns false
    /// if the recorder has gone.
    pub fn await_recorder(&self, word: &AtomicU32, is_answered: impl Fn(u32) -> bool) -> bool {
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
