//! One module for each command, with its `Options` and its `run`.

mod export;
mod info;
mod list;
mod replay;
mod report;

use std::process::ExitCode;

#[derive(clap::Subcommand)]
pub enum Command {
    Replay(replay::Options),
    Report(report::Options),
    Export(export::Options),
    Info(info::Options),
    List(list::Options),
}

impl Command {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        match self {
            Self::Replay(options) => replay::run(options),
            Self::Report(options) => report::run(options),
            Self::Export(options) => export::run(options),
            Self::Info(options) => info::run(options),
            Self::List(options) => list::run(options),
        }
    }
}
