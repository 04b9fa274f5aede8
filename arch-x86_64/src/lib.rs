//! The x86_64 side of fgraph: trampolines, the clock, and the instructions at call sites.
//!
//! Assembly only saves, rejects and restores. A host joins it to an engine once, with
//! [`bind_engine!`], which emits the named symbols and makes only direct calls.

#![no_std]
#![cfg(target_arch = "x86_64")]

mod cpu;
#[cfg(target_feature = "sse2")]
pub mod detour;
#[cfg(target_feature = "sse2")]
pub mod forward;
#[cfg(feature = "kernel")]
pub mod kernel;
mod registers;
pub mod shortcuts;
pub mod site;
pub mod stubs;
mod switch;
pub mod thunk;
mod trampolines;

pub use cpu::Cpu;
pub use registers::Registers;
pub use switch::{is_tracing_on, set_tracing_on};

/// What the macros of this crate expand to. Not for use by hand.
#[doc(hidden)]
pub mod macro_support {
    pub use fgraph_core::{CodeAddress, Engine, ReturnSlot, SlotAddress};

    pub use crate::switch::TRACING_ON;
    pub use crate::trampolines::{enter, leave};
}
