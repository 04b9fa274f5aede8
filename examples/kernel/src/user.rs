//! A program in ring 3, and its system calls.

use core::arch::{asm, global_asm};

use x86_64::structures::paging::PageTableFlags;

use crate::memory::{self, USER_PAGE};
use crate::{cpu, sched, trace, traps};

const SUM: u64 = 1;
const SLEEP: u64 = 2;
const EXIT: u64 = 3;
const NO_SUCH_CALL: i64 = -38;
const PROGRAM_SIZE: usize = 128;

// It adds six numbers, sleeps, makes a call that does not exist, and exits with the sum.
global_asm!(
    ".globl user_program",
    "user_program:",
    "mov edi, 1; mov esi, 2; mov edx, 3; mov r10d, 4; mov r8d, 5; mov r9, -6",
    "mov eax, {sum}; int {vector}; mov rbx, rax",
    "mov eax, {sleep}; int {vector}",
    "mov eax, 99; int {vector}",
    "mov rdi, rbx; mov eax, {exit}; int {vector}",
    ".org user_program + {size}",
    sum = const SUM,
    sleep = const SLEEP,
    exit = const EXIT,
    vector = const traps::SYSTEM_CALL,
    size = const PROGRAM_SIZE,
);

/// Turns the current task into the program. Its kernel stack then starts afresh at each trap.
#[inline(never)]
pub fn enter_ring_3(_: usize) {
    const INTERRUPTS_ON: u64 = 0x202;
    unsafe extern "C" {
        static user_program: [u8; PROGRAM_SIZE];
    }
    memory::map(&USER_PAGE, PageTableFlags::USER_ACCESSIBLE);
    // SAFETY: the page is the program's, and nothing on the kernel stack is needed again.
    unsafe {
        (USER_PAGE.start as *mut [u8; PROGRAM_SIZE]).write(user_program);
        trace::leaving_stack();
        asm!(
            "push {ss}; push {rsp}; push {flags}; push {cs}; push {rip}; iretq",
            ss = const cpu::USER_DATA,
            rsp = const USER_PAGE.end,
            flags = const INTERRUPTS_ON,
            cs = const cpu::USER_CODE,
            rip = const USER_PAGE.start,
            options(noreturn),
        )
    }
}

#[inline(never)]
pub fn system_call(number: u64, arguments: &[u64; 6]) -> i64 {
    trace::in_system_call(number, arguments, || match number {
        SUM => sys_sum(arguments),
        SLEEP => sys_sleep(arguments[0]),
        EXIT => sys_exit(arguments[0]),
        _ => NO_SUCH_CALL,
    })
}

#[inline(never)]
fn sys_sum(numbers: &[u64; 6]) -> i64 {
    numbers.iter().map(|&number| number as i64).sum()
}

#[inline(never)]
fn sys_sleep(milliseconds: u64) -> i64 {
    sched::sleep(milliseconds);
    0
}

#[inline(never)]
fn sys_exit(status: u64) -> ! {
    println!("the program exits with {status}");
    sched::exit()
}
