//! The columns of a line.

use core::fmt::{Result, Write};

use fgraph_core::{End, Nanos};

/// A task as the graph shows it: `init-1`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct TaskName<'a> {
    /// Its name, of which seven characters are shown.
    pub name: &'a str,
    /// Its number.
    pub id: u64,
}

impl TaskName<'_> {
    pub(super) fn write_centred(self, out: &mut impl Write) -> Result {
        const WIDTH: usize = 14;
        const NAME_WIDTH: usize = 7;
        let used = self.name.chars().take(NAME_WIDTH).count() + 1 + digits(self.id);
        let spare = WIDTH.saturating_sub(used);
        write_spaces(out, spare / 2)?;
        write!(out, "{:.NAME_WIDTH$}-{}", self.name, self.id)?;
        write_spaces(out, spare.div_ceil(2))
    }
}

/// The word for a way of ending, in graphs and in exports.
pub const fn end_name(end: End) -> &'static str {
    match end {
        End::Return => "return",
        End::Tail => "tail",
        End::Unwound => "unwound",
        End::Open => "open",
    }
}

/// A call that took more than so many nanoseconds gets this mark.
const OVERHEAD_MARKS: [(u64, &str); 6] = [
    (1_000_000_000, "$ "),
    (100_000_000, "@ "),
    (10_000_000, "* "),
    (1_000_000, "# "),
    (100_000, "! "),
    (10_000, "+ "),
];

/// The overhead mark, and microseconds cut to seven digits where the fraction allows.
pub(super) fn write_duration(
    out: &mut impl Write,
    duration: Option<Nanos>,
    is_marked: bool,
) -> Result {
    const DIGITS: usize = 7;
    let Some(Nanos(nanos)) = duration else { return out.write_str("              |  ") };
    let mark = OVERHEAD_MARKS.iter().find(|(limit, _)| is_marked && nanos > *limit);
    out.write_str(mark.map_or("  ", |(_, mark)| mark))?;

    let whole = nanos / 1000;
    let places = DIGITS.saturating_sub(digits(whole)).min(3);
    let mut width = digits(whole);
    write!(out, "{whole}")?;
    if places > 0 {
        out.write_char('.')?;
        for unit in &[100, 10, 1][..places] {
            out.write_char(char::from(b'0' + (nanos / unit % 10) as u8))?;
        }
        width += 1 + places;
    }
    out.write_str(" us ")?;
    write_spaces(out, (DIGITS + 1).saturating_sub(width))?;
    out.write_str("|  ")
}

/// Two spaces a level. Past [`MAX_INDENT`] levels the depth is a number, or the text of a deep
/// recursion would grow with its square.
pub(super) fn write_indent(out: &mut impl Write, depth: u32) -> Result {
    write_spaces(out, 2 * depth.min(MAX_INDENT) as usize)?;
    if depth > MAX_INDENT { write!(out, "[{depth}] ") } else { Ok(()) }
}

const MAX_INDENT: u32 = 200;

/// A result register: in decimal if it looks like an error number of 32 or 64 bits, else in hex.
pub(super) fn write_value(out: &mut impl Write, value: u64) -> Result {
    let signed = u32::try_from(value).map_or(value as i64, |narrow| (narrow as i32).into());
    match signed {
        -4095..0 => write!(out, " = {signed}"),
        _ => write!(out, " = {value:#x}"),
    }
}

pub(super) fn write_spaces(out: &mut impl Write, mut count: usize) -> Result {
    const SPACES: &str = "                                                                ";
    while count > 0 {
        let now = count.min(SPACES.len());
        out.write_str(&SPACES[..now])?;
        count -= now;
    }
    Ok(())
}

pub(super) fn digits(number: u64) -> usize {
    number.checked_ilog10().unwrap_or(0) as usize + 1
}
