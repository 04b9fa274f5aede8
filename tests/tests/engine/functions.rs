//! Real functions with real trace sites, one for each way into the engine, and a caller that
//! chooses every register.

use std::arch::global_asm;
use std::sync::{Mutex, MutexGuard, Once, PoisonError};

use fgraph_arch_x86_64::{set_tracing_on, site};
use fgraph_core::CodeAddress;

use crate::host::{Cpu, FUNCTION_SIZE, FUNCTIONS, new_task};

mod engine {
    fgraph_arch_x86_64::bind_engine!(fgraph_graph::Tracer<crate::host::TestHost>);
}

/// rax, rdx, and then every other integer register but rsp.
pub type Registers = [usize; 15];

/// The function whose site is patched in at run time.
pub const PATCHED: usize = 3;

/// A function in progress. What the body leaves here takes effect when it ends.
#[repr(C)]
pub struct Activation {
    pub registers: Registers,
    /// The function to make a tail call of, or `just_return`.
    pub next: usize,
    pub slot: usize,
}

global_asm!(
    ".macro push_all",
    ".irp register, r15, r14, r13, r12, r10, r9, r8, rbp, rdi, rsi, rcx, rbx, r11, rdx, rax",
    "push \\register",
    ".endr",
    ".endm",
    ".macro pop_all",
    ".irp register, rax, rdx, r11, rbx, rcx, rsi, rdi, rbp, r8, r9, r10, r12, r13, r14, r15",
    "pop \\register",
    ".endr",
    ".endm",
    ".macro end_site",
    "jmp 2f",
    ".balign {size}",
    ".endm",
    ".pushsection .text.sites, \"ax\", @progbits",
    ".globl traced_functions, just_return, call_with, after_call, elsewhere",
    ".balign 4096",
    "traced_functions:",
    "call __fentry__; end_site",
    "push rbp; mov rbp, rsp; call mcount; pop rbp; end_site",
    "push rbp; mov rbp, rsp; push rax; call mcount; leave; end_site",
    "nop; nop; nop; nop; nop; end_site",
    "call [rip + __fentry__@GOTPCREL]; end_site",
    "push r10; call fentry_nested; pop r10; end_site",
    "push r10; lea r10, [rsp + 16]; call mcount_realigned_r10; pop r10; end_site",
    "push r13; lea r13, [rsp + 16]; call mcount_realigned_r13; pop r13; end_site",
    "2: push 0; push_all; mov rdi, rsp; sub rsp, 8; call {body}; add rsp, 8; pop_all",
    "just_return: ret",

    "call_with: push_all; push rdi; push rsi",
    "sub rsp, 120; mov rsi, rdi; mov rdi, rsp; mov ecx, 15; rep movsq; pop_all",
    "call [rsp]",
    "after_call: push_all; mov rsi, rsp; mov rdi, [rsp + 128]; mov ecx, 15; rep movsq",
    "add rsp, 136; pop_all; ret",
    "elsewhere: not rax; jmp after_call",
    ".popsection",
    size = const FUNCTION_SIZE,
    body = sym crate::tree::body,
);

unsafe extern "C" {
    fn traced_functions();
    pub fn just_return();
    /// Calls `function` with `registers`, and leaves there what it returns with.
    pub fn call_with(registers: &mut Registers, function: usize);
    /// Where `call_with` expects the function to return to.
    pub fn after_call();
    /// Inverts rax, and goes on to `after_call`.
    pub fn elsewhere();
    pub fn prepare_ftrace_return();
    pub fn return_to_handler();
    pub fn ftrace_return_to_handler();
    fn __fentry__();
}

/// The address of a function that is only ever reached from assembly.
pub fn address(function: unsafe extern "C" fn()) -> usize {
    function as usize
}

/// The address of function number `index`.
pub fn function(index: usize) -> usize {
    assert!(index < FUNCTIONS);
    address(traced_functions) + index * FUNCTION_SIZE
}

/// Overwrites the start of the [`PATCHED`] function. The caller has the lock of [`start_tracing`].
pub fn patch(bytes: &[u8]) {
    static WRITABLE: Once = Once::new();
    let access = libc::PROT_READ | libc::PROT_WRITE | libc::PROT_EXEC;
    // SAFETY: the page stays executable, the site is five bytes long, and no thread is running it.
    unsafe {
        WRITABLE.call_once(|| assert_eq!(libc::mprotect(function(0) as _, 4096, access), 0));
        std::ptr::copy_nonoverlapping(bytes.as_ptr(), function(PATCHED) as *mut u8, bytes.len());
    }
}

/// Turns every site on, for a new task with user 0. The switch and the sites are global, so one
/// test has them at a time.
pub fn start_tracing() -> MutexGuard<'static, ()> {
    static LOCK: Mutex<()> = Mutex::new(());
    let lock = LOCK.lock().unwrap_or_else(PoisonError::into_inner);
    patch(&site::call(CodeAddress(function(PATCHED)), CodeAddress(address(__fentry__))).unwrap());
    let cpu = Cpu::reset();
    cpu.switch_to(&new_task::<32>());
    cpu.register(0);
    set_tracing_on(true);
    lock
}
