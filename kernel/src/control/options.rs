//! `trace_options`.

use core::fmt::{self, Write};
use core::sync::atomic::AtomicBool;
use core::sync::atomic::Ordering::Relaxed;

use fgraph_graph::render::Style;

use super::items;
use crate::Error;
use crate::filter::{Filter, GLOBAL};
use crate::recorder::{OVERWRITES, RECORDS_RESULTS};
use crate::setup::Kernel;
use crate::steering::RECORDS_ARGUMENTS;

static ABSTIME: AtomicBool = AtomicBool::new(false);
static PROC: AtomicBool = AtomicBool::new(false);
static TAIL: AtomicBool = AtomicBool::new(false);

/// The options that only the built-in tracers have.
static GLOBAL_OPTIONS: [(&str, &AtomicBool); 6] = [
    ("overwrite", &OVERWRITES),
    ("funcgraph-abstime", &ABSTIME),
    ("funcgraph-proc", &PROC),
    ("funcgraph-tail", &TAIL),
    ("funcgraph-args", &RECORDS_ARGUMENTS),
    ("funcgraph-retval", &RECORDS_RESULTS),
];

fn all(filter: &Filter) -> impl Iterator<Item = (&str, &AtomicBool)> {
    let own = [("funcgraph-irqs", &filter.shows_interrupts), ("sleep-time", &filter.counts_sleep)];
    own.into_iter().chain(GLOBAL_OPTIONS.into_iter().filter(|_| filter.index == GLOBAL.index))
}

pub fn read(filter: &Filter, out: &mut dyn Write) -> fmt::Result {
    all(filter).try_for_each(|(name, is_on)| {
        writeln!(out, "{}{name}", if is_on.load(Relaxed) { "" } else { "no" })
    })
}

pub fn write(filter: &Filter, list: &str) -> Result<(), Error> {
    let find = |item: &str| {
        let name = item.strip_prefix("no").unwrap_or(item);
        let option = all(filter).find(|(known, _)| *known == name);
        let unknown = || Error::about(item, "is no option; read trace_options to see them");
        option.map(|(_, option)| (option, name == item)).ok_or_else(unknown)
    };
    items(list).try_for_each(|item| find(item).map(drop))?;
    items(list).flat_map(find).for_each(|(option, is_on)| option.store(is_on, Relaxed));
    Ok(())
}

/// How the options say that a graph should look.
pub fn style(kernel: &Kernel) -> Style {
    Style {
        abstime: ABSTIME.load(Relaxed),
        proc: PROC.load(Relaxed),
        tail: TAIL.load(Relaxed),
        retval: RECORDS_RESULTS.load(Relaxed),
        last_cpu: kernel.cpus.len() as u32 - 1,
        ..Style::default()
    }
}
