//! What the test binaries in `tests/` share.

pub mod ledger;

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

/// The root of the workspace.
pub fn workspace() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("this crate lies in the workspace")
}

/// The executable in `$FGRAPH`, or else a fresh debug build.
pub static FGRAPH: LazyLock<PathBuf> = LazyLock::new(|| {
    env::var_os("FGRAPH").map(PathBuf::from).unwrap_or_else(|| {
        // A test lies in TARGET/PROFILE/deps.
        let test = env::current_exe().unwrap();
        let target = test.ancestors().nth(3).unwrap();
        let mut cargo = Command::new(env!("CARGO"));
        cargo.args(["build", "--package", "fgraph", "--target-dir"]).arg(target);
        // Cargo sets these for this test. Build scripts that watch them would run again.
        let ours =
            |name: &String| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_");
        env::vars().map(|(name, _)| name).filter(ours).for_each(|name| _ = cargo.env_remove(name));
        let output = cargo.current_dir(workspace()).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        target.join("debug/fgraph")
    })
});
