//! Stands between cargo and each program that it runs, and has the program traced.

use std::ffi::OsString;
use std::path::Path;
use std::process::{Command, ExitCode};

use anyhow::Context;
use fgraph_symbols::Program;

use super::plan::Plan;
use super::{Options, replace_self};

pub const NAME: &str = "fgraph-runner";

/// `words` are the program and its arguments.
pub fn run(plan: Plan, words: &[OsString]) -> anyhow::Result<ExitCode> {
    let executable = words.first().context("cargo has named no program")?;
    // SAFETY: this process has only just begun, and has started no thread.
    unsafe { plan.withdraw() };
    let command = [&plan.runner, words].concat();
    if plan.runner_records {
        // Cargo has become this process, so signals and the exit status need no go-between.
        return Options::of(&plan)?.record(&plan, Program::find(executable)?, command, None);
    }
    let mut program = Command::new(&command[0]);
    // Doctests that are merged into one executable each run in a process of their own, if it knows
    // its path. rustdoc tells it only when there is no runner.
    if plan.runner.is_empty() && Path::new(executable).ends_with("rust_out") {
        program.env("RUSTDOC_DOCTEST_BIN_PATH", executable);
    }
    fgraph_recorder::join(program.args(&command[1..]));
    Err(replace_self(&mut program))
}
