//! Recovers from Linux's text the events that it was printed from.

use std::collections::HashMap;
use std::fmt::Display;

use fgraph_core::Nanos;
use fgraph_graph::render::{Names, Outcome, Position, Style, TaskName};

pub enum Event {
    Entry(Position, u64),
    Exit(Position, u64, Outcome),
    Comment(Position, &'static str),
    Lost(u64),
}

#[derive(Default)]
pub struct Symbols {
    functions: Vec<&'static str>,
    tasks: HashMap<u64, &'static str>,
}

impl Names for Symbols {
    fn function(&self, function: u64) -> impl Display {
        self.functions[function as usize]
    }

    fn task(&self, id: u64) -> TaskName<'_> {
        TaskName { name: self.tasks[&id], id }
    }
}

impl Symbols {
    pub fn add_function(&mut self, name: &'static str) -> u64 {
        let known = self.functions.iter().position(|known| *known == name);
        known.unwrap_or_else(|| {
            self.functions.push(name);
            self.functions.len() - 1
        }) as u64
    }

    pub fn add_task(&mut self, label: &'static str) -> u64 {
        let (name, id) = label.trim().rsplit_once('-').unwrap();
        self.tasks.insert(id.parse().unwrap(), name);
        id.parse().unwrap()
    }
}

#[derive(Default)]
pub struct Sample {
    pub symbols: Symbols,
    /// Each with its CPU.
    pub events: Vec<(usize, Event)>,
    running: [u64; 2],
    open: HashMap<(u64, u32), u64>,
}

impl Sample {
    pub fn parse(text: &'static str, style: Style) -> Self {
        let mut sample = Self { running: [u64::MAX, u64::MAX - 1], ..Self::default() };
        let lines = || text.lines().filter(|line| !line.starts_with('#'));
        // Each CPU begins with the task that its first switch leaves.
        for (cpu, from, _) in lines().rev().filter_map(switch) {
            sample.running[cpu] = sample.symbols.add_task(from);
        }
        for line in lines() {
            if let Some((cpu, from, to)) = switch(line) {
                if sample.events.is_empty() {
                    sample.parse_line(" 0) |  /* before the sample */", style);
                }
                assert_eq!(sample.running[cpu], sample.symbols.add_task(from));
                sample.running[cpu] = sample.symbols.add_task(to);
            } else if let Some(lost) = line.strip_prefix("CPU:") {
                let words: Vec<_> = lost.split(' ').collect();
                let event = Event::Lost(words[2].parse().unwrap());
                sample.events.push((words[0].parse().unwrap(), event));
            } else if line.contains('|') {
                sample.parse_line(line, style);
            }
        }
        sample
    }

    fn parse_line(&mut self, line: &'static str, style: Style) {
        let (time, line) = if style.abstime { line.split_once('|').unwrap() } else { ("0", line) };
        let (cpu, mut line) = line.split_once(')').unwrap();
        let cpu: usize = cpu.trim().parse().unwrap();
        if style.proc {
            let (task, rest) = line.split_once('|').unwrap();
            (self.running[cpu], line) = (self.symbols.add_task(task), rest);
        }
        let (duration, indented) = line.split_once("|  ").unwrap();
        let text = indented.trim_start();
        let depth = (indented.len() - text.len()) as u32 / 2;
        let at = Position { time: Nanos(decimal(time, 9)), task: self.running[cpu], depth };

        let (code, comment) = text.split_once("/* ").unwrap_or((text, ""));
        let comment = comment.trim_end_matches(" */");
        if code.is_empty() {
            return self.events.push((cpu, Event::Comment(at, comment)));
        }
        if let Some((name, _)) = code.split_once("()") {
            let function = self.symbols.add_function(name);
            self.open.insert((at.task, depth), function);
            self.events.push((cpu, Event::Entry(at, function)));
        }
        if let Some(micros) = duration.split_whitespace().rev().nth(1) {
            let (name, value) = comment.split_once("= ").unwrap_or((comment, ""));
            let function = match self.open.remove(&(at.task, depth)) {
                Some(function) if name.is_empty() => function,
                _ => self.symbols.add_function(name.trim()),
            };
            let value = match value.strip_prefix("0x") {
                Some(hex) => u64::from_str_radix(hex, 16).ok(),
                None => value.parse::<i64>().ok().map(|error| error as u64),
            };
            let outcome = Outcome { value, ..Outcome::returned(Nanos(decimal(micros, 3))) };
            self.events.push((cpu, Event::Exit(at, function, outcome)));
        }
    }
}

fn switch(line: &'static str) -> Option<(usize, &'static str, &'static str)> {
    let (cpu, tasks) = line.split_once(')')?;
    let (from, to) = tasks.split_once("=>")?;
    Some((cpu.trim().parse().ok()?, from, to))
}

/// A decimal fraction times ten to the power of `places`.
fn decimal(text: &str, places: usize) -> u64 {
    let (whole, fraction) = text.trim().split_once('.').unwrap_or((text.trim(), ""));
    format!("{whole}{fraction:0<places$}").parse().unwrap()
}
