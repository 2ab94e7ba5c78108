//! Some or all columns, or rows, of the powers of a transition matrix.

use std::borrow::Cow;

use surestep_linalg::{MatMut, MatRef, multiply_into};
use surestep_simd::{Aligned, vectorised};

use crate::elimination::add_scaled;
use crate::{ChainError, Distribution, FiniteChain, Target};

/// The most states for which `P^m` is formed: 128 MB a matrix.
pub(crate) const MAX_DENSE_STATES: usize = 4096;
/// Smaller entries are dropped from products, whose subnormal terms would be very slow.
const NEGLIGIBLE: f64 = 1e-150;
/// How many multiplications of a dense product take as long as one of a sparse pass.
const SPARSE_COST: f64 = 12.0;
/// The columns whose sums fill four of the widest vectors.
const WIDE: usize = 32;
/// With its sums in registers, a pass over wide rows beats its cost by about this factor.
const WIDE_GAIN: f64 = 3.0;
/// The numbers in a strip of columns that stays in the second-level cache from one pass to the next.
const STRIP_ENTRIES: usize = 1 << 15;

/// Columns of `P^steps`, or of its transpose, stored state by state.
#[derive(Clone, Debug)]
pub(crate) struct Power {
    pub steps: f64,
    width: usize,
    entries: Aligned,
    spare: Aligned,
}

impl Power {
    /// These columns of the identity.
    pub fn columns(states: usize, columns: &[usize]) -> Self {
        let width = columns.len();
        let mut entries = Aligned::zeros(states * width);
        for (column, state) in columns.iter().enumerate() {
            entries[state * width + column] = 1.0;
        }
        Self {
            steps: 0.0,
            width,
            entries,
            spare: Aligned::zeros(0),
        }
    }

    pub fn identity(states: usize) -> Result<Self, ChainError> {
        if states > MAX_DENSE_STATES {
            return Err(ChainError::TooLargeForPowers {
                states,
                limit: MAX_DENSE_STATES,
            });
        }
        Ok(Self::columns(states, &(0..states).collect::<Vec<_>>()))
    }

    /// `P^steps`, by binary powering from the leading digits that sparse passes reach more cheaply.
    pub fn of(chain: &FiniteChain, steps: u64) -> Result<Self, ChainError> {
        let mut power = Self::identity(chain.states())?;
        let most_passes = power.most_passes(chain).max(1.0);
        let is_passed = |digits: &u32| ((steps >> digits >> 1) as f64) < most_passes;
        let digits = (0..u64::BITS).find(is_passed).unwrap_or(0);
        power.leave_identity(chain, steps >> digits);
        for digit in (0..digits).rev() {
            power.double(chain);
            (0..(steps >> digit) % 2).for_each(|_| power.step(chain));
        }
        Ok(power)
    }

    /// Takes the identity this many steps on, a strip of columns at a time.
    fn leave_identity(&mut self, chain: &FiniteChain, steps: u64) {
        let states = self.width;
        let width = (STRIP_ENTRIES / states / WIDE).max(1) * WIDE;
        if steps <= 1 || states <= 2 * width {
            return (0..steps).for_each(|_| self.step(chain));
        }
        for first in (0..states).step_by(width) {
            let first = first.min(states - width);
            let mut strip = Self::columns(states, &Vec::from_iter(first..first + width));
            (0..steps).for_each(|_| strip.step(chain));
            for (row, part) in self.entries.chunks_exact_mut(states).zip(strip.rows()) {
                row[first..][..width].copy_from_slice(part);
            }
        }
        self.steps = steps as f64;
    }

    /// The sparse passes that take as long as a product of whole powers.
    fn most_passes(&self, chain: &FiniteChain) -> f64 {
        self.passes_per_product(chain) * if self.width >= WIDE { WIDE_GAIN } else { 1.0 }
    }

    pub fn rows(&self) -> std::slice::ChunksExact<'_, f64> {
        self.entries.chunks_exact(self.width)
    }

    #[inline]
    pub fn entry(&self, row: usize, column: usize) -> f64 {
        self.entries[row * self.width + column]
    }

    /// The work of one [`Power::step`], in multiplications of a dense product.
    pub fn step_cost(&self, chain: &FiniteChain) -> f64 {
        let draws: usize = chain
            .restarts()
            .iter()
            .map(|restart| restart.states().len())
            .sum();
        SPARSE_COST * (chain.edges().len() + draws + 2 * chain.states()) as f64 * self.width as f64
    }

    pub fn passes_per_product(&self, chain: &FiniteChain) -> f64 {
        (chain.states() as f64).powi(3) / self.step_cost(chain)
    }

    /// Multiplies by `P` from the left, which moves functions one step on.
    pub fn step(&mut self, chain: &FiniteChain) {
        let width = self.width;
        if self.steps == 0.0 && width == chain.states() && self.passes_per_product(chain) < 1.0 {
            let matrix = chain.to_matrix();
            MatMut::from_row_major_slice_mut(&mut self.entries, width, width).copy_from(&matrix);
            self.steps = 1.0;
            return;
        }
        let mut restarts = vec![0.0; chain.restarts().len() * width];
        for (mean, restart) in restarts.chunks_exact_mut(width).zip(chain.restarts()) {
            restart
                .iter()
                .for_each(|(state, p)| add_scaled(mean, p, &self.entries[state * width..]));
        }
        self.make_room();
        let sources = [&self.entries[..], &restarts];
        vectorised(
            #[inline(always)]
            || match width {
                WIDE.. => mix::<WIDE>(chain, sources, &mut self.spare),
                8.. => mix::<8>(chain, sources, &mut self.spare),
                _ => mix::<1>(chain, sources, &mut self.spare),
            },
        );
        self.finish_step();
    }

    /// Multiplies by `Pᵀ` from the left, which moves laws one step on.
    pub fn step_laws(&mut self, chain: &FiniteChain) {
        let width = self.width;
        let mut masses = vec![0.0; chain.restarts().len() * width];
        self.make_room();
        self.spare.fill(0.0);
        for edge in chain.edges() {
            let out = match edge.to {
                Target::State(next) => &mut self.spare[next * width..],
                Target::Restart(restart) => &mut masses[restart * width..],
            };
            add_scaled(
                out,
                edge.probability,
                &self.entries[edge.from * width..][..width],
            );
        }
        for (mass, restart) in masses.chunks_exact(width).zip(chain.restarts()) {
            restart
                .iter()
                .for_each(|(state, p)| add_scaled(&mut self.spare[state * width..], p, mass));
        }
        drop_negligible(&mut self.spare);
        self.finish_step();
    }

    fn make_room(&mut self) {
        if self.spare.is_empty() {
            self.spare = Aligned::zeros(self.entries.len());
        }
    }

    fn finish_step(&mut self) {
        std::mem::swap(&mut self.entries, &mut self.spare);
        self.steps += 1.0;
    }

    /// Doubles the steps of a whole power, and returns the number of passes or products that took.
    pub fn double(&mut self, chain: &FiniteChain) -> f64 {
        let steps = self.steps;
        if self.width >= WIDE && steps < self.most_passes(chain) {
            (0..steps as usize).for_each(|_| self.step(chain));
            return steps;
        }
        *self = self.times(self);
        1.0
    }

    /// The product of two whole powers.
    pub fn times(&self, other: &Self) -> Self {
        let width = self.width;
        let mut entries = Aligned::zeros(width * width);
        let [left, right] =
            [self, other].map(|power| MatRef::from_row_major_slice(&power.entries, width, width));
        let product = MatMut::from_row_major_slice_mut(&mut entries, width, width);
        multiply_into(product, false, left, right, 1.0);
        // An error in a row's sum would double with every squaring.
        for row in entries.chunks_exact_mut(width) {
            let scale = row.iter().sum::<f64>().recip();
            row.iter_mut().for_each(|entry| *entry *= scale);
            drop_negligible(row);
        }
        Self {
            steps: self.steps + other.steps,
            width,
            entries,
            spare: Aligned::zeros(0),
        }
    }
}

/// Writes for each state the mean of the rows that follow it, `N` columns at a time. The last block may
/// overlap.
#[inline(always)]
fn mix<const N: usize>(chain: &FiniteChain, [states, restarts]: [&[f64]; 2], out: &mut [f64]) {
    let width = out.len() / chain.states();
    for (state, row) in out.chunks_exact_mut(width).enumerate() {
        for block in 0..width.div_ceil(N) {
            let start = (block * N).min(width - N);
            let mut sums = [0.0; N];
            for &edge in chain.edges_from(state) {
                let edge = &chain.edges()[edge as usize];
                let source = match edge.to {
                    Target::State(next) => &states[next * width + start..][..N],
                    Target::Restart(restart) => &restarts[restart * width + start..][..N],
                };
                for (sum, entry) in sums.iter_mut().zip(source) {
                    *sum += edge.probability * entry;
                }
            }
            drop_negligible(&mut sums);
            row[start..][..N].copy_from_slice(&sums);
        }
    }
}

#[inline(always)]
fn drop_negligible(entries: &mut [f64]) {
    entries
        .iter_mut()
        .for_each(|entry| *entry = if *entry < NEGLIGIBLE { 0.0 } else { *entry });
}

impl FiniteChain {
    /// The part of the chain that it can visit, and the period of its one closed class.
    pub(crate) fn visited(
        &self,
        start: &Distribution,
    ) -> Result<(Cow<'_, Self>, usize), ChainError> {
        let class = self.closed_class(start)?;
        let chain = if class.partition_point(|&node| node < self.states()) == self.states() {
            Cow::Borrowed(self)
        } else {
            Cow::Owned(self.restrict(&self.structure(start).reachable)?.0)
        };
        Ok((chain, self.period(&class)))
    }
}
