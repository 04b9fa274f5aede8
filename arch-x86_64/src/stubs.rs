//! Return stubs, for programs that switch stacks and unwind without saying so.
//!
//! Each stub stands for one original return address. The way back then depends on nothing but the
//! slot's own contents, and no mistake in the shadow stack can misdirect the program. One unwind
//! entry covers the pool, and finds the original address from the stub's, so exceptions,
//! backtraces and debuggers pass through. Every register is preserved.
//!
//! ```text
//!    0  call [rsp - 16]           the body of a function whose site has jumped to the tracer
//!    4  call return_to_handler    planted for such a function
//!    9  push [original]
//!   15  ret
//!   16  call return_to_handler    planted for a function whose site has called the tracer
//!   21  jmp  [original]
//!   28                            how far back the word before the first stub is
//! ```
//!
//! The CPU predicts a return from the calls before it, so a swapped address is mispredicted, and
//! that exposes the latency of the clock as well. The first half avoids it. A site that jumps leaves
//! no call to be matched, so the stub can call the body, which pushes the very address that was
//! planted. That takes the red zone, and so is for user space alone.

/// The distance from one stub to the next, and their alignment.
pub const STUB_SIZE: usize = 32;

/// Emits `$count` stubs at the symbol `return_stubs`. Stub `i` goes on to the address in the word
/// at `$table + i * $stride`. Unwinders call the function in the word `$personality`, if there is
/// one, as they pass a stub. Its CFA is above the caller's rsp by the byte `$gap`.
#[macro_export]
macro_rules! return_stubs {
    ($count:expr, table = $table:path, stride = $stride:expr, gap = $gap:path,
     personality = $personality:path) => {
        core::arch::global_asm!(
            ".pushsection .text.fgraph_stubs, \"ax\", @progbits",
            ".balign 32",
            ".fill 28, 1, 0xcc",
            ".Lfgraph_gap: .long {gap} - .",
            ".globl return_stubs",
            ".hidden return_stubs",
            "return_stubs:",
            $crate::begin_function!("return_to_handler.stub"),
            ".cfi_personality 0x9b, {personality}",
            ".cfi_escape 0x16, 7, 11, 0x77, 0", // The caller's rsp is ours,
            ".cfi_escape 0x80, 0, 0x4f, 0x1a, 0x3f, 0x29, 0x33, 0x24, 0x22", // + 8 at the `ret`
            ".cfi_escape 0x0f, 34, 0x77, 0", // The CFA is the same,
            ".cfi_escape 0x80, 0, 0x4f, 0x1a, 0x3f, 0x29, 0x33, 0x24, 0x22",
            ".cfi_escape 0x80, 0, 0x4f, 0x21, 0x33, 0x1c", // and the four bytes at 28
            ".cfi_escape 0x12, 0x94, 4, 0x1c", // locate the word before the stubs,
            ".cfi_escape 0x12, 0x94, 4, 0x08, 32, 0x24, 0x08, 32, 0x26", // which, sign-extended,
            ".cfi_escape 0x22, 0x94, 1, 0x22", // locates the gap to add
            // The return address. The push's displacement ends 15 bytes into the stub.
            ".cfi_escape 0x10, 16, 31",
            ".cfi_escape 0x80, 0, 0x09, 0xe0, 0x1a", // rip & -32
            ".cfi_escape 0x12, 0x23, 11, 0x94, 4", // and the four bytes at 11,
            ".cfi_escape 0x08, 32, 0x24, 0x08, 32, 0x26", // sign-extended,
            ".cfi_escape 0x22, 0x23, 15", // locate the word that it pushes.
            // An unwinder may write there, so if the slot has been put back, it is named instead.
            ".cfi_escape 0x12, 0x06, 0x77, 0x78, 0x06, 0x2e, 0x28, 3, 0, 0x13, 0x77, 0x78",
            ".set .Lfgraph_offset, 0",
            ".rept {count}",
            ".byte 0xff, 0x54, 0x24, 0xf0, 0xe8",
            ".long return_to_handler - . - 4",
            "push qword ptr [rip + {table} + .Lfgraph_offset]",
            ".byte 0xc3, 0xe8",
            ".long return_to_handler - . - 4",
            "jmp [rip + {table} + .Lfgraph_offset]",
            "int3",
            ".long . - .Lfgraph_gap",
            ".set .Lfgraph_offset, .Lfgraph_offset + {stride}",
            ".endr",
            $crate::end_function!("return_to_handler.stub"),
            ".popsection",
            count = const $count,
            stride = const $stride,
            table = sym $table,
            gap = sym $gap,
            personality = sym $personality,
        );
    };
}
