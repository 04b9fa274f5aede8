//! What a Rust program can say to [fgraph], the function-graph tracer. Without fgraph, everything
//! here does nothing.
//!
//! The default feature builds the `fgraph` command. Turn it off, and this library has no
//! dependencies and needs no `std`:
//!
//! ```toml
//! fgraph = { version = "0.1", default-features = false }
//! ```
//!
//! [fgraph]: https://crates.io/crates/fgraph

#![no_std]

mod mark;

/// What the macros of this crate expand to. Not for use by hand.
#[doc(hidden)]
pub mod macro_support {
    pub use crate::mark::{Markable, Word};
}

/// Saves the flight recording (`fgraph record --ring`) as it stands, and waits until the recorder
/// has it. Returns whether there was one.
#[cfg(target_os = "linux")]
#[inline(always)]
pub fn snapshot() -> bool {
    use core::ffi::{c_char, c_int, c_void};

    unsafe extern "C" {
        fn dlsym(handle: *mut c_void, name: *const c_char) -> Option<extern "C" fn() -> c_int>;
        safe fn dlerror() -> *mut c_char;
    }
    // SAFETY: the null handle is `RTLD_DEFAULT`, and the runtime's function has this signature.
    match unsafe { dlsym(core::ptr::null_mut(), c"fgraph_runtime_snapshot".as_ptr()) } {
        Some(snapshot) => snapshot() != 0,
        None => {
            // The program's own next `dlerror` must not tell of this look-up.
            dlerror();
            false
        }
    }
}
