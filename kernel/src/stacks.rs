//! The tracer's own stacks, which spare those of the kernel.
//!
//! They also tell which CPU is running, so the host is asked only once for each event.

use core::sync::atomic::Ordering::{Relaxed, SeqCst};
use core::sync::atomic::compiler_fence;

use fgraph_arch_x86_64::kernel::{on_stack, stack_pointer};

use crate::Error;
use crate::cpu::Cpu;
use crate::memory::Arena;

const STACK_SIZE: usize = 16 << 10;
/// The tracer, an exception inside it, and an NMI inside that.
const LEVELS: usize = 3;
pub const BYTES_PER_CPU: usize = LEVELS * STACK_SIZE;

/// The stacks of all CPUs, one after the other.
#[derive(Clone, Copy)]
pub struct Stacks {
    start: usize,
}

impl Stacks {
    pub fn new(arena: &mut Arena, cpus: usize) -> Result<Self, Error> {
        arena.stack(cpus * BYTES_PER_CPU).map(|start| Self { start })
    }

    /// Where the stacks of CPU `index` begin.
    pub fn of(self, index: usize) -> usize {
        self.start + index * BYTES_PER_CPU
    }

    /// The CPU whose stack is in use, or a number too high if it is none of these.
    #[inline(always)]
    pub fn owner(self) -> usize {
        stack_pointer().wrapping_sub(self.start) / BYTES_PER_CPU
    }
}

impl Cpu {
    pub fn is_in_tracer(&self) -> bool {
        self.stacks_in_use.load(Relaxed) != 0
    }

    /// Runs `work` on a stack of this CPU's, or in place if all are in use. Interrupts must be
    /// masked.
    #[inline(always)]
    pub fn on_own_stack<R>(&self, work: impl FnOnce() -> R) -> R {
        let level = self.stacks_in_use.load(Relaxed);
        self.stacks_in_use.store(level + 1, Relaxed);
        // An NMI that did not see the new level would take the same stack.
        compiler_fence(SeqCst);
        let top = if level < LEVELS { self.stacks + (level + 1) * STACK_SIZE } else { 0 };
        // SAFETY: the level is ours until we lower it.
        let result = unsafe { on_stack(top, work) };
        compiler_fence(SeqCst);
        self.stacks_in_use.store(level, Relaxed);
        result
    }
}
