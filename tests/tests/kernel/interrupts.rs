//! Interrupts, NMIs and exceptions.

use std::process::Command;

use fgraph_tests::FGRAPH;

use crate::machine::{KERNEL, run, short, stdout};

const TRACE_HANDLERS: &str = "current_tracer=function_graph \
    set_ftrace_filter=work::*,traps::nmi,count_nmi,page_fault,map_lazy_page";
const AND_THE_TIMER: &str = "set_ftrace_filter+=timer_interrupt set_graph_function=be_interrupted";

#[test]
fn handlers_nest_under_the_call_that_they_interrupt() {
    let trace =
        run(&format!("{TRACE_HANDLERS} {AND_THE_TIMER} trace=; @interrupts; dump")).import();
    assert!(trace.parents("timer_interrupt").contains(&"await_tick"), "{trace:?}");
    assert_eq!(trace.parents("nmi"), ["await_nmi"]);
    assert_eq!(trace.parents("count_nmi"), ["nmi"]);
    assert_eq!(trace.parents("page_fault"), ["touch_page"]);
    assert_eq!(trace.parents("map_lazy_page"), ["page_fault"]);
}

#[test]
fn handlers_can_be_hidden() {
    let hide = "trace_options=nofuncgraph-irqs trace=";
    run(&format!("{TRACE_HANDLERS} {AND_THE_TIMER} {hide}; @interrupts; trace")).assert_graph(
        "
        be_interrupted() {
          await_tick();
          await_nmi();
          touch_page();
        }",
    );
}

#[test]
fn handlers_that_land_inside_the_tracer_are_traced_and_its_callbacks_are_not() {
    // A callback causes an NMI and a fault as `branch` begins, and an NMI once it has ended.
    let log = run(&format!("{TRACE_HANDLERS} trace=; @inside; stats dump"));
    let trace = log.assert_has("tree = 7").assert_has("calls in progress: 0").import();
    let calls = trace.calls.iter().map(|call| (call.name.as_str(), call.depth));
    let in_branch = [("nmi", 2), ("count_nmi", 3), ("page_fault", 2), ("map_lazy_page", 3)];
    let after = [("leaf", 2), ("leaf", 2), ("nmi", 1), ("count_nmi", 2), ("leaf", 1)];
    assert_eq!(
        Vec::from_iter(calls),
        [&[("tree", 0), ("branch", 1)][..], &in_branch, &after].concat()
    );
}

#[test]
fn entry_points_and_what_the_host_callbacks_call_are_never_patched() {
    let with_sites = short(&stdout(Command::new(&*FGRAPH).arg("list").arg(&*KERNEL)));
    let patched = run("current_tracer=function_graph enabled_functions").lines();
    for function in ["wake_up", "dispatch", "kernel::cpu::index", "kernel::cpu::clock"] {
        assert!(with_sites.lines().any(|name| name == function), "{function} has no site");
        assert!(!patched.contains(&function.into()), "{function} is patched");
    }
    assert!(patched.contains(&"timer_interrupt".into()));
}

#[test]
fn a_cpu_that_starts_under_tracing_is_left_alone_until_it_is_online() {
    let filter = "set_ftrace_filter=secondary_main,cpu::set_up,start_secondary,work::tree";
    let steps = "enabled_functions; @move_to:1; @tree; dump";
    let log = run(&format!("early {filter} current_tracer=function_graph; {steps}"));
    let trace = log.assert_has("secondary_main").assert_has("kernel::cpu::set_up").import();
    let calls = trace.calls.iter().map(|call| (call.name.as_str(), call.cpu, call.depth));
    assert_eq!(Vec::from_iter(calls), [("kernel::apic::start_secondary", 0, 0), ("tree", 1, 0)]);
}

#[test]
fn the_kernel_s_own_breakpoints_still_reach_its_handler() {
    run("current_tracer=function_graph; @breakpoint; @breakpoint").assert_has("breakpoints = 2");
}
