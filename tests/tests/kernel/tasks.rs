//! Tasks that sleep, move, end and crowd.

use crate::machine::{TRACE_WORK, Trace, run};

/// `nap` sleeps for at least twice this, by a clock that the kernel has measured roughly.
const NAP_NS: u64 = 50_000_000;

fn assert_travelled(trace: &Trace) {
    let places = trace.calls.iter().map(|call| (call.name.as_str(), call.depth, call.cpu));
    let expected =
        [("travel", 0, 0), ("leaf", 1, 0), ("nap", 1, 0), ("leaf", 2, 1), ("leaf", 1, 1)];
    assert_eq!(Vec::from_iter(places), expected);
    assert!(trace.calls.iter().all(|call| call.end == "return" && call.tid == 1), "{trace:?}");
}

#[test]
fn a_task_that_sleeps_in_traced_calls_and_wakes_on_another_cpu_keeps_its_graph() {
    let log = run(&format!("{TRACE_WORK}; @travel; trace dump"));
    log.assert_has("travel = 10").assert_graph(
        "
        travel() {
          leaf();
          nap() {
            leaf();
          } /* nap */
          leaf();
        } /* travel */",
    );
    let trace = log.import();
    assert_travelled(&trace);
    assert!(trace.named("nap")[0].duration_ns > NAP_NS);
}

#[test]
fn sleep_can_be_left_out_of_durations() {
    let trace = run(&format!("{TRACE_WORK} trace_options=nosleep-time; @travel; dump")).import();
    assert_travelled(&trace);
    let (nap, next_call) = (trace.named("nap")[0], trace.named("leaf")[2]);
    assert!(nap.duration_ns + NAP_NS < next_call.start_ns - nap.start_ns, "{trace:?}");
}

#[test]
fn a_task_s_time_never_runs_backwards_on_a_cpu_whose_clock_is_behind() {
    // The lag is longer than the nap, on any clock below 10 GHz.
    let trace = run(&format!("{TRACE_WORK}; @sleep:600; @lag:1000000000; @travel; dump")).import();
    assert_travelled(&trace);
    assert!(trace.named("nap")[0].duration_ns > NAP_NS, "{trace:?}");
}

#[test]
fn switches_name_the_tasks_and_the_idle_loop() {
    let filter = "set_ftrace_filter=sched::run,work::tree current_tracer=function_graph";
    let log = run(&format!("{filter}; @spawn:1; trace"));
    log.assert_has(" 0)    <idle>-0    =>    guest-2    ");
    log.assert_has(" 0)    guest-2     =>    <idle>-0   ");
}

#[test]
fn the_calls_of_a_killed_task_end_as_unwound() {
    let log = run(&format!("{TRACE_WORK} trace_options=funcgraph-proc; @kill; trace stats dump"));
    let trace = log.assert_has("calls in progress: 0").import();
    let ends = trace.calls.iter().map(|call| (call.name.as_str(), call.tid, call.end.as_str()));
    assert_eq!(Vec::from_iter(ends), [("sleep_for_ever", 2, "unwound")]);
    assert!(log.text.contains(" renamed-2 "));
}

#[test]
fn calls_left_behind_by_entering_ring_3_or_by_exiting_end_as_unwound() {
    let filter =
        "set_ftrace_filter=enter_ring_3,system_call,sys_exit current_tracer=function_graph";
    let trace = run(&format!("{filter}; @syscalls; dump")).import();
    let ends = trace.calls.iter().map(|call| (call.name.as_str(), call.depth, call.end.as_str()));
    let returned = ("system_call", 0, "return");
    let exited = [("system_call", 0, "unwound"), ("sys_exit", 1, "unwound")];
    let expected = [&[("enter_ring_3", 0, "unwound"), returned, returned, returned], &exited[..]];
    assert_eq!(Vec::from_iter(ends), expected.concat());
}

#[test]
fn the_task_filter_keeps_one_task_of_three() {
    let trace = run(&format!("{TRACE_WORK} set_ftrace_pid=3; @spawn:3; @tree; dump")).import();
    assert_eq!(Vec::from_iter(trace.calls.iter().map(|call| call.tid)), [3; 5]);
}

#[test]
fn the_cpu_filter_keeps_one_cpu_of_two() {
    let log = run(&format!("{TRACE_WORK} tracing_cpumask=2; @tree; @move_to:1; @fib:1; trace"));
    log.assert_graph("\n fib();");
}

#[test]
fn tasks_beyond_the_tracer_s_room_run_untraced_and_the_trace_says_so() {
    // There is room for eight, and init is one. The next three find that room free again.
    let trace = run(&format!("{TRACE_WORK}; @spawn:10; @spawn:3; dump")).import();
    assert_eq!(trace.named("tree").len(), 7 + 3);
    assert!(trace.warnings.contains("tasks ran untraced"), "{trace:?}");
}
