//! A task's calls in progress, kept in storage that the host supplies.
//!
//! ```text
//!   machine stack                      shadow stack
//!  |     ...           |              | 0  slot, return address, function, notes |
//!  | return_to_handler | <----------- | 1  slot, return address, function, notes |
//!  |     locals        |              | 2  (empty: a push or pop is under way)   |
//!  |     ...           |     depth -> | 3  (empty)                               |
//! ```
//!
//! Only its task changes a stack, but an interrupt can run that task's code between any two
//! stores. Three rules make that safe:
//!
//! - A push raises the depth before it fills the frame, so an interrupt pushes above it.
//! - A pop empties the frame before it lowers the depth, so no stale frame ever reappears.
//! - Lookups skip empty frames.
//!
//! Every field is an atomic accessed with relaxed ordering, which compiles to plain moves.

#![no_std]
#![deny(unsafe_code)]

mod frame;
mod stack;

pub use frame::{Call, Frame};
pub use stack::{Position, ShadowStack};
