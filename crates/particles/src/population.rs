//! Weighted paths, resampled as they go.

use rand::RngExt;
use rand_distr::StandardNormal;
use surestep_linalg::dot;
use surestep_markov::Rng;

use crate::factors::{Factors, Memory};
use crate::guided::GuidedPath;
use crate::vector::{SQUARED_NORMS, squared_norm};
use crate::walker::Walker;
use crate::{Guide, Particles};
use surestep_sa::Error;
use surestep_sa::check::{check_limit, check_range};
use surestep_sa::{Row, Source, Span};
use surestep_simd::{Lanes, Real};

/// The numbers that the vectors of one population may hold.
const MAX_ENTRIES: usize = 1 << 27;

/// Weighted paths, of which the heavy are copied and the light dropped.
///
/// A step of a particle costs what its update does, which is `O(1)` for tabular TD(0): vectors are
/// only measured and copied between blocks of steps.
#[derive(Clone)]
pub struct Population<'a> {
    factors: Factors<'a>,
    dimension: usize,
    span: Option<&'a Span>,
    power: f64,
    particles: Vec<(Walker<'a>, Memory)>,
    vectors: Vec<f64>,
    squared_norms: Vec<f64>,
    /// The steps of the next block, and the blocks so far.
    block: u64,
    blocks: u64,
    rng: Rng,
}

impl<'a> Population<'a> {
    /// Starts `size` particles in random directions. A `power` of 0 follows `E ln‖Γ·v‖`.
    ///
    /// # Errors
    /// The power is negative, or the size is zero or too large.
    pub fn new(source: &'a Source, power: f64, size: usize, rng: Rng) -> Result<Self, Error> {
        Self::of_walkers(source, power, size, rng, |rng| {
            Walker::start(source.data(), rng)
        })
    }

    /// The same under the law of a `guide`, with weights that undo the change. A `power` of 0 has no
    /// weights, and follows the Lyapunov exponent of that law.
    ///
    /// # Errors
    /// Those of [`new`](Self::new).
    pub fn guided(guide: &'a Guide, power: f64, size: usize, rng: Rng) -> Result<Self, Error> {
        Self::of_walkers(&guide.source, power, size, rng, |rng| {
            Walker::Guided(GuidedPath::start(guide, rng))
        })
    }

    fn of_walkers(
        source: &'a Source,
        power: f64,
        size: usize,
        mut rng: Rng,
        start: impl Fn(&mut Rng) -> Walker<'a>,
    ) -> Result<Self, Error> {
        let factors = Factors::new(source);
        let dimension = factors.dimension();
        let memory = factors.empty_memory();
        check_range("the power", power, "zero or more", power >= 0.0)?;
        check_range("the number of particles", size as f64, "positive", size > 0)?;
        check_limit("the number of particles", size, MAX_ENTRIES / dimension)?;
        let mut population = Self {
            factors,
            dimension,
            span: None,
            power,
            particles: (0..size)
                .map(|_| (start(&mut rng), memory.clone()))
                .collect(),
            vectors: vec![0.0; size * dimension],
            squared_norms: vec![0.0; size],
            block: 1,
            blocks: 0,
            rng,
        };
        (0..size).for_each(|index| population.rescale(index));
        Ok(population)
    }

    /// Keeps the vectors in the recurrent part of `span`. What lies outside never decays, and hides
    /// a negative rate. The vectors of a rule hold more than `θ`, and are left as they are.
    #[must_use]
    pub fn within(mut self, span: &'a Span) -> Self {
        self.span = Some(span).filter(|span| span.ambient() == self.dimension);
        (0..self.particles.len()).for_each(|index| self.rescale(index));
        self
    }
}

impl Particles for Population<'_> {
    fn advance(&mut self, step: f64, mut steps: u64) -> f64 {
        let d = self.dimension;
        let mut weights = vec![0.0; self.particles.len()];
        let mut corrections = weights.clone();
        let exponent = if self.power == 0.0 {
            0.5
        } else {
            0.5 * self.power
        };
        if self.power > 0.0 {
            self.factors.balance(step);
        }
        let mut growth = 0.0;
        while steps > 0 {
            let block = self.block.min(steps);
            steps -= block;
            self.blocks += 1;
            if self.blocks.is_multiple_of(16) {
                // Coordinates that a long burst leaves behind would turn subnormal, which is slow.
                let lift = |entry: f64| {
                    if entry == 0.0 {
                        entry
                    } else {
                        entry.abs().max(1e-40).copysign(entry)
                    }
                };
                self.vectors
                    .iter_mut()
                    .for_each(|entry| *entry = lift(*entry));
            }
            for (index, weight) in weights.iter_mut().enumerate() {
                let (walker, memory) = &mut self.particles[index];
                let vector = &mut self.vectors[index * d..][..d];
                corrections[index] = self.factors.apply(step, memory, vector, |steps| {
                    walker.advance(block, steps, &mut self.rng)
                });
                let squared = squared_norm(vector);
                let before = std::mem::replace(&mut self.squared_norms[index], squared);
                // Overflow, and the NaN that follows it, count as the largest growth there is.
                *weight = (squared / before).min(f64::MAX);
                if !SQUARED_NORMS.contains(&squared) {
                    self.rescale(index);
                }
            }
            Lanes::apply(
                &mut weights,
                #[inline(always)]
                |ratio| ratio.ln() * exponent,
            );
            let (change, evenness) = if self.power == 0.0 {
                (weights.iter().sum::<f64>() / weights.len() as f64, 1.0)
            } else {
                Row::Dense(&corrections).add_to(1.0, &mut weights);
                self.resample(&mut weights)
            };
            growth += change;
            if evenness < 0.6 || change.abs() > 20.0 {
                self.block = self.block.div_ceil(2);
            } else if evenness > 0.8 {
                self.block = (self.block + 1 + self.block / 4).min(16 + d as u64 / 8);
            }
        }
        growth
    }
}

impl Population<'_> {
    /// Systematic resampling in place, from logarithms of weights. Returns the logarithm of their
    /// mean, and the effective share of the particles.
    fn resample(&mut self, weights: &mut [f64]) -> (f64, f64) {
        let d = self.dimension;
        let size = weights.len();
        let top = weights.iter().copied().fold(f64::NEG_INFINITY, f64::max);
        if top == f64::NEG_INFINITY {
            return (top, 0.0);
        }
        Lanes::apply(
            weights,
            #[inline(always)]
            |weight| (weight - top).exp(),
        );
        let total: f64 = weights.iter().sum();
        let scale = size as f64 / total;
        // Which particles have no copy or several cannot be predicted, so they are listed without a branch.
        let mut dropped = vec![0; size];
        let mut copied = vec![(0, 0); size];
        let mut ends = [0; 2];
        let mut position = self.rng.random::<f64>();
        let mut placed = 0;
        for (index, weight) in weights.iter().enumerate() {
            position += weight * scale;
            let count = position as usize - std::mem::replace(&mut placed, position as usize);
            dropped[ends[0]] = index;
            copied[ends[1]] = (index, count);
            ends[0] += usize::from(count == 0);
            ends[1] += usize::from(count > 1);
        }
        let copies = (copied[..ends[1]].iter())
            .flat_map(|&(index, count)| std::iter::repeat_n(index, count - 1));
        for (from, &to) in copies.zip(&dropped[..ends[0]]) {
            if let Ok([original, copy]) = self.particles.get_disjoint_mut([from, to]) {
                copy.0.clone_from(&original.0);
                copy.1.copy_from(&original.1);
            }
            self.squared_norms[to] = self.squared_norms[from];
            self.vectors.copy_within(from * d..(from + 1) * d, to * d);
        }
        (
            top + (total / size as f64).ln(),
            total * total / dot(weights, weights) / size as f64,
        )
    }

    /// Gives a vector unit length inside the span, or a new direction if it has none.
    fn rescale(&mut self, index: usize) {
        let vector = &mut self.vectors[index * self.dimension..][..self.dimension];
        loop {
            if let Some(span) = self.span {
                vector.copy_from_slice(&span.lift(&span.project(vector)[..span.recurrent()]));
            }
            if dot(vector, vector).is_normal() {
                break;
            }
            vector.fill_with(|| self.rng.sample(StandardNormal));
        }
        let scale = dot(vector, vector).sqrt().recip();
        vector.iter_mut().for_each(|entry| *entry *= scale);
        self.squared_norms[index] = 1.0;
    }
}
