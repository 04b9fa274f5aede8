//! The function-graph engine.

#![no_std]
#![deny(unsafe_code)]

pub mod calls;
pub mod filter;
