//! How rustc passes values: one or two scalars as such, other small values as an integer, and the
//! rest by pointer. Where the debug information does not show which applies, it is unknown.

use super::Passing;
use crate::types::{Class, Leaf, Shape, Type};

/// Two scalars take no more than this.
const LARGEST_PAIR: usize = 32;

pub(super) fn classify(of: &Type) -> Passing {
    if of.size > LARGEST_PAIR {
        return Passing::ByPointer;
    }
    let leaves = of.leaves();
    let in_memory = || match of.size {
        ..=8 => Passing::Apart(vec![Leaf { offset: 0, size: of.size, class: Class::Integer }]),
        _ => Passing::ByPointer,
    };
    let overlap = leaves.windows(2).any(|pair| pair[0].offset + pair[0].size > pair[1].offset);
    match leaves[..] {
        [] if of.size == 0 => Passing::Apart(leaves),
        [Leaf { size: 16, class: Class::Integer, .. }] if of.is_scalar() => {
            Passing::Together([0, 8].map(|offset| Leaf { offset, size: 8, ..leaves[0] }).into())
        }
        _ if leaves.iter().any(|leaf| leaf.size > 8 || leaf.class == Class::Unknown) => {
            Passing::Unknown
        }
        _ if of.size > 16 => in_memory(),
        _ if overlap || of.has(|shape| matches!(shape, Shape::Union(_))) => Passing::Unknown,
        [_, _, _, ..] => in_memory(),
        _ if of.has(|shape| matches!(shape, Shape::Array(_))) => in_memory(),
        // `repr(C)`, which does not show, would put a struct of one float in an integer register.
        [Leaf { class: Class::Vector, .. }] if !of.is_scalar() => Passing::Unknown,
        [only] if only.size == of.size => Passing::Apart(leaves),
        [first, second] if is_pair(first, second, of) => Passing::Apart(leaves),
        _ => Passing::Unknown,
    }
}

/// Whether the two scalars account for all of the type's layout.
fn is_pair(first: Leaf, second: Leaf, of: &Type) -> bool {
    let end = (second.offset + second.size).next_multiple_of(first.size.max(second.size));
    first.offset == 0 && second.offset == first.size.next_multiple_of(second.size) && end == of.size
}
