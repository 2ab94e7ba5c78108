//! The box that scales observations to `[0, 1]`.

use surestep_sa::FeatureTable;
use surestep_sa::check::check_size;

use crate::error::{Error, check};

/// The values that are scaled to 0 and to 1 in each coordinate of an observation.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Bounds {
    /// The values scaled to 0. By default, the least in the log.
    pub low: Option<Vec<f64>>,
    /// The values scaled to 1. By default, the greatest in the log.
    pub high: Option<Vec<f64>>,
}

/// [`Bounds`] that are checked, with their defaults filled in.
pub(super) struct Scaling {
    low: Vec<f64>,
    widths: Vec<f64>,
}

impl Scaling {
    pub(super) fn new(bounds: &Bounds, observations: &FeatureTable) -> Result<Self, Error> {
        let size = observations.dimension();
        let extreme = |given: &Option<Vec<f64>>, pick: fn(f64, f64) -> f64| {
            given.clone().unwrap_or_else(|| {
                let mut found = vec![f64::NAN; size];
                for row in 0..observations.rows() {
                    for (found, x) in found.iter_mut().zip(observations.row(row).to_vec(size)) {
                        *found = pick(*found, x);
                    }
                }
                found
            })
        };
        let low = extreme(&bounds.low, f64::min);
        let high = extreme(&bounds.high, f64::max);
        check_size("the length of low", low.len(), size)?;
        check_size("the length of high", high.len(), size)?;
        let both_given = bounds.low.is_some() && bounds.high.is_some();
        let mut widths = Vec::with_capacity(size);
        for (&low, &high) in low.iter().zip(&high) {
            check("low", low, "finite", true)?;
            let never_varies = high == low && !both_given;
            check("high", high, "above low", high > low || never_varies)?;
            check("high − low", high - low, "finite", true)?;
            widths.push(if never_varies { 1.0 } else { high - low });
        }
        Ok(Self { low, widths })
    }

    /// The scaled coordinates `u` of an observation.
    pub(super) fn apply(&self, observation: &[f64]) -> impl Iterator<Item = f64> {
        let ends = self.low.iter().zip(&self.widths);
        (observation.iter().zip(ends)).map(|(x, (low, width))| (x - low) / width)
    }
}
