//! Return stubs, for hosts whose programs switch stacks and unwind without saying so.
//!
//! Each stub stands for one original return address:
//!
//! ```text
//!   call return_to_handler
//!   jmp  [rip + table + index * stride]
//! ```
//!
//! The way back then depends on nothing but the slot's own contents, and no mistake in the shadow
//! stack can misdirect the program. One unwind entry covers the pool, and finds the original
//! address from the stub's, so exceptions, backtraces and debuggers pass through.

/// The distance from one stub to the next, and their alignment.
pub const STUB_SIZE: usize = 16;

/// Emits `$count` stubs at the symbol `return_stubs`. Stub `i` goes on to the address in the word
/// at `$table + i * $stride`. Unwinders call `$personality` as they pass one.
#[macro_export]
macro_rules! return_stubs {
    ($count:expr, table = $table:path, stride = $stride:expr, personality = $personality:path) => {
        core::arch::global_asm!(
            ".pushsection .text.fgraph_stubs, \"ax\", @progbits",
            ".balign 16",
            $crate::begin_function!("return_to_handler.stub"),
            ".cfi_personality 0x1b, {personality}",
            // The frame is empty, but libgcc tells frames apart by their CFA. So the CFA stays at
            // rsp + 8, and the caller's rsp is stated apart.
            ".cfi_escape 0x16, 7, 2, 0x38, 0x1c", // rsp = CFA - 8
            // DW_CFA_val_expression rip. The jump's displacement ends 11 bytes into the stub.
            ".cfi_escape 0x16, 16, 20",
            ".cfi_escape 0x80, 0, 0x09, 0xf0, 0x1a", // rip & -16
            ".cfi_escape 0x12, 0x23, 7, 0x94, 4", // and the four bytes at 7,
            ".cfi_escape 0x08, 32, 0x24, 0x08, 32, 0x26", // sign-extended,
            ".cfi_escape 0x22, 0x23, 11, 0x06", // locate the word that it jumps through
            // Unwinders look up the byte before a return address.
            ".fill 16, 1, 0xcc",
            ".globl return_stubs",
            "return_stubs:",
            ".set .Lfgraph_offset, 0",
            ".rept {count}",
            ".byte 0xe8",
            ".long return_to_handler - . - 4",
            "jmp [rip + {table} + .Lfgraph_offset]",
            ".fill 5, 1, 0xcc",
            ".set .Lfgraph_offset, .Lfgraph_offset + {stride}",
            ".endr",
            $crate::end_function!("return_to_handler.stub"),
            ".popsection",
            count = const $count,
            stride = const $stride,
            table = sym $table,
            personality = sym $personality,
        );
    };
}
