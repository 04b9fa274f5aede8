//! What a kernel's records say.

use core::fmt::{self, Display};

use fgraph_core::record::{Kind, Record};
use fgraph_core::{CodeAddress, End, TaskId, Ticks};

use crate::text::{Text, unpack};

/// The most payload cells in a kernel's record.
pub const MAX_PAYLOAD_CELLS: usize = 8;

/// The idle task of `cpu`. Other tasks go by their 32-bit numbers.
pub const fn idle_task(cpu: u32) -> TaskId {
    TaskId((cpu as u64 + 1) << u32::BITS)
}

/// The number that a kernel knows `task` by: 0 for every idle task.
pub const fn task_number(task: TaskId) -> u32 {
    task.0 as u32
}

/// Something that happened in a kernel. A `depth` is the number of traced calls around it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant documents its fields")]
pub enum Event<'a> {
    /// A call of `function` began.
    Entry { function: CodeAddress, depth: u32 },
    /// A call of `function` ended after `duration`, with `value` in its result register.
    Exit { function: CodeAddress, depth: u32, end: End, duration: Ticks, value: u64 },
    /// The function tracer saw `function` called, with `parent` as its return address.
    Call { function: CodeAddress, parent: CodeAddress },
    /// The CPU's next events are those of `task`, which is called `name`.
    Switch { task: TaskId, name: Text<'a> },
    /// The kernel put `text` into the graph.
    Comment { depth: u32, text: Text<'a> },
    /// System call `number` began with `arguments`.
    SyscallEnter { depth: u32, number: u64, arguments: [u64; 6] },
    /// System call `number` ended with `result`.
    SyscallExit { depth: u32, number: u64, result: i64 },
    /// Here `count` events are missing.
    Lost { count: u64 },
}

impl<'a> Event<'a> {
    /// What `record` says, if it is one that a kernel writes.
    pub fn decode(Record { header, payload }: Record<'a>) -> Option<Self> {
        let (kind, function, depth) = (header.kind()?, header.function(), header.depth(0));
        Some(match kind {
            Kind::Entry => Self::Entry { function, depth },
            Kind::Call => Self::Call { function, parent: CodeAddress(payload.first()?.word as _) },
            Kind::Switch => {
                Self::Switch { task: TaskId(header.word), name: Text(payload.get(1..)?) }
            }
            Kind::Comment => Self::Comment { depth, text: Text(payload) },
            Kind::SyscallEnter => {
                let [number, arguments @ ..] = words::<7>(unpack(payload));
                Self::SyscallEnter { depth, number, arguments }
            }
            Kind::SyscallExit => {
                let [number, result] = words(unpack(payload));
                Self::SyscallExit { depth, number, result: result as i64 }
            }
            Kind::Lost => Self::Lost { count: header.word },
            _ => {
                let (end, cell) = (kind.end()?, payload.first()?);
                Self::Exit { function, depth, end, duration: Ticks(cell.short()), value: cell.word }
            }
        })
    }

    /// How many events this one stands for.
    pub fn weight(&self) -> u64 {
        if let Self::Lost { count } = *self { count } else { 1 }
    }

    /// The depth and the text of an event that a graph shows as a comment.
    pub fn remark(&self) -> Option<(u32, impl Display)> {
        let (Self::Comment { depth, .. }
        | Self::SyscallEnter { depth, .. }
        | Self::SyscallExit { depth, .. }) = *self
        else {
            return None;
        };
        let text = fmt::from_fn(move |out| match self {
            Self::Comment { text, .. } => text.fmt(out),
            Self::SyscallEnter { number, arguments: [a, b, c, d, e, f], .. } => {
                write!(out, "sys_enter: NR {number} ({a:x}, {b:x}, {c:x}, {d:x}, {e:x}, {f:x})")
            }
            Self::SyscallExit { number, result, .. } => {
                write!(out, "sys_exit: NR {number} = {result}")
            }
            _ => Ok(()),
        });
        Some((depth, text))
    }
}

fn words<const N: usize>(mut bytes: impl Iterator<Item = u8>) -> [u64; N] {
    core::array::from_fn(|_| {
        u64::from_le_bytes(core::array::from_fn(|_| bytes.next().unwrap_or(0)))
    })
}
