//! A filter's recorded signals, and all that can be said of them without a `d × d` matrix.

mod builder;
pub(crate) mod complex;
mod product;
mod windows;

use std::sync::{Arc, OnceLock};

use surestep_rule::Setting;
use surestep_sa::check::{check_count, check_finite, check_limit, check_positive};
use surestep_sa::source::{RankOneEdge, Sequence, normaliser, suggested_block};
use surestep_sa::{Error, FeatureTable, Source, TraceRule};

pub use self::builder::RecordingBuilder;
use self::product::MeanProduct;
pub(crate) use self::windows::Windows;
use crate::rules::{TextbookRules, largest_eigenvalue};

/// Windows within a filter's length share samples, so a block must be several such lengths.
pub(crate) const OVERLAPS_PER_BLOCK: usize = 4;

/// The most numbers that windows which cannot overlap in memory may take: a gigabyte.
const MOST_COPIED: usize = 1 << 27;

/// Consecutive whole windows of a [`Recording`], in the order of time.
///
/// The window `j` holds `input[j..j + taps]` of each input, and is to give `desired[j]`. The weight
/// `θ[i·taps + k]` multiplies `inputs[i][j + taps − 1 − k]`, and an intercept is the last weight.
#[derive(Clone, Debug)]
pub struct Stretch<'a> {
    /// The samples of each input, oldest first: `taps − 1` more than there are windows.
    pub inputs: Vec<&'a [f64]>,
    /// The desired output of each window.
    pub desired: &'a [f64],
    /// For NLMS, the factor `1/(epsilon + ‖u‖²)` on each window's step. It is 0 on a silent window.
    pub weights: Option<&'a [f64]>,
}

/// What is measured once, over the whole windows.
#[derive(Clone, Copy, Debug)]
struct Levels {
    windows: usize,
    silent: usize,
    desired_power: f64,
    desired_peak: f64,
    /// The largest `‖u‖²`.
    largest_power: f64,
    /// The mean and the largest `w·‖u‖²`, where `w` is 1 or the factor of NLMS.
    mean_weighted_power: f64,
    largest_weighted_power: f64,
}

/// An LMS or NLMS filter's input windows, each with the output that is desired of it.
///
/// Building one takes time and memory in proportion to its samples, whatever the number of taps.
/// It is cheap to clone.
///
/// ```
/// use surestep_lms::Recording;
///
/// let recording = Recording::builder(2)
///     .input("x", vec![1.0, 2.0, f64::NAN, 1.0, 0.0, 1.0])
///     .desired(vec![0.0, 1.0, 0.0, 1.0, 0.0, 1.0])
///     .build()?;
/// assert_eq!(recording.labels(), ["x[n]", "x[n-1]"]);
/// assert_eq!((recording.windows(), recording.left_out()), (3, 2));
/// assert_eq!(recording.any_order_step(), 2.0 / 5.0);
/// # Ok::<(), surestep_sa::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Recording {
    pub(crate) windows: Arc<Windows>,
    labels: Arc<[String]>,
    levels: Levels,
    epsilon: Option<f64>,
    sample_rate: Option<f64>,
    table: Arc<OnceLock<Arc<FeatureTable>>>,
    largest_eigenvalue: Arc<OnceLock<f64>>,
}

impl RecordingBuilder {
    /// Lines the samples up, and measures them.
    ///
    /// # Errors
    /// Among others, if no window is whole, or every window is silent.
    pub fn build(self) -> Result<Recording, Error> {
        let sample_rate = self
            .sample_rate
            .map(|rate| check_positive("the sample rate", rate));
        let normalization = self.normalization;
        let (mut windows, labels) = self.line_up()?;
        let count = windows.whole().count();
        check_count("the number of windows without a missing sample", count)?;
        let powers = windows.powers();
        let (mean_power, largest_power) = mean_and_largest(&windows, |at| powers[at]);
        let epsilon = normalization.epsilon(mean_power)?;
        windows.weights = epsilon.map(|epsilon| {
            powers
                .iter()
                .map(|&power| normaliser(epsilon, power))
                .collect()
        });
        let (mean_weighted_power, largest_weighted_power) =
            mean_and_largest(&windows, |at| windows.weight(at) * powers[at]);
        if mean_weighted_power == 0.0 {
            return Err(Error::NothingToLearn);
        }
        let (desired_power, _) = mean_and_largest(&windows, |at| windows.desired_size(at).powi(2));
        check_finite("the power of the desired output", [&desired_power])?;
        let levels = Levels {
            windows: count,
            silent: windows.whole().filter(|&at| powers[at] == 0.0).count(),
            desired_power,
            desired_peak: mean_and_largest(&windows, |at| windows.desired_size(at)).1,
            largest_power,
            mean_weighted_power,
            largest_weighted_power,
        };
        Ok(Recording {
            windows: Arc::new(windows),
            labels: labels.into(),
            levels,
            epsilon,
            sample_rate: sample_rate.transpose()?,
            table: Arc::default(),
            largest_eigenvalue: Arc::default(),
        })
    }
}

/// The mean and the largest of a value that is not negative, over the whole windows.
fn mean_and_largest(windows: &Windows, value: impl Fn(usize) -> f64) -> (f64, f64) {
    let mut count = 0.0;
    let mut sum = 0.0;
    let mut largest = 0.0;
    windows.whole().map(value).for_each(|value| {
        count += 1.0;
        sum += value;
        largest = value.max(largest);
    });
    (sum / count, largest)
}

impl Recording {
    /// Starts a recording for a filter with `taps` weights on each input.
    pub fn builder(taps: usize) -> RecordingBuilder {
        RecordingBuilder::new(taps)
    }

    /// The number of weights on each input.
    pub fn taps(&self) -> usize {
        self.windows.taps
    }

    /// Whether the samples are [complex](RecordingBuilder::complex_input).
    pub fn is_complex(&self) -> bool {
        self.windows.imaginary.is_some()
    }

    /// Whether the last weight multiplies a constant 1.
    pub fn has_intercept(&self) -> bool {
        self.windows.intercept
    }

    /// The number of weights in all, `d`.
    pub fn dimension(&self) -> usize {
        self.windows.dimension()
    }

    /// The sample that each weight multiplies, such as `x[n-1]`, where `desired[n]` is the target.
    pub fn labels(&self) -> &[String] {
        &self.labels
    }

    /// The number of whole windows.
    pub fn windows(&self) -> usize {
        self.levels.windows
    }

    /// The number of windows that are left out, because they or their desired output miss a sample.
    pub fn left_out(&self) -> usize {
        self.windows.desired.len() - self.windows()
    }

    /// The number of whole windows that are all zero, and so make no update.
    pub fn silent_windows(&self) -> usize {
        self.levels.silent
    }

    /// The regulariser of NLMS, or `None` for LMS.
    pub fn epsilon(&self) -> Option<f64> {
        self.epsilon
    }

    /// What a rule has to know of the filter.
    pub fn setting(&self) -> Setting {
        Setting::filter(self.dimension() / self.windows.parts())
            .complex(self.is_complex())
            .normalized(self.epsilon)
    }

    /// The mean square of the desired output.
    pub fn desired_power(&self) -> f64 {
        self.levels.desired_power
    }

    /// The largest size of the desired output.
    pub fn desired_peak(&self) -> f64 {
        self.levels.desired_peak
    }

    /// The samples in a second, if that is known.
    pub fn sample_rate(&self) -> Option<f64> {
        self.sample_rate
    }

    /// The rule `2/tr R`, which costs nothing.
    pub fn trace_step(&self) -> f64 {
        2.0 / self.levels.mean_weighted_power
    }

    /// The rule `2/max‖u‖²`, which costs nothing. For NLMS it is `2·(1 + epsilon/max‖u‖²)`. Up to
    /// this step no update lengthens the error, whatever the order of the windows.
    pub fn any_order_step(&self) -> f64 {
        2.0 / self.levels.largest_weighted_power
    }

    /// All the step limits of the textbooks. `λ_max` takes up to a microsecond for each sample, once.
    pub fn rules(&self) -> Result<TextbookRules, Error> {
        let levels = &self.levels;
        let largest = match self.largest_eigenvalue.get() {
            Some(&known) => known,
            None if self.is_complex() => {
                complex::largest_eigenvalue(&*self.table()?, self.sequence()?.data())?
            }
            None => {
                let product = MeanProduct::new(&self.windows, levels.largest_power);
                largest_eigenvalue(self.dimension(), |vector| product.apply(vector))?
            }
        };
        Ok(TextbookRules::new(
            *self.largest_eigenvalue.get_or_init(|| largest),
            levels.mean_weighted_power,
            Some(levels.largest_weighted_power),
        ))
    }

    /// The runs of whole windows, in the order of time. A recording without gaps has one. Of complex
    /// samples, they give each input as its two parts, and the real part of the desired output.
    pub fn stretches(&self) -> impl ExactSizeIterator<Item = Stretch<'_>> {
        let windows = &*self.windows;
        windows.stretches.iter().map(move |range| {
            let samples = range.start..range.end + windows.taps - 1;
            Stretch {
                inputs: windows.inputs.iter().map(|x| &x[samples.clone()]).collect(),
                desired: &windows.desired[range.clone()],
                weights: windows.weights.as_ref().map(|w| &w[range.clone()]),
            }
        })
    }

    /// A mean block length to start from. Short blocks hide dependence and overstate the largest
    /// safe step, so double it until that step stops moving.
    pub fn suggested_block(&self) -> f64 {
        let shortest = (OVERLAPS_PER_BLOCK * self.taps()).min(self.windows());
        suggested_block(self.windows()).max(shortest as f64)
    }

    /// The whole windows, replayed in blocks of the mean length `block` from random starts: the
    /// circular stationary bootstrap of Politis and Romano (1994). State `i` is the `i`-th window.
    ///
    /// # Errors
    /// The windows of several inputs, or with an intercept, are copied, and may take a gigabyte at most.
    pub fn source(&self, block: f64) -> Result<Source, Error> {
        self.source_of(&self.sequence()?, block)
    }

    /// The bootstrap of some of the windows.
    pub(crate) fn source_of(&self, sequence: &Sequence, block: f64) -> Result<Source, Error> {
        let data = sequence
            .replay(Some(block), self.table()?, 0.0, TraceRule::NONE)?
            .into();
        match &self.windows.imaginary {
            Some(parts) => {
                let by_row = parts.iter().rev().copied().collect();
                let rule = complex::lms(data, &self.setting())?;
                Ok(rule.with_imaginary_parts(by_row)?.into())
            }
            None => Ok(data),
        }
    }

    /// Roughly the seconds of one core that the means of a complex filter take.
    pub(crate) fn complex_seconds(&self) -> Option<f64> {
        let dimension = self.dimension() as f64;
        let seconds = 1.5e-9 * self.windows() as f64 * (dimension + 8.0).powi(2);
        self.is_complex().then_some(seconds)
    }

    /// The numbers that the [`table`](Self::table) copies from the samples.
    fn copied(&self) -> usize {
        if self.windows.overlap() {
            0
        } else {
            self.windows.desired.len() * self.dimension()
        }
    }

    /// Whether the windows fit in memory as rows.
    pub(crate) fn has_table(&self) -> bool {
        self.copied() <= MOST_COPIED
    }

    pub(crate) fn table(&self) -> Result<Arc<FeatureTable>, Error> {
        if let Some(table) = self.table.get() {
            return Ok(table.clone());
        }
        check_limit(
            "the number of windows times the number of weights",
            self.copied(),
            MOST_COPIED,
        )?;
        let table = Arc::new(self.windows.table()?);
        Ok(self.table.get_or_init(|| table).clone())
    }

    /// The whole windows in the order of time, as rows of the [`table`](Self::table).
    pub(crate) fn sequence(&self) -> Result<Sequence, Error> {
        let windows = &self.windows;
        let data = windows.whole().map(|position| RankOneEdge {
            row: windows.mirrored(position) as u32,
            next_row: None,
            reward: windows.desired[position],
            weight: windows.weight(position),
        });
        Sequence::new(data.collect(), vec![self.windows()])
    }
}
