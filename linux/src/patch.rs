//! Readies a module's sites before any of its code runs.
//!
//! Afterwards each is one call instruction, which the recorder can switch on and off by its first
//! byte while threads run through it.

use core::ops::Range;
use core::sync::atomic::Ordering::{Relaxed, SeqCst};

use fgraph_arch_x86_64::site::{self, CALL_SIZE, Instruction};
use fgraph_core::CodeAddress;
use fgraph_graph::filter::Marks;
use fgraph_session::{Header, Hook, Site};
use libc::{Elf64_Phdr, PROT_EXEC, PROT_READ, PROT_WRITE};

use crate::modules::Module;
use crate::sys::{self, PAGE};

const JUMP_SIZE: usize = 16;

/// Where each loaded segment is, and its flags.
pub fn loaded(bias: usize, segments: &[Elf64_Phdr]) -> impl Iterator<Item = (Range<usize>, u32)> {
    segments.iter().filter(|segment| segment.p_type == libc::PT_LOAD).map(move |segment| {
        let start = bias + segment.p_vaddr as usize;
        (start..start + segment.p_memsz as usize, segment.p_flags)
    })
}

pub fn prepare_sites(header: &Header, module: &Module, segments: &[Elf64_Phdr]) {
    let mut island = None;
    let mut applied = None;
    // The recorder passes over sites that are not ready, so a change of marks is ours to catch.
    while let edition = Some(header.marks_edition.load(SeqCst))
        && edition != applied
    {
        apply_marks(header, module, segments, &mut island);
        core::sync::atomic::fence(SeqCst);
        applied = edition;
    }
}

fn apply_marks(
    header: &Header,
    module: &Module,
    segments: &[Elf64_Phdr],
    island: &mut Option<usize>,
) {
    for (text, flags) in loaded(module.bias, segments).filter(|(_, flags)| flags & libc::PF_X != 0)
    {
        let mut editor = Editor { text, is_open: flags & libc::PF_W != 0 };
        let was_open = editor.is_open;
        for (site, marks) in
            header.sites.iter().zip(&header.marks).skip(module.sites.start).take(module.sites.len())
        {
            let (site, on) = (
                Site::unpack(site.load(Relaxed)),
                !Marks(marks.load(Relaxed)).has(Marks::UNHOOKED),
            );
            let end = module.bias + site.end;
            let code = end - usize::from(site.length)..end;
            if editor.text.contains(&code.start)
                && !code.is_empty()
                && editor.prepare(code, site.hook, on, island).is_none()
            {
                header.unpatched_sites.fetch_add(1, Relaxed);
            }
        }
        if editor.is_open && !was_open {
            // SAFETY: this is how the loader had it.
            unsafe { sys::protect(editor.text, PROT_READ | PROT_EXEC) };
        }
    }
}

/// An executable segment, made writable only if something in it has to change.
struct Editor {
    text: Range<usize>,
    is_open: bool,
}

impl Editor {
    fn prepare(
        &mut self,
        code: Range<usize>,
        hook: Hook,
        on: bool,
        island: &mut Option<usize>,
    ) -> Option<()> {
        // SAFETY: the range begins in a loaded segment, and no instruction ends outside one.
        let old = unsafe {
            core::slice::from_raw_parts(
                core::ptr::with_exposed_provenance::<u8>(code.start),
                code.len(),
            )
        };
        let found = Instruction::decode(old)?;
        if hook == Hook::AsCompiled {
            let opcode = found.opcode(on)?;
            return if old[0] == opcode { Some(()) } else { self.write(code.start, &[opcode]) };
        }
        let start = CodeAddress(code.end - CALL_SIZE);
        let mut call = site::call(start, address_of(hook)).or_else(|| {
            let through =
                |island: usize| site::call(start, CodeAddress(island + hook as usize * JUMP_SIZE));
            island.and_then(through).or_else(|| through(*island.insert(island_near(&self.text)?)))
        })?;
        call[0] = Instruction::Call.opcode(on)?;
        // The call goes at the end of a longer site, which is how the function is known.
        (code.start..start.0).try_for_each(|address| self.write(address, &[0x90]))?;
        self.write(start.0, &call)
    }

    fn write(&mut self, address: usize, bytes: &[u8]) -> Option<()> {
        // SAFETY: the text stays executable, and the site's bytes have been checked.
        unsafe {
            self.is_open =
                self.is_open || sys::protect(self.text.clone(), PROT_READ | PROT_WRITE | PROT_EXEC);
            let place = core::ptr::with_exposed_provenance_mut::<u8>(address);
            self.is_open.then(|| {
                bytes
                    .iter()
                    .enumerate()
                    .for_each(|(index, &byte)| place.add(index).write_volatile(byte))
            })
        }
    }
}

fn address_of(hook: Hook) -> CodeAddress {
    unsafe extern "C" {
        fn __fentry__();
        fn fentry_nested();
        fn mcount_realigned_r10();
        fn mcount_realigned_r13();
    }
    let function = match hook {
        Hook::AsCompiled | Hook::Fentry => __fentry__,
        Hook::FentryNested => fentry_nested,
        Hook::McountRealignedR10 => mcount_realigned_r10,
        Hook::McountRealignedR13 => mcount_realigned_r13,
    };
    CodeAddress((function as *const ()).addr())
}

/// Maps a page of jumps to the hooks, within a call's reach of `text`. It goes below the text,
/// since above a program is its heap.
fn island_near(text: &Range<usize>) -> Option<usize> {
    let start = text.start & !(PAGE - 1);
    let mut places = (16..31).filter_map(|bits| start.checked_sub(1 << bits));
    let page = places.find_map(|place| sys::map(Some(place), PAGE))?;
    // SAFETY: the page is new and ours.
    unsafe {
        page.cast::<[[u8; JUMP_SIZE]; Hook::ALL.len()]>()
            .write(Hook::ALL.map(|hook| site::far_jump(address_of(hook))));
        let page = page.addr().get();
        sys::protect(page..page + PAGE, PROT_READ | PROT_EXEC).then_some(page)
    }
}

/// Makes the function at `function`, which no thread is in, jump to `target`.
///
/// # Safety
///
/// The function must have 16 bytes, and `target` must be able to stand in for it.
pub unsafe fn redirect(function: CodeAddress, target: CodeAddress) {
    let mut editor = Editor { text: function.0..function.0 + JUMP_SIZE, is_open: false };
    if editor.write(function.0, &site::far_jump(target)).is_some() {
        // SAFETY: this is how the loader had it.
        unsafe { sys::protect(editor.text, PROT_READ | PROT_EXEC) };
    }
}
