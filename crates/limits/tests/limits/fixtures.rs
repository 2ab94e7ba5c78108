//! Searches for the limits that the tests share.

pub use surestep_fixtures::*;
use surestep_limits::{Bracket, Finder, Limits, Method, Wanted};
use surestep_sa::{Lsa, Source};

pub const SOLVED: Wanted = Wanted {
    almost_sure: false,
    ..Wanted::ALL
};

pub const SQUARE: Wanted = Wanted::MEAN_SQUARE;

/// The limits that are `wanted`, within these `seconds`.
pub fn find(lsa: &Lsa, wanted: Wanted, seconds: f64, seed: u64) -> Limits {
    let finder = Finder::new(lsa).wanted(wanted);
    finder.seconds(seconds).seed(seed).find().unwrap()
}

/// The mean-square limit from the data alone.
pub fn square_of(source: &Source, seconds: f64) -> Bracket {
    let finder = Finder::of_source(source).wanted(SQUARE).seconds(seconds);
    finder.find().unwrap().mean_square.unwrap()
}

/// The limits with no exact solve.
pub fn simulated(lsa: &Lsa, wanted: Wanted, seconds: f64, seed: u64) -> Limits {
    let finder = Finder::new(lsa).wanted(wanted).without_solves();
    finder.seconds(seconds).seed(seed).find().unwrap()
}

/// Asserts that `found` holds the `exact` limit, and that its value is within this `share` of it.
#[track_caller]
pub fn assert_brackets(found: Option<Bracket>, exact: f64, share: f64) {
    let found = found.unwrap();
    let slack = if found.method() == Method::Estimate {
        1.002
    } else {
        1.01
    };
    let holds = found.lower.step <= slack * exact && exact <= slack * found.upper_step();
    assert!(holds, "{found:?} misses {exact}");
    assert!(
        (found.value() / exact - 1.0).abs() <= share,
        "{found:?} is far from {exact}"
    );
}
