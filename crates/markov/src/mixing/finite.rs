//! Berbee's coupling and the β-mixing coefficients of a finite chain.

use std::sync::{Arc, OnceLock};

use rand::RngExt;

use super::berbee::check_gap;
use crate::elimination::add_scaled;
use crate::finite::Power;
use crate::{
    BerbeeCoupling, Distribution, Error, FiniteChain, Rng, couple_maximally, total_variation,
};

/// Up to this many states, a law that has settled gets tables to draw from.
const TABULATED_STATES: usize = 256;

/// The exact [`BerbeeCoupling`] of a finite chain of at most 4,096 states.
#[derive(Clone, Debug)]
pub struct FiniteBerbee<'a> {
    chain: &'a FiniteChain,
    gap: u64,
    power: Arc<Power>,
    /// The laws of `Z_k` and `Z_(k+m)`.
    earlier: Distribution,
    later: Vec<f64>,
    /// Whether the law has stopped changing.
    settled: bool,
    /// Once it has, by later state: where the law of `Z_k` exceeds the backward law, if anywhere.
    surpluses: Vec<OnceLock<Option<Distribution>>>,
}

impl<'a> FiniteBerbee<'a> {
    /// The coupling at time 0, for `Z_0` drawn from `start`.
    ///
    /// # Errors
    /// The gap is 0, `start` has a state that the chain lacks, or the chain is too large.
    pub fn new(chain: &'a FiniteChain, start: &Distribution, gap: u64) -> Result<Self, Error> {
        check_gap(gap)?;
        crate::finite::check_states(start.states(), chain.states())?;
        let power = Arc::new(Power::of(chain, gap)?);
        let later = after_gap(&power, &start.to_dense(chain.states()));
        Ok(Self {
            chain,
            gap,
            power,
            earlier: start.clone(),
            later,
            settled: false,
            surpluses: Vec::new(),
        })
    }

    fn move_on(&mut self, steps: u64) -> Result<(), Error> {
        let mut law = self.earlier.to_dense(self.chain.states());
        let same = |(old, new): (&f64, &f64)| (old - new).abs() <= 4.0 * f64::EPSILON * old;
        let mut left = steps;
        while left > 0 && !self.settled {
            let next = self.chain.advance(&law);
            self.settled = law.iter().zip(&next).all(same);
            law = next;
            left -= 1;
        }
        self.later = after_gap(&self.power, &law);
        self.earlier = Distribution::from_dense(&law)?;
        if self.settled && law.len() <= TABULATED_STATES {
            self.surpluses.resize(law.len(), OnceLock::new());
        }
        Ok(())
    }
}

fn after_gap(power: &Power, law: &[f64]) -> Vec<f64> {
    let mut later = vec![0.0; law.len()];
    power
        .rows()
        .zip(law)
        .for_each(|(row, &mass)| add_scaled(&mut later, mass, row));
    later
}

impl BerbeeCoupling for FiniteBerbee<'_> {
    type State = usize;

    fn gap(&self) -> u64 {
        self.gap
    }

    #[inline]
    fn advance(&mut self, steps: u64) -> Result<(), Error> {
        if self.settled || steps == 0 {
            return Ok(());
        }
        self.move_on(steps)
    }

    fn coefficient(&self) -> f64 {
        let rows = self.power.rows().enumerate();
        rows.map(|(state, row)| self.earlier.probability(state) * total_variation(row, &self.later))
            .sum()
    }

    #[inline]
    fn decouple(&self, &earlier: &usize, &later: &usize, rng: &mut Rng) -> Result<usize, Error> {
        let possible = self.earlier.probability(earlier) > 0.0
            && later < self.chain.states()
            && self.power.entry(earlier, later) > 0.0;
        if !possible {
            return Err(Error::ImpossiblePair { earlier, later });
        }
        // By Bayes' rule, this is the density of the backward law with respect to the law of Z_k.
        let ratio = |&state: &usize| self.power.entry(state, later) / self.later[later];
        let excess = |(state, mass)| (state, mass * (1.0 - ratio(&state)).max(0.0));
        let tabulate = || Distribution::new(self.earlier.iter().map(excess)).ok();
        if let Some(Some(surplus)) = self
            .surpluses
            .get(later)
            .map(|table| table.get_or_init(tabulate))
        {
            // A draw that is not needed costs less than a branch that cannot be predicted.
            let differs =
                self.power.entry(earlier, later) * rng.random::<f64>() > self.later[later];
            return Ok(std::hint::select_unpredictable(
                differs,
                surplus.sample(rng),
                earlier,
            ));
        }
        Ok(couple_maximally(
            earlier,
            ratio,
            |rng| self.earlier.sample(rng),
            rng,
        ))
    }
}
