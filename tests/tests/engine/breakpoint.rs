//! One `int3` in the test's own code, to reach a boundary without stepping all the way to it.

use std::cell::Cell;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};

const INT3: u8 = 0xcc;
const PAGE: usize = 4096;

/// One thread has a breakpoint at a time.
static TAKEN: AtomicBool = AtomicBool::new(false);

thread_local! {
    /// Where this thread's breakpoint is, and the byte that it replaced.
    static PLANTED: Cell<Option<(usize, u8)>> = const { Cell::new(None) };
}

unsafe extern "C" {
    static __executable_start: u8;
    static etext: u8;
}

/// Whether an instruction can have a breakpoint. The C library runs with signals blocked at times.
pub fn is_possible_at(address: usize) -> bool {
    ((&raw const __executable_start).addr()..(&raw const etext).addr()).contains(&address)
}

/// Plants a breakpoint on the instruction at `address`. Other threads wait there until it is gone.
pub fn plant(address: usize) {
    while TAKEN.swap(true, Acquire) {
        std::thread::yield_now();
    }
    let access = libc::PROT_READ | libc::PROT_WRITE | libc::PROT_EXEC;
    // SAFETY: the page stays executable, and the SIGTRAP handler knows what to do at an `int3`.
    unsafe {
        assert_eq!(libc::mprotect((address / PAGE * PAGE) as _, PAGE, access), 0);
        PLANTED.set(Some((address, (address as *const u8).read_volatile())));
        (address as *mut u8).write_volatile(INT3);
    }
}

/// Removes this thread's breakpoint, and says whether it had one.
#[inline(always)]
pub fn remove() -> bool {
    let Some((address, byte)) = PLANTED.take() else { return false };
    // SAFETY: `plant` has made the page writable, and took this byte from there.
    unsafe { (address as *mut u8).write_volatile(byte) };
    TAKEN.store(false, Release);
    true
}
