//! Builds the runtime that travels inside the executable.
//!
//! The runtime runs between a program's instructions, so its flags are fixed here, whatever the
//! profile and the flags of the build that it is part of. The result is then checked.

mod traced_path;

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

const TARGET: &str = "x86_64-unknown-linux-gnu";
const SOURCES: [&str; 6] = ["arch-x86_64", "core", "graph", "linux", "session", "shadow-stack"];

const PROFILE: &str = r#"
[profile.runtime]
inherits = "release"
opt-level = 3
lto = "fat"
codegen-units = 1
panic = "abort"
debug = false
debug-assertions = false
overflow-checks = false
incremental = false
strip = "none"
"#;

const RUSTFLAGS: [&str; 5] = [
    "-Ctarget-cpu=x86-64",
    "-Cno-vectorize-loops",
    "-Cno-vectorize-slp",
    // Debuggers and unwinders must get through our frames too.
    "-Cforce-unwind-tables=yes",
    "-Crelocation-model=pic",
];

fn main() {
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    let workspace = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    for source in SOURCES {
        println!("cargo::rerun-if-changed={}", workspace.join(source).display());
    }

    let archive = compile(&workspace, &out);
    let library = out.join("libfgraph.so");
    link(&archive, &workspace.join("linux/exports.map"), &library);
    let bytes = fs::read(&library).expect("the linker has written the runtime");
    if let Err(fault) = traced_path::check(&bytes) {
        panic!("this compiler has built a runtime that would corrupt traced programs: {fault}");
    }

    let mut hasher = DefaultHasher::new();
    bytes.hash(&mut hasher);
    println!("cargo::rustc-env=FGRAPH_RUNTIME_HASH={:016x}", hasher.finish());
}

fn compile(workspace: &Path, out: &Path) -> PathBuf {
    let profile = out.join("profile.toml");
    fs::write(&profile, PROFILE).expect("OUT_DIR is writable");
    run(Command::new(env::var_os("CARGO").expect("cargo sets CARGO"))
        .args(["rustc", "--crate-type=staticlib", "--profile=runtime", "--target", TARGET])
        .args([Path::new("--manifest-path"), &workspace.join("linux/Cargo.toml")])
        .args([Path::new("--config"), &profile, Path::new("--target-dir"), &out.join("target")])
        .env("CARGO_ENCODED_RUSTFLAGS", RUSTFLAGS.join("\x1f"))
        .env("CARGO_BUILD_BUILD_DIR", out.join("target"))
        .env_remove("RUSTC_WORKSPACE_WRAPPER"));
    out.join("target").join(TARGET).join("runtime/libfgraph_linux.a")
}

/// rustc would export only what is written in Rust, so the C compiler does the linking.
fn link(archive: &Path, exports: &Path, library: &Path) {
    run(Command::new(env::var_os("RUSTC_LINKER").unwrap_or_else(|| "cc".into()))
        .args(["-shared", "-nostartfiles", "-Wl,--undefined=prepare_ftrace_return"])
        .arg("-Wl,--gc-sections,--eh-frame-hdr,--build-id,--strip-debug,-Bsymbolic-functions")
        .arg("-Wl,-z,now,-z,initfirst,-z,nodelete,-z,noexecstack,-z,defs")
        .args([
            Path::new("-Xlinker"),
            Path::new("--version-script"),
            Path::new("-Xlinker"),
            exports,
        ])
        .args([archive, Path::new("-o"), library])
        .args(["-Wl,--as-needed", "-ldl", "-lpthread"]));
}

fn run(command: &mut Command) {
    let status = command.status().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    assert!(status.success(), "{command:?} failed");
}
