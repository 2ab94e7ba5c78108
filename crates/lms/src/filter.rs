//! A filter solved in full: its means, its limit `θ*` and the Wiener solution.

use std::sync::Arc;

use surestep_linalg::{Matrix, apply, trace};
use surestep_markov::Rng;
use surestep_rule::{Rule, Setting};
use surestep_sa::check::checked_start;
use surestep_sa::source::{ComplexEqualiser, Sequence, SignalModel};
use surestep_sa::{Error, Lsa, QuadraticLoss, Source, Span};

use crate::correlations::{Correlations, Weighting};
use crate::growth::regularity;
use crate::labels::{of_parts, tap_labels};
use crate::normal_equations::NormalEquations;
use crate::normalization::Normalization;
use crate::recording::{OVERLAPS_PER_BLOCK, Recording, complex};
use crate::rules::{TextbookRules, largest_eigenvalue};
use crate::wiener::{EXACT_FIT, LeastSquares, Wiener, complex_lsa};
use crate::{nlms_means, toeplitz};

/// What a filter keeps of its recording.
#[derive(Clone, Debug)]
struct Recorded {
    recording: Recording,
    sequence: Arc<Sequence>,
    block: f64,
}

impl Recorded {
    /// The recursion on some of the windows, and the Wiener weights there with their equations.
    fn fit(
        &self,
        sequence: &Sequence,
        theta0: Vec<f64>,
    ) -> Result<(Lsa, Vec<f64>, NormalEquations), Error> {
        let table = self.recording.table()?;
        let solve = |weighting| LeastSquares::new(&table, sequence.data(), weighting, &theta0);
        let plain = solve(Weighting::Equal)?;
        let (means, span, theta_star) = if self.recording.epsilon().is_some() {
            let own = solve(Weighting::Normalised)?;
            (own.means, own.equations.span().clone(), own.weights)
        } else {
            let span = plain.equations.span().clone();
            (plain.means.clone(), span, plain.weights.clone())
        };
        let source = self.recording.source_of(sequence, self.block)?;
        let means = move || (means.input, means.cross);
        let lsa = Lsa::with_fixed_point(source, theta0, theta_star, span, means)?;
        let lsa = with_excess_error(lsa, plain.means.input, &plain.weights)?;
        Ok((lsa, plain.weights, plain.equations))
    }
}

/// Judges `lsa` by its output error above that of the `wiener` weights, on input with these `correlations`.
fn with_excess_error(lsa: Lsa, correlations: Matrix, wiener: &[f64]) -> Result<Lsa, Error> {
    let excess = QuadraticLoss::of_matrix(correlations)?.moved(wiener, lsa.theta_star()?)?;
    lsa.with_output_error(excess)
}

/// An LMS or NLMS filter on a recording or on a model of its signals.
#[derive(Clone, Debug)]
pub struct Filter {
    lsa: Lsa,
    wiener: Wiener,
    labels: Vec<String>,
    desired_power: f64,
    epsilon: Option<f64>,
    rules: TextbookRules,
    recorded: Option<Box<Recorded>>,
}

impl Filter {
    /// The filter on a recording's windows, [resampled](Recording::source) in blocks of the mean length
    /// `block`. `theta0` defaults to zeros.
    pub fn on_recording(
        recording: &Recording,
        block: f64,
        theta0: Option<Vec<f64>>,
    ) -> Result<Self, Error> {
        let sequence = Arc::new(recording.sequence()?);
        let recorded = Recorded {
            recording: recording.clone(),
            sequence: sequence.clone(),
            block,
        };
        let (lsa, wiener) = if recording.is_complex() {
            let lsa = complex_lsa(recording, block, theta0.as_deref())?;
            let wiener = Wiener::of_rule(&lsa).ok_or(Error::NoOutput)?;
            (lsa, wiener)
        } else {
            let start = checked_start(theta0, recording.dimension())?;
            let (lsa, weights, equations) = recorded.fit(&sequence, start)?;
            let table = recording.table()?;
            let wiener = Wiener::judge(weights, &table, sequence.data(), &equations);
            (lsa, wiener)
        };
        Ok(Self {
            wiener,
            lsa,
            labels: recording.labels().to_vec(),
            desired_power: recording.desired_power(),
            epsilon: recording.epsilon(),
            rules: recording.rules()?,
            recorded: Some(Box::new(recorded)),
        })
    }

    /// Roughly the seconds of one core that [`on_recording`](Self::on_recording) takes, counted from
    /// sizes. A [resample](Self::resample) takes two thirds of them. They are infinite if the windows do
    /// not fit in memory.
    pub fn seconds(recording: &Recording) -> f64 {
        let weighted = recording.epsilon().map_or(0.0, |_| {
            Correlations::seconds(recording, Weighting::Normalised)
                + NormalEquations::seconds(recording.dimension())
        });
        Wiener::seconds(recording) + weighted + 6e-7 * recording.windows() as f64
    }

    /// The filter on a model of its signals. [`Normalization::None`] leaves the model's own `epsilon` as
    /// it is. `theta0` defaults to zeros.
    ///
    /// On Gaussian input it takes `O(d²)` steps. The mean matrix of NLMS, which takes `O(d³)`, is found
    /// when it is first asked for.
    pub fn on_signal(
        signal: SignalModel,
        normalization: Normalization,
        theta0: Option<Vec<f64>>,
    ) -> Result<Self, Error> {
        let taps = signal.taps();
        let lags = signal.autocorrelation()[..taps].to_vec();
        let power = taps as f64 * lags[0];
        let epsilon = normalization.epsilon(power)?.or(signal.epsilon());
        let signal = Arc::new(signal.with_epsilon(epsilon)?);
        let source = Source::Signal(signal.clone());
        let theta0 = checked_start(theta0, taps)?;
        let cross = signal.cross_correlation();
        let wiener = signal
            .exact_weights()
            .map_or_else(|| toeplitz::solve(&lags, &cross), Ok)?;
        let plain = toeplitz::matrix(&lags);
        let span = Span::full(taps);
        let (lsa, rules) = match (epsilon, signal.channel()) {
            (None, _) => {
                let largest = largest_eigenvalue(taps, toeplitz::product(&lags))?;
                let means = move || (toeplitz::matrix(&lags), cross);
                let lsa = Lsa::with_fixed_point(source, theta0, wiener.clone(), span, means)?;
                (lsa, TextbookRules::new(largest, power, None))
            }
            (Some(epsilon), None) => {
                let rules = nlms_means::gaussian_rules(&lags, epsilon)?;
                // The error of the Wiener weights is independent of a Gaussian window, so they are `θ*`.
                let theta_star = wiener.clone();
                let means = move || {
                    let matrix = nlms_means::of_gaussian(&lags, epsilon)
                        .unwrap_or_else(|_| Matrix::full(taps, taps, f64::NAN));
                    let vector = apply(matrix.as_ref(), &theta_star);
                    (matrix, vector)
                };
                let lsa = Lsa::with_fixed_point(source, theta0, wiener.clone(), span, means)?;
                (lsa, rules)
            }
            (Some(epsilon), Some(channel)) => {
                let means = nlms_means::of_channel(&signal, channel, epsilon)?;
                let largest =
                    largest_eigenvalue(taps, |vector| apply(means.input.as_ref(), vector))?;
                let rules = TextbookRules::new(largest, trace(means.input.as_ref()), Some(1.0));
                let lsa = Lsa::with_means(source, Some(theta0), means.input, means.cross, span)?;
                (lsa, rules)
            }
        };
        let mut lsa = with_excess_error(lsa, plain, &wiener)?;
        if let Some(regularity) = regularity(&signal) {
            lsa = lsa.with_regularity(regularity);
        }
        let lag = signal.window_delay() as isize - signal.desired().delay as isize;
        Ok(Self {
            lsa,
            wiener: Wiener {
                error: signal.output_error(&wiener),
                weights: wiener,
                drift: None,
            },
            labels: tap_labels("x", lag, taps).collect(),
            desired_power: signal.output_error(&[]),
            epsilon,
            rules,
            recorded: None,
        })
    }

    /// An equaliser of complex symbols. Its output is `θᵀu` and its update `θ += α·e·conj(u)`. Every
    /// vector, `theta0` too, lists the real and then the imaginary part of each weight.
    pub fn on_complex_equaliser(
        model: ComplexEqualiser,
        normalization: Normalization,
        theta0: Option<Vec<f64>>,
    ) -> Result<Self, Error> {
        let solve = |epsilon: Option<f64>| {
            let setting = Setting::filter(model.taps())
                .complex(true)
                .normalized(epsilon);
            let data = Source::Custom(Arc::new(model.clone().with_epsilon(epsilon)?));
            surestep_stacked::of_rule(complex::lms(data, &setting)?, theta0.clone())
        };
        let mut lsa = solve(None)?;
        let wiener = Wiener::of_rule(&lsa).ok_or(Error::NoOutput)?;
        let epsilon = normalization
            .epsilon(model.window_power())?
            .or(model.epsilon());
        if epsilon.is_some() {
            lsa = with_excess_error(solve(epsilon)?, lsa.mean_matrix()?, &wiener.weights)?;
        }
        let mean = lsa.span_mean()?;
        let largest = largest_eigenvalue(mean.nrows(), |vector| apply(mean, vector))?;
        // In real coordinates each eigenvalue comes twice.
        let rules = TextbookRules::new(largest, 0.5 * trace(mean), epsilon.map(|_| 1.0));
        let lag = model.window_delay() as isize - model.desired_delay() as isize;
        Ok(Self {
            lsa,
            wiener,
            labels: of_parts(tap_labels("x", lag, model.taps())),
            desired_power: model.symbol_power(),
            epsilon,
            rules,
            recorded: None,
        })
    }

    /// What a [`Rule`] has to know of this filter.
    pub fn setting(&self) -> Setting {
        match self.lsa.source().rule() {
            Some(rule) => *rule.program().setting(),
            None => Setting::filter(self.lsa.dimension()).normalized(self.epsilon),
        }
    }

    /// Another algorithm in place of LMS, on the same signals and from the same start.
    ///
    /// Its [`wiener`](Self::wiener) weights are the best for the rule's own output error.
    pub fn with_rule(&self, rule: &Rule) -> Result<Self, Error> {
        let mut filter = self.clone();
        filter.lsa = surestep_stacked::with_rule(&self.lsa, rule, self.setting())?;
        let Some(source) = filter.lsa.source().rule() else {
            return Ok(filter);
        };
        // That no update lengthens the error is proved of LMS alone.
        filter.rules.any_order = None;
        if !source.program().has_plain_error() {
            filter.wiener = Wiener::of_rule(&filter.lsa).ok_or(Error::NoOutput)?;
        }
        Ok(filter)
    }

    /// The recursion. Its prediction loss is the excess error: the mean square of the a priori output
    /// error, less the [minimum](Self::minimum_error).
    pub fn lsa(&self) -> &Lsa {
        &self.lsa
    }

    /// The sample that each weight multiplies, such as `x[n-1]`, where `desired[n]` is the target.
    pub fn labels(&self) -> &[String] {
        &self.labels
    }

    /// The weights with the least output error, newest sample first; of several, the nearest to
    /// `θ_0`. They are `θ*`, but for NLMS on input that is not Gaussian.
    pub fn wiener(&self) -> &[f64] {
        &self.wiener.weights
    }

    /// The mean squared output error of the Wiener solution.
    pub fn minimum_error(&self) -> f64 {
        self.wiener.error
    }

    /// Those weights with their error, and the share of it that is due to the drift of a recording.
    pub fn best(&self) -> &Wiener {
        &self.wiener
    }

    /// The mean square of the desired output.
    pub fn desired_power(&self) -> f64 {
        self.desired_power
    }

    /// An excess error as a share of the minimum error, unless the filter can be exact to rounding.
    pub fn misadjustment(&self, excess_error: f64) -> Option<f64> {
        let minimum = self.minimum_error();
        (minimum > EXACT_FIT * self.desired_power).then(|| excess_error / minimum)
    }

    /// The regulariser of NLMS, or `None` for LMS.
    pub fn epsilon(&self) -> Option<f64> {
        self.epsilon
    }

    /// The step limits of the textbooks.
    pub fn rules(&self) -> TextbookRules {
        self.rules
    }

    /// The recording, unless the signals are a model.
    pub fn recording(&self) -> Option<&Recording> {
        Some(&self.recorded.as_ref()?.recording)
    }

    /// The mean block length of a recording's bootstrap.
    pub fn block(&self) -> Option<f64> {
        Some(self.recorded.as_ref()?.block)
    }

    /// The same filter with another mean block length, which changes neither `A` nor `θ*`.
    /// A model has no blocks, and stays as it is.
    pub fn with_block(&self, block: f64) -> Result<Self, Error> {
        let mut filter = self.clone();
        if let Some(recorded) = &mut filter.recorded {
            recorded.block = block;
            filter.lsa = filter
                .lsa
                .with_source(recorded.recording.source_of(&recorded.sequence, block)?)?;
        }
        Ok(filter)
    }

    /// One bootstrap replicate of a recording, for intervals: the recursion on another recording of
    /// the same length, drawn by blocks.
    pub fn resample(&self, rng: &mut Rng) -> Option<Result<Lsa, Error>> {
        let recorded = self.recorded.as_ref()?;
        let shortest = OVERLAPS_PER_BLOCK * recorded.recording.taps();
        let sequence = recorded
            .sequence
            .resample(Some(recorded.block.max(shortest as f64)), rng);
        let theta0 = self.lsa.theta0().to_vec();
        Some(match self.lsa.source().rule() {
            Some(rule) => (recorded.recording.source_of(&sequence, recorded.block))
                .and_then(|data| surestep_stacked::of_rule(rule.with_data(data)?, Some(theta0))),
            None => recorded.fit(&sequence, theta0).map(|fit| fit.0),
        })
    }
}
