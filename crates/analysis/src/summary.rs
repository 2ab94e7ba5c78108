//! The problem in a few numbers.

use surestep_limits::Finder;
use surestep_linalg::{singular_values, symmetric_eigen};
use surestep_markov::GaussianAutoregression;
use surestep_sa::{Row, Source};

use super::limits::in_words;
use super::{Analysis, Error};
use surestep_answer::number::significant;
use surestep_answer::{Answer, Mixing, Part, ProblemSummary};
use surestep_problem::Kind;

const MAX_DECOMPOSED: usize = 1500;
/// How far out a Gaussian state starts for its mixing time, and along how many axes.
const DEVIATIONS: f64 = 3.0;
const AXES_TRIED: usize = 8;
/// Up to this dimension that takes a fraction of a second.
const MAX_GAUSSIAN_STATE: usize = 64;

impl Analysis<'_> {
    /// An answer with the problem and the notes on how it was read.
    pub(super) fn begin(&self) -> Answer {
        let (problem, lsa) = (self.problem, self.lsa());
        let theta_star = lsa.theta_star().ok();
        let initial_error = theta_star.map(|theta_star| {
            let mut error = lsa.theta0().to_vec();
            Row::Dense(theta_star).add_to(-1.0, &mut error);
            error
        });
        let summary = ProblemSummary {
            name: problem.name.clone(),
            kind: problem.kind,
            algorithm: self.algorithm(),
            states: lsa
                .source()
                .finite_chain()
                .map(|chain| chain.visited_states()),
            dimension: lsa.dimension(),
            span: lsa.span().recurrent(),
            labels: problem.labels.clone(),
            theta_star: theta_star.map(<[f64]>::to_vec),
            initial_mse: initial_error
                .as_ref()
                .map(|error| lsa.span().recurrent_squared_norm(error)),
            initial_value_error: initial_error
                .zip(lsa.prediction_loss())
                .map(|(error, loss)| loss.at(&error)),
            observations: problem.data().observations(),
            condition_number: None,
            mixing: None,
        };
        let mut answer = Answer::new(summary, problem.notes.clone());
        if lsa
            .source()
            .finite_chain()
            .map(|chain| chain.visited_states())
            .is_none()
        {
            answer.explain(&["problem.states"], "the state is continuous");
        }
        if let Err(error) = lsa.theta_star() {
            answer.explain(&["problem.theta_star"], &error.to_string());
            answer.obstacle = Some(error.to_string());
        }
        answer
    }

    fn algorithm(&self) -> String {
        match (self.problem.kind, self.lsa().source()) {
            (Kind::Td, Source::RankOne(source)) => {
                let trace = source.trace();
                let lambda = if trace.is_none() {
                    0.0
                } else {
                    trace.decay() / source.discount()
                };
                let policy = if source.edges().iter().any(|edge| edge.weight != 1.0) {
                    "off-policy "
                } else {
                    ""
                };
                let cut = trace
                    .length()
                    .filter(|_| !trace.is_none())
                    .map(|terms| format!(" with a trace of {terms}"));
                format!(
                    "{policy}TD({}){}",
                    significant(lambda, 6),
                    cut.unwrap_or_default()
                )
            }
            (Kind::Td, _) => "TD".to_owned(),
            (Kind::Lsa, _) => "linear stochastic approximation".to_owned(),
            (Kind::Lms, _) => {
                let normalised = self
                    .problem
                    .solution()
                    .ok()
                    .and_then(|s| s.filter())
                    .is_some_and(|filter| filter.epsilon().is_some());
                if normalised { "NLMS" } else { "LMS" }.to_owned()
            }
        }
    }

    /// Says so if no step is safe, where that is quick to tell.
    pub(super) fn add_obstacle(&self, answer: &mut Answer) -> Result<(), Error> {
        if self.is_small() {
            answer.obstacle = Finder::new(self.lsa()).obstacle()?.map(in_words);
        }
        Ok(())
    }

    /// Whether the eigenvalues or singular values of `A` take no more than seconds.
    pub(super) fn is_small(&self) -> bool {
        self.lsa().span().recurrent() <= MAX_DECOMPOSED
    }

    /// Adds the two things that make learning slow: the conditioning of `A` and the mixing time.
    pub(super) fn add_difficulty(&self, answer: &mut Answer) {
        (self.progress)("measuring the problem", 0.0);
        let lsa = self.lsa();
        let conditioning = || {
            let mean = self.is_small().then(|| lsa.span_mean().ok())??;
            let values = singular_values(mean).ok()?;
            Some(values.first()? / values.last()?).filter(|ratio| ratio.is_finite())
        };
        // Where the states are the rows of a log or a series, their mixing is the bootstrap's own.
        let resampled =
            self.problem.data().observations().is_some() && self.problem.state_labels.is_empty();
        let mixing = || {
            if let Some(kernel) = &self.problem.autoregression {
                return gaussian_mixing(kernel);
            }
            let chain = lsa.source().finite_chain().filter(|_| !resampled)?;
            let time = chain.kernel().mixing_time(chain.start(), 0.25).ok()?;
            Some(Mixing {
                steps: time.steps,
                exact: time.exact,
                period: time.period,
                deviations: None,
            })
        };
        (answer.problem.condition_number, answer.problem.mixing) =
            rayon::join(conditioning, mixing);
    }
}

fn gaussian_mixing(kernel: &GaussianAutoregression) -> Option<Mixing> {
    let small = Some(kernel).filter(|kernel| kernel.dimension() <= MAX_GAUSSIAN_STATE)?;
    let (variances, axes) = symmetric_eigen(small.stationary_covariance()).ok()?;
    let mut steps = 0;
    for (axis, variance) in variances.iter().enumerate().rev().take(AXES_TRIED) {
        let mut start = vec![0.0; variances.len()];
        Row::Dense(axes.col_as_slice(axis)).add_to(DEVIATIONS * variance.sqrt(), &mut start);
        steps = steps.max(kernel.mixing_time(&start, 0.25).ok()?);
    }
    Some(Mixing {
        steps: steps as f64,
        exact: true,
        period: 1,
        deviations: Some(DEVIATIONS),
    })
}

/// Marks a part as `null` if there is no `θ*` to measure errors from, and says whether it did.
pub(super) fn lacks_solution<T>(
    answer: &mut Answer,
    name: &str,
    part: fn(&mut Answer) -> &mut Part<T>,
) -> bool {
    let lacks = answer.problem.theta_star.is_none();
    if lacks {
        *part(answer) = Part::Null;
        answer.explain(&[name], "there is no θ* to measure an error from");
    }
    lacks
}
