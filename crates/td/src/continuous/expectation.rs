//! `E[f(X)·g(Y)]` for jointly Gaussian `X` and `Y` of mean zero.
//!
//! A bump acts on a Gaussian law as a noisy observation does, and a wave moves its mean into the
//! complex plane. What remains is a moment, or a one-dimensional integral for a power.

use std::f64::consts::{FRAC_PI_2, TAU};

use statrs::function::gamma::gamma;
use surestep_linalg::{Complex, Matrix};

use super::Function;
use super::function::{angle, power};
use super::quadrature::{Integral, integrate};

/// Beyond this many standard deviations, even the highest powers hold no mass.
const REACH: f64 = 13.0;

/// About how many closed forms take as long as one quadrature.
const QUADRATURE_COST: f64 = 50.0;

/// A function with the coordinates that it depends on. Only those enter an expectation.
#[derive(Clone, Debug)]
pub(super) struct Factor<'a> {
    function: &'a Function,
    support: Vec<usize>,
}

impl<'a> Factor<'a> {
    pub(super) fn new(function: &'a Function) -> Self {
        Self {
            function,
            support: function.support(),
        }
    }

    /// The work of an expectation with this factor, in units of the simplest.
    pub(super) fn cost(&self) -> f64 {
        let size = self.support.len() as f64;
        match self.function {
            Function::Power { .. } => QUADRATURE_COST,
            Function::Bump { .. } => 1.0 + size.powi(3) / 50.0,
            _ => 1.0 + size * size / 50.0,
        }
    }
}

/// A Gaussian measure of mass `exp(ln_mass)` on the supports of two factors, one after the other.
struct Measure {
    ln_mass: f64,
    mean: Vec<f64>,
    /// By rows.
    covariance: Vec<f64>,
}

impl Measure {
    fn row(&self, k: usize) -> &[f64] {
        &self.covariance[k * self.mean.len()..][..self.mean.len()]
    }

    /// Observes coordinate `k` through noise of this variance. Returns the variance of the
    /// observation, and how far each mean moves for a unit of surprise.
    fn observe(&mut self, k: usize, noise: f64) -> (f64, Vec<f64>) {
        let mut gain = self.row(k).to_vec();
        let size = self.mean.len();
        let variance = gain[k].max(0.0) + noise;
        for (i, row) in self.covariance.chunks_mut(size).enumerate() {
            for (j, entry) in row.iter_mut().enumerate() {
                // On the observed row this form has no cancellation, however narrow a bump is.
                *entry = if i == k || j == k {
                    *entry * (noise / variance)
                } else {
                    *entry - gain[i] * gain[j] / variance
                };
            }
        }
        gain.iter_mut().for_each(|entry| *entry /= variance);
        (variance, gain)
    }

    fn multiply_by_bump(&mut self, k: usize, centre: f64, width: f64) {
        let surprise = centre - self.mean[k];
        let (variance, gain) = self.observe(k, width * width);
        self.ln_mass += 0.5 * ((width * width / variance).ln() - surprise * surprise / variance);
        self.mean
            .iter_mut()
            .zip(gain)
            .for_each(|(mean, gain)| *mean += gain * surprise);
    }
}

/// An average of waves, each with a frequency and a phase, times a monomial.
struct WavesAndMonomial {
    waves: Vec<(Vec<f64>, f64)>,
    powers: Vec<usize>,
    /// The moments of every lower monomial, in mixed radix.
    moments: Vec<Complex>,
}

impl WavesAndMonomial {
    /// `cos a·cos b` is the average of `cos(a + b)` and `cos(a − b)`.
    fn multiply_by_wave(
        &mut self,
        offset: usize,
        frequency: impl Iterator<Item = f64> + Clone,
        phase: f64,
    ) {
        let is_first = self.waves[0].1 == 0.0 && self.waves[0].0.iter().all(|&entry| entry == 0.0);
        if !is_first {
            self.waves.push(self.waves[0].clone());
        }
        for (wave, sign) in self.waves.iter_mut().zip([1.0, -1.0]) {
            wave.0[offset..]
                .iter_mut()
                .zip(frequency.clone())
                .for_each(|(entry, added)| *entry = sign * added);
            wave.1 += sign * phase;
        }
    }

    fn integral(&mut self, measure: &Measure) -> f64 {
        let mut sum = 0.0;
        for (frequency, phase) in &self.waves {
            let shift = |k: usize| angle(frequency, measure.row(k));
            let spread: f64 = frequency
                .iter()
                .enumerate()
                .map(|(k, entry)| entry * shift(k))
                .sum();
            let mean = |k: usize| Complex::new(measure.mean[k], shift(k));
            let moment = moment(&self.powers, mean, measure, &mut self.moments);
            let (sine, cosine) = (angle(frequency, &measure.mean) + phase).sin_cos();
            sum += (measure.ln_mass - 0.5 * spread).exp() * (cosine * moment.re - sine * moment.im);
        }
        sum / self.waves.len() as f64
    }
}

/// `E Π z_k^powers[k]`, by Stein's identity `E[z_k·h] = μ_k·E h + Σ_j Σ_kj·E[∂_j h]`.
fn moment(
    powers: &[usize],
    mean: impl Fn(usize) -> Complex,
    measure: &Measure,
    table: &mut Vec<Complex>,
) -> Complex {
    table.clear();
    table.push(Complex::new(1.0, 0.0));
    for k in (0..powers.len()).filter(|&k| powers[k] > 0) {
        let mean = mean(k);
        let covariances = measure.row(k);
        let stride = table.len();
        for lower in 0..stride * powers[k] {
            let mut raised = mean * table[lower];
            let mut place = 1;
            for j in (0..=k).filter(|&j| powers[j] > 0) {
                let exponent = lower / place % (powers[j] + 1);
                if exponent > 0 {
                    raised += table[lower - place] * (exponent as f64 * covariances[j]);
                }
                place *= powers[j] + 1;
            }
            table.push(raised);
        }
    }
    table[table.len() - 1]
}

/// `E[f(X)·g(Y)]`, where `X` and `Y` each have the covariance `own`, and `E[X·Yᵀ] = cross`.
pub(super) fn product_mean(
    f: &Factor<'_>,
    g: &Factor<'_>,
    own: &Matrix,
    cross: &Matrix,
) -> Integral {
    let split = f.support.len();
    let size = f.support.len() + g.support.len();
    let entry = |index: usize| match (index / size, index % size) {
        (i, j) if i < split && j < split => own[(f.support[i], f.support[j])],
        (i, j) if i >= split && j >= split => own[(g.support[i - split], g.support[j - split])],
        (i, j) => cross[(f.support[i.min(j)], g.support[i.max(j) - split])],
    };
    let mut measure = Measure {
        ln_mass: 0.0,
        mean: vec![0.0; size],
        covariance: (0..size * size).map(entry).collect(),
    };
    let mut rest = WavesAndMonomial {
        waves: vec![(vec![0.0; size], 0.0)],
        powers: vec![0; size],
        moments: Vec::new(),
    };
    let mut powers = Vec::new();
    for (factor, offset) in [(f, 0), (g, split)] {
        let places = (offset..).zip(&factor.support);
        match factor.function {
            Function::Wave { frequency, phase } => {
                rest.multiply_by_wave(offset, factor.support.iter().map(|&i| frequency[i]), *phase);
            }
            Function::Bump { centre, width } => {
                places.for_each(|(k, &i)| measure.multiply_by_bump(k, centre[i], *width))
            }
            Function::Monomial { powers } => {
                places.for_each(|(k, &i)| rest.powers[k] = powers[i] as usize)
            }
            &Function::Power {
                exponent, signed, ..
            } => powers.push(PowerOf {
                place: offset,
                exponent,
                signed,
            }),
        }
    }
    match powers[..] {
        [first, second] => two_powers(first, second, &measure),
        [only] => one_power(only, measure, rest),
        _ => Integral::exact(rest.integral(&measure)),
    }
}

#[derive(Clone, Copy)]
struct PowerOf {
    place: usize,
    exponent: f64,
    signed: bool,
}

impl PowerOf {
    fn at(self, x: f64) -> f64 {
        power(x, self.exponent, self.signed)
    }
}

/// Integrates over the power's coordinate, given which the rest has a closed form.
fn one_power(power: PowerOf, mut measure: Measure, mut rest: WavesAndMonomial) -> Integral {
    let prior = measure.mean.clone();
    let (variance, gain) = measure.observe(power.place, 0.0);
    let centre = prior[power.place];
    let deviation = variance.sqrt();
    let kink = (-centre / deviation).clamp(-REACH, REACH);
    integrate(TAU.sqrt().recip(), &[-REACH, kink, REACH], |z| {
        for ((mean, prior), gain) in measure.mean.iter_mut().zip(&prior).zip(&gain) {
            *mean = prior + gain * deviation * z;
        }
        power.at(centre + deviation * z) * (-0.5 * z * z).exp() * rest.integral(&measure)
    })
}

/// Powers are homogeneous, so in polar coordinates the radius has a closed form.
fn two_powers(first: PowerOf, second: PowerOf, measure: &Measure) -> Integral {
    let deviations = [measure.row(0)[0].sqrt(), measure.row(1)[1].sqrt()];
    let turn = (measure.row(0)[1] / deviations[0] / deviations[1])
        .clamp(-1.0, 1.0)
        .acos();
    let half = 0.5 * (first.exponent + second.exponent);
    let scale =
        half.exp2() * gamma(1.0 + half) * first.at(deviations[0]) * second.at(deviations[1]) / TAU;
    let zeros = [
        -FRAC_PI_2,
        turn - FRAC_PI_2,
        FRAC_PI_2,
        turn + FRAC_PI_2,
        3.0 * FRAC_PI_2,
    ];
    integrate(scale, &zeros, |angle| {
        first.at(angle.cos()) * second.at((angle - turn).cos())
    })
}
