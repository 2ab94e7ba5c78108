//! Weighted paths, resampled as they go.

use rand::RngExt;
use rand_distr::StandardNormal;
use rayon::prelude::*;
use surestep_linalg::dot;
use surestep_markov::Rng;

use super::walker::{Walker, Walkers};
use surestep_sa::Error;
use surestep_sa::check::{check_limit, check_range};
use surestep_sa::{Lsa, Source};

/// The numbers that the vectors of one population may hold.
const MAX_ENTRIES: usize = 1 << 27;
/// Squared norms are kept between this and its inverse.
const LARGEST_NORM: f64 = 1e8;
/// The tilts tried on a Gaussian signal, from white input to a narrow spectral peak.
const TILTS: [f64; 6] = [0.3, 0.6, 0.8, 0.92, 0.98, 0.997];

/// Which paths the particles follow.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Sampling {
    /// Stationary data.
    Plain,
    /// A louder Gaussian signal, with weights that undo the change. The rate is that of `Plain`,
    /// but the bursts that carry it are no longer rare.
    ///
    /// The law is tilted by `exp(θ·Σx²/2)`. This is `θ` as a share of the largest that leaves a
    /// stationary law, the inverse of the peak of the spectrum.
    Tilted(f64),
    /// The transient states of a finite chain. A path that leaves them has no weight.
    Transient,
}

impl Sampling {
    /// The way to sample stationary data with the highest `score`, which is only called where there
    /// is a choice. Too few particles understate growth, so the highest rate is the truest.
    ///
    /// # Errors
    /// Those of `score`, if it fails for every choice.
    pub fn best<E: Send>(
        lsa: &Lsa,
        power: f64,
        score: impl Fn(Self) -> Result<f64, E> + Sync,
    ) -> Result<Self, E> {
        let unbounded =
            matches!(lsa.source(), Source::Signal(signal) if signal.epsilon().is_none());
        if !unbounded || power == 0.0 {
            return Ok(Self::Plain);
        }
        let tilted = TILTS.map(Self::Tilted).into_par_iter();
        let (plain, scores): (_, Vec<_>) = rayon::join(
            || score(Self::Plain),
            || {
                tilted
                    .filter_map(|sampling| Some((score(sampling).ok()?, sampling)))
                    .collect()
            },
        );
        match (plain, scores.into_iter().max_by(|a, b| a.0.total_cmp(&b.0))) {
            (Ok(plain), Some((best, _))) if plain >= best => Ok(Self::Plain),
            (_, Some((_, sampling))) => Ok(sampling),
            (plain, None) => plain.map(|_| Self::Plain),
        }
    }
}

/// Particles that follow `E‖Γ·v‖^p`. The step may change as they go.
///
/// A step of a particle costs what its update does, which is `O(1)` for tabular TD(0): vectors are
/// only measured and copied between blocks of steps.
#[derive(Clone)]
pub struct Population<'a> {
    lsa: &'a Lsa,
    power: f64,
    walkers: Walkers<'a>,
    particles: Vec<Walker<'a>>,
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
    /// The power is negative, the size is zero or too large, or the sampling does not suit the data.
    pub fn new(
        lsa: &'a Lsa,
        power: f64,
        size: usize,
        sampling: Sampling,
        mut rng: Rng,
    ) -> Result<Self, Error> {
        check_range("the power", power, "zero or more", power >= 0.0)?;
        check_range("the number of particles", size as f64, "positive", size > 0)?;
        check_limit(
            "the number of particles",
            size,
            MAX_ENTRIES / lsa.dimension(),
        )?;
        let walkers = Walkers::new(lsa.source(), sampling)?;
        let particles = (0..size).map(|_| walkers.start(&mut rng)).collect();
        let (vectors, squared_norms) = (vec![0.0; size * lsa.dimension()], vec![0.0; size]);
        let mut population = Self {
            lsa,
            power,
            walkers,
            particles,
            vectors,
            squared_norms,
            block: 1,
            blocks: 0,
            rng,
        };
        (0..size).for_each(|index| population.rescale(index));
        Ok(population)
    }

    /// Takes `steps` steps of size `step`, and returns the logarithm of the moment's growth.
    pub fn advance(&mut self, step: f64, mut steps: u64) -> f64 {
        let d = self.lsa.dimension();
        let (mut scratch, mut weights) = (vec![0.0; d], vec![0.0; self.particles.len()]);
        let exponent = if self.power == 0.0 {
            0.5
        } else {
            0.5 * self.power
        };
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
                let (walker, vector) = (
                    &mut self.particles[index],
                    &mut self.vectors[index * d..][..d],
                );
                let correction = self.walkers.advance(
                    walker,
                    (step, block),
                    vector,
                    &mut scratch,
                    &mut self.rng,
                );
                let squared = dot(vector, vector);
                let before = std::mem::replace(&mut self.squared_norms[index], squared);
                // Overflow, and the NaN that follows it, count as the largest growth there is.
                *weight = exponent * (squared / before).min(f64::MAX).ln() + correction;
                if !(LARGEST_NORM.recip()..LARGEST_NORM).contains(&squared) {
                    self.rescale(index);
                }
            }
            let (change, evenness) = if self.power == 0.0 {
                (weights.iter().sum::<f64>() / weights.len() as f64, 1.0)
            } else {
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

    /// Systematic resampling in place, from logarithms of weights. Returns the logarithm of their
    /// mean, and the effective share of the particles.
    fn resample(&mut self, weights: &mut [f64]) -> (f64, f64) {
        let (d, size) = (self.lsa.dimension(), weights.len());
        let top = weights.iter().copied().fold(f64::NEG_INFINITY, f64::max);
        if top == f64::NEG_INFINITY {
            self.particles
                .fill_with(|| self.walkers.start(&mut self.rng));
            return (top, 0.0);
        }
        weights
            .iter_mut()
            .for_each(|weight| *weight = (*weight - top).exp());
        let total: f64 = weights.iter().sum();
        let (mut dropped, mut copied) = (Vec::new(), Vec::new());
        let (mut position, mut placed) = (self.rng.random::<f64>(), 0);
        for (index, weight) in weights.iter().enumerate() {
            position += weight * size as f64 / total;
            match position as usize - std::mem::replace(&mut placed, position as usize) {
                0 => dropped.push(index),
                count => copied.extend(std::iter::repeat_n(index, count - 1)),
            }
        }
        for (&from, &to) in copied.iter().zip(&dropped) {
            self.particles[to] = self.particles[from].clone();
            self.squared_norms[to] = self.squared_norms[from];
            self.vectors.copy_within(from * d..(from + 1) * d, to * d);
        }
        (
            top + (total / size as f64).ln(),
            total * total / dot(weights, weights) / size as f64,
        )
    }

    /// Gives a vector unit length, or a new direction if it has none. It also removes the rounding
    /// that lies outside the span, which never decays and would end up as the whole vector.
    fn rescale(&mut self, index: usize) {
        let (span, d) = (self.lsa.span(), self.lsa.dimension());
        let vector = &mut self.vectors[index * d..][..d];
        let mut inside = span.project(vector);
        if !self.walkers.is_transient() {
            inside.truncate(span.recurrent());
        }
        while !dot(&inside, &inside).is_normal() {
            inside.fill_with(|| self.rng.sample(StandardNormal));
        }
        let scale = dot(&inside, &inside).sqrt().recip();
        vector
            .iter_mut()
            .zip(span.lift(&inside))
            .for_each(|(entry, value)| *entry = scale * value);
        self.squared_norms[index] = 1.0;
    }
}
