//! Typed arguments and results.

#![forbid(unsafe_code)]

mod json;
mod value;

pub use json::Json;
pub use value::{Named, Value, Values};
