//! gdb sees every real caller of a traced program, in order.

use crate::build::{FENTRY, PATCH, PG};
use crate::process::run;
use crate::sandbox::Sandbox;

const CALLERS: [&str; 4] = ["await_input", "inner", "outer", "main"];

/// Those of the `CALLERS` that are in the backtrace of `gdb ARGUMENTS`, in its order.
fn backtrace(sandbox: &Sandbox, arguments: &[&str]) -> Vec<String> {
    let mut gdb = sandbox.command("gdb");
    gdb.args(["-nx", "-batch", "-ex", "backtrace"]).args(arguments);
    let outcome = run(gdb.env_remove("DEBUGINFOD_URLS"));
    println!("{}{}", outcome.stdout, outcome.stderr);
    // On opening a core, gdb prints its first frame once more.
    let frames = outcome.stdout.rsplit("#0 ").next().unwrap().split_whitespace();
    frames.filter(|word| CALLERS.contains(word)).map(String::from).collect()
}

#[test]
fn gdb_walks_the_stack_of_a_live_program() {
    for mode in [PG, FENTRY, PATCH] {
        let sandbox = Sandbox::new();
        let (recorder, pid) = sandbox.record_patient(mode, 10, 10);
        assert_eq!(backtrace(&sandbox, &["-p", &pid.to_string()]), CALLERS, "{}", mode.name);
        assert_eq!(recorder.finish().stdout, "20 calls\n");
        assert_eq!(sandbox.trace(&[]).calls("work"), 20);
    }
}

#[test]
fn gdb_walks_the_stack_in_a_core_dump_after_the_recording_has_ended() {
    let sandbox = Sandbox::new();
    let (recorder, pid) = sandbox.record_patient(PATCH, 10, 10);
    backtrace(&sandbox, &["-p", &pid.to_string(), "-ex", "generate-core-file core"]);
    recorder.finish();
    let size = sandbox.path("core").metadata().unwrap().len();
    assert!(size < 64 << 20, "the tracer's memory has swollen the core to {size} bytes");
    let program = PATCH.build("tools/patient.c", &[]);
    assert_eq!(backtrace(&sandbox, &[program.to_str().unwrap(), "core"]), CALLERS);
}
