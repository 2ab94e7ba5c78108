use std::any::Any;
use std::fmt::Debug;
use std::sync::{Arc, LazyLock, OnceLock};

use surestep_linalg::{MatRef, Matrix};

use crate::Error;
use crate::check::{check_coefficients, check_finite, check_limit, check_size, checked_start};
use crate::fixed_point::solve;
use crate::means::{self, MeanMatrix};
use crate::model::EdgeModel;
use crate::regularity::Regularity;
use crate::rule::{RuleSource, Unsupported};
use crate::{MAX_DENSE_DIMENSION, QuadraticLoss, Source, Span};

/// `A` and `b`.
type Means = (MeanMatrix, Vec<f64>);

/// The variables that a rule learns, `θ` first, stacked into one linear recursion.
pub trait Stacked: Any + Debug + Send + Sync {
    /// The directions in which `θ` moves.
    fn span(&self) -> &Span;

    /// Where `θ` comes to rest at small steps.
    fn theta_star(&self) -> Option<Vec<f64>>;

    /// `A`, on all the variables that move by `O(α)` in a step, in the bases of their spans.
    fn mean(&self) -> MatRef<'_, f64>;

    /// The rows and columns of `θ` in `A`, and its rows in `b`, in the user's coordinates.
    fn means_of_theta(&self) -> (Matrix, Vec<f64>);

    /// The result of [`Lsa::edge_model`].
    fn edge_model(&self, lsa: &Lsa, max_states: usize) -> Result<EdgeModel, Error>;
}

/// A linear stochastic approximation (1) with its start `θ_0`, its means and its limit `θ*`.
///
/// Everything is in the user's coordinates unless it says otherwise.
#[derive(Clone, Debug)]
pub struct Lsa {
    source: Source,
    theta0: Vec<f64>,
    means: Arc<LazyLock<Means, Box<dyn FnOnce() -> Means + Send>>>,
    span: Span,
    span_mean: OnceLock<Matrix>,
    theta_star: Option<Vec<f64>>,
    prediction_loss: Option<Arc<QuadraticLoss>>,
    scores_next_datum: bool,
    regularity: Option<Regularity>,
    stacked: Option<Arc<dyn Stacked>>,
}

impl Lsa {
    /// An LSA on a finite chain, whose means are computed exactly. `theta0` defaults to zeros.
    pub fn finite(source: impl Into<Source>, theta0: Option<Vec<f64>>) -> Result<Self, Error> {
        let source = source.into();
        let theta0 = checked_start(theta0, source.dimension())?;
        let ((matrix, vector), span) = match &source {
            Source::Dense(dense) => {
                check_limit("the dimension", theta0.len(), MAX_DENSE_DIMENSION)?;
                (means::of_dense(dense), Span::of_dense(dense)?)
            }
            Source::RankOne(chain) => (means::of_rank_one(chain)?, Span::of_rank_one(chain)?),
            Source::Signal(_) | Source::Custom(_) => return Err(Error::NotFinite),
        };
        check_finite("an entry of the mean b", &vector)?;
        if let MeanMatrix::Dense(matrix) = &matrix {
            check_coefficients(matrix, &vector, vector.len())?;
        }
        Ok(Self::unsolved(source, theta0, span, move || (matrix, vector))?.solved())
    }

    /// An LSA on any source, given its stationary means `A` and `b` and the span of its updates.
    pub fn with_means(
        source: impl Into<Source>,
        theta0: Option<Vec<f64>>,
        matrix: Matrix,
        vector: Vec<f64>,
        span: Span,
    ) -> Result<Self, Error> {
        let source = source.into();
        let theta0 = checked_start(theta0, source.dimension())?;
        check_coefficients(&matrix, &vector, theta0.len())?;
        Ok(Self::unsolved(source, theta0, span, move || (matrix, vector))?.solved())
    }

    /// An LSA whose `θ*` is known, so that nothing need be factorised. `means` gives `A` and `b`, and is
    /// called when they are first asked for.
    pub fn with_fixed_point(
        source: impl Into<Source>,
        theta0: Vec<f64>,
        theta_star: Vec<f64>,
        span: Span,
        means: impl FnOnce() -> (Matrix, Vec<f64>) + Send + 'static,
    ) -> Result<Self, Error> {
        let mut lsa = Self::unsolved(source.into(), theta0, span, means)?;
        check_size("the length of θ*", theta_star.len(), lsa.dimension())?;
        check_finite("an entry of θ*", &theta_star)?;
        lsa.theta_star = Some(theta_star);
        Ok(lsa)
    }

    /// The same means and losses on other data, such as the same recording in longer blocks.
    pub fn with_source(self, source: Source) -> Result<Self, Error> {
        check_size(
            "the dimension of the source",
            source.dimension(),
            self.dimension(),
        )?;
        let source = match self.source.rule() {
            Some(rule) => rule.with_data(source)?.into(),
            None => source,
        };
        Ok(Self { source, ..self })
    }

    /// A rule on its data, given what follows from it. The crate `surestep-stacked` calls this.
    pub fn of_stacked(
        source: RuleSource,
        theta0: Vec<f64>,
        stacked: Arc<dyn Stacked>,
    ) -> Result<Self, Error> {
        let shared = stacked.clone();
        let means = move || shared.means_of_theta();
        let mut lsa = Self::unsolved(source.into(), theta0, stacked.span().clone(), means)?;
        lsa.theta_star = stacked.theta_star();
        lsa.stacked = Some(stacked);
        Ok(lsa)
    }

    /// All that is learned, where the algorithm is a [rule](crate::rule).
    pub fn stacked(&self) -> Option<&dyn Stacked> {
        self.stacked.as_deref()
    }

    /// An LSA that has no `θ*` yet.
    fn unsolved<M: Into<MeanMatrix>>(
        source: Source,
        theta0: Vec<f64>,
        span: Span,
        means: impl FnOnce() -> (M, Vec<f64>) + Send + 'static,
    ) -> Result<Self, Error> {
        let dimension = source.dimension();
        check_size("the dimension around the span", span.ambient(), dimension)?;
        let means = move || {
            let (matrix, vector) = means();
            (matrix.into(), vector)
        };
        Ok(Self {
            theta_star: None,
            source,
            theta0: checked_start(Some(theta0), dimension)?,
            means: Arc::new(LazyLock::new(Box::new(means))),
            span,
            span_mean: OnceLock::new(),
            prediction_loss: None,
            scores_next_datum: false,
            regularity: None,
            stacked: None,
        })
    }

    fn solved(mut self) -> Self {
        let (matrix, vector) = &**self.means;
        self.theta_star = solve(matrix, vector, &self.theta0, &self.span);
        self
    }

    /// Adds the error of what is predicted: TD's values, or a filter's output.
    pub fn with_prediction_loss(mut self, loss: QuadraticLoss) -> Result<Self, Error> {
        check_size(
            "the dimension of the loss",
            loss.slope().len(),
            self.dimension(),
        )?;
        self.prediction_loss = Some(Arc::new(loss));
        Ok(self)
    }

    /// Adds a filter's error: that of its output on the next datum, before it learns from it.
    ///
    /// With `v = θ_n − θ*`, the next input `u` and its residual `ε` at `θ*`, the error is the floor of
    /// `independent` plus `E[(vᵀu)² − 2·ε·vᵀu]`. It equals `independent` only where `v` and the next
    /// datum are independent, as at the start, and it can be negative.
    pub fn with_output_error(self, independent: QuadraticLoss) -> Result<Self, Error> {
        let mut lsa = self.with_prediction_loss(independent)?;
        lsa.scores_next_datum = true;
        Ok(lsa)
    }

    /// Whether the prediction loss is a filter's [output error](Self::with_output_error).
    pub fn scores_next_datum(&self) -> bool {
        self.scores_next_datum
    }

    /// Adds what is known of the paper's assumptions.
    pub fn with_regularity(mut self, regularity: Regularity) -> Self {
        self.regularity = Some(regularity);
        self
    }

    /// The data.
    pub fn source(&self) -> &Source {
        &self.source
    }

    /// The paper's `d`.
    pub fn dimension(&self) -> usize {
        self.theta0.len()
    }

    /// `θ_0`.
    pub fn theta0(&self) -> &[f64] {
        &self.theta0
    }

    /// The `θ*` reached from `θ_0`: it solves `Aθ = b`, and keeps `θ_0` outside the recurrent span.
    pub fn theta_star(&self) -> Result<&[f64], Error> {
        self.theta_star.as_deref().ok_or(Error::NoFixedPoint)
    }

    /// The directions in which `θ` moves.
    pub fn span(&self) -> &Span {
        &self.span
    }

    /// `A = E_π[Ā]`. It is singular where the span is not the whole space. A rule that has slow
    /// variables besides `θ` has no such matrix.
    pub fn mean_matrix(&self) -> Result<Matrix, Error> {
        if self
            .stacked()
            .is_some_and(|means| means.mean().nrows() > self.span.dimension())
        {
            return Err(Unsupported::NotPlain.into());
        }
        match self.stored_mean() {
            MeanMatrix::Dense(matrix) => {
                check_coefficients(matrix, self.mean_vector(), self.dimension())?;
                Ok(matrix.clone())
            }
            MeanMatrix::Sparse(entries) => {
                check_limit("the dimension", self.dimension(), MAX_DENSE_DIMENSION)?;
                let mut matrix = Matrix::zeros(self.dimension(), self.dimension());
                entries
                    .iter()
                    .for_each(|&(i, j, value)| matrix[(i, j)] += value);
                Ok(matrix)
            }
        }
    }

    /// `A` in the basis of the recurrent span. This is the matrix that A2 is about. For a rule it
    /// acts on all [slow variables](Stacked), and so can be larger than the span.
    pub fn span_mean(&self) -> Result<MatRef<'_, f64>, Error> {
        if let Some(means) = self.stacked() {
            return Ok(means.mean());
        }
        if let Some(matrix) = self.span_mean.get() {
            return Ok(matrix.as_ref());
        }
        let projected = self.span.project_matrix(self.mean_matrix()?.as_ref());
        let size = self.span.recurrent();
        Ok(self
            .span_mean
            .get_or_init(|| projected.get(..size, ..size).to_owned())
            .as_ref())
    }

    pub(crate) fn stored_mean(&self) -> &MeanMatrix {
        &self.means.0
    }

    /// `b = E_π[b̄]`.
    pub fn mean_vector(&self) -> &[f64] {
        &self.means.1
    }

    /// The error of what is predicted, where the problem predicts something.
    pub fn prediction_loss(&self) -> Option<&QuadraticLoss> {
        self.prediction_loss.as_deref()
    }

    /// What is known of the paper's assumptions, where the builder supplied it.
    pub fn regularity(&self) -> Option<&Regularity> {
        self.regularity.as_ref()
    }
}
