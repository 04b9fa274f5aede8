//! The instructions at a trace site.

use fgraph_core::CodeAddress;

/// The length of a direct call, and so of a patchable site.
pub const CALL_SIZE: usize = 5;

/// One NOP as long as a call. A thread cannot be parked inside it, as it can among five short ones.
pub const NOP: [u8; CALL_SIZE] = [0x0f, 0x1f, 0x44, 0x00, 0x00];

/// A site's instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Instruction {
    /// At least five bytes of NOPs, as the compiler leaves a patchable entry.
    Padding,
    /// `call target`.
    Call,
    /// `call [rip + displacement]`, as position-independent code calls a hook. Six bytes.
    IndirectCall,
    /// `jmp thunk`: see [`Thunk`](crate::thunk::Thunk).
    Jump,
    /// A [`Call`](Self::Call) or a [`Jump`](Self::Jump) switched off: `test eax, immediate`.
    IdleCall,
    /// An [`IndirectCall`](Self::IndirectCall) switched off: `test [rip + displacement], edx`.
    IdleIndirectCall,
}

const CALL: u8 = 0xe8;
const JUMP: u8 = 0xe9;
const INDIRECT_CALL: u8 = 0xff;
const IDLE_CALL: u8 = 0xa9;
const IDLE_INDIRECT_CALL: u8 = 0x85;
const RIP_RELATIVE: u8 = 0x15;

impl Instruction {
    /// The instruction that `bytes` begin with, if a site can hold it.
    pub fn decode(bytes: &[u8]) -> Option<Self> {
        match bytes {
            [CALL, _, _, _, _, ..] => Some(Self::Call),
            [JUMP, _, _, _, _, ..] => Some(Self::Jump),
            [IDLE_CALL, _, _, _, _, ..] => Some(Self::IdleCall),
            [INDIRECT_CALL, RIP_RELATIVE, _, _, _, _, ..] => Some(Self::IndirectCall),
            [IDLE_INDIRECT_CALL, RIP_RELATIVE, _, _, _, _, ..] => Some(Self::IdleIndirectCall),
            [0x90, 0x90, 0x90, 0x90, 0x90, ..] | [0x0f, 0x1f, _, _, _, ..] => Some(Self::Padding),
            // Longer NOPs have prefixes, and a longer site has one-byte NOPs before its call.
            [0x66 | 0x2e | 0x90, rest @ ..] => Self::decode(rest),
            _ => None,
        }
    }

    /// The first byte that turns this call on or off, or `None` for padding. An idle jump looks
    /// like an idle call, so whoever made it must ask [`Jump`](Self::Jump).
    ///
    /// The other bytes stay as they are, and the idle forms change only the flags, which a call
    /// does not preserve either. So one store switches a site while threads run through it.
    pub const fn opcode(self, on: bool) -> Option<u8> {
        match (self, on) {
            (Self::Padding, _) => None,
            (Self::Call | Self::IdleCall, true) => Some(CALL),
            (Self::Jump, true) => Some(JUMP),
            (Self::Call | Self::Jump | Self::IdleCall, false) => Some(IDLE_CALL),
            (Self::IndirectCall | Self::IdleIndirectCall, true) => Some(INDIRECT_CALL),
            (Self::IndirectCall | Self::IdleIndirectCall, false) => Some(IDLE_INDIRECT_CALL),
        }
    }
}

/// The bytes of `call target` at `site`, or `None` if the target is more than 2 GiB away.
pub fn call(site: CodeAddress, target: CodeAddress) -> Option<[u8; CALL_SIZE]> {
    let distance = target.0.wrapping_sub(site.0.wrapping_add(CALL_SIZE)) as isize;
    let [a, b, c, d] = i32::try_from(distance).ok()?.to_le_bytes();
    Some([CALL, a, b, c, d])
}

/// As [`call`], for `jmp target`.
pub fn jump(site: CodeAddress, target: CodeAddress) -> Option<[u8; CALL_SIZE]> {
    call(site, target).map(|[_, a, b, c, d]| [JUMP, a, b, c, d])
}

/// The bytes of a jump to `target` from anywhere, for a site that cannot reach its hook.
pub fn far_jump(target: CodeAddress) -> [u8; 16] {
    let mut bytes = [0xcc; 16];
    bytes[..6].copy_from_slice(&[0xff, 0x25, 2, 0, 0, 0]);
    bytes[8..].copy_from_slice(&target.0.to_le_bytes());
    bytes
}
