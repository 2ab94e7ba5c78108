//! The returns of a log, against which values are scored.

use surestep_linalg::{KrylovOptions, gmres};
use surestep_sa::Row;

use super::episodes::Episodes;
use crate::error::Error;
use crate::note::Note;

/// A return counts as known once what follows the cut is discounted by this much.
const NEGLIGIBLE_DISCOUNT: f64 = 1e-3;

/// The ridge of the linear fit, relative to each feature's sum of squares. It settles the weights of
/// redundant features, and is too small to move a value.
const RIDGE: f64 = 1e-6;

/// The fit only enters the returns after a cut or a weight, so a few digits of it are enough.
const FIT: KrylovOptions = KrylovOptions {
    tolerance: 1e-5,
    max_iterations: 3000,
    restart: 200,
};

/// The return from each transition on, where it is known.
pub(super) struct Returns {
    pub(super) by_step: Vec<Option<f64>>,
    pub(super) notes: Vec<Note>,
}

impl Returns {
    /// Leaves out the returns that a cut hides, if that is harmless, and otherwise completes them.
    ///
    /// Leaving them out is harmless where most rows remain and the cuts say nothing about the future.
    /// A time limit does say something: it spares the episodes that end early.
    pub(super) fn of(episodes: &Episodes, discount: f64) -> Result<Self, Error> {
        let on_policy = episodes.is_on_policy();
        if on_policy && !has_time_limit(episodes) {
            let by_step = known_returns(episodes, discount);
            let unknown = by_step.iter().filter(|value| value.is_none()).count();
            if 2 * unknown <= by_step.len() {
                let notes = Vec::from_iter((unknown > 0).then_some(Note::UnknownReturns(unknown)));
                return Ok(Self { by_step, notes });
            }
        }
        let values = episodes.values(&linear_fit(episodes, discount)?);
        let by_step = corrected_returns(episodes, discount, 1.0, &values);
        let note = if on_policy {
            Note::CompletedReturns
        } else {
            Note::CorrectedReturns
        };
        Ok(Self {
            by_step: by_step.into_iter().map(Some).collect(),
            notes: vec![note],
        })
    }
}

/// Whether some episodes end while others are cut, not counting a cut by the end of the log.
fn has_time_limit(episodes: &Episodes) -> bool {
    let whole = episodes.whole_episodes();
    let last = episodes.sequence.data().last();
    let last_is_cut = last.is_some_and(|step| step.next_row.is_some());
    whole > 0 && whole + usize::from(last_is_cut) < episodes.count()
}

fn known_returns(episodes: &Episodes, discount: f64) -> Vec<Option<f64>> {
    let data = episodes.sequence.data();
    let mut returns = vec![None; data.len()];
    for episode in episodes.sequence.episodes() {
        let mut hidden = f64::from(data[episode.end - 1].next_row.is_some());
        let mut later = 0.0;
        for index in episode.rev() {
            hidden *= discount;
            later = data[index].reward + discount * later;
            returns[index] = (hidden <= NEGLIGIBLE_DISCOUNT).then_some(later);
        }
    }
    returns
}

/// The V-trace targets of Espeholt et al. (2018), around the `values` `v` of the rows of features:
/// `G_t = v_t + ρ_t·(r_t + γ·v_{t+1} − v_t) + γ·min(1, ρ_t)·(G_{t+1} − v_{t+1})`.
///
/// On policy this is the discounted return, which after a cut goes on with `v`. Off policy, the full
/// products of the weights would have a variance that grows exponentially with the horizon.
/// Each reward is multiplied by `reward_scale`.
pub(super) fn corrected_returns(
    episodes: &Episodes,
    discount: f64,
    reward_scale: f64,
    values: &[f64],
) -> Vec<f64> {
    let data = episodes.sequence.data();
    let mut returns = vec![0.0; data.len()];
    for episode in episodes.sequence.episodes() {
        let mut correction = 0.0;
        for index in episode.rev() {
            let step = &data[index];
            let value = values[step.row as usize];
            let next_value = step.next_row.map_or(0.0, |row| values[row as usize]);
            let difference = reward_scale * step.reward + discount * next_value - value;
            correction = step.weight * difference + discount * step.weight.min(1.0) * correction;
            returns[index] = value + correction;
        }
    }
    returns
}

/// The weights whose values are the least-squares fit to the returns around those same values.
///
/// It needs only products with the features, each of which costs their non-zeros.
fn linear_fit(episodes: &Episodes, discount: f64) -> Result<Vec<f64>, Error> {
    let features = &episodes.features;
    let data = episodes.sequence.data();
    let mut lengths = vec![0.0; features.dimension()];
    for step in data {
        let row = features.row(step.row as usize);
        row.for_each(|i, entry| lengths[i] += entry * entry);
    }
    // The unknowns are those of features scaled to length 1, so that units do not matter.
    let scales: Vec<f64> = (lengths.iter())
        .map(|&square| if square > 0.0 { square.powf(-0.5) } else { 0.0 })
        .collect();
    let rescale = |x: &[f64]| -> Vec<f64> { x.iter().zip(&scales).map(|(x, s)| x * s).collect() };

    // Σ ψ_t·(G_t − v_t), which is affine in the unknowns.
    let residual = |unknowns: &[f64], reward_scale: f64| {
        let values = episodes.values(&rescale(unknowns));
        let returns = corrected_returns(episodes, discount, reward_scale, &values);
        let mut misses = vec![0.0; features.rows()];
        for (step, target) in data.iter().zip(returns) {
            misses[step.row as usize] += target - values[step.row as usize];
        }
        let mut sum = vec![0.0; features.dimension()];
        for (row, &miss) in misses.iter().enumerate() {
            features.row(row).add_to(miss, &mut sum);
        }
        rescale(&sum)
    };
    let mut operator = |unknowns: &[f64], out: &mut [f64]| {
        out.fill(0.0);
        Row::Dense(&residual(unknowns, 0.0)).add_to(-1.0, out);
        Row::Dense(unknowns).add_to(RIDGE, out);
    };
    let mut identity = |x: &[f64], out: &mut [f64]| out.copy_from_slice(x);
    let mut unknowns = vec![0.0; features.dimension()];
    let rhs = residual(&unknowns, 1.0);
    gmres(&mut operator, &mut identity, &rhs, &mut unknowns, &FIT)?;
    Ok(rescale(&unknowns))
}
