//! `FGRAPH_MARK`, `fgraph::mark!` and `--markers`.

use std::path::{Path, PathBuf};

use fgraph_tests::workspace;
use serde_json::{Value, json};

use crate::build::{C_PLAIN, CLANG_PATCH, CYG, Mode, PATCH, PG, RUST_PATCH, RUST_PLAIN, source};
use crate::process::run;
use crate::sandbox::Sandbox;

const ALL: [&str; 2] = ["--markers", "*"];

/// The `marker` rows of the trace, read with `options`.
fn rows(sandbox: &Sandbox, options: &[&str]) -> Vec<Value> {
    let export = run(sandbox.fgraph(&["export", "--format", "jsonl"]).args(options));
    assert_eq!(export.status, 0, "{export:?}");
    let rows = export.stdout.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    rows.filter(|row| row["type"] == "marker").collect()
}

fn record(options: &[&str], program: &Path) -> Vec<Value> {
    let sandbox = Sandbox::new();
    sandbox.record(&[&ALL, options].concat(), program);
    rows(&sandbox, &[])
}

/// Each row as `name<parent`.
fn places(rows: &[Value]) -> Vec<String> {
    let text = |value: &Value| value.as_str().unwrap_or("-").to_owned();
    rows.iter().map(|row| format!("{}<{}", text(&row["name"]), text(&row["parent"]))).collect()
}

fn integers() -> Value {
    json!({"integers": {
        "n": 7, "tiny": -7, "byte": 255, "small": -7000, "large": u32::MAX - 6,
        "least": i64::MIN + 7, "most": u64::MAX - 6, "odd": true,
    }})
}

/// From the long string to the end of the loop, which every language has.
fn common(long: &str) -> Vec<Value> {
    let mut rows =
        vec![json!({"long_string": {long: "x".repeat(254) + "...", "n": 7}}), json!({"bare": {}})];
    for (i, sum) in [(0, 1.0), (1, 4.0), (2, 11.0)] {
        rows.push(json!({"inlined": {"side": i, "area": i * i}}));
        rows.push(json!({"step": {"i": i, "sum": sum}}));
    }
    rows.push(json!({"inlined": {"side": 7, "area": 49}}));
    rows
}

fn in_c() -> Vec<Value> {
    let others = json!({"others": {
        "half": 3.5, "quarter": -1.75, "colour": -2, "p->flags": 5, "packet.delta": -3,
        "p->path": "/a \"b\"", "address": 112,
    }});
    let strings = json!({"strings": {"buffer": "7", "null": 0, "wild": 7, "empty": ""}});
    [vec![integers(), others, strings], common("buffer")].concat()
}

/// The program prints the same with markers and without fgraph, and its markers are `expected`.
fn check_values(program: &Path, expected: &[Value]) {
    let sandbox = Sandbox::new();
    assert_eq!(run(&mut sandbox.command(program)).stdout, "64\n", "{program:?}");
    assert_eq!(sandbox.record(&ALL, program).stdout, "64\n", "{program:?}");
    let brief = |row: &Value| json!({row["name"].as_str().unwrap(): row["values"]});
    assert_eq!(rows(&sandbox, &[]).iter().map(brief).collect::<Vec<_>>(), expected, "{program:?}");
}

fn check_compilers(file: &str, standard: &str, expected: &[Value]) {
    for (mode, level) in
        [(PATCH, "-O0"), (PATCH, "-O2"), (CLANG_PATCH, "-O0"), (CLANG_PATCH, "-O2")]
    {
        let flags = [
            level,
            standard,
            "-Wall",
            "-Wextra",
            "-Wshadow",
            "-Wconversion",
            "-pedantic",
            "-Werror",
        ];
        check_values(&mode.build(file, &flags), expected);
    }
}

#[test]
fn every_kind_of_value_is_right_in_c() {
    check_compilers("markers/kinds.c", "-std=c99", &in_c());
}

#[test]
fn every_kind_of_value_is_right_in_cpp() {
    let more = vec![
        json!({"generic": {"value": 200}}),
        json!({"bare": {}}),
        json!({"texts": {"owned": "owned string", "view": "own"}}),
        json!({"generic": {"value": 2.5}}),
    ];
    check_compilers("markers/kinds.cpp", "-std=c++17", &[in_c(), more].concat());
}

#[test]
fn every_kind_of_value_is_right_in_rust() {
    let others = json!({"others": {
        "half": 3.5, "quarter": -1.75, "letter": "é", "packet.path": "/a \"b\"", "packet.size": 9,
        "address": 112, "part": "/a", "c": "for C",
    }});
    let expected = [vec![integers(), others], common("long")].concat();
    let with_library = RUST_PLAIN.build_fgraph_crate(&[]);
    for level in ["-Copt-level=0", "-Copt-level=2"] {
        check_values(&RUST_PATCH.build("markers/kinds.rs", &[level, &with_library]), &expected);
    }
}

#[test]
fn markers_survive_link_time_optimisation_and_collection() {
    for mode in [PATCH, CLANG_PATCH] {
        let linker = if mode.name == PATCH.name { "-fuse-ld=bfd" } else { "-fuse-ld=lld" };
        let flags = ["-flto", "-ffunction-sections", "-Wl,--gc-sections", "-s", linker];
        check_values(&mode.build("markers/kinds.c", &flags), &in_c());
    }
}

#[test]
fn a_program_with_markers_needs_no_trace_sites() {
    check_values(&C_PLAIN.build("markers/kinds.c", &[]), &in_c());
}

#[test]
fn a_marker_that_is_off_is_one_nop() {
    let program = C_PLAIN.build("markers/requests.c", &[]);
    let sandbox = Sandbox::new();
    let options = ["--disassemble=row", "--no-show-raw-insn"];
    let listing = run(sandbox.command("objdump").args(options).arg(&program)).stdout;
    let mnemonics = listing.lines().filter_map(|line| line.split_once(":\t")?.1.split(' ').next());
    let path: Vec<_> = mnemonics.take_while(|mnemonic| !mnemonic.starts_with("ret")).collect();
    assert_eq!(path, ["nopl"], "{listing}");

    sandbox.record(&[], &requests());
    assert_eq!(rows(&sandbox, &[]), [] as [Value; 0]);
}

#[test]
fn the_macro_needs_no_c_library() {
    let flags = [
        "-ffreestanding",
        "-nostdinc",
        "-nostdlib",
        "-static",
        "-mgeneral-regs-only",
        "-Wl,--gc-sections",
    ];
    for mode in [PATCH, CLANG_PATCH] {
        let kernel = mode.build("markers/freestanding.c", &flags);
        let sections = run(Sandbox::new().command("objdump").arg("-h").arg(kernel)).stdout;
        assert!(sections.contains(" fgraph_marks "), "{sections}");
    }
}

#[test]
fn what_cannot_be_shown_does_not_compile() {
    for compiler in ["gcc", "clang"] {
        for (values, error) in [("wide", "cannot show"), ("a,a,a,a,a,a,a,a,a", "at most 8")] {
            let mut command = Sandbox::new().command(compiler);
            command.current_dir(workspace()).args(["-fsyntax-only", &format!("-DVALUES={values}")]);
            let outcome = run(command.arg(source("markers/unfit.c")));
            assert!(outcome.status != 0 && outcome.stderr.contains(error), "{outcome:?}");
        }
    }
}

#[test]
fn a_marker_is_under_the_function_that_it_is_in() {
    let builds: [(Mode, &[&str]); 4] =
        [(PATCH, &[]), (PG, &[]), (CYG, &[]), (PATCH, &["-fno-pie", "-no-pie", "-O0"])];
    for (mode, flags) in builds {
        let mut found = places(&record(&[], &mode.build("markers/places.c", flags)));
        found.sort();
        let names = "child consumer consumer generator generator handler jumper jumper main worker";
        let expected: Vec<_> = names.split(' ').map(|name| format!("in_{name}<{name}")).collect();
        assert_eq!(found, expected, "{mode:?} {flags:?}");
    }
}

#[test]
fn a_plugin_has_its_markers_each_time_that_it_is_loaded() {
    let (sandbox, plugin) = (Sandbox::new(), PATCH.build_library("marked.c"));
    let options = ["--markers", "plugged", "--allow-unmatched", "--libcalls"];
    let outcome = run(sandbox.recorder(&options, &PATCH.build("markers/host.c", &[])).arg(plugin));
    assert_eq!((outcome.status, &*outcome.stderr), (0, ""));
    let rounds: Vec<_> =
        rows(&sandbox, &[]).iter().map(|row| row["values"]["round"].clone()).collect();
    assert_eq!(rounds, Vec::from_iter(0..40));
    let trace = sandbox.trace(&[]);
    assert_eq!((trace.calls("getppid"), trace.parents("getppid")), (40, ["plugin"].into()));
}

fn requests() -> PathBuf {
    PATCH.build("markers/requests.c", &[])
}

#[test]
fn replay_shows_a_marker_at_its_depth() {
    let sandbox = Sandbox::new();
    sandbox.record(&["--markers", "r?w"], &requests());
    let graph = run(&mut sandbox.fgraph(&["replay"])).stdout;
    let lines: Vec<_> = graph.lines().filter_map(|line| Some(line.rsplit_once('|')?.1)).collect();
    let marker = "        /* row: number=0, text=\"row 0 of a request with the id 0\" */";
    assert_eq!(lines[1..6], ["  main() {", "    request() {", "      row() {", marker, "      }"]);
}

#[test]
fn filters_treat_markers_alike_when_recording_and_reading() {
    let whole = Sandbox::new();
    whole.record(&ALL, &requests());
    let cases: [(&[&str], &[&str]); 7] = [
        (&["-F", "request"], &["begin<request", "row<row"]),
        (&["-N", "row"], &["begin<request", "start<main"]),
        (&["-D", "2"], &["start<main"]),
        (&["-H", "row"], &["begin<request", "row<request", "start<main"]),
        (&["--only", "row"], &["begin<-", "row<row", "start<-"]),
        (&["-t", "10s"], &["begin<request", "row<row", "start<main"]),
        (&["-C", "request"], &["begin<request", "row<row", "start<main"]),
    ];
    for (filters, expected) in cases {
        let mut found = places(&record(filters, &requests()));
        assert_eq!(found, places(&rows(&whole, filters)), "{filters:?}");
        found.sort();
        found.dedup();
        assert_eq!(found, expected, "{filters:?}");
    }
}

#[test]
fn a_flight_recording_keeps_the_latest_markers() {
    let rows = record(&["--ring", "16K"], &requests());
    assert!((20..1000).contains(&rows.len()), "{} markers", rows.len());
    for (id, pair) in (0..1000).rev().zip(rows.rchunks_exact(2)) {
        assert_eq!(places(pair), ["begin<request", "row<row"]);
        assert_eq!(pair[0]["values"]["id"], id);
        assert_eq!(pair[1]["values"]["text"], format!("row 0 of a request with the id {id}"));
    }
}

#[test]
fn the_slowest_call_keeps_its_markers() {
    let rows = record(&["--slowest", "request"], &requests());
    let row = |number| json!({"number": number, "text": format!("row {number} of a request with the id 617")});
    let expected: Vec<_> = [json!({"id": 617})].into_iter().chain((0..500).map(row)).collect();
    assert_eq!(rows.iter().map(|row| row["values"].clone()).collect::<Vec<_>>(), expected);
}

#[test]
fn markers_wait_for_a_recording_that_starts_off() {
    assert_eq!(record(&["--start-off"], &requests()), [] as [Value; 0]);
}

#[test]
fn a_pattern_that_matches_no_marker_is_refused_before_the_start() {
    let sandbox = Sandbox::new();
    let outcome = run(&mut sandbox.recorder(&["--markers", "begn"], &requests()));
    assert_eq!(outcome.status, 125);
    assert!(
        outcome.stderr.contains("no marker matches `begn`; did you mean `begin`?"),
        "{outcome:?}"
    );
    assert_eq!(sandbox.files(), [] as [&str; 0]);
}
