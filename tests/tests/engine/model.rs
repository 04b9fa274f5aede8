//! A plain model of one task's shadow stack: a `Vec`, with depths found by counting.

use fgraph_core::{Context, End, ReturnValue};
use fgraph_graph::filter::Marks;

use crate::host::{USERS, Wishes, cpu, function_at};
use crate::log::{Event, What};
use crate::machine::Call;

/// The manual's figure, not the engine's constant.
const LONGEST_CHAIN: usize = 16;

/// What a call is to one user.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum Role {
    #[default]
    Nothing,
    Kept,
    Muted,
}

#[derive(Clone, Debug)]
struct Frame {
    call: Call,
    start: u64,
    roles: [Role; USERS],
}

#[derive(Clone, Debug)]
pub struct Model {
    frames: Vec<Frame>,
    capacity: usize,
    registered: [bool; USERS],
    pub overruns: u64,
    /// The callbacks that the engine should have made.
    pub events: Vec<Event>,
    /// Each state that it passed through on the way, in which an interrupt may have found it.
    pub states: Vec<Self>,
}

impl Model {
    pub fn new(capacity: usize) -> Self {
        let (frames, events, states) = Default::default();
        Self { frames, capacity, registered: [false; USERS], overruns: 0, events, states }
    }

    pub fn depth(&self) -> usize {
        self.frames.len()
    }

    /// A user has come or gone. Either way, calls in progress are nothing to it.
    pub fn set_registered(&mut self, user: usize, registered: bool) {
        self.registered[user] = registered;
        self.frames.iter_mut().for_each(|frame| frame.roles[user] = Role::Nothing);
    }

    pub fn call(&mut self, call: Call) {
        self.abandon_from(call.level);
        self.push(call);
    }

    pub fn tail_call(&mut self, call: Call) {
        self.abandon_from(call.level + 1);
        if self.links(call) == LONGEST_CHAIN {
            self.pop(End::Tail, ReturnValue::default());
        }
        self.push(call);
    }

    pub fn finish(&mut self, call: Call) {
        self.note_state(0);
        if self.links(call) > 0 {
            self.abandon_from(call.level + 1);
            self.end_from(call.level, End::Return, call.value());
        }
    }

    pub fn abandon_from(&mut self, level: usize) {
        self.end_from(level, End::Unwound, ReturnValue::default());
    }

    /// What a handler that comes now should see.
    pub fn events_of_handler(mut self) -> Vec<Event> {
        let calls = Call::of_handler(Context::Interrupt, usize::MAX / 2);
        calls.iter().for_each(|&call| self.call(call));
        calls.iter().rev().for_each(|&call| self.finish(call));
        self.events
    }

    fn links(&self, call: Call) -> usize {
        self.frames.iter().filter(|frame| frame.call.level == call.level).count()
    }

    fn count(&self, user: usize, role: Role) -> u32 {
        self.frames.iter().filter(|frame| frame.roles[user] == role).count() as u32
    }

    fn role(&self, user: usize, call: Call) -> Role {
        let Wishes { limits, marks, .. } = cpu().wishes[user].get();
        let (marks, depth) = (marks[function_at(call.function)], self.count(user, Role::Kept));
        let is_hidden = self.count(user, Role::Muted) > 0 || depth >= limits.max_graph_depth;
        if !self.registered[user] || is_hidden || marks.has(Marks::UNHOOKED) {
            Role::Nothing
        } else if marks.has(Marks::NOTRACE) {
            Role::Muted
        } else if marks.has(Marks::NOT_ROOT) && depth == 0 {
            Role::Nothing
        } else {
            Role::Kept
        }
    }

    fn push(&mut self, call: Call) {
        let Call { function, returns_to, .. } = call;
        if self.depth() == self.capacity {
            self.overruns += 1;
            let users = (0..USERS).filter(|&user| self.registered[user]);
            self.events.extend(users.map(Event::overrun));
            return;
        }
        self.note_state(1);
        let (roles, time) = (std::array::from_fn(|user| self.role(user, call)), cpu().time.get());
        if roles == [Role::Nothing; USERS] {
            return;
        }
        self.frames.push(Frame { call, start: time, roles });
        for user in (0..USERS).filter(|&user| roles[user] == Role::Kept) {
            if cpu().wishes[user].get().declines[function_at(function)] {
                self.note_state(0);
                self.frames.last_mut().unwrap().roles[user] = Role::Nothing;
            } else {
                let (depth, what) = (self.count(user, Role::Kept) - 1, What::Entry { returns_to });
                self.events.push(Event { user, function, depth, time, what });
            }
        }
        self.note_state(0);
        let is_muted = (0..USERS).any(|user| self.count(user, Role::Muted) > 0);
        if !is_muted && !self.frames.last().unwrap().roles.contains(&Role::Kept) {
            self.pop(End::Return, ReturnValue::default());
        }
    }

    fn end_from(&mut self, level: usize, end: End, value: ReturnValue) {
        self.note_state(0);
        while self.frames.last().is_some_and(|frame| frame.call.level >= level) {
            self.pop(end, value);
        }
    }

    fn pop(&mut self, end: End, value: ReturnValue) {
        let (frame, time) = (self.frames.pop().unwrap(), cpu().time.get());
        for user in (0..USERS).filter(|&user| frame.roles[user] == Role::Kept) {
            let (function, depth) = (frame.call.function, self.count(user, Role::Kept));
            let what = What::Exit { end, duration: time - frame.start, value };
            self.events.push(Event { user, function, depth, time, what });
        }
        self.note_state(1);
        self.note_state(0);
    }

    /// Notes the present state, with `reserved` frames taken but holding no call.
    fn note_state(&mut self, reserved: usize) {
        let empty = Self::new(self.capacity - reserved);
        self.states.push(Self {
            frames: self.frames.clone(),
            registered: self.registered,
            ..empty
        });
    }
}
