//! How far the best step moves when the parts of the data are resampled.

use rand::RngExt;
use surestep_markov::stream;

use crate::search::{Search, Trial};

const RESAMPLES: usize = 400;

/// The 95% bootstrap interval of the best of the constant steps that a search tried, over the folds of a
/// log or the stretches of a replay. Each end reaches half way to the next step that was tried.
pub fn over_parts(search: &Search<'_>, seed: u64) -> Option<[f64; 2]> {
    let mut tried: Vec<_> = search.tried().collect();
    tried.sort_by(|a, b| a.0.total_cmp(&b.0));
    let parts = Some(tried.first()?.1.parts.len()).filter(|&parts| parts > 1)?;
    let rng = &mut stream(seed, 0);
    let mut winners = Vec::new();
    for _ in 0..RESAMPLES {
        let drawn: Vec<usize> = (0..parts).map(|_| rng.random_range(0..parts)).collect();
        let error = |trial: &Trial| drawn.iter().map(|&part| trial.parts[part]).sum::<f64>();
        let errors = tried.iter().map(|(_, trial)| error(trial)).enumerate();
        let finite = errors.filter(|(_, error)| error.is_finite());
        winners.push(finite.min_by(|a, b| a.1.total_cmp(&b.1))?.0);
    }
    winners.sort_unstable();
    let low = winners[RESAMPLES / 40];
    let high = winners[RESAMPLES - 1 - RESAMPLES / 40];
    let step = |index: usize| tried[index.min(tried.len() - 1)].0;
    Some([
        (step(low) * step(low.saturating_sub(1))).sqrt(),
        (step(high) * step(high + 1)).sqrt(),
    ])
}
