//! The markers of `FGRAPH_MARK` and `fgraph::mark!`. `docs/markers.md` specifies their table and code.

use core::ffi::CStr;
use core::fmt::{self, Display, Write};
use core::ptr::{with_exposed_provenance, with_exposed_provenance_mut};
use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::{Relaxed, Release};

use arrayvec::ArrayVec;
use fgraph_arch_x86_64::kernel::{Patch, peek};
use fgraph_arch_x86_64::site::{self, CALL_SIZE, NOP};
use fgraph_arch_x86_64::{Registers, saving_trampoline};
use fgraph_core::CodeAddress;
use fgraph_core::marker::{Entry, Text, Type, names, pack, unpack};
use fgraph_core::record::{Cell, Kind};
use fgraph_kernel_format::{MAX_PAYLOAD_CELLS, Variables};

use crate::{events, modules};

/// An entry of a loaded table.
#[derive(Clone, Copy)]
pub struct Marker(pub &'static Entry);

pub fn all() -> impl Iterator<Item = Marker> {
    modules::marker_tables().flatten().map(Marker)
}

impl Marker {
    pub fn address(self) -> usize {
        core::ptr::from_ref(self.0).addr()
    }

    /// Its name and its variables.
    pub fn text(self) -> &'static str {
        let (.., text) = self.0.resolve(self.address());
        // SAFETY: the macro has put a string there.
        unsafe { CStr::from_ptr(with_exposed_provenance(text)) }.to_str().unwrap_or("?")
    }

    pub fn name(self) -> &'static str {
        names(self.text()).next().unwrap_or_default()
    }

    pub fn nop(self) -> CodeAddress {
        CodeAddress(self.0.resolve(self.address()).0)
    }

    /// Whether it can have left a record.
    pub fn has_been_on(self) -> bool {
        self.hook().is_some_and(|hook| hook.load(Relaxed) != 0)
    }

    /// The patch that turns it `on` or off, unless it is so already.
    pub fn turn(self, on: bool) -> Option<Patch> {
        unsafe extern "C" {
            fn fgraph_marker();
        }
        let (nop, target, ..) = self.0.resolve(self.address());
        let jump = site::jump(CodeAddress(nop), CodeAddress(target))?;
        let (old, bytes) = if on { (NOP, jump) } else { (jump, NOP) };
        // SAFETY: the entry leads to an instruction of this size.
        if unsafe { with_exposed_provenance::<[u8; CALL_SIZE]>(nop).read_volatile() } != old {
            return None;
        }
        self.hook().inspect(|hook| hook.store((fgraph_marker as *const ()).addr(), Release));
        Some(Patch { site: CodeAddress(nop), bytes })
    }

    fn hook(self) -> Option<&'static AtomicUsize> {
        let (_, _, hook, _) = self.0.resolve(self.address());
        // SAFETY: the word is the marker's, and is there for this.
        hook.map(|hook| unsafe { AtomicUsize::from_ptr(with_exposed_provenance_mut(hook)) })
    }
}

saving_trampoline!("fgraph_marker" => fire);

/// The values are on the stack, and the hook returns to `nopl entry(%rip)`.
extern "C" fn fire(registers: &mut Registers) {
    const NOPL_SIZE: usize = 7;
    events::when_in_graph(|| {
        let after = registers.rip.0 + NOPL_SIZE;
        // SAFETY: only a marker's code calls the hook.
        let (marker, words) = unsafe {
            let offset = with_exposed_provenance::<i32>(after - size_of::<i32>()).read_unaligned();
            let entry: &Entry =
                &*with_exposed_provenance(after.wrapping_add_signed(offset as isize));
            let words = with_exposed_provenance::<u64>(registers.rsp());
            (Marker(entry), core::slice::from_raw_parts(words, entry.types().count()))
        };
        // SAFETY: the CPU is online.
        let read = |at: usize| unsafe { peek(at & !7) }.map(|word| word.to_le_bytes()[at % 8]);
        let mut payload = [Cell::default(); MAX_PAYLOAD_CELLS];
        let payload = pack(marker.0.types().zip(words.iter().rev().copied()), read, &mut payload);
        events::write(Kind::Marker, CodeAddress(marker.address()), payload);
    });
}

/// A record of the marker at `entry`, as `fgraph replay` shows it.
pub fn show(entry: usize, variables: Variables) -> impl Display {
    fmt::from_fn(move |out| {
        let Some(marker) = all().find(|marker| marker.address() == entry) else {
            return write!(out, "the marker at {entry:#x}");
        };
        out.write_str(marker.name())?;
        let (mut payload, mut separator) = (variables.cells(), ": ");
        for (name, kind) in names(marker.text()).skip(1).zip(marker.0.types()) {
            write!(out, "{}{name}=", core::mem::replace(&mut separator, ", "))?;
            match unpack(&mut payload) {
                Some((_, Some(text))) => write_text(out, text),
                Some((word, None)) => write_word(out, kind, word),
                None => out.write_str("<unavailable>"),
            }?;
        }
        Ok(())
    })
}

fn write_word(out: &mut fmt::Formatter, kind: Type, word: u64) -> fmt::Result {
    match (kind, char::from_u32(word as u32)) {
        (Type::Bool, _) => write!(out, "{}", word as u32 != 0),
        (Type::I32, _) => write!(out, "{}", word as i32),
        (Type::U32, _) => write!(out, "{}", word as u32),
        (Type::I64, _) => write!(out, "{}", word as i64),
        (Type::U64, _) => write!(out, "{word}"),
        (Type::F32, _) => write!(out, "{:?}", f32::from_bits(word as u32)),
        (Type::F64, _) => write!(out, "{:?}", f64::from_bits(word)),
        (Type::Char, Some(character)) => write!(out, "{:?}", character.encode_utf8(&mut [0; 4])),
        _ if word == 0 => out.write_str("NULL"),
        _ => write!(out, "{word:#x}"),
    }
}

fn write_text(out: &mut fmt::Formatter, text: Text) -> fmt::Result {
    let bytes: ArrayVec<u8, 255> = text.bytes().take(255).collect();
    out.write_char('"')?;
    for run in bytes.utf8_chunks() {
        run.valid().chars().try_for_each(|character| match character {
            '\'' => out.write_char(character),
            _ => write!(out, "{}", character.escape_debug()),
        })?;
        write!(out, "{}", run.invalid().escape_ascii())?;
    }
    out.write_str(if text.is_cut { "\"..." } else { "\"" })
}
