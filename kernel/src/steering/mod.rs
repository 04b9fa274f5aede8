//! The calls whose registers matter: those that are altered, have their arguments recorded, or
//! are hooked by a user of [`RegisterOps`](crate::RegisterOps).
//!
//! Their sites are marked, and take this way through the engine instead of the plain one. What
//! must last until the return goes into a [`Note`] beside the call's frame.

pub mod alterations;
mod checks;
mod notes;
mod registers;

use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicBool, AtomicU64};

pub use checks::original_of;
use fgraph_arch_x86_64::Registers;
use fgraph_core::{CodeAddress, ReturnSlot, SlotAddress};
pub use notes::{Note, NoteCell, Observers, Pending, has_notes, note_of};
use registers::Ending;
pub use registers::{Entering, Register, RegisterOps, Returning};

use crate::cpu::Cpu;
use crate::sites::Site;
use crate::tasks::Task;
use crate::{FunctionCall, engine, users};

/// `funcgraph-args`.
pub static RECORDS_ARGUMENTS: AtomicBool = AtomicBool::new(false);
/// How many calls ran as they are, though an alteration applied to them.
pub static MISSED: AtomicU64 = AtomicU64::new(0);

/// As the engine's plain entry, with the registers in hand.
#[cold]
#[inline(never)]
pub fn enter(
    task: &Task,
    site: &Site,
    slot: ReturnSlot,
    handler: CodeAddress,
    registers: &mut Registers,
) -> Option<CodeAddress> {
    let mut ending = None;
    let (planted, has_frame) = Pending::around(task, slot.address(), |pending| {
        engine::enter(site, slot, handler, |call| {
            let parent_ip = task.calls.stack().original(call.slot, call.return_address);
            let seen = FunctionCall { ip: site.address(), parent_ip };
            let mut entering = Entering::new(site, seen, call.slot, registers);
            let role = alterations::apply(task, call, &mut entering);
            let (users, epoch) = users::entering(site, &mut entering);
            ending = entering.ending;
            let is_altered = entering.is_altered || ending.is_some();
            let (arguments, nesting) = (entering.in_registers(), task.nesting());
            pending.set(Note { arguments, is_altered, role, nesting, users, epoch });
            is_altered
        })
    });
    match ending {
        // Without its frame, a replacement that called the original would only call itself.
        Some(Ending::Redirect(_)) if !has_frame => miss(site),
        Some(ending) => ending.carry_out(registers),
        None => {}
    }
    planted
}

/// A call of `site` cannot be steered.
#[cold]
pub fn miss(site: &Site) {
    MISSED.fetch_add((site.alteration.load(Relaxed) != 0).into(), Relaxed);
}

/// Lets the users that asked for it see and change the result that comes through `slot`.
#[cold]
#[inline(never)]
pub fn leave(cpu: &Cpu, slot: SlotAddress, registers: &mut Registers) {
    let mut tasks = [cpu.task(), cpu.previous_task()].into_iter().flatten();
    let Some((task, top)) = tasks.find_map(|it| Some((it, it.calls.stack().find(slot)?))) else {
        return;
    };
    // One return ends a whole chain of tail calls.
    let frames = top.frames().iter().zip(task.notes).rev();
    for (frame, cell) in frames.take_while(|(frame, _)| frame.slot() == slot) {
        if let Some(note) = cell.get().filter(|note| note.users != 0) {
            let mut returning = Returning::new(frame.function(), note.arguments, registers);
            crate::tasks::untraced(|| users::returning(&note, &mut returning));
            if returning.is_altered {
                cell.mark_altered();
            }
        }
    }
}
