//! Functions to trace, whose calls can be counted by reading them.
//!
//! `black_box` keeps the optimiser from merging calls, or making loops or jumps of them.

use core::hint::black_box;
use core::sync::atomic::Ordering::Relaxed;

use crate::{apic, cpu, memory, sched, traps};

#[inline(never)]
pub fn leaf(n: u64) -> u64 {
    black_box(n) + 1
}

#[inline(never)]
pub fn branch(n: u64) -> u64 {
    black_box(leaf(n) + leaf(n + 1))
}

/// Returns 7.
#[inline(never)]
pub fn tree() -> u64 {
    black_box(branch(0) + without_site(3))
}

#[inline(never)]
#[patchable_function_entry(prefix_nops = 0, entry_nops = 0)]
fn without_site(n: u64) -> u64 {
    black_box(leaf(n))
}

#[inline(never)]
pub fn fib(n: u64) -> u64 {
    if n < 2 { n } else { black_box(fib(n - 1) + fib(n - 2)) }
}

/// Makes `levels` nested calls, and returns that number.
#[inline(never)]
pub fn descend(levels: u64) -> u64 {
    if levels == 1 { 1 } else { black_box(descend(levels - 1)) + 1 }
}

/// When optimised, it jumps to its callee.
#[inline(never)]
pub fn tail_call(n: u64) -> u64 {
    branch(n + 1)
}

/// It takes all six argument registers, and returns in both rax and rdx.
#[inline(never)]
pub extern "C" fn flicker_wide(a: u64, b: u64, c: u64, d: u64, e: u64, f: u64) -> u128 {
    u128::from(a + 2 * b + 3 * c) << 64 | u128::from(4 * d + 5 * e + 6 * f)
}

/// The stress test patches the functions and the marker with this name in and out.
#[inline(never)]
pub fn flicker(n: u64) -> u128 {
    let [a, b, c, d, e, f] = black_box([n, n + 1, n + 2, n + 3, n + 4, n + 5]);
    fgraph::mark!(flickering, a, f);
    black_box(flicker_wide(a, b, c, d, e, f))
}

/// What [`flicker`] should return.
#[inline(always)]
pub fn flicker_untraced(n: u64) -> u128 {
    u128::from(6 * n + 8) << 64 | u128::from(15 * n + 62)
}

/// Sleeps for 100 ms inside two traced calls, and wakes on the second CPU.
#[inline(never)]
pub fn travel() -> u64 {
    black_box(leaf(1) + nap() + leaf(2))
}

#[inline(never)]
fn nap() -> u64 {
    sched::sleep(102);
    sched::move_to(1);
    leaf(3) + 1
}

/// Is interrupted by the timer, by an NMI and by a page fault.
#[inline(never)]
pub fn be_interrupted() {
    await_tick();
    await_nmi();
    touch_page();
    black_box(());
}

#[inline(never)]
fn await_tick() {
    let ticks = &traps::TICKS[cpu::this()];
    let before = ticks.load(Relaxed);
    while ticks.load(Relaxed) == before {}
}

#[inline(never)]
pub fn await_nmi() {
    let before = traps::NMIS.load(Relaxed);
    apic::nmi_to_self();
    while traps::NMIS.load(Relaxed) == before {}
}

#[inline(never)]
pub fn touch_page() {
    memory::touch_lazy_page();
}

#[inline(never)]
pub fn chatter(n: u64) {
    fgraph_kernel::comment!("about to add 1 to {n}\n");
    fgraph_kernel::comment!("got {}, with \x1b[2J and\na second line", leaf(n));
    fgraph_kernel::comment!("{:é<100}", "");
    black_box(());
}

#[inline(never)]
pub fn sleep_for_ever(_: usize) {
    loop {
        sched::sleep(1000);
    }
}

#[inline(never)]
pub fn doomed() {
    branch(0);
    give_up();
    black_box(());
}

#[inline(never)]
fn give_up() {
    assert!(black_box(false), "giving up in {} traced calls", fgraph_kernel::traced_calls().len());
}

/// A request, as a server might handle it.
#[inline(never)]
pub fn serve(request: usize) {
    let size = parse(request as u64);
    read_block(request % cpu::COUNT);
    fgraph_kernel::comment!("request {request} has {size} bytes");
    black_box(checksum(size));
}

#[inline(never)]
fn parse(request: u64) -> u64 {
    black_box(branch(request) + leaf(request))
}

#[inline(never)]
fn read_block(cpu: usize) {
    sched::sleep(20);
    sched::move_to(cpu);
    touch_page();
    black_box(());
}

#[inline(never)]
fn checksum(size: u64) -> u64 {
    await_tick();
    black_box(size + descend(10))
}

/// The last two are on the stack. Each argument is a digit of the result.
#[inline(never)]
pub extern "C" fn digits(a: u64, b: u64, c: u64, d: u64, e: u64, f: u64, g: u64, h: u64) -> u64 {
    black_box([a, b, c, d, e, f, g, h]).iter().fold(0, |number, digit| 10 * number + digit)
}

#[derive(Clone, Copy)]
pub enum Mode {
    Read = 1,
    Append = 4,
}

pub struct Extent {
    pub start: u32,
    pub length: u16,
}

/// It takes and returns values of several kinds.
#[inline(never)]
pub fn open(
    mode: Mode,
    offset: i16,
    extent: Extent,
    is_raw: bool,
    check: fn(u64) -> u64,
) -> Option<u64> {
    let sum = mode as u64
        + offset.unsigned_abs() as u64
        + u64::from(extent.start + u32::from(extent.length));
    is_raw.then(|| check(sum))
}

/// Without SSE, its float is passed where its integer would otherwise be.
#[inline(never)]
pub fn scale(factor: f32, n: u32) -> u32 {
    black_box(factor.to_bits() ^ n)
}
