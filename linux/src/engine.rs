//! The traced path: one call in, one call out.

use fgraph_arch_x86_64::{Registers, bind_engine};
use fgraph_core::{CodeAddress, Engine, ReturnSlot, ReturnValue, SlotAddress};
use fgraph_graph::{Callbacks, Watch, calls};
use fgraph_shadow_stack::{Call, Position};

use crate::recording::Recording;
use crate::thread::Local;
use crate::walk::Origin;
use crate::{edges, gate};

bind_engine!(
    Runtime,
    returns through stubs,
    rejecting "
        push rax
        .cfi_adjust_cfa_offset 8
        mov rax, [rip + fgraph_local@GOTTPOFF]
        cmp rsi, fs:[rax]
        jae 2f
        cmp rsi, fs:[rax + 8]
        jb 2f
        pop rax
        .cfi_adjust_cfa_offset -8
        jmp .Lfgraph_reject
        .cfi_adjust_cfa_offset 8
        2: pop rax
        .cfi_adjust_cfa_offset -8"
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
        let local = Local::get();
        let thread = local.thread();
        let return_address = slot.read();
        if let Some(task) = thread.trusted()
            && let Some((edge, planted)) = edges::find(return_address, function)
            && let top = task.stack().top()
            && task.continues(top, edge, slot.address())
        {
            let recording = Recording { thread, marks: edge.marks() };
            if let Some(caller) = top.last()
                && recording.limits().silences(caller.notes.scope())
            {
                local.mute(slot.address(), caller.slot());
                return None;
            }
            let call = Call { function, slot: slot.address(), return_address, planted };
            return begin(recording, top, top.last(), call);
        }
        enter_slowly(registers, slot)
    }

    #[inline(always)]
    fn leave(slot: SlotAddress, value: ReturnValue, registers: &mut Registers) -> CodeAddress {
        let local = Local::get();
        let thread = local.thread();
        if let Some(task) = thread.trusted()
            && let top = task.stack().top()
            && top.last().is_some_and(|frame| frame.slot() == slot)
        {
            local.unmute();
            calls::leave(&Recording::of(thread), top, slot, value);
        } else {
            leave_slowly(registers);
        }
        CodeAddress::default()
    }
}

/// Begins `call` under `caller`. Returns the stub, if it is to be planted.
#[inline(always)]
fn begin(
    recording: Recording,
    top: Position<'_, Watch>,
    caller: Option<&fgraph_shadow_stack::Frame<Watch>>,
    call: Call,
) -> Option<CodeAddress> {
    match caller {
        Some(caller) if caller.slot() == call.slot => {
            calls::enter_by_tail_call(&recording, top, caller, call.function);
            None
        }
        _ => calls::enter(&recording, top, caller, call).then_some(call.planted),
    }
}

#[cold]
#[inline(never)]
fn enter_slowly(registers: &Registers, slot: ReturnSlot) -> Option<CodeAddress> {
    let mut planted = None;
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
        let edge = edges::find_or_add(return_address, function, process.marks_of(function));
        let (Some((edge, stub)), Some(place)) = (edge, process.locate(origin, true)) else {
            return process.count_lost_call();
        };
        place.teach(edge, origin.slot);
        let (top, call) = (
            place.task.stack().top(),
            Call { function, slot: origin.slot, return_address, planted: stub },
        );
        planted = begin(
            Recording { thread: place.thread, marks: edge.marks() },
            top,
            top.innermost(),
            call,
        );
    });
    planted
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
            calls::leave(&Recording::of(place.thread), top, slot, registers.return_value());
        } else {
            // The call was given up for dead, so what has been said about it is wrong.
            place.admit_doubt();
        }
    });
}
