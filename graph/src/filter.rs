//! Which calls a trace keeps. Recorders and readers both decide with these functions, so a filter
//! gives the same graph whenever it is applied.

use fgraph_core::Ticks;

/// What the filters say about one function. No marks means that it passes them all.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(transparent)]
pub struct Marks(pub u8);

impl Marks {
    /// Passes every filter.
    pub const NONE: Self = Self(0);
    /// Left out, with its callees moving up a level (`set_ftrace_filter`, `set_ftrace_notrace`).
    pub const UNHOOKED: Self = Self(1);
    /// Left out with all that it calls (`set_graph_notrace`).
    pub const NOTRACE: Self = Self(2);
    /// Kept only under another kept call: `set_graph_function` names other functions.
    pub const NOT_ROOT: Self = Self(4);
    /// Kept only as a caller of a function without this mark: the caller filter names others.
    pub const NOT_TARGET: Self = Self(8);

    /// Whether any of `marks` is set.
    #[inline(always)]
    pub const fn has(self, marks: Self) -> bool {
        self.0 & marks.0 != 0
    }

    /// These marks, and `marks` too if `condition` holds.
    #[inline(always)]
    pub const fn with(self, marks: Self, condition: bool) -> Self {
        if condition { Self(self.0 | marks.0) } else { self }
    }
}

/// The filters that do not depend on the function.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    /// How many levels to keep.
    pub max_graph_depth: u32,
    /// Calls shorter than this are left out (`tracing_thresh`).
    pub threshold: Ticks,
}

/// What a call passes on to its callees: how many kept calls enclose them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(transparent)]
pub struct Scope(pub u32);

impl Scope {
    /// Inside no kept call.
    pub const OUTSIDE: Self = Self(0);
    /// Inside a [`Marks::NOTRACE`] function.
    pub const MUTED: Self = Self(u32::MAX);

    /// The scope inside a kept call that is made in this one.
    #[inline(always)]
    pub const fn inner(self) -> Self {
        Self(self.0 + 1)
    }
}

/// The fate of a call, as far as it is known on entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// Left out. Its callees have the scope that it had.
    Skip,
    /// Left out. Its callees have [`Scope::MUTED`].
    Mute,
    /// Kept. Its callees have this scope.
    Keep(Scope),
    /// Kept if [`Limits::keeps`] says so when it ends. Its callees have this scope.
    Defer(Scope),
}

impl Limits {
    /// Keeps everything.
    pub const NONE: Self = Self { max_graph_depth: u32::MAX, threshold: Ticks(0) };

    /// Whether every call made in `scope` is skipped, whatever its function.
    #[inline(always)]
    pub const fn silences(self, scope: Scope) -> bool {
        scope.0 >= self.max_graph_depth
    }

    /// Judges a call, made in `scope`, of a function with `marks`.
    #[inline(always)]
    pub const fn judge(self, scope: Scope, marks: Marks) -> Verdict {
        if self.silences(scope) || marks.has(Marks::UNHOOKED) {
            Verdict::Skip
        } else if marks.has(Marks::NOTRACE) {
            Verdict::Mute
        } else if marks.has(Marks::NOT_ROOT) && scope.0 == Scope::OUTSIDE.0 {
            Verdict::Skip
        } else if marks.has(Marks::NOT_TARGET) || self.threshold.0 != 0 {
            Verdict::Defer(scope.inner())
        } else {
            Verdict::Keep(scope.inner())
        }
    }

    /// Whether a deferred call is kept. It `leads_to_target` if it, or a kept call under it,
    /// lacks [`Marks::NOT_TARGET`].
    #[inline(always)]
    pub const fn keeps(self, duration: Ticks, leads_to_target: bool) -> bool {
        leads_to_target && duration.0 >= self.threshold.0
    }
}

impl Default for Limits {
    fn default() -> Self {
        Self::NONE
    }
}
