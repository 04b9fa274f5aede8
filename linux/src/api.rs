//! What a program can ask of the runtime. `fgraph.h` looks these up by name.

use core::sync::atomic::Ordering::Release;

use fgraph_graph::ring::Mode;

use crate::gate;

/// Has the recorder save a flight recording, and waits until it has the records. Other threads run
/// on. Returns 1 if it did, and 0 if this is no flight recording.
#[unsafe(no_mangle)]
extern "C" fn fgraph_runtime_snapshot() -> core::ffi::c_int {
    let mut output = None;
    gate::pass(|process| output = process.this_thread().and_then(|thread| thread.output.get()));
    let Some(output) = output.filter(|output| output.header.mode() == Mode::OverwriteUnread) else {
        return 0;
    };
    let ticket = output.header.snapshots_wanted.fetch_add(1, Release);
    output
        .await_recorder(&output.header.snapshots_taken, |taken| {
            taken.wrapping_sub(ticket) as i32 > 0
        })
        .into()
}
