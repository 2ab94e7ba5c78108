use std::sync::Arc;

use statrs::statistics::Statistics;

use surestep_sa::Error;
use surestep_sa::check::{check_finite, check_limit, check_range, check_size};
use surestep_sa::source::RankOneEdge;
use surestep_sa::source::{Sequence, normaliser, suggested_block};
use surestep_sa::{FeatureTable, MAX_DENSE_DIMENSION};

/// Windows within a filter's length share samples, so a block must be several such lengths.
pub(super) const OVERLAPS_PER_BLOCK: usize = 4;

/// The whole windows of a recorded series, each with the output that is desired of it.
#[derive(Clone, Debug)]
pub struct Recording {
    /// The newest window first, so that each lists its newest sample first.
    pub(super) table: Arc<FeatureTable>,
    /// In the order of time.
    desired: Vec<f64>,
}

impl Recording {
    /// With `desired`, the window that ends at `input[n]` is to give `desired[n]`. Without, it is to
    /// predict `input[n + 1]`. `center` subtracts each series' mean first.
    pub fn new(
        mut input: Vec<f64>,
        mut desired: Option<Vec<f64>>,
        taps: usize,
        center: bool,
    ) -> Result<Self, Error> {
        check_range("the number of taps", taps as f64, "positive", taps > 0)?;
        check_limit("the number of taps", taps, MAX_DENSE_DIMENSION)?;
        check_limit("the number of samples", input.len(), 1 << 30)?;
        let (shortest, expected) = match &desired {
            Some(_) => (taps, "at least the number of taps"),
            None => (taps + 1, "more than the number of taps"),
        };
        check_range(
            "the number of samples",
            input.len() as f64,
            expected,
            input.len() >= shortest,
        )?;
        desired.as_ref().map_or(Ok(()), |desired| {
            check_size("the number of desired samples", desired.len(), input.len())
        })?;
        for series in desired.iter_mut().chain([&mut input]) {
            check_finite("a sample", &*series)?;
            if center {
                let mean = series.iter().mean();
                series.iter_mut().for_each(|sample| *sample -= mean);
            }
        }
        let desired = desired.as_ref().unwrap_or(&input)[shortest - 1..].to_vec();
        input.truncate(desired.len() + taps - 1);
        input.reverse();
        Ok(Self {
            table: Arc::new(FeatureTable::sliding(taps, input)?),
            desired,
        })
    }

    /// The length of the filter.
    pub fn taps(&self) -> usize {
        self.table.dimension()
    }

    /// The number of whole windows.
    pub fn windows(&self) -> usize {
        self.desired.len()
    }

    /// A mean block length to start from. Short blocks hide dependence and overstate the largest
    /// safe step, so double it until that step stops moving.
    pub fn suggested_block(&self) -> f64 {
        let shortest = (OVERLAPS_PER_BLOCK * self.taps()).min(self.windows());
        suggested_block(self.windows()).max(shortest as f64)
    }

    /// `‖u‖²` of each window, in the order of time.
    pub(super) fn powers(&self) -> Vec<f64> {
        let power = |row: usize| {
            let window = self.table.row(row);
            if let surestep_sa::Row::Dense(samples) = window {
                window.dot(samples)
            } else {
                window.squared_norm()
            }
        };
        (0..self.windows()).rev().map(power).collect()
    }

    /// The windows in the order of time, given their `powers`. An `epsilon` weighs them for NLMS.
    pub(super) fn sequence(&self, powers: &[f64], epsilon: Option<f64>) -> Result<Sequence, Error> {
        let rows = (0..self.windows() as u32).rev();
        let data = rows
            .zip(&self.desired)
            .zip(powers)
            .map(|((row, &reward), &power)| {
                let weight = epsilon.map_or(1.0, |epsilon| normaliser(epsilon, power));
                RankOneEdge {
                    row,
                    next_row: None,
                    reward,
                    weight,
                }
            });
        Sequence::new(data.collect(), vec![self.windows()])
    }
}
