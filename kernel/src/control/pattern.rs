//! Patterns over the names of functions.

use super::items;
use crate::{Error, modules};

/// Ends a pattern that need not match until a module is loaded.
const LATER: &str = ":mod";

/// Whether any pattern of the list `patterns` matches `name`.
pub fn matches_any(patterns: &str, name: Option<&str>) -> bool {
    name.is_some_and(|name| items(patterns).any(|pattern| matches(pattern, name)))
}

/// Refuses `patterns` if the kernel has no names to match them against.
pub fn check_patterns(patterns: &str) -> Result<(), Error> {
    match items(patterns).next().filter(|_| modules::kernel_symbols().is_none()) {
        Some(pattern) => {
            Err(Error::about(pattern, "needs names; run `fgraph symbols` on the kernel"))
        }
        None => Ok(()),
    }
}

/// Refuses a pattern that matches none of `names`, since it is most likely a slip.
pub fn check<'a>(
    pattern: &str,
    mut names: impl Iterator<Item = &'a str>,
    complaint: &'static str,
) -> Result<(), Error> {
    if pattern.ends_with(LATER) || names.any(|name| matches(pattern, name)) {
        return Ok(());
    }
    Err(Error::about(pattern, complaint))
}

/// A glob with `*` and `?`, over the name with or without its leading path and its suffix: generic
/// arguments, a parameter list, or the mark of a compiler's clone.
fn matches(pattern: &str, name: &str) -> bool {
    let pattern = pattern.strip_suffix(LATER).unwrap_or(pattern).as_bytes();
    let last = segments(name).last().unwrap_or(0);
    let suffix = name[last..].find(['.', '(', '<']).map_or(name.len(), |at| last + at);
    let bare = name[..suffix].trim_end_matches(':');
    let forms = segments(name).flat_map(|start| [name.get(start..), bare.get(start..)]);
    forms.flatten().any(|form| glob(pattern, form.as_bytes()))
}

/// Where the segments of a path begin. The paths inside brackets are not the name's own.
fn segments(name: &str) -> impl Iterator<Item = usize> {
    let mut brackets = 0_u32;
    let later = name.as_bytes().windows(3).enumerate().filter_map(move |(at, bytes)| {
        match bytes[0] {
            b'<' | b'(' => brackets += 1,
            b'>' | b')' if !name[..at].ends_with('-') => brackets = brackets.saturating_sub(1),
            _ => {}
        }
        (brackets == 0 && bytes.starts_with(b"::") && bytes[2] != b'<').then_some(at + 2)
    });
    core::iter::once(0).chain(later)
}

/// Only the last star ever needs to take more, so this needs no recursion.
fn glob(mut pattern: &[u8], mut text: &[u8]) -> bool {
    let mut last_star: Option<(&[u8], &[u8])> = None;
    loop {
        (pattern, text) = match (pattern, text, last_star) {
            ([], [], _) => return true,
            ([b'*', rest @ ..], ..) => *last_star.insert((rest, text)),
            ([wanted, rest @ ..], [found, more @ ..], _) if wanted == found || *wanted == b'?' => {
                (rest, more)
            }
            (.., Some((rest, [_, more @ ..]))) => *last_star.insert((rest, more)),
            _ => return false,
        };
    }
}

#[cfg(test)]
mod tests {
    use super::matches;

    #[test]
    fn a_name_matches_with_or_without_its_path_and_suffix() {
        for (pattern, name, expected) in [
            ("parse", "parse", true),
            ("parse", "app::parse::<u8>", true),
            ("parse", "parse.isra.0", true),
            ("parse", "app::parse(int)", true),
            ("fmt", "<a::B as core::fmt::Debug>::fmt", true),
            ("fs::*", "kernel::fs::read", true),
            ("*a*b?", "xaxbxbc", true),
            ("sys_*:mod", "sys_read", true),
            ("parse", "parse_all", false),
            ("parse", "app::reparse", false),
            ("app", "app::parse", false),
            ("fs::*", "core::drop::<kernel::fs::File>", false),
            ("File", "fs::File<T>::read", false),
            ("*a", "ab", false),
        ] {
            assert_eq!(matches(pattern, name), expected, "{pattern} on {name}");
        }
    }
}
