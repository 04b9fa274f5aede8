//! What the test binaries in `tests/` share.

pub mod ledger;

use std::path::Path;

/// The root of the workspace.
pub fn workspace() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("this crate lies in the workspace")
}
