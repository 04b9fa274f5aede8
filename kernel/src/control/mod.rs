//! The text interface, which has the names of Linux's tracefs.

mod alter;
mod files;
mod filters;
mod options;
mod pattern;
mod settings;

use core::fmt::Write;

pub use options::style;
pub use pattern::{check_patterns, matches_any};
pub use settings::{Activity, Settings, forbid_entry_points};

use crate::filter::{Filter, GLOBAL};
use crate::lock::Lock;
use crate::setup::Kernel;
use crate::{Error, cpu, fault};

pub static SETTINGS: Lock<Settings> = Lock::new(Settings::new());

/// A value for a file.
#[derive(Clone, Copy)]
struct Value<'a> {
    text: &'a str,
    /// Whether it adds to the file's list, as `>>` does in a shell.
    appends: bool,
}

/// Runs `commands`, from a shell or the kernel's command line, until one fails.
///
/// | Command | Meaning |
/// | --- | --- |
/// | `NAME` | Writes the file `NAME` to `out`, a whole line at a time. |
/// | `NAME=VALUE` | Sets it. Commas separate the items of a list, and `"` encloses spaces. |
/// | `NAME+=VALUE` | Adds to its list. |
///
/// Spaces or `;` separate commands. `help` lists the files, and `docs/kernel.md` describes them.
///
/// A command that patches sites waits for every other CPU to take an interrupt, so the caller
/// must hold no spinlock. `tracing_on=0`, `tracing_on=1` and `trace_marker` are safe anywhere.
pub fn control(commands: &str, out: &mut dyn Write) -> Result<(), Error> {
    run(GLOBAL, commands, out)
}

/// Writes the file `name` to `out`, for a kernel that offers the files as such.
pub fn read_file(name: &str, out: &mut dyn Write) -> Result<(), Error> {
    read(GLOBAL, name, out)
}

/// Sets the file `name`, or `appends` to its list, for a kernel that offers the files as such.
pub fn write_file(name: &str, value: &str, appends: bool) -> Result<(), Error> {
    write(GLOBAL, name, Value { text: value.trim(), appends })
}

pub fn run(filter: &Filter, commands: &str, out: &mut dyn Write) -> Result<(), Error> {
    split(commands).try_for_each(|command| match command? {
        (name, None) => read(filter, name, out),
        (name, Some(value)) => write(filter, name, value),
    })
}

/// Runs `work`, and then patches the sites to match what it did.
pub fn change<R>(
    work: impl FnOnce(&'static Kernel, &mut Settings) -> Result<R, Error>,
) -> Result<R, Error> {
    let kernel = Kernel::require()?;
    SETTINGS.with(|settings| {
        // A patch cannot be given up halfway, so find out first whether every CPU answers.
        cpu::sync(kernel)?;
        let result = work(kernel, settings);
        settings.patch(kernel);
        result
    })
}

fn read(filter: &Filter, name: &str, out: &mut dyn Write) -> Result<(), Error> {
    let kernel = Kernel::require()?;
    fault::log();
    match filters::File::named(name) {
        Some(file) => SETTINGS.with(|settings| file.read(kernel, settings, filter, out)),
        None if filter.index == GLOBAL.index => files::read(kernel, name, out),
        None => Err(filters::no_filter(name)),
    }
}

fn write(filter: &Filter, name: &str, value: Value) -> Result<(), Error> {
    let kernel = Kernel::require()?;
    match filters::File::named(name) {
        Some(file) if file.changes_sites() => {
            change(|kernel, settings| file.write(kernel, settings, filter, value))
        }
        Some(file) => SETTINGS.with(|settings| file.write(kernel, settings, filter, value)),
        None if filter.index == GLOBAL.index => files::write(kernel, name, value),
        None => Err(filters::no_filter(name)),
    }
}

/// Each command's file, and its value if it has one.
fn split(mut commands: &str) -> impl Iterator<Item = Result<(&str, Option<Value<'_>>), Error>> {
    let is_separator = |character: char| character.is_whitespace() || character == ';';
    core::iter::from_fn(move || {
        commands = commands.trim_start_matches(is_separator);
        let mut is_quoted = false;
        let end = commands.find(|character| {
            is_quoted ^= character == '"';
            !is_quoted && is_separator(character)
        });
        let command;
        (command, commands) = commands.split_at(end.unwrap_or(commands.len()));
        Some(match command.split_once('=') {
            _ if command.is_empty() => return None,
            _ if is_quoted => Err(Error::about(command, "opens a quote that it does not close")),
            None => Ok((command, None)),
            Some((name, text)) => {
                let quoted = text.strip_prefix('"').and_then(|text| text.strip_suffix('"'));
                let value = Value { text: quoted.unwrap_or(text), appends: name.ends_with('+') };
                Ok((name.trim_end_matches('+'), Some(value)))
            }
        })
    })
}

/// The items of a list.
fn items(list: &str) -> impl Iterator<Item = &str> + Clone {
    list.split([',', ' ', '\t', '\r', '\n']).filter(|item| !item.is_empty())
}

fn number<T: core::str::FromStr>(text: &str) -> Result<T, Error> {
    text.parse().map_err(|_| Error::about(text, "is not a whole number that fits here"))
}

impl Settings {
    /// Applies `commands`, which may only set filters.
    pub fn set_all(
        &mut self,
        kernel: &Kernel,
        filter: &Filter,
        commands: &str,
    ) -> Result<(), Error> {
        split(commands).try_for_each(|command| {
            let (name, value) = command?;
            let file = filters::File::named(name).ok_or_else(|| filters::no_filter(name))?;
            let value = value.ok_or_else(|| Error::about(name, "needs a value here, after `=`"))?;
            file.write(kernel, self, filter, value)
        })
    }
}

#[cfg(test)]
mod tests {
    extern crate std;
    use std::vec::Vec;

    #[test]
    fn commands_split_at_spaces_and_semicolons_outside_quotes() {
        let commands = super::split(" a=1;b+=x,y\r\n trace_marker=\"p; q=r\" c= trace ;");
        let commands: Vec<_> = commands
            .map(|command| command.unwrap())
            .map(|(name, value)| (name, value.map(|value| (value.text, value.appends))))
            .collect();
        let expected = [
            ("a", Some(("1", false))),
            ("b", Some(("x,y", true))),
            ("trace_marker", Some(("p; q=r", false))),
            ("c", Some(("", false))),
            ("trace", None),
        ];
        assert_eq!(commands, expected);
    }
}
