//! Properties of the engine, checked against plain models.
//!
//! The engine has no test hooks. Interrupts are real ones: see [`stepping`].

mod balance;
mod breakpoint;
mod filters;
mod functions;
mod host;
mod log;
mod machine;
mod model;
mod records;
mod registration;
mod ring;
mod ring_interrupts;
mod stepping;
mod trampolines;
mod tree;
mod world;

use proptest::test_runner::{Config, RngSeed};

/// Tries `count` cases, the same ones every time unless `PROPTEST_RNG_SEED` is set.
fn cases(count: u32) -> Config {
    let mut config = Config { cases: count, failure_persistence: None, ..Config::default() };
    if config.rng_seed == RngSeed::Random {
        config.rng_seed = RngSeed::Fixed(1);
    }
    config.max_shrink_time = 10_000;
    config
}
