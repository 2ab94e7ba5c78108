//! A rule's means at small steps, and its rest point.

use surestep_linalg::{MatRef, Matrix, apply, difference, dot, product, whitening};
use surestep_markov::ChainError;
use surestep_rule::AffineStep;
use surestep_sa::check::{check_coefficients, check_limit};
use surestep_sa::rule::{RuleSource, Unsupported};
use surestep_sa::{
    Error, FeatureLayout, MAX_DENSE_DIMENSION, QuadraticLoss, Row, Span, fixed_point,
};

use crate::averager::{Averager, Averages};
use crate::linear_signal::LinearSignal;
use crate::outer_products::{seconds_per_step, seconds_per_sum};
use crate::probe::SMALL_STEP;
use crate::probes_on_stream::Probes;
use crate::products_on_stream::Products;
use crate::spans::Spans;
use crate::unfold::Situations;
use crate::{probes_on_chain, products_on_chain, streams};

/// The seconds of one core that the means may take. [`Unsupported::TooCostly`] states them.
const MAX_SECONDS: f64 = 120.0;

/// The most situations that means may be conditioned on: so many for each state of the data, but at
/// least the second number.
const SITUATIONS_PER_STATE: usize = 64;
const FEWEST_SITUATIONS: usize = 20_000;

/// From this many features on, a sum of outer products is quicker than probes.
const FEWEST_FOR_PRODUCTS: usize = 24;

/// A sampled path takes about this long, within these numbers of steps.
const SAMPLE_SECONDS: f64 = 0.5;
const SAMPLE_STEPS: [f64; 2] = [5e4, 1e6];

/// A direction of the output error this weak, relative to the strongest, is rounding.
const RANK_TOLERANCE: f64 = 1e-13;

/// The fixed weights that give a filter the least output error.
#[derive(Clone, Debug, PartialEq)]
pub struct BestWeights {
    /// The weights. Where the output passes through a secondary path, they are not the Wiener
    /// solution of the input alone.
    pub weights: Vec<f64>,
    /// Their mean squared output error.
    pub error: f64,
}

/// What a rule does on average when its steps are small.
///
/// The slow variables `s`, in orthonormal bases of their spans and with `θ` first, then move by `α·(b − A·s)`,
/// while the others keep to their stationary law.
#[derive(Clone, Debug)]
pub struct RuleMeans {
    spans: Spans,
    /// The part of `θ_0` that never moves.
    outside: Vec<f64>,
    matrix: Matrix,
    vector: Vec<f64>,
    rest: Option<Vec<f64>>,
    /// For a filter, the mean products of `(error at s = 0, its slope in each coordinate of θ)`.
    errors: Option<Matrix>,
    best: Option<BestWeights>,
    sampled_steps: Option<usize>,
}

impl RuleMeans {
    pub(crate) fn new(source: &RuleSource, theta0: &[f64]) -> Result<Self, Error> {
        if let Some(sum) = source.program().never_forgetting() {
            return Err(Unsupported::NeverForgets(sum.name.clone()).into());
        }
        let spans = Spans::new(source, theta0)?;
        let size = spans.slow_dimension();
        check_limit(
            "the number of weights that the rule learns",
            size,
            MAX_DENSE_DIMENSION,
        )?;
        let outside = spans.of_theta().outside(theta0);
        let (averages, sampled_steps) = average(source, &spans, &outside)?;
        let vector = averages.changes.col_as_slice(0).to_vec();
        let matrix = Matrix::from_fn(size, size, |i, j| -averages.changes[(i, j + 1)]);
        check_coefficients(&matrix, &vector, size).map_err(|_| Unsupported::NotFinite)?;
        let rest = fixed_point(&matrix, &vector);
        let minimise = |errors| best_weights(errors, spans.of_theta(), &outside);
        Ok(Self {
            best: averages.errors.as_ref().map(minimise).transpose()?,
            spans,
            outside,
            matrix,
            vector,
            rest,
            errors: averages.errors,
            sampled_steps,
        })
    }

    /// Roughly the seconds of one core that the means of a rule take, counted from sizes.
    pub fn seconds(source: &RuleSource) -> f64 {
        let program = source.program();
        let slow = program
            .variables()
            .iter()
            .filter(|variable| variable.is_slow);
        let size = slow.count() * program.dimension();
        let step = affine_step(source);
        let per_datum = seconds_per_datum(source, step.as_ref(), size);
        let sweeps = if program.cells().len() > size / program.dimension() {
            4.0
        } else {
            1.0
        };
        let cube = 1e-9 * (size as f64).powi(3);
        // Memory that is conditioned on can take too many values, and leave only a sampled path.
        let mut conditions = program.conditions().into_iter().zip(program.variables());
        let is_listed = !conditions.any(|(is_condition, kept)| is_condition && !kept.is_learned);
        let chain = source.chain().filter(|_| is_listed && !source.is_filter());
        if let (Some(chain), Some(step)) = (chain, &step) {
            let products = match chain.features().layout() {
                FeatureLayout::Dense { .. } => seconds_per_sum(step, size),
                _ => 5e-8 * size as f64,
            };
            let per_edge = 3.0 * sweeps * seconds_per_step(step) + products;
            return chain.edge_count() as f64 * per_edge + cube;
        }
        let data = match (source.recording(), source.chain()) {
            (Some(recording), _) => streams::circuit(source, recording) as f64,
            (None, Some(chain)) => sweeps * chain.edges().len() as f64,
            (None, None) => match impulse_responses(source) {
                Some(signal) => streams::impulse_steps(source, &signal),
                None => sample_steps(per_datum) as f64,
            },
        };
        data * per_datum + cube
    }

    /// The coordinates of all that the rule learns.
    pub(crate) fn spans(&self) -> &Spans {
        &self.spans
    }

    /// `A`. Small steps are stable in the mean where `−A` is Hurwitz.
    pub(crate) fn matrix(&self) -> MatRef<'_, f64> {
        self.matrix.as_ref()
    }

    /// For a filter, the best fixed weights.
    pub fn best_weights(&self) -> Option<&BestWeights> {
        self.best.as_ref()
    }

    /// The length of the simulated path that the means were estimated from, unless they are exact.
    pub fn sampled_steps(&self) -> Option<usize> {
        self.sampled_steps
    }

    /// The slow variables at rest, by block, in the user's coordinates.
    pub(crate) fn rest(&self) -> Option<Vec<Vec<f64>>> {
        let rest = self.rest.as_ref()?;
        let blocks = self.spans.slow_blocks().iter();
        let mut values: Vec<Vec<f64>> = blocks
            .map(|block| block.span.lift(&rest[block.coordinates()]))
            .collect();
        Row::Dense(&self.outside).add_to(1.0, &mut values[0]);
        Some(values)
    }

    pub(crate) fn theta_at_rest(&self) -> Option<Vec<f64>> {
        self.rest()?.into_iter().next()
    }

    /// The rows and columns of `θ` in `A`, and its rows in `b`, in the user's coordinates.
    pub(crate) fn of_theta(&self) -> (Matrix, Vec<f64>) {
        let size = self.spans.of_theta().dimension();
        let vector = self.spans.of_theta().lift(&self.vector[..size]);
        (self.lift(self.matrix.get(..size, ..size)), vector)
    }

    /// A filter's output error at fixed weights above the least, around `θ*`.
    pub(crate) fn excess_error(&self) -> Result<Option<QuadraticLoss>, Error> {
        let (Some(errors), Some(best), Some(rest)) =
            (&self.errors, &self.best, self.theta_at_rest())
        else {
            return Ok(None);
        };
        let excess = QuadraticLoss::of_matrix(self.lift(errors.get(1.., 1..)))?;
        excess.moved(&best.weights, &rest).map(Some)
    }

    fn lift(&self, matrix: MatRef<'_, f64>) -> Matrix {
        let basis = self.spans.of_theta().to_matrix();
        product(product(basis.as_ref(), matrix).as_ref(), basis.transpose())
    }
}

/// The weights with the least output error, from the mean products of the `errors`. They keep the part
/// of `θ_0` that is `outside` the span.
fn best_weights(errors: &Matrix, span: &Span, outside: &[f64]) -> Result<BestWeights, Error> {
    let whiten = whitening(errors.get(1.., 1..), RANK_TOLERANCE)?;
    let slope = apply(whiten.as_ref(), &errors.col_as_slice(0)[1..]);
    Ok(BestWeights {
        weights: difference(outside, &span.lift(&apply(whiten.transpose(), &slope))),
        error: (errors[(0, 0)] - dot(&slope, &slope)).max(0.0),
    })
}

/// The step of a rule as an affine map, where that is quicker than probes.
fn affine_step(source: &RuleSource) -> Option<AffineStep> {
    let is_large = source.program().dimension() >= FEWEST_FOR_PRODUCTS;
    is_large.then(|| source.program().affine_step(SMALL_STEP))?
}

/// Roughly the seconds of one core that a datum of a stream takes, with this many slow coordinates.
fn seconds_per_datum(source: &RuleSource, step: Option<&AffineStep>, size: usize) -> f64 {
    match step {
        Some(step) => seconds_per_step(step) + seconds_per_sum(step, size),
        None => Probes::seconds_per_datum(source, size),
    }
}

/// The data as responses to impulses, where those give the rule's means.
fn impulse_responses(source: &RuleSource) -> Option<LinearSignal> {
    LinearSignal::of(source.data()).filter(|_| source.program().is_quadratic_in_data())
}

fn sample_steps(seconds_per_datum: f64) -> usize {
    (SAMPLE_SECONDS / seconds_per_datum).clamp(SAMPLE_STEPS[0], SAMPLE_STEPS[1]) as usize
}

/// The averages by the first method that is exact for these data, or else over a sampled path, whose
/// length comes with them.
fn average(
    source: &RuleSource,
    spans: &Spans,
    theta: &[f64],
) -> Result<(Averages, Option<usize>), Error> {
    let seconds = RuleMeans::seconds(source);
    if seconds > MAX_SECONDS {
        return Err(Unsupported::TooCostly(seconds).into());
    }
    let step = affine_step(source);
    if let Some(data) = source.chain().filter(|_| !source.is_filter()) {
        let limit = FEWEST_SITUATIONS.max(SITUATIONS_PER_STATE * data.chain().visited_states());
        match Situations::new(source, &source.program().conditions(), limit) {
            Ok(found) => {
                let changes = match &step {
                    Some(step) => {
                        products_on_chain::mean_changes(step, &found, spans, theta, MAX_SECONDS)
                    }
                    None => probes_on_chain::mean_changes(&found, spans, theta, MAX_SECONDS),
                }?;
                let errors = None;
                return Ok((Averages { changes, errors }, None));
            }
            Err(Error::Chain(ChainError::SeveralClosedClasses { .. })) => {
                return Err(Unsupported::DependsOnStart.into());
            }
            Err(Error::TooManyWindows { .. } | Error::Chain(_)) => {}
            Err(error) => return Err(error),
        }
    }
    let per_datum = seconds_per_datum(source, step.as_ref(), spans.slow_dimension());
    let mut averager: Box<dyn Averager> = match &step {
        Some(step) => Box::new(Products::new(source, step, spans, theta)),
        None => Box::new(Probes::new(source, spans, theta)),
    };
    let mut sampled_steps = None;
    match (source.recording(), impulse_responses(source)) {
        (Some(recording), _) => {
            streams::round_recording(&mut *averager, source, recording, MAX_SECONDS / per_datum)?
        }
        (None, Some(signal)) => streams::sum_impulses(&mut *averager, source, &signal)?,
        _ => streams::sample(
            &mut *averager,
            source,
            *sampled_steps.insert(sample_steps(per_datum)),
        )?,
    }
    Ok((averager.finish(), sampled_steps))
}
