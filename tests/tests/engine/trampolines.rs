//! Calls through the real trampolines, in the form that a kernel uses.

use fgraph_arch_x86_64::set_tracing_on;
use fgraph_arch_x86_64::site::{Instruction, NOP};
use fgraph_core::{CodeAddress, Context, End, ReturnValue};
use fgraph_graph::Host;
use fgraph_shadow_stack::Call;
use proptest::prelude::*;

use crate::cases;
use crate::functions::{self, PATCHED, address, after_call, elsewhere, patch, start_tracing};
use crate::host::{FUNCTIONS, TestHost, cpu};
use crate::log::What;
use crate::stepping::{Step, Then, stepped};
use crate::tree::{Findings, IN_BODY, Node, take_spans, trees};

/// What a run of `calls` calls finds if all is well.
fn unharmed(calls: usize, hijacked_slots: usize) -> Findings {
    Findings { calls, hijacked_slots, ..Findings::default() }
}

proptest! {
    #![proptest_config(cases(500))]

    #[test]
    fn every_register_survives_and_every_slot_holds_return_to_handler(tree in trees(60)) {
        let _lock = start_tracing();
        assert_eq!(tree.run(), unharmed(tree.calls(), tree.calls()));
        assert_eq!(take_spans(), [tree.span(0)]);
    }

    #[test]
    fn with_the_switch_off_no_call_is_touched(tree in trees(20)) {
        let _lock = start_tracing();
        set_tracing_on(false);
        assert_eq!(tree.run(), unharmed(tree.calls(), 0));
        assert_eq!(take_spans(), []);
    }
}

#[test]
fn a_user_is_told_the_return_address_and_the_result() {
    for function in 0..FUNCTIONS {
        let (_lock, call) = (start_tracing(), Node::leaf(function));
        call.run();
        let value = ReturnValue(call.results()[0] as u64, call.results()[1] as u64);
        let told: Vec<_> =
            cpu().take_events(Context::Task).iter().map(|event| event.what).collect();
        let returns_to = CodeAddress(address(after_call));
        let exit = What::Exit { end: End::Return, duration: 0, value };
        assert_eq!(told, [What::Entry { returns_to }, exit]);
    }
}

fn run_with(tree: &Node, in_body: fn()) -> Findings {
    let before = IN_BODY.replace(in_body);
    let findings = tree.run();
    IN_BODY.set(before);
    findings
}

#[test]
fn a_return_goes_to_the_address_on_the_shadow_stack() {
    fn redirect() {
        TestHost::with_task(|task| {
            let top = task.stack().top();
            let frame = top.last().unwrap();
            let (function, slot, planted) = (frame.function(), frame.slot(), frame.planted());
            let return_address = CodeAddress(address(elsewhere));
            top.pop().push(Call { function, slot, return_address, planted }, |_| true);
        });
    }
    let _lock = start_tracing();
    // Only `elsewhere` changes a result.
    assert_eq!(run_with(&Node::leaf(0), redirect), Findings { wrong_results: 1, ..unharmed(1, 1) });
}

#[test]
fn a_call_in_progress_still_returns_after_the_switch_goes_off() {
    let _lock = start_tracing();
    let tree = Node { callees: vec![Node::leaf(1)], ..Node::leaf(0) };
    assert_eq!(run_with(&tree, || set_tracing_on(false)), unharmed(2, 1));
    assert_eq!(take_spans(), [Node::leaf(0).span(0)]);
}

#[test]
fn one_byte_switches_a_patched_site() {
    let _lock = start_tracing();
    for on in [false, true, false] {
        patch(&[Instruction::Call.opcode(on).unwrap()]);
        assert_eq!(Node::leaf(PATCHED).run(), unharmed(1, on.into()));
    }
    patch(&NOP);
    assert_eq!(Node::leaf(PATCHED).run(), unharmed(1, 0));
}

/// Overwrites the red zone while the trampolines' assembly runs, as an interrupt does in a kernel.
/// Compiled code is spared: on this target it may use the red zone.
#[derive(Default)]
struct RedZone {
    in_assembly: bool,
    /// The rsp at the start of the compiled function that the assembly has called.
    callee: Option<usize>,
    overwritten: usize,
}

impl RedZone {
    fn overwrite(&mut self, Step { rip, rsp, .. }: Step) {
        let is_at = |function| rip == address(function);
        let is_site = (0..FUNCTIONS).any(|index| rip == functions::function(index));
        if is_at(functions::prepare_ftrace_return) || is_at(functions::ftrace_return_to_handler) {
            self.callee = Some(rsp);
        } else if rip == crate::tree::body as *const () as usize || is_at(after_call) {
            self.in_assembly = false;
        } else if is_site || is_at(functions::return_to_handler) {
            self.in_assembly = true;
        }
        self.callee.take_if(|&mut start| rsp > start);
        if self.in_assembly && self.callee.is_none() {
            // SAFETY: the kernel has put this handler's frame below these 128 bytes.
            unsafe { std::ptr::write_bytes((rsp - 128) as *mut u8, 0xaa, 128) };
            self.overwritten += 1;
        }
    }
}

#[test]
fn an_interrupt_at_every_instruction_of_the_trampolines_changes_nothing() {
    let _lock = start_tracing();
    let callees = (1..FUNCTIONS).map(Node::leaf).collect();
    let tree = Node { callees, ends_in_tail_call: true, ..Node::leaf(0) };
    let (handler, mut red_zone) = (Node::leaf(0), RedZone::default());
    let findings = stepped(
        || tree.run(),
        |step| {
            red_zone.overwrite(step);
            cpu().in_context(Context::Interrupt, || assert_eq!(handler.run(), unharmed(1, 1)));
            assert_eq!(cpu().take_events(Context::Interrupt).len(), 2);
            Then::Step
        },
    );
    assert_eq!(findings, Some(unharmed(FUNCTIONS, FUNCTIONS)));
    assert_eq!(take_spans(), [tree.span(0)]);
    assert!(red_zone.overwritten > 40 * FUNCTIONS);
}
