//! Arguments and results: recorded, typed on import, and in the hands of a callback.

use std::process::Command;

use fgraph_tests::FGRAPH;
use serde_json::json;

use crate::machine::{DEBUG_KERNEL, KERNEL, TRACE_WORK, Trace, boot, calls_column, run, stdout};

const WITH_VALUES: &str = "trace_options=funcgraph-args,funcgraph-retval";

#[test]
fn import_gives_registers_their_names_and_types_and_never_guesses() {
    let expected = [
        "open(mode=Append, offset=-3, extent={start=70000, length=9}, is_raw=true, check=leaf) {",
        "  leaf(n=70016) = 70017;",
        "} = Some(70017); /* open */",
        "open(mode=Read, offset=0, extent={start=0, length=0}, is_raw=false, check=fib) = None;",
        "digits(a=1, b=2, c=3, d=4, e=5, f=6, g=<unavailable>, h=<unavailable>) = 12345678;",
    ];
    let filter =
        "set_ftrace_filter=work::open,leaf,work::scale,work::digits current_tracer=function_graph";
    for kernel in [&KERNEL, &DEBUG_KERNEL] {
        let trace =
            boot(kernel, &format!("{filter} {WITH_VALUES}; @open; @digits:1; dump")).import();
        let mut calls = calls_column(&trace.replay);
        assert!(calls.remove(4).starts_with("scale(factor=<unavailable>, n=<unavailable>)"));
        assert_eq!(calls, expected);
        assert_eq!(
            (&trace.calls[1].args, &trace.calls[0].ret),
            (&json!({"n": 70016}), &json!({"Some": 70017}))
        );
        assert_eq!(trace.warnings, "");
    }
}

#[test]
fn the_kernel_shows_as_many_arguments_as_a_function_takes_and_no_result_if_it_has_none() {
    let filter = "set_ftrace_filter=work::digits,identify,branch current_tracer=function_graph";
    run(&format!("{filter} {WITH_VALUES}; @digits:1; @identify; @tail_call:4; trace"))
        .assert_graph(
            "
        digits(1, 2, 3, 4, 5, 6, ...); /* = 0xbc614e */
        identify();
        branch(5); /* = 0xd */",
        );
}

#[test]
fn without_debug_information_the_values_are_raw_and_import_says_so() {
    let folder = tempfile::tempdir().unwrap();
    let bare = folder.path().join("kernel");
    stdout(Command::new("objcopy").arg("--strip-debug").arg(&*KERNEL).arg(&bare));
    stdout(Command::new(&*FGRAPH).arg("symbols").arg(&bare));
    let log = boot(
        &bare,
        &format!("{TRACE_WORK} {WITH_VALUES} set_arg=work::digits:arg1=-1; @digits:1; trace dump"),
    );
    assert!(
        calls_column(&log.text)[0]
            .starts_with("digits(0xffffffffffffffff, 0x2, 0x3, 0x4, 0x5, 0x6);")
    );

    let trace = Trace::import(&bare, log.text.as_bytes()).unwrap();
    let raw = json!({"arg1": -1, "arg2": 2, "arg3": 3, "arg4": 4, "arg5": 5, "arg6": 6});
    assert_eq!(
        (&trace.calls[0].args, &trace.calls[0].ret),
        (&raw, &json!(-10_000_000 + 2_345_678))
    );
    assert!(trace.warnings.contains("their values are raw"));
}

#[test]
fn a_call_that_a_threshold_keeps_late_has_its_arguments_and_its_mark() {
    let steps = "tracing_thresh=60000000 set_arg=chatter:arg1=9; @tree; @comments:4; trace";
    let calls = calls_column(&run(&format!("{TRACE_WORK} {WITH_VALUES} {steps}")).text);
    assert_eq!(calls[..2], ["chatter(9) {", "/* about to add 1 to 9 */"]);
    assert_eq!(calls[4..], ["} /* chatter [altered] */"]);
}

#[test]
fn a_callback_reads_and_changes_registers_stack_arguments_and_results() {
    let expected = [
        "rsi = 2, seventh = Some(7), beyond = None",
        "digits = 12345678",
        "digits = 22305679",
        "digits = 42",
        // One more, and the sixth argument.
        "digits = 42345685",
        "refused: `profiled` calls mcount after its prologue; rebuild it with -mfentry",
        "profiled = 42",
        "digits = 42345678",
    ];
    assert_eq!(run("@registers").lines(), expected);

    // The trace has what the body and the caller got, and nothing that the callbacks called.
    let trace = run(&format!("{TRACE_WORK} {WITH_VALUES}; @registers; dump")).import();
    let calls = trace.calls.iter().map(|it| (it.args["d"].as_u64(), it.ret.as_u64(), it.altered));
    let expected = [
        (4, 12345678, false),
        (0, 22305679, true),
        (4, 42, true),
        (4, 42345685, true),
        (4, 42345678, false),
    ];
    assert_eq!(
        Vec::from_iter(calls),
        expected.map(|(d, result, altered)| (Some(d), Some(result), altered))
    );
}
