//! A chain, the update on each of its edges, and what counts as the error.

use std::sync::Arc;

use surestep_linalg::{MatRef, Matrix, add_scaled, identity};
use surestep_markov::{Distribution, Edge, FiniteChain, Target};

use super::coefficients::Coefficients;
use crate::check::{check_finite, check_index, check_limit, check_size};
use crate::source::StartedChain;
use crate::{Error, QuadraticLoss, Span};

/// A filter's output error on one edge, before it learns from it: `residual − vᵀs`.
#[derive(Clone, Copy, Debug)]
pub struct Output {
    /// The row of `v` among the regressors.
    pub regressor: usize,
    /// The row of `v` for weights that are held fixed, as an average is. It differs where the output
    /// reads earlier weights, and only its judged coordinates count.
    pub held_regressor: usize,
    /// The output error where `s` is zero.
    pub residual: f64,
}

/// What an [`EdgeModel`] is made of. Its page explains the order of the coordinates.
#[derive(Clone, Debug)]
pub struct ModelParts {
    /// The chain. Every state is within reach, and every edge has a positive probability.
    pub chain: StartedChain,
    /// The update on each of its edges.
    pub coefficients: Arc<Coefficients>,
    /// The basis of `θ`. Its recurrent directions are the judged coordinates.
    pub span: Span,
    /// The mean `A` at small steps, on the slow coordinates.
    pub mean: Matrix,
    /// The number of coordinates that are not frozen.
    pub recurrent_dimension: usize,
    /// The error before the first step.
    pub initial_error: Vec<f64>,
    /// The error of what is predicted, in the user's coordinates.
    pub prediction_loss: Option<QuadraticLoss>,
    /// For a filter, the output error on each edge. Its excess over the squared residual is then
    /// scored in place of the prediction loss, above the same floor.
    pub outputs: Option<Vec<Output>>,
}

/// A finite chain on whose edge `e` the error moves by `s ← M_e(α)·s + c_e(α)`.
///
/// In an LSA (1), `s = θ − θ*` in the basis of the [`Span`], `M_e = I − α·A_e` and `c_e = α·ε_e`.
/// With a trace, the states are the windows of (44). Other algorithms learn more than `θ`, and order
/// the coordinates of `s` so that each of these groups starts at 0 and holds the one before:
///
/// 1. The *judged* coordinates are those of `θ` that count in the error.
/// 2. The *slow* ones move by `O(α)` in a step. [`mean`](Self::mean) acts on them.
/// 3. The *recurrent* ones include the fast variables, such as a velocity.
///
/// The rest are *frozen*: only transient states update them.
#[derive(Clone, Debug)]
pub struct EdgeModel(ModelParts);

impl EdgeModel {
    /// The model of any linear algorithm. [`Lsa::edge_model`](crate::Lsa::edge_model) makes an LSA's.
    ///
    /// # Errors
    /// The sizes of the parts disagree, or a number is not finite.
    pub fn from_parts(mut parts: ModelParts) -> Result<Self, Error> {
        let coefficients = &parts.coefficients;
        let span = &parts.span;
        let mean = &parts.mean;
        let edges = parts.chain.kernel().edges().len();
        let dimension = coefficients.dimension();
        let slow = mean.nrows();
        let recurrent = parts.recurrent_dimension;
        let initial = &parts.initial_error;
        check_size("the number of updates", coefficients.edges().len(), edges)?;
        check_size("the length of the initial error", initial.len(), dimension)?;
        check_finite("an entry of the initial error", initial)?;
        check_size("the number of columns of the mean", mean.ncols(), slow)?;
        check_limit("the number of judged coordinates", span.recurrent(), slow)?;
        check_limit("the number of slow coordinates", slow, recurrent)?;
        check_limit("the number of recurrent coordinates", recurrent, dimension)?;
        if let Some(loss) = &mut parts.prediction_loss {
            let found = loss.slope().len();
            check_size("the dimension of the loss", found, span.ambient())?;
            *loss = loss.project(span);
        }
        if let Some(outputs) = &parts.outputs {
            check_size("the number of outputs", outputs.len(), edges)?;
            for output in outputs {
                check_index(
                    "regressor",
                    output.regressor.max(output.held_regressor),
                    coefficients.regressors().rows(),
                )?;
                check_finite("the residual of an output", [&output.residual])?;
            }
        }
        Ok(Self(parts))
    }

    /// The chain, with its start and its stationary distribution.
    pub fn chain(&self) -> &StartedChain {
        &self.0.chain
    }

    /// The updates, in the order of the chain's edges.
    pub fn coefficients(&self) -> &Arc<Coefficients> {
        &self.0.coefficients
    }

    /// Whether `M_e = I − α·A_e` and `c_e = α·ε_e`. The certificate and the paper's bounds need that.
    pub fn is_proportional(&self) -> bool {
        self.0.coefficients.is_proportional() && self.0.mean.nrows() == self.0.recurrent_dimension
    }

    /// The basis of `θ`. Its `lift` gives the user's coordinates.
    pub fn span(&self) -> &Span {
        &self.0.span
    }

    /// The length of the error vector.
    pub fn dimension(&self) -> usize {
        self.0.coefficients.dimension()
    }

    /// The number of leading coordinates that count in the error.
    pub fn judged_dimension(&self) -> usize {
        self.0.span.recurrent()
    }

    /// The number of leading coordinates that the closed class updates.
    pub fn recurrent_dimension(&self) -> usize {
        self.0.recurrent_dimension
    }

    /// Whether the closed class reads the directions that only transient states update. They then
    /// push the others for ever, and the point that `θ` settles at depends on the path.
    pub fn reads_frozen_directions(&self) -> bool {
        let reads = |(index, edge): (usize, &Edge)| {
            self.0.chain.recurrent()[edge.from]
                && self
                    .0
                    .coefficients
                    .reads_from(index, self.0.recurrent_dimension)
        };
        self.0.recurrent_dimension < self.dimension()
            && self.0.chain.kernel().edges().iter().enumerate().any(reads)
    }

    /// The same recursion, with every coordinate counted as recurrent. Where the updates are
    /// proportional to the step, its [`mean`](Self::mean) gains rows of zeros for the frozen ones.
    pub fn counting_frozen_directions(&self) -> Self {
        let mut model = self.0.clone();
        model.recurrent_dimension = self.dimension();
        if self.is_proportional() {
            model.mean = Matrix::zeros(self.dimension(), self.dimension());
            for (edge, terms) in model.coefficients.edges().iter().enumerate() {
                let matrix = model.coefficients.dense_change(terms, 1.0);
                let share = model.chain.edge_share(edge);
                add_scaled(model.mean.as_mut(), share, matrix.as_ref());
            }
        }
        Self(model)
    }

    /// The mean `A` at small steps, on the slow coordinates.
    pub fn mean(&self) -> MatRef<'_, f64> {
        self.0.mean.as_ref()
    }

    /// The error before the first step: `θ_0 − θ*` in an LSA.
    pub fn initial_error(&self) -> &[f64] {
        &self.0.initial_error
    }

    /// The error of what is predicted, in the basis of the span, where the problem predicts something.
    pub fn prediction_loss(&self) -> Option<&QuadraticLoss> {
        self.0.prediction_loss.as_ref()
    }

    /// For a filter that is [scored on its next datum](crate::Lsa::with_output_error), the output
    /// error on each edge.
    pub fn outputs(&self) -> Option<&[Output]> {
        self.0.outputs.as_deref()
    }

    /// `A_e` and `ε_e` in full, for the edge with this index. They are `I − M_e(1)` and `c_e(1)`.
    pub fn dense_edge(&self, edge: usize) -> (Matrix, Vec<f64>) {
        self.change(edge, 1.0)
    }

    /// `M_e(step)` and `c_e(step)` in full, for the edge with this index.
    pub fn factor(&self, edge: usize, step: f64) -> (Matrix, Vec<f64>) {
        let (change, offset) = self.change(edge, step);
        let mut factor = identity(self.dimension());
        add_scaled(factor.as_mut(), -1.0, change.as_ref());
        (factor, offset)
    }

    fn change(&self, edge: usize, step: f64) -> (Matrix, Vec<f64>) {
        let mut offset = vec![0.0; self.dimension()];
        let coefficients = self.coefficients();
        coefficients.add_offset(edge, step, 1.0, &mut offset);
        let terms = &coefficients.edges()[edge];
        (coefficients.dense_change(terms, step), offset)
    }

    /// The same coefficients drawn independently at their stationary rates: a chain of one state.
    /// The usual step-size rules are about this model.
    pub fn independent(&self) -> Result<Self, Error> {
        let kept: Vec<usize> = (0..self.0.chain.kernel().edges().len())
            .filter(|&edge| self.0.chain.edge_share(edge) > 0.0)
            .collect();
        let self_loop = |&edge: &usize| Edge {
            from: 0,
            to: Target::State(0),
            probability: self.0.chain.edge_share(edge),
        };
        let kernel = FiniteChain::new(1, kept.iter().map(self_loop).collect(), Vec::new())?;
        Ok(Self(ModelParts {
            chain: StartedChain::new(kernel, Some(Distribution::point(0)))?,
            coefficients: Arc::new(self.0.coefficients.of_edges(&kept)),
            outputs: self
                .outputs()
                .map(|outputs| kept.iter().map(|&edge| outputs[edge]).collect()),
            ..self.0.clone()
        }))
    }
}
