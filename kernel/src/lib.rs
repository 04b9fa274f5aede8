//! Function-graph tracing for any x86_64 kernel. `docs/kernel-porting.md` leads through a port.
//!
//! The kernel lends this crate memory and a way to tell its CPUs apart, and reports task switches
//! and interrupts. Nothing else is assumed: no allocator, no GS, no thread-local storage.
//!
//! ```no_run
//! use fgraph_kernel::Host;
//! # fn cpu_index() -> Option<usize> { Some(0) }
//! # let mut console = String::new();
//!
//! static mut MEMORY: [u8; 4 << 20] = [0; _];
//! let host = Host { cpus: 2, cpu: cpu_index, ..Host::DEFAULT };
//! // SAFETY: the other CPU has not started, and nothing else uses the memory.
//! unsafe { fgraph_kernel::init(host, &raw mut MEMORY) }?;
//!
//! fgraph_kernel::control("max_graph_depth=3 current_tracer=function_graph", &mut console)?;
//! // The kernel runs for a while.
//! fgraph_kernel::control("tracing_on=0 trace", &mut console)?;
//! # Ok::<(), fgraph_kernel::Error>(())
//! ```
//!
//! A call passes from the trampolines through `engine`, then each user's `filter`, to `recorder`,
//! `profiler` and `users`; one whose registers matter goes by way of `steering`. That path runs on
//! a stack of its own with interrupts masked, and takes no lock. The hooks are safe in any context,
//! and do nothing before [`init`]. Everything that changes settings or reads the trace belongs to
//! the control path, which has locks and never waits for them.

#![no_std]
#![cfg(target_arch = "x86_64")]

mod control;
mod cpu;
mod engine;
mod error;
mod events;
mod fault;
mod filter;
mod host;
mod interrupts;
mod loaded;
mod lock;
mod markers;
mod memory;
mod modules;
mod profiler;
mod read;
mod recorder;
mod setup;
mod sites;
mod stacks;
mod steering;
mod tasks;
mod triggers;
mod unwind;
mod users;

pub use control::{control, read_file, write_file};
pub use error::Error;
pub use events::{comment, syscall_enter, syscall_exit};
pub use fgraph_core::{CodeAddress, End, ReturnValue, SlotAddress, TaskId, Ticks};
pub use fgraph_graph::{Entry, Exit, FrameData, GraphOps};
pub use fgraph_kernel_format::{Event, Text, Variables};
pub use host::Host;
pub use interrupts::{interrupt_enter, interrupt_exit, nmi_enter, nmi_exit};
pub use modules::{Module, symbol_name};
pub use read::{Stamp, Statistics, read_events, statistics, write_last_calls};
pub use setup::{cpu_online, init};
pub use steering::alterations::{force_return, redirect, restore, set_argument};
pub use steering::{Entering, Register, RegisterOps, Returning};
pub use tasks::{task_create, task_exit, task_idle, task_rename, task_switch, task_unwind};
pub use unwind::{original_return_address, traced_calls};
pub use users::{FunctionCall, FunctionOps, User};
