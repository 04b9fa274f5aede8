//! `fgraph replay`: the call graph as Linux's function_graph tracer prints it.

mod graph;

use std::io;
use std::process::ExitCode;

use crate::filters::FilterOptions;
use crate::reading::Input;
pub use graph::print_graph;

/// Print the call graph of a trace
#[derive(clap::Args)]
#[command(after_help = "\
The first column is the CPU in a kernel's trace, and a small number for each thread in a program's.

Examples:
  fgraph replay -D 3
  fgraph replay -F handle_request -t 100us --tail")]
pub struct Options {
    #[command(flatten)]
    input: Input,

    #[command(flatten)]
    view: View,

    #[command(flatten)]
    filters: FilterOptions,
}

/// How a graph is shown.
#[derive(clap::Args, Clone, Debug, Default)]
#[command(about = None, long_about = None)]
pub struct View {
    /// Begin each line with the seconds since the recording began
    #[arg(long, alias = "funcgraph-abstime")]
    abstime: bool,

    /// Name the thread on each line
    #[arg(long, alias = "funcgraph-proc")]
    proc: bool,

    /// Name the function at every closing brace
    #[arg(long, alias = "funcgraph-tail")]
    tail: bool,

    /// Show return values, where they were recorded
    #[arg(long, alias = "funcgraph-retval")]
    retval: bool,

    /// Show only these threads; `fgraph info` lists them
    #[arg(long, value_name = "TID", value_delimiter = ',')]
    tid: Vec<u32>,
}

pub fn run(options: Options) -> anyhow::Result<ExitCode> {
    let (trace, selection) = options.input.select(&options.filters)?;
    print_graph(&trace, &selection, &options.view, &mut io::stdout().lock())?;
    Ok(ExitCode::SUCCESS)
}
