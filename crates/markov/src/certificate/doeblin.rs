//! Certificates of finite chains.

use surestep_simd::vectorised;

use super::unpack_shares;
use crate::finite::Power;
use crate::parameter::within;
use crate::{
    Distribution, Drift, DriftFamily, Ergodicity, Error, FiniteChain, LogNumber, SmallSet,
};

/// The most work for one chain, in multiplications.
const BUDGET: f64 = 5e11;
/// The columns of `P^m` that are followed in a larger chain.
const FEW_COLUMNS: usize = 16;

/// The minorisations `P^m(x, ·) ≥ ε(m)·ν` of a whole finite chain, which prove UE1 with `V ≡ e`.
///
/// `ε(m) = Σ_y min_x P^m(x, y)`, for `m = 1, 2, …` while that is cheap and then by doubling, until
/// `m/ε` can fall no further. Beyond 2,500 states the sum runs over the likeliest states or a shared restart only, which
/// gives a valid but smaller `ε`.
///
/// As a [`DriftFamily`], its shares choose `c` and the entry of [`Doeblin::small_sets`].
#[derive(Clone, Debug)]
pub struct Doeblin {
    small_sets: Vec<SmallSet>,
    one_step: f64,
}

impl Doeblin {
    /// Up to this many states within reach, whole powers of `P` are formed and `ε(m)` is exact.
    pub const EXACT_STATES: usize = 2500;

    /// Finds the minorisations over the states within reach of `start`, transient ones included.
    ///
    /// # Errors
    /// The chain is periodic, has several closed classes within reach, or mixes too slowly.
    pub fn new(chain: &FiniteChain, start: &Distribution) -> Result<Self, Error> {
        let (chain, period) = chain.visited(start)?;
        if period > 1 {
            return Err(Error::Periodic(period));
        }
        let states = chain.states();
        let whole = chain.states() <= Self::EXACT_STATES;
        let restarting = common_restarts(&chain).min(1.0) * (1.0 - states as f64 * f64::EPSILON);
        if !whole && restarting * states as f64 > FEW_COLUMNS as f64 {
            return Ok(Self {
                small_sets: vec![SmallSet::new(1.0, restarting)],
                one_step: restarting,
            });
        }
        let mut power = if whole {
            Power::identity(states)?
        } else {
            Power::columns(states, &likeliest(&chain)?)
        };
        let step_cost = power.step_cost(&chain);
        let product_cost = (states as f64).powi(3);
        let last_single_step =
            power
                .passes_per_product(&chain)
                .max(if step_cost < 1e6 { 64.0 } else { 1.0 });
        let mut found = Self {
            small_sets: Vec::new(),
            one_step: 0.0,
        };
        let mut least_cost = f64::INFINITY;
        let mut work = 0.0;
        let mut roundings = 0.0;
        let budget = if whole { BUDGET } else { BUDGET / 10.0 };
        while power.steps < least_cost.min(1e200) && work < budget {
            if whole && power.steps >= last_single_step {
                if 2.0 * power.steps >= least_cost {
                    break;
                }
                roundings += states as f64 * power.double(&chain);
                work += product_cost;
            } else {
                power.step(&chain);
                roundings += states as f64;
                work += step_cost;
            }
            let mass = common_mass(&power).min(1.0) * (1.0 - roundings * f64::EPSILON);
            if power.steps == 1.0 {
                found.one_step = mass;
            }
            // Of a long run of powers, those that improve on the last one kept are enough.
            let last = found
                .small_sets
                .last()
                .map_or(0.0, |set| set.minorisation.value());
            if mass > last * if power.steps <= 64.0 { 1.0 } else { 1.02 } {
                found.small_sets.push(SmallSet::new(power.steps, mass));
                least_cost = least_cost.min(power.steps / mass);
            }
            if !whole
                && mass > 0.0
                && mass < 1.001 * last
                && power.steps > 2.0 * found.best().steps.value()
            {
                break;
            }
        }
        if found.small_sets.is_empty() {
            return Err(Error::TooSlow { steps: power.steps });
        }
        Ok(found)
    }

    /// The minorisations found, by increasing `m`. There is at least one.
    pub fn small_sets(&self) -> &[SmallSet] {
        &self.small_sets
    }

    /// The minorisation with the least `m/ε`, the ratio that enters the Rosenthal constants.
    pub fn best(&self) -> SmallSet {
        self.small_sets[self.best_index()]
    }

    fn best_index(&self) -> usize {
        let cost = |index: &usize| {
            (self.small_sets[*index].steps / self.small_sets[*index].minorisation).ln()
        };
        (0..self.small_sets.len())
            .min_by(|a, b| cost(a).total_cmp(&cost(b)))
            .unwrap_or(0)
    }

    /// The minorisations `(m + τ, ε)` of the chain of the last `τ = length` edges.
    pub fn window(&self, length: usize) -> Self {
        let small_sets = self
            .small_sets
            .iter()
            .map(|set| set.delayed(length))
            .collect();
        Self {
            small_sets,
            one_step: if length == 0 { self.one_step } else { 0.0 },
        }
    }

    /// The certificate with `V ≡ e`, the drift rate `c`, and entry `index` of [`Doeblin::small_sets`].
    ///
    /// # Errors
    /// `c` is not in `(0, 1)`, or there is no such entry.
    pub fn certificate(&self, rate: f64, index: usize) -> Result<Ergodicity, Error> {
        let count = self.small_sets.len() as f64;
        within("the index of the small set", index as f64, 0.0, count, "[)")?;
        let drift = Drift::constant(rate)?;
        self.with_drift(drift, self.small_sets[index], LogNumber::ONE)
    }

    pub(super) fn with_drift(
        &self,
        drift: Drift,
        space: SmallSet,
        spread: LogNumber,
    ) -> Result<Ergodicity, Error> {
        let mut ergodicity = Ergodicity::by_doeblin(drift, space, self.one_step, spread)?;
        ergodicity
            .parameters
            .push(("m", space.steps.value().round()));
        Ok(ergodicity)
    }
}

impl DriftFamily for Doeblin {
    fn default_shares(&self) -> Vec<f64> {
        vec![
            0.9,
            (self.best_index() as f64 + 0.5) / self.small_sets.len() as f64,
        ]
    }

    fn ergodicity(&self, shares: &[f64]) -> Result<Ergodicity, Error> {
        let [rate, entry] = unpack_shares(shares)?;
        self.certificate(rate, (entry * self.small_sets.len() as f64) as usize)
    }
}

/// The sum of the columns' least entries.
fn common_mass(power: &Power) -> f64 {
    let mut rows = power.rows();
    let mut least = rows.next().unwrap_or_default().to_vec();
    vectorised(
        #[inline(always)]
        || {
            for row in rows {
                for (least, &entry) in least.iter_mut().zip(row) {
                    *least = if entry < *least { entry } else { *least };
                }
            }
        },
    );
    least.iter().sum()
}

/// The probability with which every state takes the same restart, for those that state 0 takes.
fn common_restarts(chain: &FiniteChain) -> f64 {
    let mass = |state, to| -> f64 {
        let taken = chain.successors(state).filter(|next| next.0 == to);
        taken.map(|(_, probability)| probability).sum()
    };
    let common = |to| {
        (0..chain.states())
            .map(|state| mass(state, to))
            .fold(1.0, f64::min)
    };
    let targets = chain.successors(0).map(|(node, _)| node);
    let restarts = targets.filter(|&node| node >= chain.states());
    restarts.take(FEW_COLUMNS).map(common).fold(0.0, f64::max)
}

fn likeliest(chain: &FiniteChain) -> Result<Vec<usize>, Error> {
    let law = chain.stationary(&Distribution::point(0))?;
    let mut states: Vec<usize> = (0..chain.states()).collect();
    states.select_nth_unstable_by(FEW_COLUMNS, |&x, &y| law[y].total_cmp(&law[x]));
    states.truncate(FEW_COLUMNS);
    Ok(states)
}
