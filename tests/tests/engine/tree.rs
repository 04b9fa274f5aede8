//! Random call trees: run on the real [`functions`](crate::functions), or pruned as plain data.

use std::cell::Cell;

use fgraph_core::Context;
use proptest::collection::vec;
use proptest::prelude::*;

use crate::functions::{self, Activation, Registers, address, call_with, just_return};
use crate::host::{FUNCTIONS, cpu, function_at};
use crate::log::{Event, What, assert_nested};

/// A call to make.
#[derive(Clone, Debug)]
pub struct Node {
    pub function: usize,
    /// How long it takes before its first callee.
    pub ticks: u64,
    pub callees: Vec<Node>,
    /// Whether its last callee is reached by a tail call.
    pub ends_in_tail_call: bool,
    /// The seed of its arguments and its results.
    pub seed: usize,
}

/// A call as a trace shows it.
#[derive(Clone, Debug, PartialEq)]
pub struct Span {
    pub function: usize,
    pub start: u64,
    pub duration: u64,
    pub callees: Vec<Span>,
}

/// What the functions found as they ran. Nothing may panic between assembly frames.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Findings {
    pub calls: usize,
    pub wrong_arguments: usize,
    pub wrong_results: usize,
    /// Slots that held `return_to_handler`.
    pub hijacked_slots: usize,
}

thread_local! {
    /// The node of the function that is being entered.
    static ENTERING: Cell<*const Node> = const { Cell::new(std::ptr::null()) };
    static FINDINGS: Cell<Findings> = Cell::default();
    /// Something to do in each function, before its callees.
    pub static IN_BODY: Cell<fn()> = const { Cell::new(|| ()) };
}

pub fn trees(size: u32) -> impl Strategy<Value = Node> {
    let node = |callees| {
        (0..FUNCTIONS, 0..6u64, callees, prop::bool::weighted(0.25), any::<usize>()).prop_map(
            |(function, ticks, callees, ends_in_tail_call, seed)| Node {
                function,
                ticks,
                callees,
                ends_in_tail_call,
                seed,
            },
        )
    };
    node(Just(Vec::new()).boxed())
        .prop_recursive(7, size, 2, move |inner| node(vec(inner, 1..4).boxed()))
}

impl Node {
    pub fn leaf(function: usize) -> Self {
        Self { function, ticks: 0, callees: Vec::new(), ends_in_tail_call: false, seed: function }
    }

    pub fn calls(&self) -> usize {
        1 + self.callees.iter().map(Self::calls).sum::<usize>()
    }

    /// Makes the calls. It allocates nothing, so it may be stepped.
    pub fn run(&self) -> Findings {
        let outer = (FINDINGS.take(), ENTERING.get());
        self.call();
        ENTERING.set(outer.1);
        FINDINGS.replace(outer.0)
    }

    /// The full trace of a run that begins at `start`.
    pub fn span(&self, start: u64) -> Span {
        let mut end = start + self.ticks;
        let mut next = |callee: &Self| {
            let span = callee.span(end);
            end += span.duration;
            span
        };
        let callees = self.callees.iter().map(&mut next).collect();
        Span { function: self.function, start, duration: end - start, callees }
    }

    /// The registers that it returns with: its own, or those of its tail callee.
    pub fn results(&self) -> Registers {
        self.split().1.map_or_else(|| registers(!self.seed), Self::results)
    }

    /// The callees that it calls, and the one that it jumps to.
    fn split(&self) -> (&[Self], Option<&Self>) {
        match self.callees.split_last() {
            Some((last, others)) if self.ends_in_tail_call => (others, Some(last)),
            _ => (&self.callees, None),
        }
    }

    fn call(&self) {
        let (mut found, expected) = (registers(self.seed), self.results());
        ENTERING.set(self);
        // SAFETY: each of the functions runs `body` and returns.
        unsafe { call_with(&mut found, functions::function(self.function)) };
        note(|findings| findings.wrong_results += usize::from(found != expected));
    }
}

/// What each of the functions does between its site and its end.
pub extern "C" fn body(activation: &mut Activation) {
    // SAFETY: the caller has just set it, to a node of the tree that it borrows.
    let node = unsafe { &*ENTERING.get() };
    note(|findings| {
        findings.calls += 1;
        findings.wrong_arguments += usize::from(activation.registers != registers(node.seed));
        findings.hijacked_slots +=
            usize::from(activation.slot == address(functions::return_to_handler));
    });
    IN_BODY.get()();
    cpu().spend(node.ticks);
    let (callees, tail) = node.split();
    callees.iter().for_each(Node::call);
    (activation.registers, activation.next) = match tail {
        Some(callee) => {
            ENTERING.set(callee);
            (registers(callee.seed), functions::function(callee.function))
        }
        None => (node.results(), address(just_return)),
    };
}

fn note(change: impl FnOnce(&mut Findings)) {
    let mut findings = FINDINGS.get();
    change(&mut findings);
    FINDINGS.set(findings);
}

/// A different value for each register.
fn registers(seed: usize) -> Registers {
    std::array::from_fn(|index| (seed ^ index).wrapping_mul(0x9e37_79b9_7f4a_7c15))
}

/// The outermost calls of one user's `events`, which must nest and have the right depths.
pub fn spans(events: &[Event]) -> Vec<Span> {
    assert_nested(events);
    let mut levels = vec![Vec::new()];
    for event in events {
        match event.what {
            What::Entry { .. } => {
                assert_eq!(event.depth as usize, levels.len() - 1, "{events:#?}");
                levels.push(Vec::new());
            }
            What::Exit { duration, .. } => {
                let (function, callees) = (function_at(event.function), levels.pop().unwrap());
                let span = Span { function, start: event.time - duration, duration, callees };
                levels.last_mut().unwrap().push(span);
            }
            What::Overrun => panic!("the tree is deeper than the shadow stack"),
        }
    }
    levels.pop().unwrap()
}

/// The outermost calls that the only user has heard of.
pub fn take_spans() -> Vec<Span> {
    spans(&cpu().take_events(Context::Task))
}
