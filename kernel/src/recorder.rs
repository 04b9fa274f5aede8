//! The function_graph and function tracers, which write to their CPU's ring.

use core::sync::atomic::AtomicBool;
use core::sync::atomic::Ordering::Relaxed;

use fgraph_core::record::{Cell, Kind};
use fgraph_core::{CodeAddress, Ticks};
use fgraph_graph::filter::{Limits, Marks};
use fgraph_graph::ring::Mode;
use fgraph_graph::{Entry, Exit, FrameData, GraphOps, GraphUser};
use fgraph_kernel_format::task_number;

use crate::FunctionCall;
use crate::cpu::Cpu;
use crate::filter::GLOBAL;
use crate::sites::Site;

/// A ring restates its task this many times a lap, in case the last statement is overwritten.
const ANNOUNCEMENTS_PER_LAP: usize = 32;

/// `tracing_on`.
pub static IS_RECORDING: AtomicBool = AtomicBool::new(true);
/// Whether `current_tracer` is `function`.
pub static TRACES_FUNCTIONS: AtomicBool = AtomicBool::new(false);
/// Whether a full ring drops its oldest records rather than the new one.
pub static OVERWRITES: AtomicBool = AtomicBool::new(true);
/// Whether a reader is going through the rings without taking anything, and needs them to stay.
pub static IS_HELD: AtomicBool = AtomicBool::new(false);

pub static GRAPH: GraphUser = GraphUser::new(&Recorder);

struct Recorder;

impl GraphOps for Recorder {
    /// Calls are followed even while recording is off, so that depths are right when it resumes.
    fn entry(&self, entry: &Entry, [is_recorded, _]: &FrameData) -> bool {
        let is_recording = IS_RECORDING.load(Relaxed);
        is_recorded.store(is_recording.into(), Relaxed);
        if is_recording {
            write(Cell::call(Kind::Entry, entry.time, entry.function, entry.depth), &[]);
        }
        true
    }

    fn exit(&self, exit: &Exit, [is_recorded, _]: &FrameData) {
        if is_recorded.load(Relaxed) != 0 {
            let header = Cell::call(Kind::ending(exit.end), exit.time, exit.function, exit.depth);
            write(header, &[Cell::payload(exit.duration.0, exit.value.0)]);
        }
    }

    fn overrun(&self) {
        write_now(|time| Cell::new(Kind::Lost, time, 1), &[]);
    }

    fn counts_sleep(&self) -> bool {
        GLOBAL.counts_sleep.load(Relaxed)
    }

    fn limits(&self) -> Limits {
        GLOBAL.limits()
    }

    fn marks(&self, function: CodeAddress) -> Marks {
        GLOBAL.marks(function)
    }
}

#[inline(always)]
pub fn traces_functions() -> bool {
    TRACES_FUNCTIONS.load(Relaxed)
}

#[inline(never)]
pub fn function_called(site: &Site, call: &FunctionCall) {
    if traces_functions() && GLOBAL.hooks(site) {
        let parent = Cell::payload(0, call.parent_ip.0 as u64);
        write_now(|time| Cell::call(Kind::Call, time, call.ip, 0), &[parent]);
    }
}

/// Writes a record of the present, if recording is on for the running code.
#[inline(always)]
pub fn write_now(header: impl FnOnce(Ticks) -> Cell, payload: &[Cell]) {
    Cpu::with_task(|cpu, task| {
        if IS_RECORDING.load(Relaxed) && GLOBAL.passes(cpu, task) {
            write(header(cpu.now()), payload);
        }
    });
}

/// Writes a record of the current task. Interrupts must be masked.
#[inline(always)]
pub fn write(header: Cell, payload: &[Cell]) {
    let Some(cpu) = Cpu::current() else { return };
    // If the announcement is lost, it counts for the record, which would have no owner.
    if cpu.ring.position() < cpu.announced_until.load(Relaxed) || announce(cpu) {
        offer(cpu, header, payload);
    }
}

/// Says whose the next records are.
#[inline(never)]
fn announce(cpu: &Cpu) -> bool {
    let Some(task) = cpu.task() else { return false };
    let (header, [numbers]) = Cell::switch(cpu.now(), task.id(), 0, task_number(task.id()));
    let is_written = offer(cpu, header, &[numbers, task.name()]);
    if is_written {
        let until = cpu.ring.position() + (cpu.ring.capacity() / ANNOUNCEMENTS_PER_LAP) as u64;
        cpu.announced_until.store(until, Relaxed);
    }
    is_written
}

#[inline(always)]
fn offer(cpu: &Cpu, header: Cell, payload: &[Cell]) -> bool {
    let overwrites = OVERWRITES.load(Relaxed) && !IS_HELD.load(Relaxed);
    let mode = if overwrites { Mode::Overwrite } else { Mode::Consume };
    cpu.written.fetch_add(1, Relaxed);
    let is_written = cpu.ring.write::<fgraph_arch_x86_64::Cpu>(mode, header, payload);
    if !is_written {
        // A reader that hears of a loss no longer trusts what it knew of the task.
        cpu.announced_until.store(0, Relaxed);
    }
    is_written
}
