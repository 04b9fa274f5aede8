//! `fgraph report`: one row for each function.

use std::cmp::Reverse;
use std::io::{self, BufWriter, Write};
use std::process::ExitCode;

use fgraph_analysis::report::{Row, report};

use crate::filters::FilterOptions;
use crate::reading::{Input, warn};
use crate::terminal::printable;
use crate::text;

/// Show the calls and the time of each function
#[derive(clap::Args)]
#[command(after_help = "\
Total time includes callees and counts recursion once. Self time leaves out the callees that are shown.

Examples:
  fgraph report --sort self | head
  fgraph report -F handle_request --format json")]
pub struct Options {
    #[command(flatten)]
    input: Input,

    /// How to write the rows
    #[arg(long, value_enum, default_value_t = Format::Table)]
    format: Format,

    /// What to order the rows by: the largest figure first, or by name
    #[arg(short, long, value_enum, value_name = "KEY", default_value_t = Key::Total)]
    sort: Key,

    #[command(flatten)]
    filters: FilterOptions,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Table,
    Csv,
    Json,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Key {
    Total,
    #[value(name = "self")]
    SelfTime,
    Calls,
    Min,
    P50,
    P99,
    Max,
    Name,
}

pub fn run(options: Options) -> anyhow::Result<ExitCode> {
    let (trace, selection) = options.input.select(&options.filters)?;
    let (mut rows, gaps) = report(&trace, &selection)?;
    warn(gaps.warnings());
    rows.sort_by_key(|row| {
        let figure = match options.sort {
            Key::Total => row.total.0,
            Key::SelfTime => row.self_time.0,
            Key::Calls => row.calls,
            Key::Min => row.min.0,
            Key::P50 => row.p50.0,
            Key::P99 => row.p99.0,
            Key::Max => row.max.0,
            Key::Name => 0,
        };
        (Reverse(figure), row.name)
    });
    let mut out = BufWriter::new(io::stdout().lock());
    match options.format {
        Format::Table => write_table(&mut out, &rows)?,
        Format::Csv => write_csv(&mut out, &rows)?,
        Format::Json => write_json(&mut out, &rows)?,
    }
    out.flush()?;
    Ok(ExitCode::SUCCESS)
}

fn write_table(out: &mut impl Write, rows: &[Row]) -> io::Result<()> {
    for title in ["Total", "Self", "Calls", "Median", "99%", "Max"] {
        write!(out, "{title:>10}  ")?;
    }
    writeln!(out, "Function")?;
    for row in rows {
        let [total, own, p50, p99, max] =
            [row.total, row.self_time, row.p50, row.p99, row.max].map(text::time);
        for cell in [total, own, row.calls.to_string(), p50, p99, max] {
            write!(out, "{cell:>10}  ")?;
        }
        write!(out, "{}", printable(row.name))?;
        for (count, how) in [(row.unwound, "unwound"), (row.open, "open")] {
            if count > 0 {
                write!(out, "  [{count} {how}]")?;
            }
        }
        if let Some(time) = row.throttled {
            write!(out, "  [throttled after {}]", text::time(time))?;
        }
        writeln!(out)?;
    }
    Ok(())
}

/// The fields after `name` in the formats for programs.
fn figures(row: &Row) -> [(&'static str, u64); 10] {
    [
        ("calls", row.calls),
        ("total_ns", row.total.0),
        ("self_ns", row.self_time.0),
        ("min_ns", row.min.0),
        ("p50_ns", row.p50.0),
        ("p99_ns", row.p99.0),
        ("max_ns", row.max.0),
        ("max_start_ns", row.max_start.0),
        ("unwound", row.unwound),
        ("open", row.open),
    ]
}

fn write_csv(out: &mut impl Write, rows: &[Row]) -> io::Result<()> {
    writeln!(out, "name,{},throttled", figures(&Row::default()).map(|(key, _)| key).join(","))?;
    for row in rows {
        let figures = figures(row).map(|(_, figure)| figure.to_string()).join(",");
        writeln!(out, "{},{figures},{}", text::csv(row.name), row.throttled.is_some())?;
    }
    Ok(())
}

fn write_json(out: &mut impl Write, rows: &[Row]) -> io::Result<()> {
    write!(out, "[")?;
    for (index, row) in rows.iter().enumerate() {
        let separator = if index == 0 { "" } else { "," };
        write!(out, "{separator}\n  {{\"name\":{}", text::json(row.name))?;
        for (key, figure) in figures(row) {
            write!(out, ",\"{key}\":{figure}")?;
        }
        write!(out, ",\"throttled\":{}}}", row.throttled.is_some())?;
    }
    writeln!(out, "\n]")
}
