//! Writing, reading and summarising trace files.

#![forbid(unsafe_code)]

#[expect(dead_code, reason = "nothing decodes a whole file yet")]
pub mod file;
