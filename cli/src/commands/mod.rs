//! One module for each command, with its `Options` and its `run`.

mod list;

use std::process::ExitCode;

#[derive(clap::Subcommand)]
pub enum Command {
    List(list::Options),
}

impl Command {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        match self {
            Self::List(options) => list::run(options),
        }
    }
}
