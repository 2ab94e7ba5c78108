//! A direct search over free parameters, each a share of its range.

/// The shares stay between 0.001 and 0.999, since the paper's ranges are open.
const REACH: f64 = 6.9;
const SCAN_POINTS: i32 = 4;
const HALVINGS: i32 = 6;
/// A gain that rounding cannot produce, so that every CPU takes the same moves.
const LEAST_GAIN: f64 = 1e-4;

/// Shares in `(0, 1)` at which `cost` is locally least, and no higher than at `start`.
///
/// The cost jumps with the whole number `m` of a small set and is infinite where a certificate
/// fails, so the search scans each coordinate and then takes ever shorter steps, in log-odds.
pub(super) fn minimise(start: &[f64], cost: &mut dyn FnMut(&[f64]) -> f64) -> Vec<f64> {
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
