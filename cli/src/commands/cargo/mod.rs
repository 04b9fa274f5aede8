//! `fgraph cargo`: build a Cargo project with trace sites, and record what cargo runs.
//!
//! Cargo stays in charge, so that flags, profiles, features and the programs' surroundings are what
//! they always are. fgraph stands in for two of its tools: the [`wrapper`] adds sites to the crates
//! that are to have them, and the [`runner`] has each program traced. Both read a [`Plan`].

mod arguments;
mod build;
mod plan;
mod project;
mod runner;
mod wrapper;

use std::ffi::OsString;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{Command, ExitCode, ExitStatus};
use std::{fmt, mem};

use anyhow::{anyhow, bail};
use fgraph_recorder::Destination;
use fgraph_symbols::{Crates, Program};

use self::arguments::{Action, Arguments};
use self::plan::Plan;
use self::project::Project;
use crate::reading::warn;
use crate::recording::{Built, Output, RecordingOptions, exit_code};
use crate::terminal;

/// The crates of the standard library whose generic code gets compiled into a program's.
const STANDARD: [&str; 7] = ["__rustc", "alloc", "core", "hashbrown", "proc_macro", "std", "test"];

/// Build a Rust project with trace sites, and record its run, tests or benchmarks
#[derive(clap::Args)]
#[command(
    override_usage = "fgraph cargo [OPTIONS] [+TOOLCHAIN] run|test|bench|build [CARGO ARGS]...",
    mut_arg("command", |it| it
        .value_name("COMMAND")
        .value_hint(clap::ValueHint::Other)
        .help("run, test, bench or build, and what cargo takes after it")),
    after_help = "\
fgraph's options go before the command, and cargo's after it. The build has a folder of its own,
target/fgraph. All test executables go into one trace.

Examples:
  fgraph cargo run -- input.txt && fgraph replay
  fgraph cargo -F parse -D 3 test --lib empty_input
  fgraph cargo --deps=regex -t 10us run --release"
)]
pub struct Options {
    #[command(flatten)]
    output: Output,

    /// Also trace the dependencies: all, or those listed
    #[arg(long, value_name = "CRATE,...", num_args = 0..=1, require_equals = true)]
    #[arg(value_delimiter = ',', action = clap::ArgAction::Append)]
    deps: Option<Vec<String>>,

    /// Also trace the standard library's generic functions, such as Vec::push
    #[arg(long)]
    std: bool,

    #[command(flatten)]
    recording: RecordingOptions,
}

/// Cargo has failed, and has said why.
#[derive(Debug)]
struct CargoFailed(ExitStatus);

pub fn run(options: Options) -> anyhow::Result<ExitCode> {
    build_and_record(options).or_else(|error| {
        let CargoFailed(status) = error.downcast()?;
        let code = status.code().or(status.signal().map(|signal| 128 + signal));
        Ok(ExitCode::from(code.unwrap_or(1) as u8))
    })
}

/// Does the work of the tool that cargo has taken this process for, if it has.
pub fn stand_in(arguments: &[OsString]) -> Option<anyhow::Result<ExitCode>> {
    let (own, rest) = arguments.split_first()?;
    match Path::new(own).file_name()?.to_str()? {
        wrapper::NAME => Some(Plan::receive().and_then(|plan| wrapper::run(&plan, own, rest))),
        runner::NAME => Some(Plan::receive().and_then(|plan| runner::run(plan, rest))),
        _ => None,
    }
}

fn build_and_record(options: Options) -> anyhow::Result<ExitCode> {
    let arguments = Arguments::parse(&options.recording.command)?;
    if arguments.has("--help") || arguments.has("-h") {
        return Err(replace_self(arguments.cargo(arguments.action.name()).arg("--help")));
    }
    let project = Project::find(&arguments, options.deps.is_some())?;
    let mut cargo = project.cargo(&arguments)?;
    cargo.args(&arguments.words);
    // The runner records the one program of `cargo run` by itself.
    if matches!(arguments.action, Action::Run | Action::Build) || arguments.has("--no-run") {
        return Err(replace_self(&mut cargo));
    }
    let executables = build::executables(project.cargo(&arguments)?, &arguments)?;
    let mut programs = executables.iter().map(Program::find);
    // A library may have only doctests, which do not exist until they run.
    let mut program = programs.next().unwrap_or_else(|| Program::find("/proc/self/exe"))?;
    programs.try_for_each(|other| other.map(|other| program.absorb(other)))?;
    let command = ["cargo".into()].into_iter().chain(options.recording.command.clone()).collect();
    options.record(&project.plan, program, command, Some(cargo))
}

impl Options {
    /// The options of the `fgraph cargo` that has made `plan`.
    fn of(plan: &Plan) -> anyhow::Result<Self> {
        match crate::arguments::parse(plan.arguments.clone()).0? {
            super::Command::Cargo(options) => Ok(options),
            _ => bail!("the plan is not that of `fgraph cargo`"),
        }
    }

    fn record(
        mut self,
        plan: &Plan,
        mut program: Program,
        command: Vec<OsString>,
        launcher: Option<Command>,
    ) -> anyhow::Result<ExitCode> {
        let crates = self.crates(plan);
        program.keep_crates(&crates);
        warn(self.named_deps().filter(|name| !has_crate(&program, name)).map(|name| {
            format!("--deps: no function is of a crate `{name}`; is it unused, or all inlined?")
        }));
        self.recording.command = command;
        let (built, file) = (Built { program, crates, launcher }, self.output.path);
        let mut outcome =
            self.recording.record_built(Some(built), Destination::Path(file.clone()))?;
        warn(mem::take(&mut outcome.warnings));
        if outcome.had_sites && outcome.failure.is_none() {
            let file = file.display();
            terminal::tell(format_args!("saved {file}, for `fgraph replay` or `fgraph report`"));
        }
        exit_code(outcome)
    }

    fn crates(&self, plan: &Plan) -> Crates {
        let standard = STANDARD.into_iter().map(String::from);
        if self.deps.as_ref().is_some_and(Vec::is_empty) {
            let is_left_out = |name: &String| !self.std && !plan.members.contains(name);
            return Crates::Except(standard.filter(is_left_out).collect());
        }
        let others = self.named_deps().chain(standard.filter(|_| self.std));
        Crates::Only(plan.members.iter().cloned().chain(others).collect())
    }

    fn named_deps(&self) -> impl Iterator<Item = String> {
        self.deps.iter().flatten().map(|name| crate_name(name.trim()))
    }
}

/// How a package or a target is spelled in paths.
fn crate_name(name: &str) -> String {
    name.replace('-', "_")
}

fn has_crate(program: &Program, name: &str) -> bool {
    let path = format!("{name}::");
    let mut functions = program.images().iter().flat_map(|image| image.traceable());
    functions.any(|function| function.name().contains(&path))
}

/// Becomes `command`, and returns only with the reason why it cannot.
fn replace_self(command: &mut Command) -> anyhow::Error {
    let error = command.exec();
    anyhow!("cannot run {}: {error}", command.get_program().display())
}

impl fmt::Display for CargoFailed {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "cargo has failed ({})", self.0)
    }
}

impl std::error::Error for CargoFailed {}
