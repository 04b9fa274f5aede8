//! The way into a traced call and the way out.
//!
//! ```text
//!   at `__fentry__`, before the prologue       at `mcount`, after it
//!     rsp + 8  | return address | slot           rbp + 8  | return address | slot
//!     rsp      | traced function |               rbp      | caller's rbp   |
//!                                                rsp      | traced function |
//! ```
//!
//! Each hook finds the slot and goes on to `ftrace_graph_caller`, which calls
//! `prepare_ftrace_return`. That swaps the slot, so the function returns to `return_to_handler`,
//! which calls `ftrace_return_to_handler` and jumps to the original address.

use fgraph_core::{CodeAddress, Engine, ReturnSlot, SlotAddress};

use crate::Registers;

/// Emits `__fentry__`, `mcount`, `ftrace_graph_caller`, `prepare_ftrace_return`,
/// `return_to_handler` and `ftrace_return_to_handler` for an [`Engine`]. Use it once in a program,
/// in a module of a crate that is not instrumented.
///
/// With the engine alone, a hijacked slot holds `return_to_handler` itself, which jumps to the
/// address that the engine gives back. The jump goes through r11, the one register that a traced
/// call does not preserve; no calling convention expects it to.
///
/// With `returns through stubs`, slots hold [`stubs`](crate::stubs), and every register is
/// preserved. `rejecting` is then assembly that runs with the slot in rsi and with rax free, before
/// anything else is saved. It may jump to `.Lfgraph_maybe`, where `confirming` rejects the call
/// unless it jumps to `.Lfgraph_accept`.
#[macro_export]
macro_rules! bind_engine {
    ($engine:ty) => {
        $crate::bind_entry!($engine, "", "");
        $crate::bind_return!(
            $engine,
            // The return has popped the slot. No unwinder can get past this frame.
            ".cfi_undefined rip\nlea rsp, [rsp - 8]",
            "lea rsp, [rsp + 8]\njmp r11",
            |registers: &mut $crate::Registers, original: usize| registers.r11 = original
        );
    };
    ($engine:ty, returns through stubs, rejecting $reject:expr, confirming $confirm:expr) => {
        $crate::bind_entry!($engine, $reject, $confirm);
        $crate::bind_return!($engine, "", "ret", |_: &mut $crate::Registers, _: usize| ());
    };
}

/// Assembly for a hook whose function has its slot at `$slot`, with rsi pushed.
#[doc(hidden)]
#[macro_export]
macro_rules! entry_hook {
    ($name:literal, $slot:literal, $then:literal) => {
        concat!(
            $crate::begin_function!($name),
            "cmp byte ptr [rip + {tracing_on}], 0
            je .Lfgraph_off
            push rsi
            .cfi_adjust_cfa_offset 8
            lea rsi, ",
            $slot,
            "\n",
            $then,
            "\n",
            $crate::end_function!($name),
        )
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! bind_entry {
    ($engine:ty, $reject:expr, $confirm:expr) => {
        core::arch::global_asm!(
            ".pushsection .text.fgraph, \"ax\", @progbits",
            ".balign 32",
            $crate::entry_hook!("mcount", "[rbp + 8]", "jmp ftrace_graph_caller"),
            // A prologue that realigns the stack leaves only a copy of the return address above
            // rbp. It keeps the caller's rsp in r10 or r13, and its sites are pointed here.
            $crate::entry_hook!("mcount_realigned_r10", "[r10 - 8]", "jmp ftrace_graph_caller"),
            $crate::entry_hook!("mcount_realigned_r13", "[r13 - 8]", "jmp ftrace_graph_caller"),
            // gcc's nested functions push their static chain before they call the hook.
            $crate::entry_hook!("fentry_nested", "[rsp + 24]", "jmp ftrace_graph_caller"),
            ".balign 64",
            $crate::entry_hook!("__fentry__", "[rsp + 16]", ""),
            $crate::begin_function!("ftrace_graph_caller"),
            ".cfi_adjust_cfa_offset 8",
            "push rax",
            ".cfi_adjust_cfa_offset 8",
            $reject,
            ".Lfgraph_accept:",
            $crate::call_with_other_registers!("{prepare_ftrace_return}"),
            ".Lfgraph_off: ret",
            ".cfi_adjust_cfa_offset 16",
            ".Lfgraph_maybe:",
            $confirm,
            "pop rax",
            ".cfi_adjust_cfa_offset -8",
            "pop rsi",
            ".cfi_adjust_cfa_offset -8",
            "ret",
            $crate::end_function!("ftrace_graph_caller"),
            ".popsection",
            tracing_on = sym $crate::macro_support::TRACING_ON,
            prepare_ftrace_return = sym prepare_ftrace_return,
        );

        #[unsafe(no_mangle)]
        unsafe extern "C" fn prepare_ftrace_return(
            registers: &mut $crate::Registers,
            slot: $crate::macro_support::SlotAddress,
        ) {
            unsafe extern "C" {
                fn return_to_handler();
            }
            let handler = $crate::macro_support::CodeAddress(return_to_handler as *const () as usize);
            // SAFETY: the hook has found the slot of the function that called it.
            unsafe { $crate::macro_support::enter::<$engine>(registers, slot, handler) }
        }
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! bind_return {
    ($engine:ty, $arrive:literal, $depart:literal, $set_target:expr) => {
        core::arch::global_asm!(
            ".pushsection .text.fgraph, \"ax\", @progbits",
            ".balign 64",
            // Unwinders look up the byte before a return address: let it belong to no function.
            ".fill 16, 1, 0xcc",
            $crate::begin_function!("return_to_handler"),
            $arrive,
            "push rsi",
            ".cfi_adjust_cfa_offset 8",
            $crate::call_with_registers!("{ftrace_return_to_handler}"),
            $depart,
            $crate::end_function!("return_to_handler"),
            ".popsection",
            ftrace_return_to_handler = sym ftrace_return_to_handler,
        );

        #[unsafe(no_mangle)]
        extern "C" fn ftrace_return_to_handler(registers: &mut $crate::Registers) {
            let original = $crate::macro_support::leave::<$engine>(registers);
            $set_target(registers, original.0);
        }
    };
}

/// The body of `prepare_ftrace_return`.
///
/// # Safety
///
/// `slot` must be the return slot of the function that called the hook.
#[inline(always)]
pub unsafe fn enter<E: Engine<Registers>>(
    registers: &mut Registers,
    slot: SlotAddress,
    handler: CodeAddress,
) {
    // SAFETY: the function is suspended in the hook, so its slot is live and ours alone.
    let slot = unsafe { ReturnSlot::new(slot) };
    if let Some(target) = E::enter(registers.rip, slot, handler, registers) {
        // SAFETY: the contract of `Engine`. This comes last: until now the call returns as usual.
        unsafe { slot.write(target) };
    }
}

/// The body of `ftrace_return_to_handler`.
#[inline(always)]
pub fn leave<E: Engine<Registers>>(registers: &mut Registers) -> CodeAddress {
    // The saved registers end at the slot that was returned through.
    let slot = SlotAddress(registers.rsp() - size_of::<usize>());
    E::leave(slot, registers.return_value(), registers)
}
