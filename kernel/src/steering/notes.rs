//! What is kept beside the frame of a steered call.

use core::cell::{Cell, UnsafeCell};
use core::mem::MaybeUninit;
use core::ptr;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicBool, AtomicUsize};

use fgraph_core::{SlotAddress, Ticks};
use fgraph_graph::Observer;
use fgraph_graph::calls::Ending;
use fgraph_shadow_stack::{Call, Frame, Position};

use super::alterations::Role;
use crate::cpu::Cpu;
use crate::engine::{Notes, REGISTRY};
use crate::tasks::Task;

/// How many notes there are, pending ones included. While there is none, no call looks for one.
static COUNT: AtomicUsize = AtomicUsize::new(0);

#[derive(Clone, Copy)]
pub struct Note {
    /// The argument registers, as the body got them.
    pub arguments: [u64; 6],
    pub is_altered: bool,
    pub role: Role,
    /// The task's handlers in progress when the call began.
    pub nesting: u32,
    /// A bit for each seat whose user awaits the return, if it has had the seat since `epoch`.
    pub users: u8,
    pub epoch: u32,
}

impl Note {
    /// Whether the call needs a frame even if no graph user wants one.
    fn needs_frame(&self) -> bool {
        self.users != 0 || self.role != Role::Plain
    }
}

/// Room for the note of one frame. All zeroes is an empty one.
pub struct NoteCell {
    is_set: AtomicBool,
    note: UnsafeCell<MaybeUninit<Note>>,
}

// SAFETY: only its task uses a cell. An interrupt reads the notes of the calls below it, which
// change only while they are not set.
unsafe impl Sync for NoteCell {}

impl NoteCell {
    pub fn get(&self) -> Option<Note> {
        // SAFETY: it was written before it was set.
        self.is_set.load(Acquire).then(|| unsafe { self.note.get().read().assume_init() })
    }

    pub fn mark_altered(&self) {
        self.get().inspect(|&note| self.set(Note { is_altered: true, ..note }));
    }

    fn set(&self, note: Note) {
        self.clear();
        COUNT.fetch_add(1, Relaxed);
        // SAFETY: nothing reads a cell that is not set.
        unsafe { self.note.get().write(MaybeUninit::new(note)) };
        self.is_set.store(true, Release);
    }

    pub fn clear(&self) {
        if self.is_set.swap(false, Acquire) {
            COUNT.fetch_sub(1, Relaxed);
        }
    }
}

/// The note of a call that is about to be pushed.
pub struct Pending {
    slot: SlotAddress,
    note: Cell<Option<Note>>,
    has_frame: Cell<bool>,
}

impl Pending {
    /// Runs `enter`, and says whether that has pushed the call at `slot`.
    pub fn around<R>(task: &Task, slot: SlotAddress, enter: impl FnOnce(&Self) -> R) -> (R, bool) {
        let pending = Self { slot, note: Cell::new(None), has_frame: Cell::new(false) };
        COUNT.fetch_add(1, Relaxed);
        let interrupted = task.pending.swap(ptr::from_ref(&pending).cast_mut(), Release);
        let result = enter(&pending);
        task.pending.store(interrupted, Release);
        COUNT.fetch_sub(1, Relaxed);
        (result, pending.has_frame.get())
    }

    pub fn set(&self, note: Note) {
        self.note.set(Some(note));
    }
}

#[inline(always)]
pub fn has_notes() -> bool {
    COUNT.load(Relaxed) != 0
}

/// The note of the current task's frame that `part` lies in.
#[inline(always)]
pub fn note_of<T>(part: &T) -> Option<Note> {
    if has_notes() { cell_of(ptr::from_ref(part).addr())?.get() } else { None }
}

#[cold]
fn cell_of(address: usize) -> Option<&'static NoteCell> {
    let task = Cpu::current()?.task()?;
    let first = task.calls.stack().top().frames().as_ptr().addr();
    task.notes.get(address.checked_sub(first)? / size_of::<Frame<Notes>>())
}

/// The graph users, and the keeping of notes.
pub struct Observers;

impl Observer for Observers {
    type Notes = Notes;

    #[inline(always)]
    fn now(&self) -> Ticks {
        REGISTRY.now()
    }

    #[inline(always)]
    fn admit(&self, call: &Call, parent: Option<&Notes>, notes: &Notes) -> bool {
        let is_wanted = REGISTRY.admit(call, parent, notes);
        if has_notes() {
            attach(call.slot, notes, is_wanted).is_some() || is_wanted
        } else {
            is_wanted
        }
    }

    #[inline(always)]
    fn entered(&self, top: Position<'_, Notes>, call: &Call, now: Ticks) -> bool {
        REGISTRY.entered(top, call, now) || has_notes() && keep_or_drop(top)
    }

    #[inline(always)]
    fn leaving(&self, top: Position<'_, Notes>, ending: Ending) {
        REGISTRY.leaving(top, ending);
        if has_notes() {
            last_cell(top).inspect(|cell| cell.clear());
        }
    }

    fn overran(&self) {
        REGISTRY.overran();
    }
}

/// Puts the pending note, if it is of the call at `slot`, beside the frame of `notes`.
#[cold]
fn attach(slot: SlotAddress, notes: &Notes, is_wanted: bool) -> Option<()> {
    // SAFETY: `Pending::around` keeps it alive while it is set, and we run inside that.
    let pending = unsafe { Cpu::current()?.task()?.pending.load(Acquire).as_ref() };
    let pending = pending.filter(|pending| pending.slot == slot)?;
    let note = pending.note.get().filter(|note| is_wanted || note.needs_frame())?;
    cell_of(ptr::from_ref(notes).addr())?.set(note);
    pending.has_frame.set(true);
    Some(())
}

/// Whether the frame below `top`, which no graph user wants, must stay for its note.
#[cold]
fn keep_or_drop(top: Position<'_, Notes>) -> bool {
    let Some(cell) = last_cell(top) else { return false };
    let is_needed = cell.get().is_some_and(|note| note.needs_frame());
    if !is_needed {
        cell.clear();
    }
    is_needed
}

fn last_cell(top: Position<'_, Notes>) -> Option<&'static NoteCell> {
    cell_of(ptr::from_ref(top.last()?).addr())
}
