//! Redirected calls, changed arguments and forced returns.

use crate::graph::TREE;
use crate::machine::{DEBUG_KERNEL, KERNEL, TRACE_WORK, boot, run};

#[test]
fn a_replacement_runs_for_the_caller_and_may_call_or_jump_to_the_original() {
    let steps =
        "set_ftrace_filter=leaf,leaf_of_double current_tracer=function_graph max_graph_depth=3";
    let one = "leaf() {\n   leaf_of_double() {\n     leaf();\n   }\n } /* leaf [altered] */";
    for kernel in [&KERNEL, &DEBUG_KERNEL] {
        let log = boot(kernel, &format!("{steps} redirect=leaf=leaf_of_double; @tree; trace dump"));
        // The leaves are of 0, 1 and 3.
        log.assert_has("tree = 11").assert_graph(&format!("\n {one}").repeat(3));
        let altered = log.import().calls.iter().map(|call| call.altered).collect::<Vec<_>>();
        assert_eq!(altered, [true, false, false].repeat(3));
    }
}

#[test]
fn alterations_need_no_tracer_take_each_other_s_place_and_leave_a_nop_behind() {
    let changes = [
        ("redirect=leaf=leaf_plus_100", 307),
        ("redirect=leaf=leaf_of_double", 11),
        ("set_arg=leaf:arg1=0x10", 3 * 33),
        ("force_return=leaf=2", 6),
        ("force_return=leaf=1000@2", 17 + 1000 + 17),
        ("restore=leaf", 7),
    ];
    let steps = changes.map(|(change, _)| format!("{change} alterations; @tree; ")).concat();
    let log = run(&format!("{steps}@site; stats"));
    assert_eq!(log.numbers("tree = "), changes.map(|(_, result)| result));
    log.assert_has("redirect=leaf=leaf_of_double").assert_has("set_arg=leaf:arg1=16");
    log.assert_has("force_return=leaf=1000@2").assert_has("site = [0f, 1f, 44, 00, 00]");
    log.assert_has("calls in progress: 0");
}

#[test]
fn the_original_s_own_calls_are_redirected_again_while_the_shadow_stack_has_room() {
    // Each level takes two of the 48 frames.
    let log = run("redirect=descend=descend_plus_100; @descend:3; stats; @descend:30; stats");
    assert_eq!(log.numbers("descend = "), [3 + 300, 30 + 2400]);
    assert_eq!(log.numbers("missed alterations: "), [0, 6]);
}

#[test]
fn a_handler_that_interrupts_a_replacement_is_redirected_too() {
    run("@replace_nmi").assert_has("count = 1, runs = 2");
}

#[test]
fn a_task_that_runs_untraced_is_not_altered_and_that_is_counted() {
    // There is room for init and seven more.
    run("force_return=tree=7; @spawn:10; stats").assert_has("missed alterations: 3");
}

#[test]
fn arguments_are_set_in_registers_and_on_the_stack() {
    let log = run("set_arg=work::digits:arg2=0 set_arg=work::digits:arg8=1; @digits:9");
    log.assert_has("digits = 90345671");
}

#[test]
fn the_function_tracer_marks_an_altered_call_too() {
    let log = run(
        "set_ftrace_filter=leaf current_tracer=function force_return=leaf=9@2; @tree; trace dump",
    );
    let marked = log.lines().into_iter().filter(|line| line.contains(": leaf <-"));
    assert_eq!(
        Vec::from_iter(marked.map(|line| line.ends_with(" [altered]"))),
        [false, true, false]
    );
    assert_eq!(
        Vec::from_iter(log.import().calls.iter().map(|it| it.altered)),
        [false, true, false]
    );
}

#[test]
fn what_cannot_work_is_refused_with_the_reason_and_changes_nothing() {
    let refusals = [
        ("force_return=profiled=1", "calls mcount after its prologue"),
        ("force_return=without_site=1", "has no trace site"),
        ("force_return=timer_interrupt=0", "is not among the host's `alterable`"),
        ("force_return=lief=1", "`lief` is no function"),
        ("force_return=flicker*=1", "matches several functions"),
        ("force_return=read_sector=0x80000000", "returns a type that the value does not fit"),
        ("force_return=read_file=1", "returns no plain number"),
        ("force_return=doomed=1", "returns nothing"),
        ("force_return=leaf=one", "`one` is not a whole number"),
        ("force_return=leaf=1@0", "`0` is no number of a call"),
        ("force_return=leaf", "FUNCTION=VALUE"),
        ("set_arg=read_sector:arg1=256", "the value does not fit"),
        ("set_arg=read_sector:arg1=-1", "the value does not fit"),
        ("set_arg=work::open:arg5=2", "the value does not fit"),
        ("set_arg=leaf:arg2=1", "has no such argument"),
        ("set_arg=leaf:n=1", "FUNCTION:argN=VALUE"),
        ("set_arg=work::scale:arg1=1", "takes no plain number there"),
        ("redirect=leaf=leaf", "would replace itself"),
        ("redirect=leaf=read_sector", "does not take and return the same types"),
        ("redirect=leaf=profiled", "has no signature to compare"),
        ("restore=leaf", "is not altered"),
    ];
    let steps = refusals.map(|(command, _)| command).join("; ");
    let log = boot(&KERNEL, &format!("{TRACE_WORK}; {steps}; @tree; trace"));
    log.assert_refused(&refusals).assert_has("tree = 7").assert_graph(TREE);
}

#[test]
fn sixteen_functions_can_be_altered_and_those_can_be_altered_again() {
    let functions = "leaf branch fib descend tail_call travel be_interrupted await_tick await_nmi \
        touch_page chatter doomed work::serve read_block identify read_sector";
    let steps = functions.split(' ').map(|name| format!("force_return={name}=0 "));
    let more =
        "force_return=tree=0; force_return=leaf=5; @tree; restore=fib force_return=tree=1; @tree";
    let log = boot(&KERNEL, &format!("{}; {more}", String::from_iter(steps)));
    log.assert_refused(&[("force_return=tree=0", "there are 16 altered functions")]);
    assert_eq!(log.numbers("tree = "), [5, 1]);
}
