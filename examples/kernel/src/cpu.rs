//! Each CPU's descriptor tables. Its number follows from its task register, so it needs no GS.

use core::arch::asm;
use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::Relaxed;

use x86_64::VirtAddr;
use x86_64::instructions::tables::load_tss;
use x86_64::structures::gdt::{Descriptor, GlobalDescriptorTable, SegmentSelector};
use x86_64::structures::tss::TaskStateSegment;

use crate::{apic, traps};

pub const COUNT: usize = 2;
pub const USER_CODE: u64 = 0x18 | 3;
pub const USER_DATA: u64 = 0x20 | 3;
const FIRST_TSS: usize = 0x28;
const TSS_DESCRIPTOR_SIZE: usize = 16;
const NMI_STACK_SIZE: usize = 64 << 10;

static mut GDT: GlobalDescriptorTable<16> = GlobalDescriptorTable::empty();
static mut TSS: [TaskStateSegment; COUNT] = [TaskStateSegment::new(); _];
static mut NMI_STACKS: [[u8; NMI_STACK_SIZE]; COUNT] = [[0; _]; _];

/// How many ticks the second CPU's clock is behind, to show what the tracer makes of that.
pub static LAG: AtomicU64 = AtomicU64::new(0);

/// The number of this CPU, once it has been [set up](set_up).
pub fn index() -> Option<usize> {
    let selector: u16;
    // SAFETY: this only reads a register.
    unsafe { asm!("str {:x}", out(reg) selector, options(nostack)) };
    usize::from(selector).checked_sub(FIRST_TSS).map(|offset| offset / TSS_DESCRIPTOR_SIZE)
}

#[inline(always)]
pub fn this() -> usize {
    index().expect("the CPU is set up")
}

pub fn clock() -> u64 {
    // SAFETY: every x86_64 CPU has the counter.
    let ticks = unsafe { core::arch::x86_64::_rdtsc() };
    ticks.saturating_sub(LAG.load(Relaxed) * index().unwrap_or(0) as u64)
}

#[inline(never)]
pub fn set_up(index: usize) {
    let gdt = &raw mut GDT;
    // SAFETY: the CPUs come here one after the other, and the first fills in the shared tables.
    unsafe {
        if index == 0 {
            (*gdt).append(Descriptor::kernel_code_segment());
            (*gdt).append(Descriptor::kernel_data_segment());
            (*gdt).append(Descriptor::user_code_segment());
            (*gdt).append(Descriptor::user_data_segment());
            for segment in (0..COUNT).map(|cpu| &raw const TSS[cpu]) {
                (*gdt).append(Descriptor::tss_segment_unchecked(segment));
            }
            traps::fill_table();
        }
        let nmi_stack = VirtAddr::from_ptr(&raw const NMI_STACKS[index]);
        TSS[index].interrupt_stack_table[0] = nmi_stack + NMI_STACK_SIZE as u64;
        (*gdt).load_unsafe();
        load_tss(SegmentSelector((FIRST_TSS + index * TSS_DESCRIPTOR_SIZE) as u16));
        traps::load_table();
    }
    apic::set_up();
}

/// Says where a trap from ring 3 finds its stack. Interrupts must be masked.
pub fn set_kernel_stack(top: usize) {
    // SAFETY: only this CPU uses its segment.
    unsafe { TSS[this()].privilege_stack_table[0] = VirtAddr::new(top as u64) };
}
