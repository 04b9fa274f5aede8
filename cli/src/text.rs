//! Names and times from a trace, as the formats that we write need them.

use std::fmt::Write;

use fgraph_analysis::Trace;
use fgraph_core::Nanos;

use crate::terminal::printable;

/// A JSON string. It is also safe on a terminal.
pub fn json(text: &str) -> String {
    let mut quoted = String::from('"');
    for character in text.chars() {
        if let '"' | '\\' = character {
            quoted.extend(['\\', character]);
        } else if printable(character.encode_utf8(&mut [0; 4])).starts_with('\\') {
            for unit in character.encode_utf16(&mut [0; 2]) {
                _ = write!(quoted, "\\u{unit:04x}");
            }
        } else {
            quoted.push(character);
        }
    }
    quoted + "\""
}

/// A CSV field. An apostrophe keeps a spreadsheet from running it as a formula.
pub fn csv(text: &str) -> String {
    let guard = if text.trim_start().starts_with(['=', '+', '-', '@']) { "'" } else { "" };
    let field = format!("{guard}{}", printable(text));
    if field.contains([',', ';', '"']) {
        format!("\"{}\"", field.replace('"', "\"\""))
    } else {
        field
    }
}

/// A time with three decimals, in the largest unit that leaves a whole part.
pub fn time(Nanos(nanos): Nanos) -> String {
    let (thousandths, unit) = match nanos {
        ..1_000_000 => (nanos, "us"),
        1_000_000..1_000_000_000 => (nanos / 1000, "ms"),
        _ => (nanos / 1_000_000, "s"),
    };
    format!("{}.{:03} {unit}", thousandths / 1000, thousandths % 1000)
}

/// A time since the start of the recording, rounded down, in a form that `--from` takes.
pub fn moment(Nanos(nanos): Nanos) -> String {
    format!("{}.{:06}s", nanos / 1_000_000_000, nanos / 1000 % 1_000_000)
}

/// `part` as a percentage of `whole`.
pub fn share(part: u64, whole: u64) -> String {
    format!("{:.1}%", 100.0 * part as f64 / whole.max(1) as f64)
}

/// The columns of figures that begin a row of a table.
pub fn cells(cells: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    cells.into_iter().map(|cell| format!("{:>10}  ", cell.as_ref())).collect()
}

/// The title of a thread's part of a view.
pub fn thread(trace: &Trace, pid: u32, tid: u32) -> String {
    let name = trace.thread_name(pid, tid).map(|name| format!(" ({})", printable(name)));
    format!("# thread {tid}{} of process {pid}", name.unwrap_or_default())
}
