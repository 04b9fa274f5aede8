//! The pages beyond the kernel's own, each of 2 MiB.

use core::ops::Range;

use x86_64::VirtAddr;
use x86_64::structures::paging::PageTableFlags as Flags;

const PAGE_SIZE: usize = 2 << 20;

pub const KERNEL_DATA: Range<usize> = 4 << 20..32 << 20;
pub const USER_PAGE: Range<usize> = 32 << 20..34 << 20;
/// Mapped by the first fault on it.
pub const LAZY_PAGE: Range<usize> = 34 << 20..36 << 20;

unsafe extern "C" {
    static mut page_directory: [u64; 512];
}

pub fn map(page: &Range<usize>, extra: Flags) {
    set(page, Flags::PRESENT | Flags::WRITABLE | Flags::HUGE_PAGE | extra);
}

/// Takes effect on this CPU alone.
pub fn unmap(page: &Range<usize>) {
    set(page, Flags::empty());
}

fn set(page: &Range<usize>, flags: Flags) {
    let entry = page.start as u64 | flags.bits();
    // SAFETY: no Rust value lives in these pages.
    unsafe { (&raw mut page_directory[page.start / PAGE_SIZE]).write_volatile(entry) };
    x86_64::instructions::tlb::flush(VirtAddr::new(page.start as u64));
}

/// Causes a page fault, which the kernel resolves.
#[inline(always)]
pub fn touch_lazy_page() {
    unmap(&LAZY_PAGE);
    // SAFETY: the fault maps the page.
    unsafe { (LAZY_PAGE.start as *mut u8).write_volatile(1) };
}
