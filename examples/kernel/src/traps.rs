//! Interrupts, exceptions and NMIs.

use core::sync::atomic::Ordering::{Relaxed, SeqCst};
use core::sync::atomic::{AtomicBool, AtomicU64};

use x86_64::registers::control::Cr2;
use x86_64::structures::idt::{Entry, InterruptStackFrame};
use x86_64::structures::paging::PageTableFlags;
use x86_64::{PrivilegeLevel, VirtAddr};

use crate::{apic, cpu, memory, sched, trace, user, work};

const NMI: usize = 2;
const BREAKPOINT: usize = 3;
const PAGE_FAULT: usize = 14;
pub const TIMER: usize = 32;
pub const WAKE_UP: usize = 33;
pub const SYSTEM_CALL: usize = 48;
pub const SPURIOUS: usize = 63;

static mut TABLE: [Entry<()>; 64] = [Entry::missing(); _];

/// The timer interrupts of each CPU.
pub static TICKS: [AtomicU64; cpu::COUNT] = [const { AtomicU64::new(0) }; _];
pub static NMIS: AtomicU64 = AtomicU64::new(0);
pub static BREAKPOINTS: AtomicU64 = AtomicU64::new(0);
/// While set, every tick brings NMIs.
pub static RAINS_NMIS: AtomicBool = AtomicBool::new(false);

/// What boot.S saves.
#[repr(C)]
struct Frame {
    r11: u64,
    r10: u64,
    r9: u64,
    r8: u64,
    rdi: u64,
    rsi: u64,
    rdx: u64,
    rcx: u64,
    rax: u64,
    vector: usize,
    error: u64,
    rip: u64,
}

pub unsafe fn fill_table() {
    unsafe extern "C" {
        static trap_entries: [[u8; 16]; 64];
    }
    let table = &raw mut TABLE;
    // SAFETY: no CPU has loaded the table, and each address is that of a handler.
    unsafe {
        for (vector, (gate, entry)) in (*table).iter_mut().zip(&trap_entries).enumerate() {
            let entry = if vector == WAKE_UP { wake_up as *const u8 } else { entry.as_ptr() };
            let options = gate.set_handler_addr(VirtAddr::from_ptr(entry));
            match vector {
                NMI => options.set_stack_index(0),
                SYSTEM_CALL => options.set_privilege_level(PrivilegeLevel::Ring3),
                _ => options,
            };
        }
    }
}

pub unsafe fn load_table() {
    let (base, limit) = (VirtAddr::from_ptr(&raw const TABLE), 64 * 16 - 1);
    // SAFETY: the caller has had it filled.
    unsafe {
        x86_64::instructions::tables::lidt(&x86_64::structures::DescriptorTablePointer {
            limit,
            base,
        })
    };
}

/// The CPU enters this directly. It has a site, which the tracer knows to leave alone.
extern "x86-interrupt" fn wake_up(_: InterruptStackFrame) {
    trace::in_interrupt(apic::end_of_interrupt);
}

/// The attribute keeps the compiler from giving it a site.
#[unsafe(no_mangle)]
#[patchable_function_entry(prefix_nops = 0, entry_nops = 0)]
extern "C" fn trap(frame: &mut Frame) {
    dispatch(frame);
}

#[inline(never)]
fn dispatch(frame: &mut Frame) {
    match frame.vector {
        NMI => trace::in_nmi(nmi),
        BREAKPOINT => _ = BREAKPOINTS.fetch_add(1, Relaxed),
        PAGE_FAULT => trace::in_interrupt(|| page_fault(frame)),
        TIMER => trace::in_interrupt(|| {
            timer_interrupt();
            apic::wind_timer();
        }),
        SYSTEM_CALL => {
            let Frame { rax: number, rdi, rsi, rdx, r10, r8, r9, .. } = *frame;
            frame.rax = user::system_call(number, &[rdi, rsi, rdx, r10, r8, r9]) as u64;
            apic::wind_timer();
        }
        SPURIOUS => {}
        vector => panic!("exception {vector} at {:#x}, error {:#x}", frame.rip, frame.error),
    }
}

#[inline(never)]
fn timer_interrupt() {
    count_tick();
    apic::end_of_tick();
    if RAINS_NMIS.load(Relaxed) {
        apic::nmi_to_other();
    }
    sched::preempt();
}

#[inline(never)]
fn count_tick() {
    TICKS[cpu::this()].fetch_add(1, Relaxed);
}

#[inline(never)]
fn nmi() {
    static IS_IN_NMI: [AtomicBool; cpu::COUNT] = [const { AtomicBool::new(false) }; _];
    // The inner one would have overwritten the outer one's stack.
    assert!(!IS_IN_NMI[cpu::this()].swap(true, SeqCst), "an NMI has interrupted an NMI");
    let count = count_nmi();
    if RAINS_NMIS.load(Relaxed) {
        // This one must wait for our return, though the call below may meet an int3.
        if count.is_multiple_of(4) {
            apic::nmi_to_self();
        }
        assert_eq!(work::flicker(count), work::flicker_untraced(count));
    }
    IS_IN_NMI[cpu::this()].store(false, SeqCst);
}

#[inline(never)]
pub fn count_nmi() -> u64 {
    NMIS.fetch_add(1, Relaxed)
}

#[inline(never)]
fn page_fault(frame: &Frame) {
    let address = Cr2::read_raw() as usize;
    assert!(memory::LAZY_PAGE.contains(&address), "page fault on {address:#x} at {:#x}", frame.rip);
    map_lazy_page();
}

#[inline(never)]
fn map_lazy_page() {
    memory::map(&memory::LAZY_PAGE, PageTableFlags::empty());
}
