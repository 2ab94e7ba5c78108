//! What a replay reads, and what it gives.

/// Consecutive windows of a recording, with no gap between them.
#[derive(Clone, Debug)]
pub struct Passage<'a> {
    /// The samples of each input in the order of time. One with `k` taps has `k − 1` more samples than
    /// there are windows. `θ` lists one input after another, each with its newest sample first.
    pub inputs: Vec<&'a [f64]>,
    /// The output that each window is to give.
    pub desired: &'a [f64],
    /// The factor of NLMS for each window.
    pub weights: Option<&'a [f64]>,
}

impl Passage<'_> {
    pub(crate) fn taps(&self) -> impl Iterator<Item = usize> {
        self.inputs
            .iter()
            .map(|input| (input.len() + 1).saturating_sub(self.desired.len()))
    }
}

/// What one step or schedule gave. Each error is taken before the filter learns from that sample.
#[derive(Clone, Debug, PartialEq)]
pub struct Replayed {
    /// The mean of the squared errors; infinite after an overflow.
    pub mean_squared_error: f64,
    /// The largest size of an error; infinite after an overflow.
    pub largest_error: f64,
    /// The sum of the squared errors in each stretch of about [`stretch`](super::Replay::stretch) windows.
    pub energies: Vec<f64>,
    /// The last weights.
    pub weights: Vec<f64>,
}

impl Replayed {
    pub(crate) fn new(
        energies: Vec<f64>,
        largest_square: f64,
        windows: usize,
        weights: Vec<f64>,
    ) -> Self {
        let total: f64 = energies.iter().sum();
        let or_overflow = |value: f64| {
            if total.is_finite() {
                value
            } else {
                f64::INFINITY
            }
        };
        Self {
            mean_squared_error: or_overflow(total / windows as f64),
            largest_error: or_overflow(largest_square.sqrt()),
            energies,
            weights,
        }
    }
}
