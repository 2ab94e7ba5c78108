//! The error of an LSA on a finite chain as a Markov jump linear system.

mod windows;

use surestep_linalg::{MatRef, Matrix, add_scaled, frobenius_norm, norm};
use surestep_markov::{Distribution, Edge, FiniteChain, Target};

use self::windows::Windows;
use crate::Error;
use crate::check::check_limit;
use crate::source::{DenseChain, RankOneChain, StartedChain};
use crate::{FeatureTable, Lsa, QuadraticLoss, Row, Source, Span, TraceRule};

/// `A_e = weight·z·vᵀ` and `ε_e = weight·residual·z`, for rows `z` and `v` of two tables.
#[derive(Clone, Copy, Debug)]
pub struct RankOneTerm {
    /// The row of `z` among the directions. In TD and LMS all edges from one state share it.
    pub direction: usize,
    /// The row of `v` among the regressors.
    pub regressor: usize,
    /// The weight.
    pub weight: f64,
    /// `reward − vᵀθ*`.
    pub residual: f64,
}

/// `A_e` and `ε_e = b_e − A_e·θ*` on every edge, in the basis of the span.
#[derive(Clone, Debug)]
pub enum Coefficients {
    /// Edge `e` has `matrices[of_edge[e]]` and `noises[of_edge[e]]`.
    Dense {
        /// The distinct `A_e`.
        matrices: Vec<Matrix>,
        /// The distinct `ε_e`.
        noises: Vec<Vec<f64>>,
        /// The index of each edge's pair.
        of_edge: Vec<usize>,
    },
    /// Edge `e` has `terms[e]`.
    RankOne {
        /// The rows `z`.
        directions: FeatureTable,
        /// The rows `v`.
        regressors: FeatureTable,
        /// One term for each edge.
        terms: Vec<RankOneTerm>,
    },
}

/// A finite chain on whose edge `e` the error moves by `θ̃ ← (I − α·A_e)·θ̃ + α·ε_e`.
///
/// Vectors are in the basis of the [`Span`]. Every state is within reach of the start, and every
/// edge has a positive probability. With a trace, the states are the windows of (44).
#[derive(Clone, Debug)]
pub struct EdgeModel {
    chain: StartedChain,
    coefficients: Coefficients,
    span: Span,
    mean: Matrix,
    initial_error: Vec<f64>,
    prediction_loss: Option<QuadraticLoss>,
}

impl EdgeModel {
    pub(crate) fn new(lsa: &Lsa, max_states: usize) -> Result<Self, Error> {
        let base = lsa.source().finite_chain().ok_or(Error::NotFinite)?;
        check_limit("the number of states", base.visited_states(), max_states)?;
        let (span, theta_star) = (lsa.span(), lsa.theta_star()?);
        let mean = lsa.span_mean()?.to_owned();
        let (chain, coefficients) = match lsa.source() {
            Source::Dense(source) => dense_model(source, span, theta_star)?,
            Source::RankOne(source) => rank_one_model(source, span, theta_star, max_states)?,
            Source::Signal(_) | Source::Custom(_) => return Err(Error::NotFinite),
        };
        let mut error = lsa.theta0().to_vec();
        Row::Dense(theta_star).add_to(-1.0, &mut error);
        Ok(Self {
            chain,
            coefficients,
            span: span.clone(),
            mean,
            initial_error: span.project(&error),
            prediction_loss: lsa.prediction_loss().map(|loss| loss.project(span)),
        })
    }

    /// The chain, with its start and its stationary distribution.
    pub fn chain(&self) -> &StartedChain {
        &self.chain
    }

    /// `A_e` and `ε_e`, in the order of the chain's edges.
    pub fn coefficients(&self) -> &Coefficients {
        &self.coefficients
    }

    /// The basis of every vector here. Its `lift` gives the user's coordinates.
    pub fn span(&self) -> &Span {
        &self.span
    }

    /// The length of the error vector.
    pub fn dimension(&self) -> usize {
        self.span.dimension()
    }

    /// The number of leading coordinates that count in the error. On the closed class the others
    /// never change.
    pub fn recurrent_dimension(&self) -> usize {
        self.span.recurrent()
    }

    /// Whether the closed class reads the directions that only transient states update. They then
    /// push the others for ever, and the point that `θ` settles at depends on the path.
    pub fn reads_frozen_directions(&self) -> bool {
        let (d, leading) = (self.dimension(), self.recurrent_dimension());
        // A rotated basis leaves rounding in place of zeros.
        let reads = |edge: usize| match &self.coefficients {
            Coefficients::Dense {
                matrices, of_edge, ..
            } => {
                let matrix = &matrices[of_edge[edge]];
                frobenius_norm(matrix.get(.., leading..)) > 1e-12 * frobenius_norm(matrix.as_ref())
            }
            Coefficients::RankOne {
                directions,
                regressors,
                terms,
            } => {
                let term = terms[edge];
                let v = regressors.row(term.regressor).to_vec(d);
                term.weight * directions.row(term.direction).squared_norm() > 0.0
                    && norm(&v[leading..]) > 1e-12 * norm(&v)
            }
        };
        let mut edges = self.chain.kernel().edges().iter().enumerate();
        leading < d && edges.any(|(e, edge)| self.chain.recurrent()[edge.from] && reads(e))
    }

    /// The same recursion, with every coordinate counted as recurrent. The rows of its
    /// [`mean`](Self::mean) that only transient states update are zero.
    pub fn counting_frozen_directions(&self) -> Self {
        let mut mean = Matrix::zeros(self.dimension(), self.dimension());
        for edge in 0..self.chain.kernel().edges().len() {
            let share = self.chain.edge_share(edge);
            add_scaled(mean.as_mut(), share, self.dense_edge(edge).0.as_ref());
        }
        Self {
            span: self.span.clone().all_recurrent(),
            mean,
            ..self.clone()
        }
    }

    /// `A`, on the leading [`recurrent_dimension`](Self::recurrent_dimension) coordinates.
    pub fn mean(&self) -> MatRef<'_, f64> {
        self.mean.as_ref()
    }

    /// `θ_0 − θ*`.
    pub fn initial_error(&self) -> &[f64] {
        &self.initial_error
    }

    /// The error of what is predicted, where the problem predicts something.
    pub fn prediction_loss(&self) -> Option<&QuadraticLoss> {
        self.prediction_loss.as_ref()
    }

    /// `A_e` and `ε_e` in full, for the edge with this index.
    pub fn dense_edge(&self, edge: usize) -> (Matrix, Vec<f64>) {
        match &self.coefficients {
            Coefficients::Dense {
                matrices,
                noises,
                of_edge,
            } => (
                matrices[of_edge[edge]].clone(),
                noises[of_edge[edge]].clone(),
            ),
            Coefficients::RankOne {
                directions,
                regressors,
                terms,
            } => {
                let (term, size) = (terms[edge], self.dimension());
                let z = directions.row(term.direction).to_vec(size);
                let v = regressors.row(term.regressor).to_vec(size);
                let noise = z
                    .iter()
                    .map(|entry| term.weight * term.residual * entry)
                    .collect();
                (
                    Matrix::from_fn(size, size, |i, j| term.weight * z[i] * v[j]),
                    noise,
                )
            }
        }
    }

    /// The same coefficients drawn independently at their stationary rates: a chain of one state.
    /// The usual step-size rules are about this model.
    pub fn independent(&self) -> Result<Self, Error> {
        let kept: Vec<usize> = (0..self.chain.kernel().edges().len())
            .filter(|&e| self.chain.edge_share(e) > 0.0)
            .collect();
        let edges = kept
            .iter()
            .map(|&e| Edge {
                from: 0,
                to: Target::State(0),
                probability: self.chain.edge_share(e),
            })
            .collect();
        let chain = StartedChain::new(
            FiniteChain::new(1, edges, Vec::new())?,
            Some(Distribution::point(0)),
        )?;
        let mut coefficients = self.coefficients.clone();
        match &mut coefficients {
            Coefficients::Dense { of_edge, .. } => {
                *of_edge = kept.iter().map(|&e| of_edge[e]).collect()
            }
            Coefficients::RankOne { terms, .. } => {
                *terms = kept.iter().map(|&e| terms[e]).collect()
            }
        }
        Ok(Self {
            chain,
            coefficients,
            span: self.span.clone(),
            mean: self.mean.clone(),
            initial_error: self.initial_error.clone(),
            prediction_loss: self.prediction_loss.clone(),
        })
    }
}

fn dense_model(
    source: &DenseChain,
    span: &Span,
    theta_star: &[f64],
) -> Result<(StartedChain, Coefficients), Error> {
    let base = without_restarts(source.chain())?;
    let windows = Windows::enumerate(&base, &[], TraceRule::NONE, usize::MAX)?;
    let (mut matrices, mut noises) = (Vec::new(), Vec::new());
    for window in &windows.states {
        let mut noise = vec![0.0; theta_star.len()];
        source
            .update(window.state)
            .add_drift(1.0, 1.0, theta_star, &mut noise);
        matrices.push(span.project_matrix(source.matrices()[window.state].as_ref()));
        noises.push(span.project(&noise));
    }
    let arrivals = windows
        .chain
        .kernel()
        .edges()
        .iter()
        .map(|edge| match edge.to {
            Target::State(index) | Target::Restart(index) => index,
        });
    let of_edge = arrivals.collect();
    Ok((
        windows.chain,
        Coefficients::Dense {
            matrices,
            noises,
            of_edge,
        },
    ))
}

/// Dense coefficients belong to the state of arrival, so each edge has to name one.
fn without_restarts(chain: &StartedChain) -> Result<StartedChain, Error> {
    let kernel = chain.kernel();
    let mut edges = Vec::new();
    for &edge in kernel.edges() {
        match edge.to {
            Target::State(_) => edges.push(edge),
            Target::Restart(restart) => {
                edges.extend(kernel.restarts()[restart].iter().map(|(to, share)| Edge {
                    from: edge.from,
                    to: Target::State(to),
                    probability: edge.probability * share,
                }))
            }
        }
    }
    let kernel = FiniteChain::new(kernel.states(), edges, Vec::new())?;
    Ok(StartedChain::with_stationary(
        kernel,
        chain.start().clone(),
        chain.stationary().to_vec(),
    ))
}

fn rank_one_model(
    source: &RankOneChain,
    span: &Span,
    theta_star: &[f64],
    max_states: usize,
) -> Result<(StartedChain, Coefficients), Error> {
    let windows = Windows::enumerate(source.chain(), source.edges(), source.trace(), max_states)?;
    let (features, decay) = (source.features(), source.trace().decay());
    let (mut directions, mut regressors, mut terms) = (Vec::new(), Vec::new(), Vec::new());
    let mut regressor_of = vec![None; source.edges().len()];
    let (mut scratch, mut last_direction) = (vec![0.0; theta_star.len()], None);
    for (edge, &base_edge) in windows
        .chain
        .kernel()
        .edges()
        .iter()
        .zip(&windows.base_edges)
    {
        let seen = source.observation(base_edge);
        let direction = Some((edge.from, source.edges()[base_edge].row));
        if direction != last_direction {
            last_direction = direction;
            scratch.fill(0.0);
            seen.features.add_to(1.0, &mut scratch);
            let mut scale = 1.0;
            for term in windows.states[edge.from].past.iter().rev() {
                scale *= decay * term.weight();
                features.row(term.row as usize).add_to(scale, &mut scratch);
            }
            directions.extend(span.project(&scratch));
        }
        let regressor = *regressor_of[base_edge].get_or_insert_with(|| {
            scratch.fill(0.0);
            seen.add_regressor_to(1.0, &mut scratch);
            regressors.extend(span.project(&scratch));
            regressors.len() / span.dimension() - 1
        });
        terms.push(RankOneTerm {
            direction: directions.len() / span.dimension() - 1,
            regressor,
            weight: seen.weight,
            residual: seen.reward - seen.regressor_dot(theta_star),
        });
    }
    let directions = FeatureTable::from_rows(span.dimension(), directions)?;
    let regressors = FeatureTable::from_rows(span.dimension(), regressors)?;
    Ok((
        windows.chain,
        Coefficients::RankOne {
            directions,
            regressors,
            terms,
        },
    ))
}
