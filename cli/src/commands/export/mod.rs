//! `fgraph export`: a trace in a format for other tools.

mod chrome;
mod details;
mod firefox;
mod folded;
mod html;
mod jsonl;
mod perfetto;
mod svg;
mod tracks;
mod writing;

use std::fs::{self, OpenOptions};
use std::io::{self, BufWriter, IsTerminal, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, ensure};
use fgraph_analysis::Trace;
use fgraph_analysis::calls::{Gaps, Selection};
use fgraph_analysis::tree::tree;

use crate::filters::FilterOptions;
use crate::progress::{self, Writes};
use crate::range::RangeOptions;
use crate::reading::{Input, warn};
use crate::terminal::tell;

/// Viewers load a whole file, and browsers cannot hold many more calls than these.
const CALLS_IN_JSON: u64 = 2_000_000;
const CALLS_IN_PROTOBUF: u64 = 10_000_000;

/// Write a trace in a format for other tools
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  fgraph export -o trace.html
  fgraph export --format perfetto -t 10us -o trace.pftrace
  fgraph export --format svg -F parse -o parse.svg
  fgraph export --format firefox --during-slowest handle_request -o request.json
  fgraph export --format jsonl | jq 'select(.duration_ns > 1000000)'")]
pub struct Options {
    #[command(flatten)]
    input: Input,

    /// What to write; without this, the extension of -o says
    #[arg(long, value_enum)]
    format: Option<Format>,

    /// Where to write it, in place of standard output
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,

    /// Only the calls of these threads; `fgraph info` lists them
    #[arg(long, value_name = "TID", value_delimiter = ',')]
    tid: Vec<u32>,

    #[command(flatten)]
    range: RangeOptions,

    #[command(flatten)]
    filters: FilterOptions,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    /// One JSON object a line
    Jsonl,
    /// Protobuf for ui.perfetto.dev
    Perfetto,
    /// Trace events in JSON, for Chrome's DevTools and many other viewers
    Chrome,
    /// A profile for profiler.firefox.com
    Firefox,
    /// A line for each call path, with its self time in nanoseconds
    Folded,
    /// A flame graph
    Svg,
    /// One page that opens offline, with a timeline, a flame graph and a table
    Html,
}

impl Format {
    /// The format that a file's extension stands for. Three of them are `.json`.
    fn of_file(path: &Path) -> Option<Self> {
        match &*path.extension()?.to_str()?.to_ascii_lowercase() {
            "htm" => Some(Self::Html),
            "pftrace" | "perfetto-trace" => Some(Self::Perfetto),
            extension => clap::ValueEnum::from_str(extension, false).ok(),
        }
    }

    /// Writes the export, and returns what the user should know about it.
    fn write(
        self,
        trace: &Trace,
        selection: &Selection,
        out: &mut impl Write,
    ) -> io::Result<Vec<String>> {
        let warnings = match self {
            Self::Jsonl => jsonl::write(trace, selection, out)?.warnings(),
            Self::Perfetto => weigh(perfetto::write(trace, selection, out)?, CALLS_IN_PROTOBUF),
            Self::Chrome => weigh(chrome::write(trace, selection, out)?, CALLS_IN_JSON),
            Self::Firefox => weigh(firefox::write(trace, selection, out)?, CALLS_IN_JSON),
            Self::Html => html::write(trace, selection, out)?.warnings(),
            Self::Folded | Self::Svg => {
                let (tree, gaps) = tree(trace, selection)?;
                let warnings: Vec<_> = gaps.warnings().into_iter().chain(tree.warning()).collect();
                match self {
                    Self::Folded => folded::write(trace, &tree, out)?,
                    _ => svg::write(
                        trace,
                        &tree,
                        &[trace.warnings(), warnings.clone()].concat(),
                        out,
                    )?,
                }
                warnings
            }
        };
        out.flush()?;
        Ok(warnings)
    }
}

/// The warnings of a walk, with one more if it had more calls than a viewer can take.
fn weigh((gaps, calls): (Gaps, u64), limit: u64) -> Vec<String> {
    let advice = (calls > limit).then(|| {
        format!("{calls} calls may be too many for a viewer; keep fewer with -t, -F or --from and --to, or use --format html")
    });
    gaps.warnings().into_iter().chain(advice).collect()
}

pub fn run(options: Options) -> anyhow::Result<ExitCode> {
    let Some(format) = options.format.or_else(|| Format::of_file(options.output.as_ref()?)) else {
        tell(
            "say what to write, with --format html, perfetto, chrome, firefox, svg, folded or jsonl",
        );
        return Ok(ExitCode::from(2));
    };
    let (mut trace, mut selection) = options.input.select(&options.filters)?;
    let has_file = options.output.as_ref().is_some_and(|path| path != "-");
    progress::show(&mut trace, if has_file { Writes::Afterwards } else { Writes::Meanwhile });
    selection.window.clips = !matches!(format, Format::Jsonl);
    selection.window.threads = options.tid.clone();
    options.range.apply(&trace, &mut selection, &options.tid)?;
    let out: Box<dyn Write> = match &options.output {
        Some(path) if path != "-" => Box::new(create(path, &options.input.path)?),
        _ => {
            ensure!(
                !matches!(format, Format::Perfetto) || !io::stdout().is_terminal(),
                "this format is binary, and would garble the terminal; name a file with -o"
            );
            Box::new(io::stdout().lock())
        }
    };
    let mut out = BufWriter::with_capacity(64 << 10, out);
    warn(format.write(&trace, &selection, &mut out).context("the export is incomplete")?);
    Ok(ExitCode::SUCCESS)
}

/// An export says as much as its trace, so it too is for its owner alone.
fn create(path: &Path, trace: &Path) -> anyhow::Result<fs::File> {
    let identity = |path| fs::metadata(path).ok().map(|file| (file.dev(), file.ino()));
    ensure!(
        identity(path).is_none_or(|file| Some(file) != identity(trace)),
        "{} is the trace itself; give -o another file",
        path.display()
    );
    let file = OpenOptions::new().write(true).create(true).truncate(true).mode(0o600).open(path);
    file.with_context(|| format!("cannot write {}", path.display()))
}
