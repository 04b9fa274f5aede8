//! Text for a person at a terminal.

use std::borrow::Cow;
use std::fmt::Display;
use std::io::{self, Write};

/// `text` with an escape such as `\n` or `\u{1b}` for each character that a terminal would obey
/// rather than show. Names, paths and arguments all come from outside and need this.
pub fn printable(text: &str) -> Cow<'_, str> {
    if !text.contains(is_obeyed) {
        return Cow::Borrowed(text);
    }
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        match is_obeyed(character) {
            true => escaped.extend(character.escape_default()),
            false => escaped.push(character),
        }
    }
    Cow::Owned(escaped)
}

/// Writes one line of fgraph's own to standard error.
pub fn tell(message: impl Display) {
    let line = format!("fgraph: {}\n", printable(&message.to_string()));
    // With standard error closed there is nowhere left to report to.
    _ = io::stderr().write_all(line.as_bytes());
}

/// Control codes, line separators, and the marks that reorder text.
fn is_obeyed(character: char) -> bool {
    character.is_control()
        || matches!(character, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

#[cfg(test)]
mod tests {
    use super::printable;

    #[test]
    fn only_what_a_terminal_would_obey_is_escaped() {
        assert_eq!(printable("größe<'a, \"b\">\\"), "größe<'a, \"b\">\\");
        assert_eq!(printable("a\x1b[2J\r\n\u{9b}\u{202e}"), r"a\u{1b}[2J\r\n\u{9b}\u{202e}");
    }
}
