/// A reading of the host's clock, or the difference of two.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[repr(transparent)]
pub struct Ticks(pub u64);

/// A time in nanoseconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[repr(transparent)]
pub struct Nanos(pub u64);

impl Ticks {
    /// The ticks from `earlier` to `self`: zero if the clock went backwards between them.
    #[inline(always)]
    pub const fn since(self, earlier: Self) -> Self {
        Self(self.0.saturating_sub(earlier.0))
    }
}

/// How fast a clock runs. The traced path deals in ticks alone; readers convert.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TickRate {
    hertz: u64,
    /// Nanoseconds per tick, with `FRACTION_BITS` after the point.
    period: u64,
}

const NANOS_PER_SECOND: u128 = 1_000_000_000;
const FRACTION_BITS: u32 = 34;

impl TickRate {
    /// A clock that ticks `hertz` times a second, or `None` for one that stands still.
    pub const fn from_hertz(hertz: u64) -> Option<Self> {
        match (NANOS_PER_SECOND << FRACTION_BITS).checked_div(hertz as u128) {
            // Rounding up keeps whole numbers of nanoseconds whole.
            Some(period) => Some(Self { hertz, period: period as u64 + 1 }),
            None => None,
        }
    }

    /// Ticks per second.
    pub const fn hertz(self) -> u64 {
        self.hertz
    }

    /// `ticks` in nanoseconds, rounded down.
    #[inline]
    pub const fn nanos(self, ticks: Ticks) -> Nanos {
        Nanos(saturate((ticks.0 as u128 * self.period as u128) >> FRACTION_BITS))
    }

    /// The fewest ticks that [`nanos`](Self::nanos) turns into at least `time`, so that a
    /// threshold picks the same calls in either unit.
    pub const fn ticks(self, time: Nanos) -> Ticks {
        Ticks(saturate(((time.0 as u128) << FRACTION_BITS).div_ceil(self.period as u128)))
    }
}

#[inline]
const fn saturate(value: u128) -> u64 {
    if value > u64::MAX as u128 { u64::MAX } else { value as u64 }
}
