//! A function's parameters and result, and where they are when the tracer sees them.
//!
//! The debug information and the calling convention each tell a part. This module decides which to
//! believe. gcc renames a function whose signature it changes. LLVM does not, so one that is local
//! to its unit is taken to keep the convention only if none of its parameters has vanished.

use std::collections::{BTreeMap, HashMap};

use fgraph_session::plan::Register;
use fgraph_symbols::{Image, Site, SiteKind};

use crate::code::Written;
use crate::dwarf::{Declared, Origin, Parameter, declarations};
use crate::layout::Layout;
use crate::place::{Assignment, Convention, Piece, Place, Source};
use crate::types::Type;

/// A parameter or a result.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Variable {
    pub name: String,
    pub of: Type,
    pub place: Place,
}

/// What a function takes and returns, and where those values are at its site and at its return.
#[derive(Clone, Debug)]
pub struct Signature {
    pub(crate) parameters: Vec<Variable>,
    /// `None` if it returns nothing.
    pub(crate) result: Option<Variable>,
    /// What the convention says, if the function is known to keep to all of it.
    pub(crate) convention: Option<Assignment>,
    pub(crate) is_variadic: bool,
}

impl Signature {
    /// The signatures of the functions of `sites`, by the functions' addresses. Those that the
    /// debug information of `image` does not describe are left out.
    pub fn read(image: &Image, sites: impl IntoIterator<Item = Site>) -> HashMap<u64, Self> {
        let sites: BTreeMap<u64, Site> = sites.into_iter().map(|it| (it.function, it)).collect();
        if sites.is_empty() {
            return HashMap::new();
        }
        let declared = declarations(image, &sites).into_iter();
        declared.map(|(address, it)| (address, Self::new(image, &sites[&address], it))).collect()
    }

    /// How to capture and type all of the arguments.
    pub fn arguments(&self) -> Layout {
        Layout::new(&self.parameters)
    }

    /// How to capture and type the result, unless there is none.
    pub fn result(&self) -> Option<Layout> {
        self.result.as_ref().map(|result| Layout::new([result]))
    }

    fn new(image: &Image, site: &Site, declared: Declared) -> Self {
        let function = image.function_of(site);
        let assigned = assignment(&declared, function.symbol);
        let Declared { origin, is_external, is_variadic, parameters, result, .. } = declared;
        let prefers_convention = origin == Origin::Gcc || origin == Origin::Clang && is_external;
        let intact = intact_at(image, site);

        let variable = |(index, parameter): (usize, Parameter)| {
            let Parameter { name, of, is_live, stated } = parameter;
            // LLVM lets callers pass anything for a parameter that is not used.
            let conventional = (assigned.as_ref().and_then(|it| it.parameters[index].clone()))
                .filter(|_| is_live || origin == Origin::Gcc || of.size == 0);
            let place =
                if prefers_convention { conventional.or(stated) } else { stated.or(conventional) };
            let name = if name.is_empty() { format!("arg{}", index + 1) } else { name };
            Variable { name, of, place: intact(place.unwrap_or_default()) }
        };
        let parameters = parameters.into_iter().enumerate().map(variable).collect();

        let mut place = assigned.as_ref().and_then(|it| it.result.clone()).unwrap_or_default();
        if !prefers_convention {
            // LLVM drops a result that its callers know or ignore.
            let written =
                image.code(function.address, function.size).map_or(Written::ALL, |code| {
                    Written::by(
                        code.get(
                            (site.address - site.function) as usize + usize::from(site.length)..,
                        )
                        .unwrap_or_default(),
                    )
                });
            place.0.retain(|piece| match piece.source {
                Source::Register(register) => {
                    written.has(register)
                        || register.as_vector().is_some() && takes_vectors(&assigned)
                }
                _ => true,
            });
        }
        let result =
            (result.size > 0).then(|| Variable { name: "retval".into(), of: result, place });
        let is_whole = |it: &Assignment| it.parameters.iter().all(Option::is_some);
        Self { parameters, result, convention: assigned.filter(is_whole), is_variadic }
    }
}

/// Whether the compiler made this function from another, as in `parse.isra.0`.
pub(crate) fn is_clone(symbol: &[u8]) -> bool {
    const SUFFIXES: [&[u8]; 6] =
        [b"isra", b"part", b"constprop", b"specialized", b"argprom", b"resume"];
    symbol.split(|&byte| byte == b'.').skip(1).any(|suffix| SUFFIXES.contains(&suffix))
}

/// What the calling convention says, unless the function may not keep to it.
fn assignment(declared: &Declared, symbol: &[u8]) -> Option<Assignment> {
    let Declared { origin, is_external, parameters, result, .. } = declared;
    if declared.is_unconventional || is_clone(symbol) {
        return None;
    }
    let types: Vec<&Type> = parameters.iter().map(|parameter| &parameter.of).collect();
    let [c, rust] = [Convention::C, Convention::Rust].map(|it| it.assign(&types, result));
    let agrees = |assigned: &Assignment| {
        parameters.iter().zip(&assigned.parameters).all(|(parameter, place)| {
            !parameter.stated.as_ref().zip(place.as_ref()).is_some_and(|(a, b)| a.contradicts(b))
        })
    };
    let are_all_live = parameters.iter().all(|it| it.is_live || it.of.size == 0);
    match origin {
        Origin::Clang if *is_external => Some(c),
        Origin::Clang => Some(c).filter(|it| are_all_live && agrees(it)),
        // Only the locations tell of `ms_abi`.
        Origin::Gcc => Some(c).filter(agrees),
        // Nothing says which functions are `extern "C"`, but one with a plain name may well be.
        Origin::Rustc if !symbol.starts_with(b"_ZN") && !symbol.starts_with(b"_R") => {
            Some(rust).filter(|rust| *rust == c && agrees(rust))
        }
        Origin::Rustc => Some(rust).filter(agrees),
    }
}

fn takes_vectors(assigned: &Option<Assignment>) -> bool {
    let places = assigned.iter().flat_map(|it| it.parameters.iter().flatten());
    let mut pieces = places.flat_map(|place| &place.0);
    pieces.any(|piece| piece.source == Source::Register(Register::vector(0)))
}

/// Takes from a place on entry what the prologue has overwritten by the time of `site`.
pub(crate) fn intact_at(image: &Image, site: &Site) -> impl Fn(Place) -> Place + use<> {
    let written = match site.kind {
        SiteKind::Mcount { .. } => image
            .code(site.function, site.address - site.function)
            .map_or(Written::ALL, Written::by),
        SiteKind::Fentry { .. } | SiteKind::Patchable => Written::default(),
    };
    move |Place(mut pieces)| {
        pieces.retain(|&Piece { source, .. }| match source {
            Source::Register(register) | Source::Memory(register, _) => {
                register == Register::STACK || !written.has(register)
            }
            Source::BehindStack(_) | Source::Constant(_) => true,
        });
        Place(pieces)
    }
}
