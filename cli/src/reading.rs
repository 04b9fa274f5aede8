//! What the commands that read a trace have in common.

use std::io::ErrorKind;
use std::path::PathBuf;

use anyhow::{Context, bail};
use fgraph_analysis::calls::Selection;
use fgraph_analysis::{OpenError, Trace};

use crate::filters::FilterOptions;
use crate::terminal;

/// The option that names a trace.
#[derive(clap::Args)]
#[command(about = None, long_about = None)]
pub struct Input {
    /// The trace to read
    #[arg(short = 'i', long = "input", value_name = "FILE", default_value = "fgraph.data")]
    pub path: PathBuf,
}

impl Input {
    pub fn open(&self) -> anyhow::Result<Trace> {
        let path = self.path.display();
        match Trace::open(&self.path) {
            Err(OpenError::Io(error)) if error.kind() == ErrorKind::NotFound => {
                bail!(
                    "{path} does not exist; make it with `fgraph record`, or name a trace with -i"
                )
            }
            result => result.with_context(|| format!("cannot read {path}")),
        }
    }

    /// Opens the trace, passes on its warnings, and works out what `filters` keep of it.
    pub fn select(&self, filters: &FilterOptions) -> anyhow::Result<(Trace, Selection)> {
        let patterns = filters.patterns.functions()?;
        let trace = self.open()?;
        warn_about(&trace);
        if !filters.patterns.allow_unmatched {
            patterns
                .check_names(trace.names().iter().map(|name| name.as_bytes()))
                .context("a trace knows only the functions that were called")?;
        }
        let selection = Selection {
            marks: trace.names().iter().map(|name| patterns.marks(name.as_bytes())).collect(),
            max_graph_depth: filters.depth,
            threshold: filters.threshold.unwrap_or_default(),
            ..Selection::default()
        };
        Ok((trace, selection))
    }
}

/// Tells the user what is known to be wrong with `trace` before its events are read.
pub fn warn_about(trace: &Trace) {
    warn(trace.warnings());
    let throttled = trace.throttled().count();
    if throttled > 0 {
        warn([format!(
            "throttled functions lack their later calls; `fgraph info` lists all {throttled}"
        )]);
    }
}

pub fn warn(warnings: impl IntoIterator<Item = String>) {
    warnings.into_iter().for_each(|warning| terminal::tell(format_args!("warning: {warning}")));
}
