//! The traced path: one call in, one call out.
//!
//! A call takes the first of three ways that fits. A plain call under the frame on top is dealt
//! with in `prepare_ftrace_return` itself. One that is filtered, outermost or a tail call goes on
//! to [`enter_generally`]. One whose caller is in doubt goes through the gate.

use core::hint::cold_path;

use fgraph_arch_x86_64::{Registers, bind_engine};
use fgraph_core::{CodeAddress, Engine, ReturnSlot, ReturnValue, SlotAddress};
use fgraph_graph::calls;
use fgraph_graph::filter::Marks;
use fgraph_shadow_stack::{Call, Position};

use crate::output::Output;
use crate::recording::{Notes, Recording, limits, scope_at};
use crate::thread::Local;
use crate::walk::Origin;
use crate::{edges, gate};

bind_engine!(
    Runtime,
    returns through stubs,
    // Rejects a call whose slot is in the thread's muted range.
    rejecting "
        mov rax, [rip + fgraph_local@GOTTPOFF]
        cmp rsi, fs:[rax]
        jb .Lfgraph_maybe",
    confirming "
        cmp rsi, fs:[rax + 8]
        jb .Lfgraph_accept"
);

struct Runtime;

// SAFETY: the only address ever planted is the stub of the edge from what the slot holds, and that
// stub calls `return_to_handler` and then jumps there.
unsafe impl Engine<Registers> for Runtime {
    #[inline(always)]
    fn enter(
        function: CodeAddress,
        slot: ReturnSlot,
        _: CodeAddress,
        registers: &mut Registers,
    ) -> Option<CodeAddress> {
        let return_address = slot.read();
        if let Some((task, output)) = Local::get().thread().trusted()
            && let Some((edge, planted)) = edges::find(return_address, function)
            && edge.marks(output.header) == Marks::NONE
            && let Some((top, caller)) = task.stack().top_with_room()
            && task.is_called_by(caller, edge, slot.address())
            && let Some(recording) = Recording::of_plain_call(output, caller.notes.scope())
        {
            let call = Call { function, slot: slot.address(), return_address, planted };
            return calls::enter(&recording, top, Some(caller), call).then_some(planted);
        }
        cold_path();
        enter_generally(registers, slot);
        None
    }

    #[inline(always)]
    fn leave(slot: SlotAddress, value: ReturnValue, registers: &mut Registers) -> CodeAddress {
        let local = Local::get();
        if let Some((task, output)) = local.thread().trusted()
            && let top = task.stack().top()
            && top.last().is_some_and(|frame| frame.slot() == slot)
        {
            local.unmute();
            calls::leave(&Recording::of(output), top, slot, value);
        } else {
            leave_slowly(registers);
        }
        CodeAddress::default()
    }
}

#[inline(never)]
fn enter_generally(registers: &mut Registers, slot: ReturnSlot) {
    let (local, function, return_address) = (Local::get(), registers.rip, slot.read());
    if let Some((task, output)) = local.thread().trusted()
        && let Some((edge, planted)) = edges::find(return_address, function)
        && let top = task.stack().top()
        && task.continues(top, edge, slot.address())
    {
        match top.last() {
            Some(caller) if limits(output).silences(caller.notes.scope()) => {
                local.mute(slot.address(), caller.slot())
            }
            _ => begin(
                output,
                top,
                edge.marks(output.header),
                slot,
                Call { function, slot: slot.address(), return_address, planted },
            ),
        }
    } else {
        enter_slowly(registers, slot);
    }
}

/// Begins `call` at `top`, and hijacks `slot` unless that has been done or is not wanted.
#[inline(always)]
fn begin(output: Output, top: Position<'_, Notes>, marks: Marks, slot: ReturnSlot, call: Call) {
    match top.innermost() {
        Some(caller) if caller.slot() == call.slot => {
            let call = caller.tail_call(call.function);
            let top = calls::make_way_for_tail_call(&Recording::of(output), top, call.slot);
            let recording = Recording::of_call(output, scope_at(top), marks);
            calls::enter(&recording, top, top.innermost(), call);
        }
        caller => {
            if calls::enter(&Recording::of_call(output, scope_at(top), marks), top, caller, call) {
                // SAFETY: it is the stub of the edge from what the slot holds.
                unsafe { slot.write(call.planted) };
            }
        }
    }
}

#[cold]
#[inline(never)]
fn enter_slowly(registers: &Registers, slot: ReturnSlot) {
    gate::pass(|process| {
        let (function, return_address) = (registers.rip, slot.read());
        let mut origin =
            Origin { slot: slot.address(), holds: return_address, frame_pointer: registers.rbp };
        if origin.slot.0 == registers.rbp.wrapping_add(8) || origin.slot.0 > registers.rsp() + 8 {
            // After a prologue, rbp points to the caller's.
            // SAFETY: only `mcount` has its slot that far up, and it requires a frame pointer.
            origin.frame_pointer = unsafe { *core::ptr::with_exposed_provenance(registers.rbp) };
        } else if is_nested_function(function) && origin.slot.0 == registers.rsp() {
            // The site has not been pointed to the hook for these, so this is not the slot.
            return process.count_lost_call();
        }
        let edge = edges::find_or_add(return_address, function, process.site_of(function));
        let (Some((edge, stub)), Some(place)) = (edge, process.locate(origin, true)) else {
            return process.count_lost_call();
        };
        place.teach(edge, origin.slot);
        let call = Call { function, slot: origin.slot, return_address, planted: stub };
        begin(place.output, place.task.stack().top(), edge.marks(place.output.header), slot, call);
    });
}

/// Whether the hook returns to `pop r10`.
fn is_nested_function(function: CodeAddress) -> bool {
    // SAFETY: the hook is about to return there, and more than one byte of the function follows.
    unsafe { *core::ptr::with_exposed_provenance::<[u8; 2]>(function.0) == [0x41, 0x5a] }
}

#[cold]
#[inline(never)]
fn leave_slowly(registers: &Registers) {
    gate::pass(|process| {
        let slot = SlotAddress(registers.rsp() - size_of::<usize>());
        let holds = edges::stub_at(registers.rip).unwrap_or(registers.rip);
        let Some(place) =
            process.locate(Origin { slot, holds, frame_pointer: registers.rbp }, false)
        else {
            return;
        };
        let top = place.task.stack().top();
        if top.last().is_some_and(|frame| frame.slot() == slot) {
            calls::leave(&Recording::of(place.output), top, slot, registers.return_value());
        } else {
            // The call was given up for dead, so what has been said about it is wrong.
            place.admit_doubt();
        }
    });
}
