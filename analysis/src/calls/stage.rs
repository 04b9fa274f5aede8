//! What the stages of a walk say to each other.

use std::io;
use std::ops::{Index, IndexMut};

use fgraph_core::{End, Nanos};

use super::Remark;
use crate::file::{FunctionId, Place};

/// The task that an event belongs to.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Running {
    /// A small number for the task. It may pass to another task once this one has no open call.
    pub slot: usize,
    pub lane: u32,
    pub place: Place,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Opening {
    pub function: FunctionId,
    pub start: Nanos,
    pub place: Place,
    pub is_inherited: bool,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Closing {
    pub time: Nanos,
    pub duration: Nanos,
    pub end: End,
    pub value: Option<u64>,
}

/// Takes balanced calls.
pub(super) trait Stage {
    /// Makes room for one more [`Running::slot`].
    fn add_slot(&mut self);
    fn open(&mut self, task: &Running, opening: Opening) -> io::Result<()>;
    fn close(&mut self, task: &Running, closing: Closing) -> io::Result<()>;
    fn remark(&mut self, task: &Running, time: Nanos, remark: Remark) -> io::Result<()>;
}

/// A stage's stack for each task.
pub(super) struct Stacks<T>(Vec<Vec<T>>);

impl<T> Stacks<T> {
    pub fn new() -> Self {
        Self(Vec::new())
    }

    pub fn add_slot(&mut self) {
        self.0.push(Vec::new());
    }

    #[inline(always)]
    pub fn pop(&mut self, task: &Running) -> Option<T> {
        let stack = &mut self[task];
        let frame = stack.pop();
        // Thousands of tasks that each were deep once must not all keep the room.
        if stack.is_empty() && stack.capacity() > 64 {
            *stack = Vec::new();
        }
        frame
    }
}

impl<T> Index<&Running> for Stacks<T> {
    type Output = Vec<T>;

    #[inline(always)]
    fn index(&self, task: &Running) -> &Vec<T> {
        &self.0[task.slot]
    }
}

impl<T> IndexMut<&Running> for Stacks<T> {
    #[inline(always)]
    fn index_mut(&mut self, task: &Running) -> &mut Vec<T> {
        &mut self.0[task.slot]
    }
}
