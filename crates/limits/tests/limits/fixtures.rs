//! Searches for the limits that the tests share.

pub use surestep_fixtures::*;
use surestep_limits::{CriticalStep, Limits, Options, Wanted};
use surestep_sa::{Estimate, Lsa};

/// The limits that are `wanted`, within `budget`.
pub fn find(lsa: &Lsa, wanted: Wanted, budget: f64, seed: u64) -> Limits {
    surestep_limits::find(
        lsa,
        &Options {
            wanted,
            budget,
            seed,
            ..Options::default()
        },
        &|_, _| (),
    )
    .unwrap()
}

pub const SOLVED: Wanted = Wanted {
    almost_sure: false,
    ..Wanted::ALL
};

pub const SQUARE: Wanted = Wanted {
    mean_square: true,
    ..Wanted::NONE
};

/// With no memory to solve in, every limit is simulated.
pub fn simulated(lsa: &Lsa, wanted: Wanted, budget: f64, seed: u64) -> Limits {
    surestep_limits::find(
        lsa,
        &Options {
            wanted,
            budget,
            seed,
            memory: 1.0,
        },
        &|_, _| (),
    )
    .unwrap()
}

pub fn interval(limit: Option<CriticalStep>) -> Estimate {
    let Some(CriticalStep::Estimated(estimate)) = limit else {
        panic!("{limit:?} is no estimate")
    };
    estimate
}
