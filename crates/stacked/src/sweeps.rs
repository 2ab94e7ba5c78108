//! The stationary means of a rule's moving variables in each situation.
//!
//! With the slow variables held, a step is affine in the others, so their means follow a linear
//! recursion. Gauss–Seidel sweeps run it until it settles.

use surestep_markov::Target;
use surestep_sa::Error;
use surestep_sa::check::check_limit;

use crate::probe::add;
use crate::unfold::Situations;

/// The numbers that the means of all situations may fill: a gigabyte.
const MAX_MEANS: usize = 1 << 27;

pub(crate) const MAX_SWEEPS: usize = 200_000;

pub(crate) struct Sweeper<'a> {
    situations: &'a Situations<'a>,
    /// The numbers in the mean of one situation.
    width: usize,
    /// For each situation and then each restart, the sum of the means that have flowed into it
    /// since it was last visited, weighted by their stationary probabilities.
    pub(crate) inflows: Vec<f64>,
}

impl<'a> Sweeper<'a> {
    pub(crate) fn new(situations: &'a Situations<'a>, width: usize) -> Result<Self, Error> {
        let kernel = situations.chain.kernel();
        let size = (kernel.states() + kernel.restarts().len()) * width;
        check_limit("the size of the rule's means", size, MAX_MEANS)?;
        Ok(Self {
            situations,
            width,
            inflows: vec![0.0; size],
        })
    }

    /// Visits each situation once, and returns the stationary size of each number of the means.
    ///
    /// `step(edge, weight, mean, inflow)` takes an edge from a situation that has this `mean`, and adds
    /// `weight` times the result to `inflow`.
    #[inline(always)]
    pub(crate) fn sweep(
        &mut self,
        mut step: impl FnMut(usize, f64, &[f64], &mut [f64]),
    ) -> Vec<f64> {
        let chain = &self.situations.chain;
        let kernel = chain.kernel();
        let mut sizes = vec![0.0; self.width];
        let mut mean = vec![0.0; self.width];
        for (from, &share) in chain.stationary().iter().enumerate() {
            if share == 0.0 {
                continue;
            }
            for ((mean, size), inflow) in mean.iter_mut().zip(&mut sizes).zip(self.inflow(from)) {
                *size += inflow.abs();
                *mean = std::mem::take(inflow) / share;
            }
            for &index in kernel.edges_from(from) {
                let edge = kernel.edges()[index as usize];
                let to = match edge.to {
                    Target::State(to) => to,
                    Target::Restart(restart) => kernel.states() + restart,
                };
                let weight = share * edge.probability;
                step(index as usize, weight, &mean, self.inflow(to));
            }
        }
        for (place, law) in (kernel.states()..).zip(kernel.restarts()) {
            mean.fill(0.0);
            mean.swap_with_slice(self.inflow(place));
            for (to, share) in law.iter() {
                add(share, &mean, self.inflow(to));
            }
        }
        sizes
    }

    #[inline(always)]
    fn inflow(&mut self, place: usize) -> &mut [f64] {
        &mut self.inflows[place * self.width..][..self.width]
    }
}
