//! The formats that a traced kernel shares with the tools outside it.
//!
//! - An [`Event`] is what a kernel's record says.
//! - A [`dump`] carries records out of the kernel, as lines of text.
//! - A [`symbols`] table carries the names of functions into it.

#![no_std]
#![forbid(unsafe_code)]

pub mod dump;
mod event;
pub mod symbols;
mod text;

pub use event::{Event, MAX_PAYLOAD_CELLS, idle_task, task_number};
pub use text::{BYTES_PER_CELL, MAX_TEXT, Text, pack};
