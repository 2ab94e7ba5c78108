//! From a user's series to windows that line up with their desired outputs.

use surestep_sa::check::{check_finite, check_limit, check_range};
use surestep_sa::{Error, MAX_DENSE_DIMENSION};

use super::windows::Windows;
use crate::labels::tap_labels;
use crate::normalization::Normalization;

/// The most samples in a series.
const MOST_SAMPLES: usize = 1 << 30;

/// The series and the settings of a [`Recording`](crate::Recording).
///
/// The window that ends at `input[n − input_delay]` is to give `desired[n − desired_delay]`, for
/// every `n` at which all the series have those samples. So a longer series is cut to the shorter.
/// NaN marks a missing sample, and the windows that need one are left out.
#[derive(Clone, Debug)]
#[must_use]
pub struct RecordingBuilder {
    taps: usize,
    names: Vec<String>,
    inputs: Vec<Vec<f64>>,
    desired: Option<Vec<f64>>,
    intercept: bool,
    input_delay: usize,
    desired_delay: usize,
    center: bool,
    pub(super) normalization: Normalization,
    pub(super) sample_rate: Option<f64>,
}

impl RecordingBuilder {
    pub(super) fn new(taps: usize) -> Self {
        Self {
            taps,
            names: Vec::new(),
            inputs: Vec::new(),
            desired: None,
            intercept: false,
            input_delay: 0,
            desired_delay: 0,
            center: false,
            normalization: Normalization::None,
            sample_rate: None,
        }
    }

    /// Adds an input, oldest sample first. Its weights follow those of the inputs before it.
    pub fn input(mut self, name: impl Into<String>, samples: Vec<f64>) -> Self {
        self.names.push(name.into());
        self.inputs.push(samples);
        self
    }

    /// The desired output. Without one, the filter predicts the next sample of its first input.
    pub fn desired(mut self, samples: Vec<f64>) -> Self {
        self.desired = Some(samples);
        self
    }

    /// Whether to add a last weight, which multiplies a constant 1.
    pub fn intercept(self, intercept: bool) -> Self {
        Self { intercept, ..self }
    }

    /// Delays the inputs by this many samples, as for an echo that arrives late.
    pub fn input_delay(self, input_delay: usize) -> Self {
        Self {
            input_delay,
            ..self
        }
    }

    /// Delays the desired output by this many samples, as for an equaliser.
    pub fn desired_delay(self, desired_delay: usize) -> Self {
        Self {
            desired_delay,
            ..self
        }
    }

    /// Whether to subtract each series' mean first.
    pub fn center(self, center: bool) -> Self {
        Self { center, ..self }
    }

    /// LMS, which is the default, or NLMS.
    pub fn normalization(self, normalization: Normalization) -> Self {
        Self {
            normalization,
            ..self
        }
    }

    /// The samples in a second, so that times can be told in seconds.
    pub fn sample_rate(mut self, hertz: f64) -> Self {
        self.sample_rate = Some(hertz);
        self
    }

    /// The windows, and a label for each weight.
    pub(super) fn line_up(mut self) -> Result<(Windows, Vec<String>), Error> {
        self.check()?;
        // The window that is to give `desired[n]` ends at `input[n − lag]`.
        let lag = self.input_delay as isize - self.desired_delay as isize
            + isize::from(self.desired.is_none());
        let mut desired = self
            .desired
            .take()
            .unwrap_or_else(|| self.inputs[0].clone());
        let shortest_input = self.inputs.iter().map(Vec::len).min().unwrap_or(0);
        let shortest = shortest_input.min(desired.len());
        let older = self.taps as isize - 1;
        let first = (older + lag).max(0);
        let end = (shortest_input as isize + lag).min(desired.len() as isize);
        let expected = "more than the number of taps and the delay allow for";
        check_range(
            "the number of samples",
            shortest as f64,
            expected,
            first < end,
        )?;
        let cut = |series: &mut Vec<f64>, first: isize, end: isize| {
            series.truncate(shortest.max(end as usize));
            if self.center {
                subtract_mean(series);
            }
            series.truncate(end as usize);
            series.drain(..first as usize);
        };
        cut(&mut desired, first, end);
        for input in &mut self.inputs {
            cut(input, first - lag - older, end - lag);
        }
        let labels = self
            .names
            .iter()
            .flat_map(|name| tap_labels(name, lag, self.taps));
        let labels = labels
            .chain(self.intercept.then(|| "intercept".to_owned()))
            .collect();
        Ok((
            Windows::new(self.inputs, desired, self.taps, self.intercept),
            labels,
        ))
    }

    fn check(&self) -> Result<(), Error> {
        let inputs = self.inputs.len();
        check_range(
            "the number of inputs",
            inputs as f64,
            "positive",
            inputs > 0,
        )?;
        check_range(
            "the number of taps",
            self.taps as f64,
            "positive",
            self.taps > 0,
        )?;
        let weights = self
            .taps
            .saturating_mul(inputs)
            .saturating_add(usize::from(self.intercept));
        check_limit("the number of weights", weights, MAX_DENSE_DIMENSION)?;
        check_limit(
            "the delay",
            self.input_delay.max(self.desired_delay),
            MOST_SAMPLES,
        )?;
        for series in self.inputs.iter().chain(&self.desired) {
            check_limit("the number of samples", series.len(), MOST_SAMPLES)?;
            check_finite("a sample", series.iter().filter(|sample| !sample.is_nan()))?;
        }
        Ok(())
    }
}

/// Missing samples do not count, and stay missing.
fn subtract_mean(series: &mut [f64]) {
    let present = || series.iter().filter(|sample| !sample.is_nan());
    let count = present().count() as f64;
    // Differences from one sample keep their digits, and are exactly 0 in a constant series.
    let origin = present().next().copied().unwrap_or(0.0);
    let mean = origin
        + present()
            .map(|sample| sample / count - origin / count)
            .sum::<f64>();
    series.iter_mut().for_each(|sample| *sample -= mean);
}
