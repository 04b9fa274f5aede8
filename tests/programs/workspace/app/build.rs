//! Asks whether the compiler is a nightly one, in the way that many crates do.

use std::env::var;
use std::process::Command;

fn main() {
    let tools = ["RUSTC_WRAPPER", "RUSTC_WORKSPACE_WRAPPER", "RUSTC"].map(var);
    let mut tools = tools.into_iter().flatten().filter(|tool| !tool.is_empty());
    let mut probe = Command::new(tools.next().unwrap());
    probe.args(tools).args(["--crate-name", "probe", "-Zunstable-options", "--print=cfg"]);
    println!("cargo::rustc-env=NIGHTLY={}", probe.output().unwrap().status.success());
}
