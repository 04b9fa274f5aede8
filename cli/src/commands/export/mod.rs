//! `fgraph export`: a trace in a format for other tools.

mod jsonl;

use std::fs::{self, OpenOptions};
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, ensure};

use crate::filters::FilterOptions;
use crate::reading::{Input, warn};

/// Write a trace in a format for other tools
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  fgraph export --format jsonl | jq 'select(.duration_ns > 1000000)'
  fgraph export --format jsonl -F parse -o parse.jsonl")]
pub struct Options {
    #[command(flatten)]
    input: Input,

    /// What to write
    #[arg(long, value_enum)]
    format: Format,

    /// Where to write it, in place of standard output
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,

    #[command(flatten)]
    filters: FilterOptions,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    /// One JSON object a line
    Jsonl,
}

pub fn run(options: Options) -> anyhow::Result<ExitCode> {
    let (trace, selection) = options.input.select(&options.filters)?;
    let out: Box<dyn Write> = match &options.output {
        Some(path) if path != "-" => Box::new(create(path, &options.input.path)?),
        _ => Box::new(io::stdout().lock()),
    };
    let mut out = BufWriter::with_capacity(64 << 10, out);
    let gaps = match options.format {
        Format::Jsonl => jsonl::write(&trace, &selection, &mut out),
    };
    let gaps =
        gaps.and_then(|gaps| out.flush().map(|()| gaps)).context("the export is incomplete")?;
    warn(gaps.warnings());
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
