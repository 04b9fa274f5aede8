//! All the glue between this kernel and fgraph.

use core::ops::Range;

use fgraph_kernel::{CodeAddress, Error, Host, SlotAddress};

use crate::console::Console;
use crate::{apic, cpu};

/// On the first CPU, before the second starts.
pub fn start() {
    static mut MEMORY: [u8; 3 << 20] = [0; _];
    let host = Host {
        cpus: cpu::COUNT,
        cpu: cpu::index,
        clock: cpu::clock,
        interrupt_others: apic::wake_other,
        tasks: 8,
        // It runs before the tracer has heard of the interrupt.
        never_trace: "traps::dispatch",
        alterable: "work::*,disk::*,profiled",
        ..Host::DEFAULT
    };
    // SAFETY: the descriptor table is loaded, nothing else runs, and the memory has no other use.
    unsafe { fgraph_kernel::init(host, &raw mut MEMORY) }.unwrap_or_else(|error| panic!("{error}"));
}

/// On the second CPU.
pub fn join() {
    // SAFETY: its descriptor table is loaded, and the first CPU waits for it.
    unsafe { fgraph_kernel::cpu_online() }.unwrap_or_else(|error| panic!("{error}"));
}

pub fn created(task: u32, name: &str, stack: Range<usize>) {
    fgraph_kernel::task_create(task, name, stack);
}

/// Just before the stacks are swapped. `None` is the CPU's idle loop.
pub unsafe fn switching(task: Option<u32>) {
    match task {
        // SAFETY: the scheduler has masked interrupts, and swaps stacks in assembly.
        Some(task) => unsafe { fgraph_kernel::task_switch(task) },
        // SAFETY: as above.
        None => unsafe { fgraph_kernel::task_idle() },
    }
}

/// Just before a task drops into ring 3, and so abandons its kernel stack.
pub unsafe fn leaving_stack() {
    // SAFETY: the caller's promise.
    unsafe { fgraph_kernel::task_unwind() };
}

/// The task is on its way to its last switch, or has been killed.
pub unsafe fn ended(task: u32) {
    // SAFETY: the caller's promise.
    unsafe { fgraph_kernel::task_exit(task) };
}

#[inline(always)]
pub fn in_interrupt(handler: impl FnOnce()) {
    fgraph_kernel::interrupt_enter();
    handler();
    fgraph_kernel::interrupt_exit();
}

#[inline(always)]
pub fn in_nmi(handler: impl FnOnce()) {
    fgraph_kernel::nmi_enter();
    handler();
    fgraph_kernel::nmi_exit();
}

#[inline(always)]
pub fn in_system_call(number: u64, arguments: &[u64; 6], handler: impl FnOnce() -> i64) -> i64 {
    fgraph_kernel::syscall_enter(number, arguments);
    let result = handler();
    fgraph_kernel::syscall_exit(number, result);
    result
}

/// For the shell.
pub fn command(line: &str) -> Result<(), Error> {
    fgraph_kernel::control(line, &mut Console)
}

/// For the unwinder: the name of the function that the call with this return `slot` returns to.
pub fn caller(slot: &usize) -> &'static str {
    let (holds, slot) = (CodeAddress(*slot), SlotAddress(&raw const *slot as usize));
    let CodeAddress(after_call) = fgraph_kernel::original_return_address(slot, holds);
    fgraph_kernel::symbol_name(CodeAddress(after_call.wrapping_sub(1))).unwrap_or("?")
}

/// For the panic handler.
pub unsafe fn last_words() {
    // SAFETY: the caller has stopped the other CPU, and does not return.
    _ = unsafe { fgraph_kernel::write_last_calls(12, &mut Console) };
}
