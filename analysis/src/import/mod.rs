//! Turning a kernel's dump into a trace.

mod events;
mod log;

use std::collections::{BTreeMap, HashMap};
use std::io::{self, Write};

use events::Step;
use fgraph_core::{CodeAddress, End, TickRate};
use fgraph_kernel_format::{Event as KernelEvent, task_number};
pub use log::Dump;

use crate::file::{Ending, Event, Function, FunctionId, Header, Lane, Module, Place, Writer};

/// The image of the kernel that made a dump.
pub trait Kernel {
    /// Its file.
    fn module(&self) -> Module;

    /// The symbol and the link-time address of the function whose site was at `address` when it
    /// ran, or `None` if that lies outside the image. An error says that the image is the wrong one.
    fn function(&self, address: u64) -> io::Result<Option<(Vec<u8>, u64)>>;
}

impl Dump {
    /// Writes the trace to `out`. Returns the warnings that the trace carries.
    pub fn write_trace(&self, kernel: &impl Kernel, out: impl Write) -> io::Result<Vec<String>> {
        let rate = TickRate::from_hertz(self.header.hertz);
        let rate = rate.ok_or_else(|| io::Error::other("the dump's clock stands still"))?;
        let module = kernel.module();
        let header = Header {
            command: vec![module.path.clone()],
            start: self.header.boot,
            ..Header::default()
        };
        let mut writer = Writer::new(out, &header)?;
        writer.clock(rate)?;
        let module = writer.module(&module)?;
        let mut functions = HashMap::new();
        let mut identify =
            |writer: &mut Writer<_>, CodeAddress(address)| -> io::Result<FunctionId> {
                let address = address as u64;
                if let Some(&known) = functions.get(&address) {
                    return Ok(known);
                }
                let function = match (self.contents.names.get(&address), kernel.function(address)) {
                    (Some(name), _) => Function { address, ..Function::named(name.as_str()) },
                    (None, found) => match found? {
                        Some((name, address)) => {
                            Function { module: Some(module), address, ..Function::named(name) }
                        }
                        None => Function { address, ..Function::default() },
                    },
                };
                Ok(*functions.entry(address).or_insert(writer.function(&function)?))
            };

        let (steps, missing) = events::steps(self);
        let mut unopened = events::unopened(&steps).into_iter().peekable();
        let (mut lanes, mut names) = (BTreeMap::new(), BTreeMap::new());
        for (index, &Step { time, cpu, task, event }) in steps.iter().enumerate() {
            let place = Place { task, pid: 0, tid: task_number(task), cpu: Some(cpu) };
            let lane = lanes.entry(cpu).or_insert_with(|| Lane::new(cpu, place));
            // Its time holds back what follows until the task's events on other CPUs are through.
            if lane.place() != place || matches!(event, KernelEvent::Switch { .. }) {
                lane.push(&Event::Switch { time, place });
            }
            while let Some(call) = unopened.next_if(|call| call.before == index) {
                let function = identify(&mut writer, call.function)?;
                lane.push(&Event::Ongoing { time: call.start, function, depth: call.depth });
            }
            match event {
                KernelEvent::Entry { function, depth } => {
                    lane.entry(time, identify(&mut writer, function)?, depth);
                }
                KernelEvent::Exit { depth, end, duration, value, .. } => {
                    let value = (self.header.has_results && end == End::Return).then_some(value);
                    lane.push(&Event::Exit { time, depth, end, value, duration: Some(duration) });
                }
                KernelEvent::Call { function, .. } => {
                    lane.entry(time, identify(&mut writer, function)?, 0);
                    lane.exit(time, 0, End::Return);
                }
                KernelEvent::Switch { name, .. } => {
                    names.insert(place.tid, Vec::from_iter(name.bytes()));
                }
                KernelEvent::Lost { count } => lane.push(&Event::Lost { time, count }),
                _ => event.remark().into_iter().for_each(|(depth, text)| {
                    lane.push(&Event::Comment { time, depth, text: text.to_string().as_bytes() });
                }),
            }
            if lane.is_full() {
                writer.events(lane)?;
            }
        }
        lanes.values_mut().try_for_each(|lane| writer.events(lane))?;
        names.retain(|_, name| !name.is_empty());
        names.iter().try_for_each(|(&tid, name)| writer.thread_name(0, tid, name))?;

        let warnings = self.warnings(&steps, missing);
        warnings.iter().try_for_each(|warning| writer.note(warning))?;
        let time = steps.iter().map(|step| step.time).max().unwrap_or(self.header.now);
        writer.finish(Ending { time, status: None })?;
        Ok(warnings)
    }

    fn warnings(&self, steps: &[Step], missing: u64) -> Vec<String> {
        let (damaged, boots) = (self.contents.damaged_lines, self.contents.earlier_boots);
        let untraced = self.header.untraced;
        let has_plain_calls = steps.iter().any(|it| matches!(it.event, KernelEvent::Call { .. }));
        let warnings = [
            (
                missing != 0 || damaged != 0,
                format!(
                    "the log is damaged: {missing} events are missing from it, and count as lost"
                ),
            ),
            (!self.header.is_end, "the dump is cut short; its last events may be missing".into()),
            (boots != 0, format!("the log has dumps of {} boots; this is the last", boots + 1)),
            (untraced != 0, format!("tasks ran untraced {untraced} times, for lack of room")),
            (has_plain_calls, "the function tracer records neither nesting nor durations".into()),
        ];
        warnings.into_iter().filter_map(|(applies, text)| applies.then_some(text)).collect()
    }
}
