//! One experiment for each claim.

mod berbee;
mod constants;
mod counterexample;
mod coverage;
mod error_rate;
mod remainder;
mod rosenthal;
mod stability;
mod td;
mod textbook;

use anyhow::Result;

use super::findings::Findings;
use super::measure::Effort;

pub struct Claim {
    /// What to type.
    pub name: &'static str,
    pub title: &'static str,
    /// What the paper says.
    pub statement: &'static str,
    /// How it is measured.
    pub method: &'static str,
    pub run: fn(&Effort, &mut Findings) -> Result<()>,
}

pub const CLAIMS: [Claim; 13] = [
    stability::CLAIM,
    counterexample::CLAIM,
    error_rate::CLAIM,
    remainder::CLAIM,
    rosenthal::CLAIM,
    berbee::CLAIM,
    td::CLAIM,
    constants::CLAIM,
    coverage::CLAIM,
    textbook::random_walk::CLAIM,
    textbook::baird::CLAIM,
    textbook::collision::CLAIM,
    textbook::equaliser::CLAIM,
];
