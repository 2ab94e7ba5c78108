//! A direct search over free parameters, each a share of its range.

use surestep_markov::Reading;
use surestep_sa::regularity::Regularity;

use super::certified::Certified;
use super::options::Options;
use crate::{Mean, Premises, Stability, StepLimit};

/// The shares stay between 0.001 and 0.999, since the paper's ranges are open.
const REACH: f64 = 6.9;
const SCAN_POINTS: i32 = 4;
const HALVINGS: i32 = 6;
/// A gain that rounding cannot produce, so that every CPU takes the same moves.
const LEAST_GAIN: f64 = 1e-4;

/// A choice of the free parameters on which `α_∞,p` depends.
pub(super) struct Shares {
    /// Those of the chain's certificate: `c`, and then `V` or `m`.
    pub chain: Vec<f64>,
    /// `ε`.
    pub slack: f64,
    /// `β`.
    pub exponent: f64,
}

impl Shares {
    /// The defaults, or the shares with the largest `α_∞,p` if that is asked for and A2 holds.
    pub fn choose(driver: &Regularity, mean: Option<&Mean>, options: &Options) -> Self {
        let unpack = |point: &[f64]| {
            let (chain, growth) = point.split_at(point.len() - 2);
            Self {
                chain: chain.to_vec(),
                slack: growth[0],
                exponent: growth[1],
            }
        };
        let defaults = [driver.chain().default_shares(), vec![0.5, 0.75]].concat();
        let Some(mean) = mean.filter(|_| options.optimise) else {
            return unpack(&defaults);
        };
        let mut depth = |point: &[f64]| match unpack(point).step_limit(driver, mean, options.moment)
        {
            Some(limit) => limit.ln_ln().unwrap_or(f64::MIN),
            None => f64::INFINITY,
        };
        unpack(&minimise(&defaults, &mut depth))
    }

    /// Always in the corrected reading, as the printed formulas reward a worse small set.
    fn step_limit(&self, driver: &Regularity, mean: &Mean, moment: f64) -> Option<StepLimit> {
        let certified = Certified::new(driver, &self.chain, Reading::Corrected).ok()?;
        let growth = certified.matrix_growth(self.slack, self.exponent).ok()?;
        let premises = Premises::new(certified.chain, *mean, growth, Reading::Corrected).ok()?;
        Some(Stability::new(&premises, moment).ok()?.step_limit())
    }
}

/// Shares in `(0, 1)` at which `cost` is locally least, and no higher than at `start`.
///
/// The cost jumps with the whole number `m` of a small set and is infinite where a certificate
/// fails, so the search scans each coordinate and then takes ever shorter steps, in log-odds.
fn minimise(start: &[f64], cost: &mut dyn FnMut(&[f64]) -> f64) -> Vec<f64> {
    let mut best = start.to_vec();
    let mut least = cost(&best);
    let mut try_odds = |best: &mut Vec<f64>, index: usize, log_odds: f64| {
        let mut trial = best.clone();
        trial[index] = 1.0 / (1.0 + (-log_odds.clamp(-REACH, REACH)).exp());
        let value = cost(&trial);
        let better = value < least - LEAST_GAIN;
        if better {
            (*best, least) = (trial, value);
        }
        better
    };
    let spacing = REACH / f64::from(SCAN_POINTS);
    for index in 0..start.len() {
        for point in -SCAN_POINTS..=SCAN_POINTS {
            try_odds(&mut best, index, spacing * f64::from(point));
        }
    }
    for stride in (0..HALVINGS).map(|halvings| spacing * 0.5f64.powi(halvings)) {
        let mut moved = true;
        while std::mem::take(&mut moved) {
            for index in 0..start.len() {
                let here = (best[index] / (1.0 - best[index])).ln();
                moved |= try_odds(&mut best, index, here + stride)
                    || try_odds(&mut best, index, here - stride);
            }
        }
    }
    best
}

#[cfg(test)]
mod tests {
    use super::minimise;

    #[test]
    fn leaves_an_infeasible_start_for_the_bottom_of_a_valley() {
        let mut cost = |x: &[f64]| match x[0] {
            0.4.. => f64::INFINITY,
            _ => 100.0 * (x[0] - 0.2).powi(2) + 100.0 * (x[1] - x[0] - 0.5).powi(2),
        };
        let found = minimise(&[0.5, 0.5], &mut cost);
        assert!(
            (found[0] - 0.2).abs() < 0.02 && (found[1] - 0.7).abs() < 0.02,
            "{found:?}"
        );
    }
}
