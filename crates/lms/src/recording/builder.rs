//! From a user's series to windows that line up with their desired outputs.

use surestep_sa::check::{check_count, check_finite, check_limit, check_range, check_size};
use surestep_sa::{Error, MAX_DENSE_DIMENSION};

use super::windows::Windows;
use crate::labels::{of_parts, tap_labels};
use crate::normalization::Normalization;

/// The most samples in a series.
const MOST_SAMPLES: usize = 1 << 30;

/// Samples, oldest first, with their imaginary parts if they are complex.
#[derive(Clone, Debug)]
struct Series {
    real: Vec<f64>,
    imaginary: Option<Vec<f64>>,
}

impl Series {
    /// The real part, and for a `complex` filter the imaginary part too. A sample is missing from both
    /// if it is from either.
    fn into_parts(self, complex: bool) -> Vec<Vec<f64>> {
        let Self {
            mut real,
            imaginary,
        } = self;
        if !complex {
            return vec![real];
        }
        let mut imaginary = imaginary.unwrap_or_else(|| vec![0.0; real.len()]);
        for (real, imaginary) in real.iter_mut().zip(&mut imaginary) {
            if real.is_nan() || imaginary.is_nan() {
                (*real, *imaginary) = (f64::NAN, f64::NAN);
            }
        }
        vec![real, imaginary]
    }
}

/// The series and the settings of a [`Recording`](crate::Recording).
///
/// The window that ends at `input[n − input_delay]` is to give `desired[n − desired_delay]`, for
/// every `n` at which all the series have those samples. So a longer series is cut to the shorter.
/// NaN marks a missing sample, and the windows that need one are left out.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct RecordingBuilder {
    taps: usize,
    names: Vec<String>,
    inputs: Vec<Series>,
    desired: Option<Series>,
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
            ..Self::default()
        }
    }

    /// Adds an input, oldest sample first. Its weights follow those of the inputs before it.
    pub fn input(mut self, name: impl Into<String>, samples: Vec<f64>) -> Self {
        self.names.push(name.into());
        self.inputs.push(Series {
            real: samples,
            imaginary: None,
        });
        self
    }

    /// Adds an input of complex samples, by their real and their imaginary parts.
    ///
    /// With any complex series the filter is complex. Its output is `θᵀu`, its update
    /// `θ += α·e·conj(u)`, and its vectors list the real and then the imaginary part of each weight.
    pub fn complex_input(
        mut self,
        name: impl Into<String>,
        real: Vec<f64>,
        imaginary: Vec<f64>,
    ) -> Self {
        let imaginary = Some(imaginary);
        self.names.push(name.into());
        self.inputs.push(Series { real, imaginary });
        self
    }

    /// A [complex](Self::complex_input) desired output.
    pub fn complex_desired(mut self, real: Vec<f64>, imaginary: Vec<f64>) -> Self {
        let imaginary = Some(imaginary);
        self.desired = Some(Series { real, imaginary });
        self
    }

    /// The desired output. Without one, the filter predicts the next sample of its first input.
    pub fn desired(mut self, samples: Vec<f64>) -> Self {
        self.desired = Some(Series {
            real: samples,
            imaginary: None,
        });
        self
    }

    /// Whether to add a last weight, which multiplies a constant 1.
    pub fn intercept(self, intercept: bool) -> Self {
        Self { intercept, ..self }
    }

    /// Delays the inputs by this many samples, as for an echo that arrives late.
    pub fn input_delay(mut self, input_delay: usize) -> Self {
        self.input_delay = input_delay;
        self
    }

    /// Delays the desired output by this many samples, as for an equaliser.
    pub fn desired_delay(mut self, desired_delay: usize) -> Self {
        self.desired_delay = desired_delay;
        self
    }

    /// Whether to subtract each series' mean first.
    pub fn center(self, center: bool) -> Self {
        Self { center, ..self }
    }

    /// LMS, which is the default, or NLMS.
    pub fn normalization(mut self, normalization: Normalization) -> Self {
        self.normalization = normalization;
        self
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
        let complex = self.is_complex();
        let desired = self
            .desired
            .take()
            .unwrap_or_else(|| self.inputs[0].clone());
        let mut desired = desired.into_parts(complex);
        let parts = self
            .inputs
            .drain(..)
            .flat_map(|input| input.into_parts(complex));
        let mut inputs: Vec<Vec<f64>> = parts.collect();
        let shortest_input = inputs.iter().map(Vec::len).min().unwrap_or(0);
        let shortest = shortest_input.min(desired[0].len());
        let older = self.taps as isize - 1;
        let first = (older + lag).max(0);
        let end = (shortest_input as isize + lag).min(desired[0].len() as isize);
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
        for part in &mut desired {
            cut(part, first, end);
        }
        for input in &mut inputs {
            cut(input, first - lag - older, end - lag);
        }
        let labels = self
            .names
            .iter()
            .flat_map(|name| tap_labels(name, lag, self.taps));
        let labels = labels.chain(self.intercept.then(|| "intercept".to_owned()));
        let labels = if complex {
            of_parts(labels)
        } else {
            labels.collect()
        };
        Ok((
            Windows::new(inputs, desired, self.taps, self.intercept),
            labels,
        ))
    }

    fn series(&self) -> impl Iterator<Item = &Series> {
        self.inputs.iter().chain(&self.desired)
    }

    fn is_complex(&self) -> bool {
        self.series().any(|series| series.imaginary.is_some())
    }

    fn check(&self) -> Result<(), Error> {
        let inputs = self.inputs.len();
        check_count("the number of inputs", inputs)?;
        check_count("the number of taps", self.taps)?;
        let weights = self
            .taps
            .saturating_mul(inputs)
            .saturating_add(usize::from(self.intercept))
            .saturating_mul(1 + usize::from(self.is_complex()));
        check_limit("the number of weights", weights, MAX_DENSE_DIMENSION)?;
        let delay = self.input_delay.max(self.desired_delay);
        check_limit("the delay", delay, MOST_SAMPLES)?;
        for Series { real, imaginary } in self.series() {
            let parts = imaginary.as_ref().map_or(real.len(), Vec::len);
            check_size("the number of imaginary parts", parts, real.len())?;
            check_limit("the number of samples", real.len(), MOST_SAMPLES)?;
            let samples = real.iter().chain(imaginary.iter().flatten());
            check_finite("a sample", samples.filter(|sample| !sample.is_nan()))?;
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
