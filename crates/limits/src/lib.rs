#![doc = include_str!("../README.md")]

mod bursts;
mod estimated;
mod plan;
mod rare;
mod report;
mod unseen;
mod verified;

use surestep_moments::Error;
pub use surestep_moments::limits::Obstacle;
use surestep_sa::{Lsa, MAX_DENSE_DIMENSION};

pub use self::plan::{Options, Wanted, find};
pub use self::report::{CriticalStep, Limits, Note, Stage};

/// Why no step is safe for `lsa`, if that is so.
///
/// # Errors
/// The eigenvalues of `A` cannot be computed.
pub fn obstacle(lsa: &Lsa) -> Result<Option<Obstacle>, Error> {
    // Only tabular TD(0) can be larger, and its mean is stable wherever it is not singular.
    let small = lsa.dimension() <= MAX_DENSE_DIMENSION;
    let found = if small {
        Obstacle::of_mean(lsa.span_mean()?)?
    } else {
        None
    };
    Ok(found
        .or(lsa.theta_star().is_err().then_some(Obstacle::Singular))
        .or_else(|| unseen::runaway_trace(lsa).map(|growth| Obstacle::RunawayTrace { growth })))
}
