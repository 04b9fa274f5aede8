//! `fgraph replay`: the call graph as Linux's function_graph tracer prints it.

mod absences;
mod graph;
mod repeats;
mod sink;

use std::io;
use std::process::ExitCode;

use fgraph_analysis::Trace;
use fgraph_analysis::calls::Selection;

use crate::filters::FilterOptions;
use crate::progress::{self, Writes};
use crate::range::RangeOptions;
use crate::reading::{Input, NO_SUCH_THREAD, warn};
use crate::screen::ScreenOptions;

/// Print the call graph of a trace
#[derive(clap::Args)]
#[command(after_help = "\
The first column is the CPU in a kernel's trace, and a small number for each thread in a program's.

Examples:
  fgraph replay -D 3
  fgraph replay -F handle_request -t 100us --tail
  fgraph replay --during-slowest handle_request --fold
  fgraph replay --from 1.5s --to +200us --per-thread")]
pub struct Options {
    #[command(flatten)]
    input: Input,

    #[command(flatten)]
    view: View,

    #[command(flatten)]
    range: RangeOptions,

    #[command(flatten)]
    filters: FilterOptions,
}

/// How a graph is shown.
#[derive(clap::Args, Clone, Debug, Default)]
#[command(next_help_heading = "Display", about = None, long_about = None)]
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

    /// Leave out the first column
    #[arg(long, alias = "nofuncgraph-cpu")]
    no_cpu: bool,

    /// Leave out the durations
    #[arg(long, alias = "nofuncgraph-duration")]
    no_duration: bool,

    /// Leave out the marks before long durations
    #[arg(long, alias = "nofuncgraph-overhead")]
    no_overhead: bool,

    /// Show each caller's first call of a function, and sum up the repeats
    #[arg(long)]
    fold: bool,

    /// Show one thread after the other, not interleaved by time
    #[arg(long, alias = "by-thread")]
    per_thread: bool,

    /// Show only these threads; `fgraph info` lists them
    #[arg(long, value_name = "TID", value_delimiter = ',')]
    tid: Vec<u32>,

    #[command(flatten)]
    screen: ScreenOptions,
}

pub fn run(options: Options) -> anyhow::Result<ExitCode> {
    let (mut trace, mut selection) = options.input.select(&options.filters)?;
    progress::show(&mut trace, Writes::Meanwhile);
    options.range.apply(&trace, &mut selection, &options.view.tid)?;
    print_graph(&trace, &selection, &options.view)?;
    Ok(ExitCode::SUCCESS)
}

/// Shows the graph of `trace`, then warns of any lost events.
pub fn print_graph(trace: &Trace, selection: &Selection, view: &View) -> io::Result<()> {
    let (gaps, is_empty) =
        view.screen.show(|screen| graph::write(trace, selection, view, screen))?;
    warn(gaps.warnings());
    warn((is_empty && !view.tid.is_empty()).then(|| NO_SUCH_THREAD.into()));
    Ok(())
}
