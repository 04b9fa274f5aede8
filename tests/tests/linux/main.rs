//! The `fgraph` command on real programs, from real compilers. See `programs/README.md`.

mod build;
mod building;
mod cargo;
mod cases;
mod command;
mod debugger;
mod filters;
mod habits;
mod header;
mod inside;
mod libcalls;
mod losses;
mod markers;
mod process;
mod sandbox;
mod steering;
mod trace;
mod values;
mod views;
mod windows;
