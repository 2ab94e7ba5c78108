use rayon::prelude::*;
use serde::Serialize;

use crate::samples::{Quantity, Samples};
use surestep_sa::Estimate;

/// Sample quantiles: each is the least value that this share of the replicas does not exceed.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Quantiles {
    /// 10%.
    pub p10: f64,
    /// 50%.
    pub median: f64,
    /// 90%.
    pub p90: f64,
    /// 99%.
    pub p99: f64,
    /// The largest value.
    pub max: f64,
}

/// One quantity over all replicas, diverged ones included.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Statistics {
    /// The number of replicas.
    pub count: usize,
    /// Their mean, which is infinite if one overflowed.
    pub mean: f64,
    /// The standard error of the mean. It is infinite for one replica, or if one overflowed.
    pub standard_error: f64,
    /// The spread between replicas.
    pub quantiles: Quantiles,
    /// Whether a value is negative, as a filter's excess output error can be.
    #[serde(skip)]
    signed: bool,
}

impl Statistics {
    /// Summarises values, summing them in their order. There is no summary of none.
    pub fn of(mut values: Vec<f64>) -> Option<Self> {
        let count = values.len();
        let signed = values.iter().any(|&value| value < 0.0);
        // Scaled, so that neither the sum nor a square overflows while the values are finite.
        let scale = values
            .iter()
            .map(|value| value.abs())
            .reduce(f64::max)?
            .max(f64::MIN_POSITIVE);
        let mut mean = f64::INFINITY;
        let mut standard_error = f64::INFINITY;
        if scale.is_finite() {
            let centre = values.iter().map(|value| value / scale).sum::<f64>() / count as f64;
            let squares: f64 = values
                .iter()
                .map(|value| (value / scale - centre).powi(2))
                .sum();
            mean = scale * centre;
            if count > 1 {
                standard_error = scale * (squares / (count - 1) as f64 / count as f64).sqrt();
            }
        }
        let mut unsorted = count;
        let [max, p99, p90, median, p10] = [100, 99, 90, 50, 10].map(|percent: usize| {
            let rank = (percent * count).div_ceil(100);
            let value = *values[..unsorted]
                .select_nth_unstable_by(rank - 1, f64::total_cmp)
                .1;
            unsorted = rank;
            value
        });
        Some(Self {
            count,
            mean,
            standard_error,
            quantiles: Quantiles {
                p10,
                median,
                p90,
                p99,
                max,
            },
            signed,
        })
    }

    /// The mean with Student's 95% interval, which is cut off at zero unless a value is negative.
    /// Heavy tails make it too narrow.
    pub fn estimate(&self) -> Estimate {
        let margin = Estimate::margin(self.standard_error, self.count as u64);
        let least = if self.signed { f64::NEG_INFINITY } else { 0.0 };
        Estimate {
            value: self.mean,
            lower: (self.mean - margin).max(least),
            upper: self.mean + margin,
        }
    }
}

/// The errors at one checkpoint.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct CurvePoint {
    /// The number of steps taken.
    pub steps: u64,
    /// `‖θ_n − θ*‖²`.
    pub error: Statistics,
    /// The prediction loss, if it was measured here.
    pub loss: Option<Statistics>,
}

/// What one schedule gave.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Summary {
    /// `‖θ_n − θ*‖²` after the last step.
    pub error: Statistics,
    /// The prediction loss after the last step, if the problem has one.
    pub loss: Option<Statistics>,
    /// The squared error of the mean of `θ_1 … θ_n`.
    pub averaged_error: Statistics,
    /// The prediction loss of that mean, if the problem has one.
    pub averaged_loss: Option<Statistics>,
    /// The replicas whose last error is past [`Samples::divergence_threshold`]. They stay in every
    /// mean.
    pub diverged: usize,
    /// Each checkpoint, the last step included.
    pub curve: Vec<CurvePoint>,
}

impl Samples {
    /// A summary for each schedule, in the order in which they were given.
    pub fn summaries(&self) -> Vec<Summary> {
        (0..self.schedules())
            .into_par_iter()
            .filter_map(|schedule| self.summary(schedule))
            .collect()
    }

    /// The summary of the schedule with this index, if there is one.
    pub fn summary(&self, schedule: usize) -> Option<Summary> {
        let statistics = |quantity| Statistics::of(self.values(schedule, quantity));
        let point = |(mark, &steps)| {
            let error = statistics(Quantity::Error(mark))?;
            Some(CurvePoint {
                steps,
                error,
                loss: statistics(Quantity::Loss(mark)),
            })
        };
        let curve: Vec<CurvePoint> = self
            .checkpoints()
            .par_iter()
            .enumerate()
            .map(point)
            .collect::<Option<_>>()?;
        let CurvePoint { error, loss, .. } = *curve.last()?;
        let last = self.values(schedule, Quantity::Error(curve.len() - 1));
        Some(Summary {
            error,
            loss,
            averaged_error: statistics(Quantity::AveragedError)?,
            averaged_loss: statistics(Quantity::AveragedLoss),
            diverged: last
                .iter()
                .filter(|&&error| error > self.divergence_threshold())
                .count(),
            curve,
        })
    }
}
