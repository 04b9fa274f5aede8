//! The text of Linux's function_graph tracer, written without allocating.
//!
//! [`Style`] writes single lines. [`Renderer`] turns each CPU's entries and exits into those
//! lines: it folds leaves, announces task switches, and names the closing braces that need it.
//!
//! ```
//! use core::fmt::Display;
//! use fgraph_core::Nanos;
//! use fgraph_graph::render::{Column, Names, Outcome, Position, Renderer, Style, TaskName};
//!
//! struct Symbols;
//! impl Names for Symbols {
//!     fn function(&self, function: u64) -> impl Display {
//!         ["main", "work"][function as usize]
//!     }
//!     fn task(&self, task: u64) -> TaskName<'_> {
//!         TaskName { name: "init", id: task }
//!     }
//! }
//!
//! let mut renderer = Renderer { out: String::new(), names: Symbols, style: Style::default() };
//! let mut cpu = Column::new(0);
//! let at = |time, depth| Position { time: Nanos(time), task: 1, depth };
//! renderer.entry(&mut cpu, at(0, 0), 0)?;
//! renderer.entry(&mut cpu, at(100, 1), 1)?;
//! renderer.exit(&mut cpu, at(350, 1), 1, Outcome::returned(Nanos(250)))?;
//! renderer.exit(&mut cpu, at(12_000, 0), 0, Outcome::returned(Nanos(12_000)))?;
//! renderer.flush(&mut cpu)?;
//! assert!(renderer.out.lines().eq([
//!     " 0)               |  main() {",
//!     " 0)   0.250 us    |    work();",
//!     " 0) + 12.000 us   |  }",
//! ]));
//! # core::fmt::Result::Ok(())
//! ```

mod fields;
mod fold;
mod line;

pub use fields::{TaskName, end_name};
pub use fold::{Column, Names, Position, Renderer};
pub use line::{Details, Line, Origin, Outcome, Style};
