//! The trace as Linux prints it.

use core::fmt::{Display, Result, Write};
use core::sync::atomic::Ordering::Relaxed;

use fgraph_core::{CodeAddress, End, Nanos, TaskId};
use fgraph_graph::render::{Column, Names, Outcome, Position, Renderer, TaskName};
use fgraph_kernel_format::{Event, task_number};
use heapless::{Deque, String};

use super::{Lines, Reader, SHOWS_FUNCTIONS, Stamp, Taking};
use crate::modules::name_of;
use crate::setup::Kernel;
use crate::{control, fault, tasks};

const FUNCTION_HEADER: &str = "\
# tracer: function
#
#           TASK-PID     CPU#     TIMESTAMP  FUNCTION
#              | |         |         |         |
";

/// The names of the tasks that ran last. The trace restates a name at every switch.
pub struct TaskNames(Deque<(TaskId, String<24>), 64>);

impl TaskNames {
    pub const fn new() -> Self {
        Self(Deque::new())
    }

    fn learn(&mut self, task: TaskId, name: impl Display) {
        let mut text = String::new();
        // Only a name full of escapes does not fit, and its start will do.
        _ = write!(text, "{name}");
        self.0.retain(|(known, _)| *known != task);
        self.0.truncate(self.0.capacity() - 1);
        _ = self.0.push_front((task, text));
    }
}

impl Names for &TaskNames {
    fn function(&self, function: u64) -> impl Display {
        name_of(CodeAddress(function as usize))
    }

    fn task(&self, task: u64) -> TaskName<'_> {
        let known = self.0.iter().find(|(known, name)| known.0 == task && !name.is_empty());
        let name = known.map_or("<...>", |(_, name)| name);
        TaskName { name, id: task_number(TaskId(task)).into() }
    }
}

/// Whether an event has a line, or half a line, of its own.
pub fn is_shown(event: &Event) -> bool {
    !matches!(event, Event::Switch { .. })
}

/// Writes the trace but for its first `skipped` events.
pub fn write(
    kernel: &Kernel,
    Reader { merger, columns, names, .. }: &mut Reader,
    taking: Taking,
    mut skipped: usize,
    out: &mut dyn Write,
) -> Result {
    let (style, shows_functions) = (control::style(kernel), SHOWS_FUNCTIONS.load(Relaxed));
    let out = &mut Lines::<200>::new(out);
    if taking == Taking::Copies {
        if shows_functions { out.write_str(FUNCTION_HEADER) } else { style.header(out) }?;
    }
    columns.iter_mut().zip(0..).for_each(|(column, cpu)| *column = (Column::new(cpu), None));

    merger.run(kernel, taking, &mut |stamp, event, _| {
        if let Event::Switch { task, name } = event {
            names.learn(task, name);
            return Ok(());
        }
        if let Some(fewer) = skipped.checked_sub(1) {
            skipped = fewer;
            return Ok(());
        }
        let time = kernel.rate.nanos(stamp.time.since(kernel.boot));
        let mut renderer = Renderer { out: &mut *out, names: &*names, style };
        if shows_functions {
            return function_line(&mut renderer, stamp, time, event);
        }
        let (cpu, task) = (stamp.cpu as usize, Some(stamp.task));
        if columns[cpu].1 != task {
            // The entry that another CPU holds back for this task comes first.
            for (left, owner) in columns.iter_mut().filter(|(_, owner)| *owner == task) {
                *owner = None;
                renderer.flush(left)?;
            }
            columns[cpu].1 = task;
        }
        let at = Position { time, task: stamp.task.0, depth: 0 };
        graph_line(kernel, &mut renderer, &mut columns[cpu].0, at, event)
    })?;

    let mut renderer = Renderer { out: &mut *out, names: &*names, style };
    columns.iter_mut().try_for_each(|(column, _)| renderer.flush(column))?;
    if let times @ 1.. = tasks::UNTRACED.load(Relaxed) {
        writeln!(out, "# tasks ran untraced {times} times; raise the host's `tasks`")?;
    }
    fault::report().map_or(Ok(()), |report| writeln!(out, "# {report}"))
}

fn graph_line(
    kernel: &Kernel,
    renderer: &mut Renderer<impl Write, &TaskNames>,
    column: &mut Column,
    at: Position,
    event: Event,
) -> Result {
    match event {
        Event::Entry { function, depth } => {
            renderer.entry(column, Position { depth, ..at }, function.0 as u64)
        }
        Event::Exit { function, depth, end, duration, value } => {
            let value = Some(value).filter(|_| end == End::Return);
            let outcome = Outcome { duration: Some(kernel.rate.nanos(duration)), end, value };
            renderer.exit(column, Position { depth, ..at }, function.0 as u64, outcome)
        }
        Event::Lost { count } => renderer.lost(column, count),
        _ => event.remark().map_or(Ok(()), |(depth, text)| {
            renderer.comment(column, Position { depth, ..at }, text)
        }),
    }
}

fn function_line(
    renderer: &mut Renderer<impl Write, &TaskNames>,
    Stamp { cpu, task, .. }: Stamp,
    time: Nanos,
    event: Event,
) -> Result {
    let Renderer { out, names, style } = renderer;
    let mut line = |text: &dyn Display| {
        let (TaskName { name, id }, micros) = (names.task(task.0), time.0 / 1000);
        let (seconds, micros) = (micros / 1_000_000, micros % 1_000_000);
        writeln!(out, "{name:>16}-{id:<7} [{cpu:03}] {seconds:6}.{micros:06}: {text}")
    };
    match event {
        Event::Call { function, parent } => {
            // The call instruction may be its function's last.
            let caller = name_of(CodeAddress(parent.0.wrapping_sub(1)));
            line(&format_args!("{} <-{caller}", name_of(function)))
        }
        Event::Lost { count } => style.lost(out, cpu, count),
        _ => event.remark().map_or(Ok(()), |(_, text)| line(&text)),
    }
}
