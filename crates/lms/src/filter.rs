use std::sync::Arc;

use surestep_linalg::{Matrix, apply, dot, product, symmetric_eigen, symmetric_eigenvalues, trace};
use surestep_markov::Rng;

use super::Recording;
use super::growth::regularity;
use super::recording::OVERLAPS_PER_BLOCK;
use super::statistics::{Correlations, mean_squared_error, normalised_eigenvalues};
use surestep_sa::Error;
use surestep_sa::check::{check_finite, check_range};
use surestep_sa::source::{GaussianSignal, Sequence};
use surestep_sa::{
    Curvature, FeatureTable, Learner, Lsa, Observation, QuadraticLoss, Schedule, Source, Span,
    TraceRule,
};

/// The default `epsilon` of NLMS, as a share of the mean `‖u‖²`.
const EPSILON_SHARE: f64 = 1e-3;

/// Whether the step is divided by `epsilon + ‖u‖²`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Normalization {
    /// Plain LMS.
    None,
    /// NLMS with `epsilon` a thousandth of the mean `‖u‖²`, which does not depend on the units.
    DefaultEpsilon,
    /// NLMS with this `epsilon`, which may be 0.
    Epsilon(f64),
}

impl Normalization {
    fn epsilon(self, mean_power: f64) -> Result<Option<f64>, Error> {
        check_finite("the power of the input", [&mean_power])?;
        match self {
            Normalization::None => Ok(None),
            Normalization::DefaultEpsilon => Ok(Some(EPSILON_SHARE * mean_power)),
            Normalization::Epsilon(epsilon) => {
                check_range("epsilon", epsilon, "zero or more", epsilon >= 0.0).map(Some)
            }
        }
    }
}

/// The step limits of the textbooks, from `R = E[u·uᵀ]`. For NLMS, `u` is the normalised input.
///
/// The first three take the windows to be independent, and can be unsafe on a real signal.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TextbookRules {
    /// `2/λ_max(R)`, for the mean of the weights.
    pub eigenvalue: f64,
    /// `2/tr R`.
    pub trace: f64,
    /// `2/(3·tr R)`, for the mean square with Gaussian input.
    pub third_of_trace: f64,
    /// `2/max‖u‖²`, below which no step expands the error, whatever the order of the windows.
    /// Gaussian input has none, unless it is normalised.
    pub any_order: Option<f64>,
}

impl TextbookRules {
    fn new(mean: &Matrix, largest_power: Option<f64>) -> Result<Self, Error> {
        let largest = symmetric_eigenvalues(mean.as_ref())?
            .into_iter()
            .fold(0.0, f64::max);
        let trace = 2.0 / trace(mean.as_ref());
        let any_order = largest_power.map(|power| 2.0 / power);
        Ok(Self {
            eigenvalue: 2.0 / largest,
            trace,
            third_of_trace: trace / 3.0,
            any_order,
        })
    }
}

/// One pass of a filter through its recording, in order.
#[derive(Clone, Debug, PartialEq)]
pub struct Replay {
    /// The last weights.
    pub weights: Vec<f64>,
    /// The mean of the weights after each step.
    pub average: Vec<f64>,
    /// `desired − θᵀu` for each window, before its update.
    pub errors: Vec<f64>,
    /// The mean of their squares; infinite after an overflow.
    pub mean_squared_error: f64,
    /// The largest of their sizes; infinite after an overflow.
    pub largest_error: f64,
    /// Whether the weights or the squared errors overflowed.
    pub diverged: bool,
}

/// What a filter keeps of its recording.
#[derive(Clone, Debug)]
struct Recorded {
    windows: Arc<FeatureTable>,
    sequence: Arc<Sequence>,
    block: f64,
    silent: usize,
}

impl Recorded {
    fn source(&self) -> Result<Source, Error> {
        Ok(self
            .sequence
            .replay(Some(self.block), self.windows.clone(), 0.0, TraceRule::NONE)?
            .into())
    }

    /// The recursion and the Wiener solution.
    fn solve(&self, normalised: bool, theta0: Option<Vec<f64>>) -> Result<(Lsa, Vec<f64>), Error> {
        let correlations =
            |weighted| Correlations::of_windows(&self.windows, &self.sequence, weighted);
        let plain = correlations(false);
        let means = if normalised {
            correlations(true)
        } else {
            plain.clone()
        };
        solve(self.source()?, theta0, means, plain)
    }
}

/// The recursion with these `means`, its excess error, and the Wiener solution nearest `θ_0`.
fn solve(
    source: Source,
    theta0: Option<Vec<f64>>,
    means: Correlations,
    plain: Correlations,
) -> Result<(Lsa, Vec<f64>), Error> {
    let span = Span::of_second_moment(means.input.as_ref())?;
    let lsa = Lsa::with_means(source, theta0, means.input, means.cross, span)?;
    let wiener = lsa.solve_in_span(plain.input.clone(), &plain.cross)?;
    let offset: Vec<f64> = lsa
        .theta_star()?
        .iter()
        .zip(&wiener)
        .map(|(limit, best)| limit - best)
        .collect();
    let slope = apply(plain.input.as_ref(), &offset);
    let floor = dot(&slope, &offset).max(0.0);
    let excess = QuadraticLoss::new(Curvature::Dense(plain.input), slope, floor)?;
    Ok((lsa.with_prediction_loss(excess)?, wiener))
}

/// An LMS or NLMS filter on a signal.
#[derive(Clone, Debug)]
pub struct Filter {
    lsa: Lsa,
    wiener: Vec<f64>,
    minimum_error: f64,
    desired_power: f64,
    epsilon: Option<f64>,
    rules: TextbookRules,
    recorded: Option<Recorded>,
}

impl Filter {
    /// The filter on the circular stationary bootstrap of a recording's windows, with blocks of the
    /// mean length `block`. `theta0` defaults to zeros.
    pub fn on_recording(
        recording: &Recording,
        normalization: Normalization,
        block: f64,
        theta0: Option<Vec<f64>>,
    ) -> Result<Self, Error> {
        let powers = recording.powers();
        let epsilon = normalization.epsilon(powers.iter().sum::<f64>() / powers.len() as f64)?;
        let sequence = Arc::new(recording.sequence(&powers, epsilon)?);
        let weighted_powers = sequence
            .data()
            .iter()
            .zip(&powers)
            .map(|(datum, power)| datum.weight * power);
        let largest_power = weighted_powers.fold(0.0, f64::max);
        let silent = powers.iter().filter(|&&power| power == 0.0).count();
        let recorded = Recorded {
            windows: recording.table.clone(),
            sequence,
            block,
            silent,
        };
        let (lsa, wiener) = recorded.solve(epsilon.is_some(), theta0)?;
        let error_of =
            |weights: &[f64]| mean_squared_error(&recorded.windows, &recorded.sequence, weights);
        Ok(Self {
            minimum_error: error_of(&wiener),
            desired_power: error_of(&vec![0.0; wiener.len()]),
            rules: TextbookRules::new(&lsa.mean_matrix()?, Some(largest_power))?,
            lsa,
            wiener,
            epsilon,
            recorded: Some(recorded),
        })
    }

    /// The filter on a Gaussian autoregression. [`Normalization::None`] leaves the signal's own
    /// `epsilon` as it is. `theta0` defaults to zeros.
    pub fn on_signal(
        signal: GaussianSignal,
        normalization: Normalization,
        theta0: Option<Vec<f64>>,
    ) -> Result<Self, Error> {
        let plain = Correlations::of_signal(&signal);
        let desired_power = signal.output_error(&[]);
        let epsilon = normalization
            .epsilon(trace(plain.input.as_ref()))?
            .or(signal.epsilon());
        let signal = signal.with_epsilon(epsilon);
        let means =
            epsilon.map_or_else(|| Ok(plain.clone()), |epsilon| normalise(&plain, epsilon))?;
        let rules = TextbookRules::new(&means.input, epsilon.map(|_| 1.0))?;
        let signal = Arc::new(signal);
        let (lsa, wiener) = solve(Source::Signal(signal.clone()), theta0, means, plain)?;
        let lsa = lsa.with_regularity(regularity(signal.clone()));
        let minimum_error = signal.output_error(&wiener);
        Ok(Self {
            lsa,
            wiener,
            minimum_error,
            desired_power,
            epsilon,
            rules,
            recorded: None,
        })
    }

    /// The recursion. Its prediction loss is the excess error: the mean squared output error of `θ`
    /// on fresh data, less the [minimum](Self::minimum_error).
    pub fn lsa(&self) -> &Lsa {
        &self.lsa
    }

    /// The weights with the least output error, newest sample first; of several, the nearest to
    /// `θ_0`. They are `θ*`, but for NLMS on a recording, which gives quiet windows more weight.
    pub fn wiener(&self) -> &[f64] {
        &self.wiener
    }

    /// The mean squared output error of the Wiener solution.
    pub fn minimum_error(&self) -> f64 {
        self.minimum_error
    }

    /// The mean square of the desired output.
    pub fn desired_power(&self) -> f64 {
        self.desired_power
    }

    /// An excess error as a share of the minimum error, unless the filter can be exact to rounding.
    pub fn misadjustment(&self, excess_error: f64) -> Option<f64> {
        (self.minimum_error > 1e-20 * self.desired_power).then(|| excess_error / self.minimum_error)
    }

    /// The regulariser of NLMS, or `None` for LMS.
    pub fn epsilon(&self) -> Option<f64> {
        self.epsilon
    }

    /// The step limits of the textbooks.
    pub fn rules(&self) -> TextbookRules {
        self.rules
    }

    /// The mean block length of a recording's bootstrap.
    pub fn block(&self) -> Option<f64> {
        Some(self.recorded.as_ref()?.block)
    }

    /// The number of a recording's windows.
    pub fn windows(&self) -> Option<usize> {
        Some(self.recorded.as_ref()?.sequence.data().len())
    }

    /// The number of a recording's windows that are all zero, and so make no update.
    pub fn silent_windows(&self) -> Option<usize> {
        Some(self.recorded.as_ref()?.silent)
    }

    /// The same filter with another mean block length, which changes neither `A` nor `θ*`.
    /// A Gaussian signal has no blocks, and stays as it is.
    pub fn with_block(&self, block: f64) -> Result<Self, Error> {
        let Some(recorded) = &self.recorded else {
            return Ok(self.clone());
        };
        let (recorded, old) = (
            Recorded {
                block,
                ..recorded.clone()
            },
            &self.lsa,
        );
        let (theta0, vector) = (Some(old.theta0().to_vec()), old.mean_vector().to_vec());
        let lsa = Lsa::with_means(
            recorded.source()?,
            theta0,
            old.mean_matrix()?,
            vector,
            old.span().clone(),
        )?;
        let lsa = old
            .prediction_loss()
            .cloned()
            .into_iter()
            .try_fold(lsa, Lsa::with_prediction_loss)?;
        Ok(Self {
            lsa,
            recorded: Some(recorded),
            ..self.clone()
        })
    }

    /// One bootstrap replicate of a recording, for intervals: the recursion on another recording of
    /// the same length, drawn by blocks.
    pub fn resample(&self, rng: &mut Rng) -> Option<Result<Lsa, Error>> {
        let recorded = self.recorded.as_ref()?;
        let block = recorded
            .block
            .max((OVERLAPS_PER_BLOCK * self.lsa.dimension()) as f64);
        let sequence = Arc::new(recorded.sequence.resample(Some(block), rng));
        let replicate = Recorded {
            sequence,
            ..recorded.clone()
        };
        Some(
            replicate
                .solve(self.epsilon.is_some(), Some(self.lsa.theta0().to_vec()))
                .map(|(lsa, _)| lsa),
        )
    }

    /// Runs the filter once through its recording, in order, from `θ_0`.
    pub fn replay(&self, schedule: &Schedule) -> Option<Replay> {
        let Recorded {
            windows, sequence, ..
        } = self.recorded.as_ref()?;
        // The learner refuses only numbers that the filter has refused already.
        let mut learner = Learner::new(self.lsa.theta0().to_vec(), schedule.clone()).ok()?;
        let errors = sequence.data().iter().map(|datum| {
            let sample = Observation::regression(windows.row(datum.row as usize), datum.reward);
            learner
                .observe(Observation {
                    weight: datum.weight,
                    ..sample
                })
                .ok()
        });
        let errors: Vec<f64> = errors.collect::<Option<_>>()?;
        let total = dot(&errors, &errors);
        let diverged =
            !(total.is_finite() && learner.theta().iter().all(|weight| weight.is_finite()));
        let largest = errors
            .iter()
            .fold(0.0, |largest: f64, error| largest.max(error.abs()));
        Some(Replay {
            weights: learner.theta().to_vec(),
            average: learner.average(),
            mean_squared_error: if diverged {
                f64::INFINITY
            } else {
                total / errors.len() as f64
            },
            largest_error: if diverged { f64::INFINITY } else { largest },
            errors,
            diverged,
        })
    }
}

/// The means of NLMS on Gaussian input. The Wiener error is independent of `u`, so `b = A·wiener`.
fn normalise(plain: &Correlations, epsilon: f64) -> Result<Correlations, Error> {
    let (values, vectors) = symmetric_eigen(plain.input.as_ref())?;
    let means = normalised_eigenvalues(&values, epsilon);
    let scaled = Matrix::from_fn(values.len(), values.len(), |i, j| {
        vectors[(i, j)] * means[j]
    });
    let mut cross = apply(vectors.transpose(), &plain.cross);
    for (entry, &value) in cross.iter_mut().zip(&values) {
        *entry = if value > 0.0 { *entry / value } else { 0.0 };
    }
    Ok(Correlations {
        input: product(scaled.as_ref(), vectors.transpose()),
        cross: apply(scaled.as_ref(), &cross),
    })
}
