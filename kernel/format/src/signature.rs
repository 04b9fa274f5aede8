//! As much of a function's signature as a kernel needs to check a change to its calls.

/// How many of the words that a function is passed are described: six registers, then the stack.
pub const WORDS: usize = 9;

const BITS_PER_WORD: usize = 4;
const GETS_ALL_SHIFT: usize = (1 + WORDS) * BITS_PER_WORD;
const FINGERPRINT_SHIFT: usize = GETS_ALL_SHIFT + 1;

/// What a register, or a word of the stack, holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "the numbers are the types that they name")]
pub enum Word {
    /// Nothing is passed in it.
    Unused = 1,
    /// Part of a larger value, or it is not known what.
    Other,
    Bool,
    U8,
    U16,
    U32,
    U64,
    I8,
    I16,
    I32,
    I64,
    Pointer,
}

impl Word {
    /// The number that a word of this type stands for, unless it is no plain number. Only the bits
    /// that the type has count.
    pub fn number(self, bits: u64) -> Option<i128> {
        Some(match self {
            Self::Unused | Self::Other => return None,
            Self::Bool => (bits & 1).into(),
            Self::U8 => (bits as u8).into(),
            Self::U16 => (bits as u16).into(),
            Self::U32 => (bits as u32).into(),
            Self::U64 | Self::Pointer => bits.into(),
            Self::I8 => (bits as i8).into(),
            Self::I16 => (bits as i16).into(),
            Self::I32 => (bits as i32).into(),
            Self::I64 => (bits as i64).into(),
        })
    }

    fn unpack(bits: u64) -> Option<Self> {
        use Word::*;
        let all = [Unused, Other, Bool, U8, U16, U32, U64, I8, I16, I32, I64, Pointer];
        all.into_iter().find(|&word| word as u64 == bits % (1 << BITS_PER_WORD))
    }
}

/// What the debug information says that a function takes and returns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Signature {
    /// What it is passed.
    pub arguments: [Word; WORDS],
    /// What it leaves in rax.
    pub result: Word,
    /// Whether its callers are known to pass every argument, also those that it ignores.
    pub gets_all_arguments: bool,
    /// The same for functions that take and return the same types in the same way. Zero if the way
    /// is not known. A table keeps the low 23 bits.
    pub fingerprint: u32,
}

impl Signature {
    /// The word at `position` among the arguments, from 0.
    pub fn argument(&self, position: usize) -> Word {
        let beyond =
            if self.arguments[WORDS - 1] == Word::Unused { Word::Unused } else { Word::Other };
        self.arguments.get(position).copied().unwrap_or(beyond)
    }

    /// Never zero.
    pub(crate) fn pack(self) -> u64 {
        let rest = u64::from(self.fingerprint) << 1 | u64::from(self.gets_all_arguments);
        let words = self.arguments.into_iter().rev().chain([self.result]);
        words.fold(rest, |bits, word| bits << BITS_PER_WORD | word as u64)
    }

    pub(crate) fn unpack(bits: u64) -> Option<Self> {
        let word = |index: usize| Word::unpack(bits >> (index * BITS_PER_WORD));
        Some(Self {
            result: word(0)?,
            arguments: core::array::from_fn(|index| word(1 + index).unwrap_or(Word::Other)),
            gets_all_arguments: bits >> GETS_ALL_SHIFT & 1 != 0,
            fingerprint: (bits >> FINGERPRINT_SHIFT) as u32,
        })
    }
}
