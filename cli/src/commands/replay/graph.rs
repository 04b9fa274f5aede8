//! Feeding the calls of a trace to the renderer, with a column for each CPU or thread.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};
use std::fmt::{self, Display};
use std::io::{self, Write};

use fgraph_analysis::calls::{Call, Remark, Selection, Spot, Visitor};
use fgraph_analysis::file::{FunctionId, Place};
use fgraph_analysis::{Named, Trace, Values};
use fgraph_core::{End, TaskId};
use fgraph_graph::render::{Column, Details, Names, Outcome, Position, Renderer, Style, TaskName};
use fgraph_symbols::without_parameters;

use super::View;
use crate::reading::warn;
use crate::terminal::printable;

/// Writes the graph of `trace` to `out`, which needs no buffer, then warns of any lost events.
pub fn print_graph(
    trace: &Trace,
    selection: &Selection,
    view: &View,
    out: &mut dyn Write,
) -> io::Result<()> {
    let View { abstime, proc, tail, retval, .. } = *view;
    let style = Style { abstime, proc, tail, retval, last_cpu: trace.last_cpu() };
    let functions = trace.names().iter().map(|name| label(name)).collect();
    let names = Labels { functions, threads: HashMap::new(), arguments: HashMap::new() };
    let mut graph = Graph {
        trace,
        threads: &view.tid,
        out,
        renderer: Renderer { out: String::new(), names, style },
        columns: BTreeMap::new(),
        last: None,
        column_of_task: HashMap::new(),
    };
    graph.renderer.header().map_err(io::Error::other)?;
    let gaps = trace.walk(selection, &mut graph)?;
    graph.forget_columns().map_err(io::Error::other)?;
    graph.out.write_all(graph.renderer.out.as_bytes())?;
    graph.out.flush()?;
    warn(gaps.warnings());
    if graph.last.is_none() && !view.tid.is_empty() {
        warn(["--tid names no thread with calls to show; `fgraph info` lists them".into()]);
    }
    Ok(())
}

/// A graph puts its own `()` after a name, in place of a C++ parameter list.
fn label(name: &str) -> String {
    printable(&without_parameters(name)).into_owned()
}

fn shown(value: Option<impl Display>) -> String {
    value.map(|value| printable(&value.to_string()).into_owned()).unwrap_or_default()
}

/// Set in the label of a coroutine, which goes by its task's id where a thread goes by its tid.
const COROUTINE: u64 = 1 << 63;

/// Past this many tasks the graph starts afresh, at the price of a few unfolded leaves.
const MAX_REMEMBERED: usize = 1 << 14;

const BUFFER_SIZE: usize = 64 << 10;

struct Labels<'a> {
    functions: Vec<String>,
    threads: HashMap<u64, Cow<'a, str>>,
    /// The last arguments in each column.
    arguments: HashMap<u32, String>,
}

impl Names for Labels<'_> {
    fn function(&self, function: u64) -> impl Display {
        &self.functions[function as usize]
    }

    fn arguments(&self, column: u32) -> &str {
        self.arguments.get(&column).map_or("", |text| text)
    }

    fn task(&self, label: u64) -> TaskName<'_> {
        TaskName {
            name: self.threads.get(&label).map_or("task", |name| name),
            id: label & !COROUTINE,
        }
    }
}

/// A CPU, or a lane that stands in for one.
struct Cpu {
    column: Column,
    /// Where the current thread was first seen. Its other tasks are taken for coroutines.
    thread: Place,
}

struct Graph<'a> {
    trace: &'a Trace,
    threads: &'a [u32],
    out: &'a mut dyn Write,
    renderer: Renderer<String, Labels<'a>>,
    columns: BTreeMap<u32, Cpu>,
    /// The column and the place of the event before.
    last: Option<(u32, Place)>,
    column_of_task: HashMap<TaskId, u32>,
}

impl<'a> Graph<'a> {
    #[inline]
    fn show(
        &mut self,
        at: &Spot,
        write: impl FnOnce(&mut Renderer<String, Labels<'a>>, &mut Column, Position) -> fmt::Result,
    ) -> io::Result<()> {
        let Spot { time, lane, place, depth, .. } = *at;
        if !self.threads.is_empty() && !self.threads.contains(&place.tid) {
            return Ok(());
        }
        let number = place.cpu.unwrap_or(lane);
        if self.last != Some((number, place)) {
            self.turn_to(number, place).map_err(io::Error::other)?;
        }
        let new_cpu = || Cpu { column: Column::new(number), thread: place };
        let cpu = self.columns.entry(number).or_insert_with(new_cpu);
        if cpu.thread.tid != place.tid {
            cpu.thread = place;
        }
        let task = match cpu.thread.task == place.task {
            true => place.tid.into(),
            false => place.task.0 | COROUTINE,
        };
        write(&mut self.renderer, &mut cpu.column, Position { time, task, depth })
            .map_err(io::Error::other)?;
        if self.renderer.out.len() >= BUFFER_SIZE {
            self.out.write_all(self.renderer.out.as_bytes())?;
            self.renderer.out.clear();
        }
        Ok(())
    }

    fn turn_to(&mut self, number: u32, place: Place) -> fmt::Result {
        let threads = self.renderer.names.threads.len();
        if self.column_of_task.len().max(self.columns.len()).max(threads) > MAX_REMEMBERED {
            self.forget_columns()?;
        }
        // Between the lines of other threads, a bare brace is hard to match.
        if let Some((before, _)) = self.last.replace((number, place))
            && before != number
            && place.cpu.is_none()
            && let Some(cpu) = self.columns.get_mut(&before)
        {
            cpu.column.name_open_braces();
        }
        // An entry that the task left behind on another CPU comes before what it does here.
        if let Some(before) = self.column_of_task.insert(place.task, number)
            && before != number
            && let Some(cpu) = self.columns.get_mut(&before)
        {
            self.renderer.flush(&mut cpu.column)?;
        }
        let name = || printable(self.trace.thread_name(place.pid, place.tid).unwrap_or("<...>"));
        self.renderer.names.threads.entry(place.tid.into()).or_insert_with(name);
        Ok(())
    }

    fn forget_columns(&mut self) -> fmt::Result {
        for mut cpu in std::mem::take(&mut self.columns).into_values() {
            self.renderer.flush(&mut cpu.column)?;
        }
        self.column_of_task.clear();
        self.renderer.names.threads.clear();
        self.renderer.names.arguments.clear();
        Ok(())
    }

    fn exit(&mut self, at: &Spot, function: FunctionId, outcome: Outcome) -> io::Result<()> {
        self.show(at, |renderer, column, at| renderer.exit(column, at, function.0.into(), outcome))
    }
}

impl Visitor for Graph<'_> {
    fn enter(&mut self, at: &Spot, function: FunctionId) -> io::Result<()> {
        self.show(at, |renderer, column, at| renderer.entry(column, at, function.0.into()))
    }

    fn arguments(&mut self, at: &Spot, arguments: &Named) -> io::Result<()> {
        let number = at.place.cpu.unwrap_or(at.lane);
        self.show(at, |renderer, column, _| {
            renderer.names.arguments.insert(number, shown(Some(arguments)));
            column.show_arguments();
            Ok(())
        })
    }

    fn leave(&mut self, at: &Spot, call: &Call) -> io::Result<()> {
        let Call { function, duration, end, value, .. } = *call;
        let outcome = Outcome { duration: Some(duration), end, value };
        let Some(&Values { ref arguments, ref result, is_altered }) = call.values else {
            return self.exit(at, function, outcome);
        };
        let (arguments, result) = (&shown(arguments.as_ref()), &shown(result.as_ref()));
        let details = Details { arguments, result, is_altered };
        self.show(at, |renderer, column, at| {
            renderer.detailed_exit(column, at, function.0.into(), outcome, details)
        })
    }

    fn leave_inherited(&mut self, at: &Spot, function: FunctionId, end: End) -> io::Result<()> {
        self.exit(at, function, Outcome { duration: None, end, value: None })
    }

    fn remark(&mut self, at: &Spot, remark: Remark) -> io::Result<()> {
        self.show(at, |renderer, column, at| match remark {
            Remark::Lost(count) => renderer.lost(column, count),
            Remark::Unsure => renderer.comment(column, at, "unsure of the task or the caller here"),
            Remark::Comment(text) => {
                renderer.comment(column, at, printable(String::from_utf8_lossy(text).trim_end()))
            }
            _ => Ok(()),
        })
    }
}
