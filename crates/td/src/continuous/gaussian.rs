//! TD on a Gaussian autoregression, whose means need no simulation.

use std::sync::Arc;

use surestep_linalg::{Lu, Matrix, apply, difference, dot, norm, symmetric_part};
use surestep_markov::GaussianAutoregression;
use surestep_sa::check::check_size;
use surestep_sa::regularity::{Envelope, Growth, Regularity};
use surestep_sa::source::GaussianTd;
use surestep_sa::{Curvature, Lsa, QuadraticLoss, Row, Span};

use super::evaluator::{Evaluator, RewardEvaluator};
use super::gaussian_task::{GaussianTask, GaussianWalkers};
use super::lags::{FunctionSet, Process, Series, Table};
use super::quadrature::Integral;
use super::{Function, Reward, check_feature_count};
use crate::error::{Error, check};
use crate::{Note, Td, TdProblem};

/// An integration error above this share of the largest entry of `A` or `b` is a failure.
const WORST_ERROR: f64 = 1e-6;

impl Td {
    /// TD on a Gaussian autoregression that starts at `start`, or else from its stationary law.
    ///
    /// `A`, `b` and the value error are sums over time of closed forms, or of one-dimensional
    /// integrals where a [`Function::Power`] takes part. A [`Note::Integrated`] states their error.
    ///
    /// ```
    /// use surestep_markov::GaussianAutoregression;
    /// use surestep_td::{Function, Reward, Td};
    ///
    /// // With x′ = x/2 + ξ and the reward x, the value is x/(1 − γ/2).
    /// let kernel = GaussianAutoregression::scalar(0.5, 1.0)?;
    /// let reward = Reward::quadratic(0.0, &[1.0], None)?;
    /// let problem = Td::new(0.4)?.on_gaussian(&kernel, Function::polynomial(1, 1)?, &reward, None)?;
    /// assert!((problem.lsa.theta_star()?[1] - 1.25).abs() < 1e-12);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn on_gaussian(
        &self,
        kernel: &GaussianAutoregression,
        features: Vec<Function>,
        reward: &Reward,
        start: Option<Vec<f64>>,
    ) -> Result<TdProblem, Error> {
        let n = kernel.dimension();
        let dimension = features.len();
        self.check_ending(false, None)?;
        check_feature_count(dimension)?;
        features.iter().try_for_each(|feature| feature.check(n))?;
        let reward = Reward::checked(reward.terms.iter().cloned(), n)?;
        let theta0 = self.theta0(dimension)?;
        if let Some(start) = &start {
            check_size("the length of start", start.len(), n)?;
            start
                .iter()
                .try_for_each(|&entry| check("start", entry, "finite", true))?;
        }

        let process = Process::new(kernel.transition(), kernel.stationary_covariance())?;
        let integrals = Integrals {
            features: process.family(&features),
            terms: process.family(reward.functions()),
            process,
            reward: &reward,
        };
        let means = integrals.means(self)?;
        let second_moment = integrals.second_moment()?;
        let span = Span::of_second_moment(second_moment.as_ref())?;
        let evaluator = Evaluator::new(&features);
        let task = GaussianTask {
            kernel: kernel.clone(),
            start,
            features: evaluator.clone(),
            dimension,
            reward: RewardEvaluator::new(&reward),
        };
        let degree = highest_growth(&features);
        let description = GaussianTd {
            kernel: kernel.clone(),
            features: Arc::new(move |state, out| evaluator.evaluate(state, out)),
            degree,
            discount: self.discount(),
            trace: self.trace(),
        };
        let source = self.source_with(kernel.clone(), task, Some(description), |sampler, rngs| {
            sampler.bundle_of(GaussianWalkers::new(sampler.task.clone(), rngs))
        });
        let growth = Growth::TemporalDifference {
            features: Envelope {
                scale: (dimension as f64).sqrt(),
                power: degree,
            },
            reward: Envelope {
                scale: reward
                    .terms
                    .iter()
                    .fold(0.0, |sum, term| sum + term.0.abs()),
                power: highest_growth(reward.functions()),
            },
            discount: self.discount(),
            trace: self.trace(),
        };
        let vector = means.vector.iter().map(|entry| entry.value).collect();
        let lsa = Lsa::with_means(source, Some(theta0), means.matrix.values(), vector, span)?
            .with_regularity(Regularity::new(Arc::new(kernel.clone()), growth));

        let theta_star = lsa.theta_star()?;
        let mut notes = vec![means.note(&lsa)?];
        let (slope, floor) = integrals
            .value_error(self.discount(), &second_moment, theta_star)
            .unwrap_or_else(|| {
                notes.push(Note::ErrorAgainstFit);
                (vec![0.0; dimension], 0.0)
            });
        let loss = QuadraticLoss::new(Curvature::Dense(second_moment), slope, floor)?;
        Ok(TdProblem::new(lsa.with_prediction_loss(loss)?, notes, None))
    }
}

/// Every function is at most `max(1, ‖x‖)` to this power.
fn highest_growth<'a>(functions: impl IntoIterator<Item = &'a Function>) -> f64 {
    functions
        .into_iter()
        .map(Function::growth)
        .fold(0.0, f64::max)
}

/// `A` and `b`, with an estimate of the error in each entry.
struct Means {
    matrix: Table,
    vector: Vec<Integral>,
}

impl Means {
    fn largest_error(&self) -> f64 {
        let entries = self.matrix.0.iter().flatten().chain(&self.vector);
        entries.map(|entry| entry.error).fold(0.0, f64::max)
    }

    /// To first order `θ*` is off by at most `|A⁻¹|·(δb + δA·|θ*|)`. Taken entry by entry, this is
    /// not spoilt by a feature that is tiny wherever the state goes.
    fn note(&self, lsa: &Lsa) -> Result<Note, Error> {
        let span = lsa.span();
        let solver = Lu::new(lsa.span_mean()?)?;
        let sizes: Vec<f64> = lsa.theta_star()?.iter().map(|entry| entry.abs()).collect();
        let mut bound = vec![0.0; sizes.len()];
        for (j, residual) in apply(self.matrix.errors().as_ref(), &sizes)
            .into_iter()
            .enumerate()
        {
            let column = span.lift(&solver.solve(&span.project(&Row::Unit(j).to_vec(sizes.len()))));
            for (sum, entry) in bound.iter_mut().zip(column) {
                *sum += entry.abs() * (residual + self.vector[j].error);
            }
        }
        Ok(Note::Integrated {
            means: self.largest_error(),
            theta_star: norm(&bound),
        })
    }
}

/// The stationary expectations of one problem.
struct Integrals<'a> {
    process: Process,
    features: FunctionSet<'a>,
    /// The functions of the reward.
    terms: FunctionSet<'a>,
    reward: &'a Reward,
}

impl Integrals<'_> {
    /// `A = Σ (λγ)^ℓ·E[ψ(X_0)·(ψ(X_ℓ) − γψ(X_(ℓ+1)))ᵀ]` over `ℓ < τ`, and `b` likewise.
    fn means(&self, td: &Td) -> Result<Means, Error> {
        let q = td.trace().decay();
        let length = td.trace().length();
        let discount = td.discount();
        let matrix = self.with_features(Series::Trace {
            q,
            length,
            discount,
        })?;
        let vector = self.with_reward(Series::geometric(q, length))?;
        let sizes =
            (0..vector.len()).map(|i| vector[i].value.abs().max(matrix.0[i][i].value.abs()));
        let size = sizes.fold(0.0, f64::max);
        let means = Means { matrix, vector };
        let error = means.largest_error();
        if error > WORST_ERROR * size {
            return Err(Error::Integration { error, size });
        }
        Ok(means)
    }

    /// `Σ c_ℓ·E[ψ(X_0)·ψ(X_ℓ)ᵀ]`.
    fn with_features(&self, series: Series) -> Result<Table, Error> {
        self.process
            .correlate(&self.features, &self.features, series)
    }

    /// `Σ c_ℓ·E[ψ(X_0)·R(X_ℓ)]`.
    fn with_reward(&self, series: Series) -> Result<Vec<Integral>, Error> {
        let table = self
            .process
            .correlate(&self.features, &self.terms, series)?;
        Ok(table.against(self.reward))
    }

    /// `E[ψψᵀ]`.
    fn second_moment(&self) -> Result<Matrix, Error> {
        let table = self.with_features(Series::geometric(0.0, Some(1)))?;
        Ok(symmetric_part(table.values().as_ref()))
    }

    /// The slope and the floor of `E(ψᵀθ − v)²` at `θ*`, unless they would take too long.
    fn value_error(
        &self,
        discount: f64,
        second_moment: &Matrix,
        theta_star: &[f64],
    ) -> Option<(Vec<f64>, f64)> {
        let value_power = self
            .process
            .value_power(&self.terms, self.reward, discount)?;
        let with_values = self.with_reward(Series::geometric(discount, None)).ok()?;
        let with_values: Vec<f64> = with_values.iter().map(|entry| entry.value).collect();
        let with_fit = apply(second_moment.as_ref(), theta_star);
        let slope = difference(&with_fit, &with_values);
        let floor = value_power + dot(theta_star, &slope) - dot(theta_star, &with_values);
        Some((slope, floor.max(0.0)))
    }
}
