//! Markers: the table that `FGRAPH_MARK` and `fgraph::mark!` emit, and their values in a record.
//!
//! A [`Kind::Marker`](crate::record::Kind::Marker) record has one payload cell for each variable.
//! That of a string is followed by cells of text.

use crate::record::Cell;

/// The section that holds a file's [`Entry`]s.
pub const SECTION: &str = "fgraph_marks";
/// The most variables that a marker lists.
pub const MAX_VARIABLES: usize = 8;

/// The most bytes that are kept of one string. A length of one more stands for any greater one.
const LONGEST_TEXT: usize = 254;
const TEXT_PER_CELL: usize = 15;
/// Flags in the short value of a string's cell, below its length.
const IS_READABLE: u64 = 1;
const IS_CUT: u64 = 2;

/// A five-byte NOP that belongs to a marker. Each offset counts from its own field.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct Entry {
    /// The NOP.
    pub nop: i32,
    /// Where it must jump to when the marker is on.
    pub target: i32,
    /// A word that must first be given the hook's address, or zero if the target calls no hook.
    pub hook: i32,
    /// A C string: the marker's name and its variables, with commas between them.
    pub text: i32,
    /// A [`Type`] for each variable, then zeroes.
    pub types: [u8; MAX_VARIABLES],
}

/// How to read the word that a marker passes for a variable.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[repr(u8)]
#[allow(missing_docs, reason = "the numbers are the types that they name, in the low bits")]
pub enum Type {
    /// True unless the low 32 bits are zero.
    Bool = 1,
    I32,
    U32,
    I64,
    U64,
    F32,
    F64,
    Pointer,
    /// The address of a string that ends with a zero.
    CString,
    /// An address above a byte of length.
    Text,
    /// A Unicode scalar value.
    Char,
}

impl Type {
    /// The type with this number.
    pub fn new(number: u8) -> Option<Self> {
        use Type::*;
        let all = [Bool, I32, U32, I64, U64, F32, F64, Pointer, CString, Text, Char];
        all.get(usize::from(number).checked_sub(1)?).copied()
    }

    /// Whether the word leads to text.
    pub fn is_string(self) -> bool {
        matches!(self, Self::CString | Self::Text)
    }
}

impl Entry {
    /// The addresses of the NOP, the target, the hook's word and the text, for an entry that is at
    /// `address`. A marker's first NOP may only lead to its second, and then has no hook.
    pub fn resolve(&self, address: usize) -> (usize, usize, Option<usize>, usize) {
        let field = |index: usize, offset: i32| {
            address.wrapping_add(4 * index).wrapping_add_signed(offset as isize)
        };
        let hook = (self.hook != 0).then(|| field(2, self.hook));
        (field(0, self.nop), field(1, self.target), hook, field(3, self.text))
    }

    /// The types of the variables.
    pub fn types(&self) -> impl Iterator<Item = Type> + Clone {
        self.types.iter().map_while(|&number| Type::new(number))
    }
}

/// A marker's name and then its variables, from the text of its entry.
pub fn names(text: &str) -> impl Iterator<Item = &str> {
    let mut depth = 0;
    let separates = move |character| {
        depth +=
            i32::from(matches!(character, '(' | '[')) - i32::from(matches!(character, ')' | ']'));
        character == ',' && depth == 0
    };
    let words = text.split(separates).map(str::trim).enumerate();
    words.map(|(index, word)| if index == 0 { word.trim_matches('"') } else { word })
}

/// Fills `payload` with `values`, and returns the part that it used. Strings share the cells that
/// the variables leave. `read` gives the byte at an address, unless that cannot be read.
pub fn pack(
    values: impl Iterator<Item = (Type, u64)> + Clone,
    mut read: impl FnMut(usize) -> Option<u8>,
    payload: &mut [Cell],
) -> &[Cell] {
    let mut spare = payload.len().saturating_sub(values.clone().count());
    let mut strings = values.clone().filter(|(kind, _)| kind.is_string()).count();
    let mut used = 0;
    for (kind, word) in values {
        let Some((own, rest)) = payload[used..].split_first_mut() else { break };
        *own = Cell::payload(0, word);
        used += 1;
        if kind.is_string() {
            *own = pack_text(kind, word, &mut read, &mut rest[..spare / strings]);
            let cells = text_length(*own).div_ceil(TEXT_PER_CELL);
            (used, spare, strings) = (used + cells, spare - cells, strings - 1);
        }
    }
    &payload[..used]
}

/// Copies a string into `cells`, and returns the cell that goes before them.
fn pack_text(
    kind: Type,
    word: u64,
    read: &mut impl FnMut(usize) -> Option<u8>,
    cells: &mut [Cell],
) -> Cell {
    let (address, size) = match kind {
        Type::Text => ((word as i64 >> 8) as usize, Some(usize::from(word as u8))),
        _ => (word as usize, None),
    };
    let room = LONGEST_TEXT.min(cells.len() * TEXT_PER_CELL);
    let (mut length, mut bytes) = (0, [0; 16]);
    let flags = loop {
        if size == Some(length) {
            break IS_READABLE;
        }
        match read(address.wrapping_add(length)) {
            Some(0) if size.is_none() => break IS_READABLE,
            Some(byte) if length < room => bytes[length % TEXT_PER_CELL] = byte,
            None if length == 0 => break 0,
            _ => break IS_READABLE | IS_CUT,
        }
        let bits = u128::from_le_bytes(bytes);
        cells[length / TEXT_PER_CELL] = Cell::payload((bits >> 64) as u64, bits as u64);
        length += 1;
    };
    Cell::payload((length as u64) << 2 | flags, address as u64)
}

fn text_length(cell: Cell) -> usize {
    (cell.short() >> 2) as usize
}

/// What was copied of a string.
#[derive(Clone, Copy, Debug)]
pub struct Text<'a> {
    cells: &'a [Cell],
    length: usize,
    /// Whether the string went on.
    pub is_cut: bool,
}

impl Text<'_> {
    /// Its bytes.
    pub fn bytes(self) -> impl Iterator<Item = u8> {
        let bits =
            self.cells.iter().map(|cell| u128::from(cell.short()) << 64 | u128::from(cell.word));
        bits.flat_map(|bits| bits.to_le_bytes().into_iter().take(TEXT_PER_CELL)).take(self.length)
    }
}

/// Takes the next variable off a `payload` that [`pack`] made: its word, or for a string its
/// address, and its text if that could be read.
pub fn unpack<'a>(payload: &mut &'a [Cell]) -> Option<(u64, Option<Text<'a>>)> {
    let own = *payload.split_off_first()?;
    let length = text_length(own);
    let cells = payload.split_off(..length.div_ceil(TEXT_PER_CELL))?;
    let text = Text { cells, length, is_cut: own.short() & IS_CUT != 0 };
    Some((own.word, (own.short() & IS_READABLE != 0).then_some(text)))
}
