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
        let standard_error = samples.std_dev() / (samples.len() as f64).sqrt();
        Self::around(samples.mean(), standard_error, samples.len() as u64)
    }

    /// The mean of `count` independent samples with this standard error, and Student's interval.
    pub fn around(value: f64, standard_error: f64, count: u64) -> Self {
        let margin = Self::margin(standard_error, count);
        Self {
            value,
            lower: value - margin,
            upper: value + margin,
        }
    }

    /// Half the width of Student's 95% interval for the mean of `count` independent samples. It is
    /// infinite for fewer than two.
    pub fn margin(standard_error: f64, count: u64) -> f64 {
        student_quantile(count.saturating_sub(1)).map_or(f64::INFINITY, |t| t * standard_error)
    }

    /// The estimate of an increasing function of the same quantity.
    pub fn map(self, increasing: impl Fn(f64) -> f64) -> Self {
        Self {
            value: increasing(self.value),
            lower: increasing(self.lower),
            upper: increasing(self.upper),
        }
    }

    /// The ends of the interval, unless one is infinite or undefined.
    pub fn ends(&self) -> Option<[f64; 2]> {
        (self.lower.is_finite() && self.upper.is_finite()).then_some([self.lower, self.upper])
    }

    /// Whether the interval holds `value`.
    pub fn covers(&self, value: f64) -> bool {
        (self.lower..=self.upper).contains(&value)
    }
}

/// The 97.5% quantile of Student's law with this many degrees of freedom, if there are any.
fn student_quantile(freedom: u64) -> Option<f64> {
    let freedom = freedom as f64;
    if freedom < 200.0 {
        return Some(StudentsT::new(0.0, 1.0, freedom).ok()?.inverse_cdf(0.975));
    }
    // Inverting the beta function loses digits as the degrees grow, and at last never ends. Fisher's
    // expansion about the normal quantile (Abramowitz and Stegun, 26.7.5) is right to 1e-11 here.
    let z: f64 = 1.959_963_984_540_054;
    let s = z * z;
    let terms = [
        1.0,
        (s + 1.0) / 4.0,
        ((5.0 * s + 16.0) * s + 3.0) / 96.0,
        (((3.0 * s + 19.0) * s + 17.0) * s - 15.0) / 384.0,
        ((((79.0 * s + 776.0) * s + 1482.0) * s - 1920.0) * s - 945.0) / 92160.0,
    ];
    Some(
        z * terms
            .iter()
            .rev()
            .fold(0.0, |sum, term| sum / freedom + term),
    )
}

#[cfg(test)]
mod tests {
    use approx::assert_relative_eq;

    use super::Estimate;

    #[test]
    fn margins_match_scipy_at_any_count() {
        let quantiles = [
            (1, 12.70620473617),
            (2, 4.30265272975),
            (7, 2.36462425159),
            (30, 2.04227245630),
            (199, 1.97195654425),
            (200, 1.97189622363),
            (5_000, 1.96043855171),
            (6_000_000, 1.95996437992),
            (20_000_000, 1.95996410315),
            (1_000_000_000_000_000, 1.95996398454),
        ];
        for (freedom, quantile) in quantiles {
            assert_relative_eq!(
                Estimate::margin(2.0, freedom + 1),
                2.0 * quantile,
                max_relative = 1e-9
            );
        }
        assert_eq!(
            [0, 1].map(|count| Estimate::margin(0.0, count)),
            [f64::INFINITY; 2]
        );
    }
}
