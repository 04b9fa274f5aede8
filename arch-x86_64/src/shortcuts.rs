//! The trampolines for a program, which keep the usual call short.

use fgraph_core::{CodeAddress, Engine, ReturnSlot, ReturnValue, SlotAddress};

use crate::Registers;

/// An [`Engine`] that has a short way for the usual call. The general one is asked only if that
/// declines, having changed nothing.
///
/// These two run on the stack as the program has left it, for aligning it takes a tenth of the
/// tracer's time. Only vector instructions would mind, and the traced path has none.
///
/// # Safety
///
/// As for [`Engine`].
pub unsafe trait Shortcuts: Engine<Registers> {
    /// As [`Engine::enter`].
    fn try_enter(function: CodeAddress, slot: ReturnSlot, handler: CodeAddress) -> Entered;

    /// As [`Engine::leave`]. Returns whether it has done so.
    fn try_leave(slot: SlotAddress, value: ReturnValue) -> bool;
}

/// What [`Shortcuts::try_enter`] has made of a call.
#[derive(Clone, Copy, Debug)]
pub enum Entered {
    /// It has a frame, and this is to be planted in its slot.
    Hijack(CodeAddress),
    /// Its slot stays as it is: the call is left out, or is a tail call.
    AsItIs,
    /// Nothing has been done.
    Not,
}

/// As [`bind_engine!`](crate::bind_engine), for an engine with [`Shortcuts`] that plants
/// [`stubs`](crate::stubs). For stub `i` it plants `handler + i * STUB_SIZE`.
/// There is one more hook, `fentry_by_jump`, for [`Thunk`](crate::thunk::Thunk)s, which
/// do their own rejecting.
///
/// `rejecting` is two pieces of assembly that run with the slot in rsi and with rax free, before
/// anything else is saved. The first may jump to `2b`, where the second rejects the call unless it
/// jumps to `3f`.
#[macro_export]
macro_rules! bind_engine_with_stubs {
    ($engine:ty, rejecting $reject:tt) => {
        core::arch::global_asm!(
            ".pushsection .text.fgraph, \"ax\", @progbits",
            $crate::calling_hooks!("return_stubs + 16", $reject),
            ".balign 64",
            $crate::entry_hook!(
                "fentry_by_jump",
                "[rsp + 24]",
                "return_stubs + 4",
                "",
                "lea rsp, [rsp + 8]\n.cfi_def_cfa_offset 0\njmp [rsp - 8]",
                []
            ),
            $crate::begin_function!("ftrace_graph_caller"),
            ".cfi_adjust_cfa_offset 16",
            $crate::push_other_registers!(),
            $crate::push!("rax"),
            "mov rdx, rax",
            "call {prepare_ftrace_return}",
            // Bit 2 of a handler or of what has been planted says that the site has jumped.
            "test al, 4",
            "jz 2f",
            // The stub's call takes the place of the swap, which it repeats. Until then the
            // function is as good as returned, with its slot just below rsp.
            ".cfi_remember_state",
            "sub rax, 4",
            "mov [rsp], rax",
            $crate::reload_registers!("rsp + 8", popping 104, leaving 0),
            "jmp [rsp - 104]",
            "2: .cfi_restore_state",
            "test byte ptr [rsp], 4",
            "jnz 3f",
            ".cfi_remember_state",
            $crate::reload_registers!("rsp + 8", popping 88, leaving 8),
            "ret",
            "3: .cfi_restore_state",
            $crate::reload_registers!("rsp + 8", popping 96, leaving 0),
            "jmp [rsp - 8]",
            $crate::end_function!("ftrace_graph_caller"),
            $crate::begin_return_to_handler!(),
            $crate::push!("rsi", "rax"),
            $crate::push_other_registers!(),
            "call {ftrace_return_to_handler}",
            $crate::reload_registers!("rsp", popping 80, leaving 8),
            "ret",
            $crate::end_function!("return_to_handler"),
            ".popsection",
            tracing_on = sym $crate::macro_support::TRACING_ON,
            prepare_ftrace_return = sym prepare_ftrace_return,
            ftrace_return_to_handler = sym ftrace_return_to_handler,
        );

        $crate::prepare_ftrace_return!($crate::shortcuts::enter::<$engine>);

        #[unsafe(no_mangle)]
        extern "C" fn ftrace_return_to_handler(registers: &mut $crate::Registers) {
            $crate::shortcuts::leave::<$engine>(registers);
        }
    };
}

/// The body of `prepare_ftrace_return`. Returns what it has planted, or zero.
///
/// # Safety
///
/// `slot` must be the return slot of the function that called the hook.
#[doc(hidden)]
#[inline(always)]
pub unsafe fn enter<E: Shortcuts>(
    registers: &mut Registers,
    slot: SlotAddress,
    handler: CodeAddress,
) -> CodeAddress {
    // SAFETY: the function is suspended in the hook, so its slot is live and ours alone. It is
    // written last, by the contract of `Shortcuts`.
    unsafe {
        match E::try_enter(registers.rip, ReturnSlot::new(slot), handler) {
            Entered::Hijack(target) => {
                ReturnSlot::new(slot).write(target);
                target
            }
            Entered::AsItIs => CodeAddress(0),
            Entered::Not => enter_aligned::<E>(registers, slot, handler),
        }
    }
}

/// The body of `ftrace_return_to_handler`.
#[doc(hidden)]
#[inline(always)]
pub fn leave<E: Shortcuts>(registers: &mut Registers) {
    if !E::try_leave(registers.returned_through(), registers.return_value()) {
        leave_aligned::<E>(registers);
    }
}

/// The body of a naked function that aligns the stack for `$function`, and passes all else on.
macro_rules! aligned {
    ($function:path) => {
        core::arch::naked_asm!(
            ".cfi_startproc",
            crate::push!("rbp"),
            ".cfi_rel_offset rbp, 0",
            "mov rbp, rsp",
            ".cfi_def_cfa_register rbp",
            "and rsp, -16",
            "call {}",
            "leave",
            ".cfi_def_cfa rsp, 8",
            ".cfi_restore rbp",
            "ret",
            ".cfi_endproc",
            sym $function,
        )
    };
}

#[unsafe(naked)]
unsafe extern "C" fn enter_aligned<E: Shortcuts>(
    registers: &mut Registers,
    slot: SlotAddress,
    handler: CodeAddress,
) -> CodeAddress {
    aligned!(crate::trampolines::enter::<E>)
}

#[unsafe(naked)]
extern "C" fn leave_aligned<E: Shortcuts>(registers: &mut Registers) {
    aligned!(crate::trampolines::leave::<E>)
}
