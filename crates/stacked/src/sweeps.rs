//! The stationary means of a rule's moving variables in each situation.
//!
//! With the slow variables held, a step is affine in the others, so their means follow a linear
//! recursion. Gauss–Seidel sweeps run it until it settles.

use std::ops::Range;

use surestep_markov::Target;
use surestep_rule::{Cell, Machine};
use surestep_sa::Error;
use surestep_sa::check::check_limit;
use surestep_sa::rule::RuleSource;
use surestep_simd::vectorised;

use crate::probe::{SMALL_STEP, add};
use crate::unfold::Situations;

/// The numbers that the means of all situations may fill: a gigabyte.
const MAX_MEANS: usize = 1 << 27;

pub(crate) const MAX_SWEEPS: usize = 200_000;

pub(crate) struct Sweeper<'a> {
    situations: &'a Situations<'a>,
    /// Each cell that moves, with its place among the numbers of a mean.
    cells: Vec<(Cell, Range<usize>)>,
    /// The numbers in the mean of one situation.
    pub(crate) width: usize,
    /// For each situation and then each restart, the sum of the means that have flowed into it
    /// since it was last visited, weighted by their stationary probabilities.
    inflows: Vec<f64>,
}

impl<'a> Sweeper<'a> {
    /// Follows these `cells` of machines like this one.
    pub(crate) fn new<const L: usize>(
        situations: &'a Situations<'a>,
        machine: &Machine<L>,
        cells: impl IntoIterator<Item = Cell>,
    ) -> Result<Self, Error> {
        let mut width = 0;
        let place = |cell: Cell| {
            let first = width;
            width += machine.line(cell.line, cell.lag).len() * L;
            (cell, first..width)
        };
        let cells = cells.into_iter().map(place).collect();
        let kernel = situations.chain.kernel();
        let size = (kernel.states() + kernel.restarts().len()) * width;
        check_limit("the size of the rule's means", size, MAX_MEANS)?;
        Ok(Self {
            situations,
            cells,
            width,
            inflows: vec![0.0; size],
        })
    }

    /// Zeroes the means of the `chosen` cells.
    pub(crate) fn clear(&mut self, chosen: impl Fn(&Cell) -> bool) {
        for (_, place) in self.cells.iter().filter(|cell| chosen(&cell.0)) {
            for inflow in self.inflows.chunks_exact_mut(self.width) {
                inflow[place.clone()].fill(0.0);
            }
        }
    }

    /// Takes each edge once, from the mean of its situation, and shows `see` the evaluated step with the
    /// edge's stationary share. Returns, by cell, the stationary size of each of its numbers.
    pub(crate) fn sweep<const L: usize>(
        &mut self,
        machine: &mut Machine<L>,
        mut see: impl FnMut(f64, &Machine<L>),
    ) -> Vec<Vec<f64>> {
        let chain = &self.situations.chain;
        let kernel = chain.kernel();
        let mut sizes = vec![0.0; self.width];
        let mut mean = vec![0.0; self.width];
        let visited = chain.stationary().iter().enumerate();
        vectorised(
            #[inline(always)]
            || {
                for (from, &share) in visited.filter(|(_, share)| **share > 0.0) {
                    let inflows = self.inflow(from);
                    for ((mean, size), inflow) in mean.iter_mut().zip(&mut sizes).zip(inflows) {
                        *size += inflow.abs();
                        *mean = std::mem::take(inflow) / share;
                    }
                    for &edge in kernel.edges_from(from) {
                        self.take(edge as usize, &mean, machine, &mut see);
                    }
                }
            },
        );
        for (place, law) in (kernel.states()..).zip(kernel.restarts()) {
            mean.fill(0.0);
            mean.swap_with_slice(self.inflow(place));
            for (to, share) in law.iter() {
                add(share, &mean, self.inflow(to));
            }
        }
        let places = self.cells.iter().map(|cell| cell.1.clone());
        places.map(|place| sizes[place].to_vec()).collect()
    }

    /// Takes one edge from a situation that has this `mean`.
    #[inline(always)]
    fn take<const L: usize>(
        &mut self,
        edge: usize,
        mean: &[f64],
        machine: &mut Machine<L>,
        see: &mut impl FnMut(f64, &Machine<L>),
    ) {
        let situations = self.situations;
        let kernel = situations.chain.kernel();
        let weight = situations.chain.edge_share(edge);
        for (cell, place) in &self.cells {
            let line = machine.line_mut(cell.line, cell.lag).as_flattened_mut();
            line.copy_from_slice(&mean[place.clone()]);
        }
        machine.set_steps(situations.steps(edge));
        let datum = situations.datum(edge);
        datum.write(situations.source.program(), machine, 0, 0..L);
        RuleSource::set_step(machine, [SMALL_STEP; L]);
        machine.evaluate();
        see(weight, machine);
        machine.commit();
        let to = match kernel.edges()[edge].to {
            Target::State(to) => to,
            Target::Restart(restart) => kernel.states() + restart,
        };
        let inflow = &mut self.inflows[to * self.width..];
        for (cell, place) in &self.cells {
            let line = machine.line(cell.line, cell.lag).as_flattened();
            add(weight, line, &mut inflow[place.clone()]);
        }
    }

    #[inline(always)]
    fn inflow(&mut self, place: usize) -> &mut [f64] {
        &mut self.inflows[place * self.width..][..self.width]
    }
}
