//! `fgraph list`, and the exit statuses that all commands share.

use std::process::{Command, Output};

use tempfile::TempDir;

/// Runs `script` beside `prog`, which takes `lex` and `lex_slow` from `lib/liblex.so`.
fn shell(script: &str) -> (Option<i32>, String, String) {
    let build = "
        cc='gcc -fpatchable-function-entry=5 -xc -'
        mkdir lib
        echo 'void lex() {} void lex_slow() {}' | $cc -shared -fPIC -o lib/liblex.so
        echo 'void lex(); void parse() { lex(); } int main() { parse(); }' | $cc -Llib -llex -o prog
        export LD_LIBRARY_PATH=lib";
    let folder = TempDir::new().unwrap();
    let Output { status, stdout, stderr } = Command::new("sh")
        .args(["-ec", &format!("{build}\n{script}")])
        .env("FGRAPH", env!("CARGO_BIN_EXE_fgraph"))
        .current_dir(&folder)
        .output()
        .unwrap();
    (status.code(), String::from_utf8(stdout).unwrap(), String::from_utf8(stderr).unwrap())
}

fn list(arguments: &str) -> String {
    output(&format!("\"$FGRAPH\" list {arguments}"))
}

fn output(script: &str) -> String {
    let (status, stdout, stderr) = shell(script);
    assert_eq!((status, stderr.as_str()), (Some(0), ""));
    stdout
}

#[test]
fn lists_the_functions_of_a_program_and_its_libraries() {
    assert_eq!(list("./prog"), "lex\nlex_slow\nmain\nparse\n");
    assert_eq!(list("lib/liblex.so"), "lex\nlex_slow\n");
}

#[test]
fn filters_narrow_the_list() {
    assert_eq!(list("-F 'lex*' -F main -N '*_slow' prog"), "lex\nmain\n");
    assert_eq!(list("--set-ftrace-filter 're:^(l|p)' -H lex prog"), "lex_slow\nparse\n");
    assert_eq!(list("-C main -C plugin --allow-unmatched prog"), "main\n");
}

#[test]
fn a_saved_list_serves_as_a_pattern_file() {
    let script = r#""$FGRAPH" list lib/liblex.so > saved; "$FGRAPH" list -N @saved prog"#;
    assert_eq!(output(script), "main\nparse\n");
}

#[test]
fn a_bare_name_is_the_first_executable_file_in_the_path() {
    let script =
        r#"mkdir a b; touch a/tool; mv prog b/tool; PATH=none:a:b "$FGRAPH" list -F main tool"#;
    assert_eq!(output(script), "main\n");
}

#[test]
fn escape_codes_in_a_name_do_not_reach_the_terminal() {
    let script = r#"objcopy --redefine-sym "parse=$(printf 'p\033[2J\377')" prog; "$FGRAPH" list -F 'p*' prog"#;
    assert_eq!(output(script), "p\\u{1b}[2J\\xff\n");
}

#[test]
fn each_kind_of_failure_has_its_status_and_names_its_cause() {
    for (arguments, status, cause) in [
        ("list ./absent", 1, "no such file"),
        ("list /bin/true", 1, "rebuild it with -fpatchable-function-entry=5"),
        ("list -F prase prog", 1, "did you mean `parse`?"),
        ("list -F 're:(' prog", 2, "regular expression"),
        ("list --bogus prog", 2, "--bogus"),
        ("--bogus -- ./prog", 125, "error"),
    ] {
        let (code, stdout, stderr) = shell(&format!("\"$FGRAPH\" {arguments}"));
        assert_eq!((code, stdout.as_str()), (Some(status), ""), "{arguments}");
        assert!(stderr.contains(cause), "{stderr}");
    }
}
