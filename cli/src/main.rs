//! The `fgraph` command.

mod caveats;
mod commands;
mod drawing;
mod extras;
mod filters;
mod outline;
mod progress;
mod range;
mod reading;
mod recording;
mod records;
mod screen;
mod terminal;
mod text;
mod units;
mod values;

use std::ffi::OsString;
use std::process::ExitCode;
use std::{env, io};

use clap::Parser;
use fgraph_symbols::StartError;

use commands::Command;

/// The commands that exit with the status of the program that they run.
const RUNNING_COMMANDS: [&str; 2] = ["record", "run"];

/// Trace every function call of a program, and show the call graph with its timings.
#[derive(Parser)]
#[command(
    name = "fgraph",
    version,
    override_usage = "fgraph [OPTIONS] -- <PROG> [ARGS]...\n       fgraph <COMMAND> [OPTIONS]",
    after_help = "\
Examples:
  cc -O2 -fpatchable-function-entry=5 prog.c -o prog    Build a program with trace sites
  fgraph -- ./prog                                      Run it and print its call graph
  fgraph -F parse -D 3 -- ./prog                        Only parse(), three levels deep
  fgraph record -- ./prog && fgraph report              Record it, then see where the time went"
)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

/// The exit statuses of fgraph's own failures.
struct Statuses {
    failure: u8,
    wrong_usage: u8,
}

fn main() -> ExitCode {
    let arguments = with_default_command(env::args_os().collect());
    let runs_program =
        arguments.get(1).is_some_and(|word| RUNNING_COMMANDS.iter().any(|name| word == name));
    // A traced program may exit with 1 or 2 itself. Like `env` and `timeout`, keep out of its way.
    let statuses = match runs_program {
        true => Statuses { failure: 125, wrong_usage: 125 },
        false => Statuses { failure: 1, wrong_usage: 2 },
    };
    let command = match Arguments::try_parse_from(arguments) {
        Ok(Arguments { command }) => command,
        Err(error) => {
            // With its stream closed there is nowhere left to report to.
            _ = error.print();
            return ExitCode::from(if error.use_stderr() { statuses.wrong_usage } else { 0 });
        }
    };
    command.run().unwrap_or_else(|error| {
        if !runs_program && is_closed_pipe(&error) {
            return ExitCode::SUCCESS;
        }
        terminal::tell(format_args!("{error:#}"));
        ExitCode::from(match error.downcast_ref::<StartError>() {
            Some(error) if runs_program => error.exit_status(),
            _ if error.is::<fgraph_symbols::PatternError>() => statuses.wrong_usage,
            _ => statuses.failure,
        })
    })
}

/// Spells out the `run` that `fgraph [OPTIONS] -- PROG` and `fgraph ./PROG` leave out.
fn with_default_command(mut arguments: Vec<OsString>) -> Vec<OsString> {
    if let Some(first) = arguments.get(1).map(|word| word.to_string_lossy())
        && (first.starts_with('-') || first.contains('/'))
        && !matches!(&*first, "-h" | "--help" | "-V" | "--version")
    {
        arguments.insert(1, "run".into());
    }
    arguments
}

/// Whether the reader of our output has left, as `head` does once it has enough.
fn is_closed_pipe(error: &anyhow::Error) -> bool {
    let mut causes = error.chain().filter_map(|cause| cause.downcast_ref::<io::Error>());
    causes.any(|cause| cause.kind() == io::ErrorKind::BrokenPipe)
}
