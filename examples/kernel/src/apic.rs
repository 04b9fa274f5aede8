//! The local APIC: the timer, and interrupts between CPUs.

use core::sync::atomic::AtomicBool;
use core::sync::atomic::Ordering::Relaxed;

use x86_64::instructions::interrupts::without_interrupts;
use x86_64::instructions::port::Port;

use crate::{cpu, traps};

/// At opt-level 0 little gets done in a millisecond of QEMU's.
pub const MILLISECONDS_PER_TICK: u64 = if cfg!(debug_assertions) { 20 } else { 1 };

const BASE: usize = 0xfee0_0000;
const END_OF_INTERRUPT: usize = 0xb0;
const SPURIOUS: usize = 0xf0;
const COMMAND: usize = 0x300;
const DESTINATION: usize = 0x310;
const TIMER: usize = 0x320;
const TIMER_COUNT: usize = 0x380;
const TIMER_DIVIDER: usize = 0x3e0;

const NMI: u32 = 0x400;
const INIT: u32 = 0x4500;
/// With the page that boot.S has copied the second CPU's first instructions to.
const STARTUP: u32 = 0x4600 | 8;
const ALL_BUT_SELF: u32 = 0xc_0000;

static IS_WOUND: [AtomicBool; cpu::COUNT] = [const { AtomicBool::new(false) }; _];

fn write(register: usize, value: u32) {
    // SAFETY: boot.S maps the APIC there.
    unsafe { ((BASE + register) as *mut u32).write_volatile(value) };
}

pub fn set_up() {
    const ENABLED: u32 = 0x100;
    const UNDIVIDED: u32 = 0xb;
    for old_controller in [0x21, 0xa1] {
        // SAFETY: this masks every line of a PIC.
        unsafe { Port::<u8>::new(old_controller).write(0xff) };
    }
    write(SPURIOUS, ENABLED | traps::SPURIOUS as u32);
    write(TIMER_DIVIDER, UNDIVIDED);
    write(TIMER, traps::TIMER as u32);
}

/// Starts the timer, unless a tick is on its way. This comes just before interrupts are unmasked,
/// rather than at fixed times, so that tasks make progress however slow tracing makes a tick.
#[inline(always)]
pub fn wind_timer() {
    if !IS_WOUND[cpu::this()].swap(true, Relaxed) {
        // QEMU's bus clock counts nanoseconds.
        write(TIMER_COUNT, MILLISECONDS_PER_TICK as u32 * 1_000_000);
    }
}

#[inline(always)]
pub fn end_of_tick() {
    IS_WOUND[cpu::this()].store(false, Relaxed);
    end_of_interrupt();
}

pub fn end_of_interrupt() {
    write(END_OF_INTERRUPT, 0);
}

#[inline(never)]
pub fn start_secondary() {
    write(COMMAND, ALL_BUT_SELF | INIT);
    write(COMMAND, ALL_BUT_SELF | STARTUP);
}

pub fn stop_other() {
    write(COMMAND, ALL_BUT_SELF | INIT);
}

pub fn wake_other() {
    write(COMMAND, ALL_BUT_SELF | traps::WAKE_UP as u32);
}

pub fn nmi_to_other() {
    write(COMMAND, ALL_BUT_SELF | NMI);
}

pub fn nmi_to_self() {
    without_interrupts(|| {
        write(DESTINATION, (cpu::this() as u32) << 24);
        write(COMMAND, NMI);
    });
}
