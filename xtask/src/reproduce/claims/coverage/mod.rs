//! How often a bracket holds a limit that is known, when no exact solve may be used.

mod families;

use anyhow::{Context, Result};
use rayon::prelude::*;
use surestep_limits::{Bracket, Finder, Wanted};
use surestep_markov::stream;
use surestep_particles as particles;

use self::families::{Draw, FAMILIES};
use super::Claim;
use crate::reproduce::findings::Findings;
use crate::reproduce::findings::Requirement::{AtLeast, AtMost};
use crate::reproduce::measure::Effort;
use crate::table::Table;

pub const CLAIM: Claim = Claim {
    name: "coverage",
    title: "Limits that are not solved for",
    statement: "This claim is surestep's own. Without an exact solve, the lower end of the mean-square limit is above the\n\
        truth in at most 5% of each family of problems, and the value is within 25% of it in nine of ten of them all.",
    method: "Each problem is drawn at random, and its true limit comes from an exact solve, from quadrature or from\n\
        Douglas and Pan (1995). It is then bracketed with every exact solve turned off, in 0.3 seconds of one core.\n\
        The table gives each end as a share of the truth. The control asks plain particles whether the mean square\n\
        grows at 1.25 times the true limit, and counts how often their whole 95% interval says that it does not.\n\
        Cubic features get no estimated lower end, as their value can be two thirds too high. Quadrature normally solves them.\n\
        Nor do filters with momentum, batches or a delay on a recording, where the first two can be far too high.",
    run,
};

const PROBLEMS: usize = 24;
const SECONDS: f64 = 0.3;
/// The published limits have four digits, and quadrature three.
const ROUNDING: f64 = 1.003;

struct Outcome {
    truth: f64,
    found: Bracket,
    fools_plain_particles: bool,
}

impl Outcome {
    fn is_near(&self) -> bool {
        (self.found.value() / self.truth - 1.0).abs() <= 0.25
    }
}

fn outcome(draw: Draw, seed: u64, index: u64) -> Result<Outcome> {
    let known = draw(&mut stream(seed, index))?;
    let seed = seed.wrapping_add(index);
    let finder = Finder::new(&known.lsa)
        .wanted(Wanted::MEAN_SQUARE)
        .without_solves();
    let found = finder.seconds(SECONDS).seed(seed).find()?.mean_square;
    let effort = particles::Settings {
        particles: 64,
        steps: 1000,
        runs: 4,
        seed,
    };
    let plain = particles::growth_rate(&known.lsa, 1.25 * known.limit, 2.0, &effort)?;
    Ok(Outcome {
        truth: known.limit,
        found: found.context("no limit was found")?,
        fools_plain_particles: plain.upper < 0.0,
    })
}

fn share(outcomes: &[Outcome], holds: impl Fn(&Outcome) -> bool) -> f64 {
    outcomes.iter().filter(|outcome| holds(outcome)).count() as f64 / outcomes.len() as f64
}

/// The least and the largest of `step` as a share of the truth.
fn range(outcomes: &[Outcome], step: impl Fn(&Bracket) -> f64) -> String {
    let shares = || {
        outcomes
            .iter()
            .map(|outcome| step(&outcome.found) / outcome.truth)
    };
    let least = shares().fold(f64::INFINITY, f64::min);
    format!("{least:.2} to {:.2}", shares().fold(0.0, f64::max))
}

fn run(effort: &Effort, findings: &mut Findings) -> Result<()> {
    let count = PROBLEMS * effort.multiple;
    let mut table = Table::new(
        "family | problems | lower end | value | within 25% | upper end | plain particles fail",
    );
    let mut all = Vec::new();
    for (place, (name, draw)) in FAMILIES.into_iter().enumerate() {
        let outcomes = (place * count..(place + 1) * count)
            .into_par_iter()
            .map(|index| outcome(draw, effort.seed, index as u64))
            .collect::<Result<Vec<Outcome>>>()?;
        let too_high = share(&outcomes, |o| o.found.lower.step > ROUNDING * o.truth);
        findings.claim(
            format!("share of lower ends above the truth, {name}"),
            AtMost(0.05),
            too_high,
        );
        table.push(format!(
            "{name} | {count} | {} | {} | {:.0}% | {} | {:.0}%",
            range(&outcomes, |found| found.lower.step),
            range(&outcomes, Bracket::value),
            100.0 * share(&outcomes, Outcome::is_near),
            range(&outcomes, Bracket::upper_step),
            100.0 * share(&outcomes, |o| o.fools_plain_particles)
        ));
        all.extend(outcomes);
    }
    findings.claim(
        "share of values within 25%",
        AtLeast(0.9),
        share(&all, Outcome::is_near),
    );
    let too_low = share(&all, |o| ROUNDING * o.found.upper_step() < o.truth);
    findings.claim(
        "share of upper ends below the truth",
        AtMost(0.025),
        too_low,
    );
    let fooled = share(&all, |o| o.fools_plain_particles);
    findings.control(
        "share of unstable steps that plain particles call stable",
        AtMost(0.05),
        fooled,
    );
    findings.tables.push(table);
    Ok(())
}
