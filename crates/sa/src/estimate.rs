use statrs::distribution::{ContinuousCDF, StudentsT};
use statrs::statistics::Statistics;

/// A simulated number with its 95% interval.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Estimate {
    /// The point estimate.
    pub value: f64,
    /// The lower end of the interval.
    pub lower: f64,
    /// The upper end of the interval.
    pub upper: f64,
}

impl Estimate {
    /// The mean of independent samples, with Student's interval.
    ///
    /// One sample says nothing of the spread, so its interval is the whole line.
    pub fn of_mean(samples: &[f64]) -> Self {
        let count = samples.len() as f64;
        let value = samples.mean();
        let margin = StudentsT::new(0.0, 1.0, count - 1.0).map_or(f64::INFINITY, |law| {
            law.inverse_cdf(0.975) * samples.std_dev() / count.sqrt()
        });
        Self {
            value,
            lower: value - margin,
            upper: value + margin,
        }
    }

    /// The estimate of an increasing function of the same quantity.
    pub fn map(self, increasing: impl Fn(f64) -> f64) -> Self {
        Self {
            value: increasing(self.value),
            lower: increasing(self.lower),
            upper: increasing(self.upper),
        }
    }

    /// Whether the interval holds `value`.
    pub fn covers(&self, value: f64) -> bool {
        (self.lower..=self.upper).contains(&value)
    }
}
