//! Norms and slopes from replicas, with intervals by the jackknife over independent batches.

use anyhow::Result;
use rayon::prelude::*;
use surestep_answer::Answer;
use surestep_files::Problem;
use surestep_markov::{Rng, stream};
use surestep_sa::{Estimate, Lsa, Schedule};
use surestep_sim::{Quantity, Samples, Simulation};

use super::measured::Measured;

const BATCHES: usize = 20;

/// The seed, and how many replicas to run.
pub struct Effort {
    pub seed: u64,
    /// What multiplies the usual number of replicas.
    pub multiple: usize,
}

impl Effort {
    /// The answer of a command at this seed.
    pub fn ask(&self, problem: &Problem, command: &str, options: &str) -> Result<Answer> {
        crate::ask(problem, command, &format!("{options} --seed={}", self.seed))
    }

    /// Runs `replica` on `usual` streams, or on ten times as many in a full run.
    pub fn replicate(
        &self,
        usual: usize,
        replica: impl Fn(&mut Rng) -> Result<Vec<f64>> + Sync,
    ) -> Result<Vec<Vec<f64>>> {
        let indices = (0..usual * self.multiple).into_par_iter();
        let replicas: Vec<_> = indices
            .map(|index| replica(&mut stream(self.seed, index as u64)))
            .collect::<Result<_>>()?;
        Ok((0..replicas[0].len())
            .map(|point| replicas.iter().map(|values| values[point]).collect())
            .collect())
    }

    /// Simulates `usual` replicas, or ten times as many, up to the last checkpoint.
    pub fn simulate(
        &self,
        lsa: &Lsa,
        schedules: Vec<Schedule>,
        checkpoints: &[u64],
        usual: usize,
    ) -> Result<Samples> {
        let steps = checkpoints.last().copied().unwrap_or(0);
        let simulation = Simulation::new(lsa, schedules, steps).checkpoints(checkpoints.to_vec());
        Ok(simulation
            .replicas(0..usual * self.multiple)
            .seed(self.seed)
            .run()?)
    }
}

/// `‖θ_n − θ*‖` on each replica.
pub fn error_norms(samples: &Samples, schedule: usize, checkpoint: usize) -> Vec<f64> {
    samples
        .values(schedule, Quantity::Error(checkpoint))
        .into_iter()
        .map(f64::sqrt)
        .collect()
}

/// `E^(1/p)|X|^p` at several abscissae.
pub struct Norms {
    xs: Vec<f64>,
    order: f64,
    /// The mean power by point and batch.
    moments: Vec<Vec<f64>>,
}

impl Norms {
    /// `samples` holds, for each abscissa, one value of `X` from each replica.
    pub fn new(xs: &[f64], samples: &[Vec<f64>], order: f64) -> Self {
        let batch_means = |values: &Vec<f64>| {
            let mean = |batch: &[f64]| {
                batch.iter().map(|x| x.abs().powf(order)).sum::<f64>() / batch.len() as f64
            };
            values
                .chunks_exact(values.len() / BATCHES)
                .take(BATCHES)
                .map(mean)
                .collect()
        };
        Self {
            xs: xs.to_vec(),
            order,
            moments: samples.iter().map(batch_means).collect(),
        }
    }

    /// Any function of the logarithms of the norms.
    pub fn estimate(&self, statistic: impl Fn(&[f64]) -> f64) -> Estimate {
        let without = |left_out: Option<usize>| {
            let logarithm = |batches: &Vec<f64>| {
                let kept = (0..BATCHES).filter(|&b| Some(b) != left_out);
                let sum: f64 = kept.clone().map(|b| batches[b]).sum();
                (sum / kept.count() as f64).ln() / self.order
            };
            statistic(&self.moments.iter().map(logarithm).collect::<Vec<_>>())
        };
        let whole = without(None);
        let count = BATCHES as f64;
        let pseudo_values: Vec<f64> = (0..BATCHES)
            .map(|b| count * whole - (count - 1.0) * without(Some(b)))
            .collect();
        Estimate::of_mean(&pseudo_values)
    }

    pub fn points(&self) -> Vec<(f64, Measured)> {
        let point = |(index, &x): (usize, &f64)| {
            (x, self.estimate(|logs| logs[index]).map(f64::exp).into())
        };
        self.xs.iter().enumerate().map(point).collect()
    }

    /// The `s` of the best fit `norm ∝ x^s`.
    pub fn exponent(&self) -> Estimate {
        let log_xs: Vec<f64> = self.xs.iter().map(|x| x.ln()).collect();
        self.estimate(|logs| slope(&log_xs, logs))
    }

    /// The `r` of the best fit `norm ∝ exp(−r·x)`, from the point `first` on.
    pub fn decay_rate(&self, first: usize) -> Estimate {
        self.estimate(|logs| -slope(&self.xs[first..], &logs[first..]))
    }

    /// The largest ratio of a norm to its bound, given the bounds' logarithms.
    pub fn largest_share(&self, log_bounds: &[f64]) -> Estimate {
        let excess = |logs: &[f64]| {
            logs.iter()
                .zip(log_bounds)
                .map(|(log, bound)| log - bound)
                .fold(f64::MIN, f64::max)
        };
        self.estimate(excess).map(f64::exp)
    }
}

/// The slope of the least-squares line.
pub fn slope(xs: &[f64], ys: &[f64]) -> f64 {
    let centre = xs.iter().sum::<f64>() / xs.len() as f64;
    let along = |values: &[f64]| {
        xs.iter()
            .zip(values)
            .map(|(x, value)| (x - centre) * value)
            .sum::<f64>()
    };
    along(ys) / along(xs)
}

/// `first`, `first·ratio`, and so on.
pub fn geometric(first: f64, ratio: f64, count: usize) -> Vec<f64> {
    std::iter::successors(Some(first), |x| Some(x * ratio))
        .take(count)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pure_power_law_gives_its_exponent_with_no_spread() {
        let xs = geometric(2.0, 3.0, 4);
        let samples: Vec<Vec<f64>> = xs
            .iter()
            .map(|x| (1..=40).map(|k| f64::from(k) * x.powf(-0.7)).collect())
            .collect();
        let found = Norms::new(&xs, &samples, 4.0).exponent();
        assert!(
            (found.lower + 0.7).abs() < 1e-12 && (found.upper + 0.7).abs() < 1e-12,
            "{found:?}"
        );
    }
}
