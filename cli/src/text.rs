//! Names and times from a trace, as the formats that we write need them.

use std::fmt::Write;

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
