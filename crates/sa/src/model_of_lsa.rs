//! The edge model of an LSA (1) on a finite chain.

use surestep_linalg::difference;
use surestep_markov::{Edge, Target};

use crate::check::check_limit;
use crate::model::{
    Coefficients, EdgeModel, EdgeTerms, MatrixTerm, ModelParts, Output, RankOneTerm, Windows,
};
use crate::source::{DenseChain, RankOneChain, StartedChain};
use crate::{Error, FeatureLayout, FeatureTable, Lsa, Source, Span};

impl Lsa {
    /// The model for exact analysis, if it has at most `max_states` states.
    ///
    /// A trace makes the states windows of the past, and their number is exponential in `τ`.
    /// The work before a refusal is proportional to `max_states`.
    pub fn edge_model(&self, max_states: usize) -> Result<EdgeModel, Error> {
        if let Some(stacked) = self.stacked() {
            return stacked.edge_model(self, max_states);
        }
        let base = self.source().finite_chain().ok_or(Error::NotFinite)?;
        check_limit("the number of states", base.visited_states(), max_states)?;
        let span = self.span();
        let theta_star = self.theta_star()?;
        let mean = self.span_mean()?.to_owned();
        let (chain, coefficients) = match self.source() {
            Source::Dense(source) => dense_model(source, span, theta_star)?,
            Source::RankOne(source) => rank_one_model(source, span, theta_star, max_states)?,
            Source::Signal(_) | Source::Custom(_) => return Err(Error::NotFinite),
        };
        let output = |term: &RankOneTerm| Output {
            regressor: term.regressor,
            held_regressor: term.regressor,
            residual: term.residual,
        };
        let has_outputs = self.scores_next_datum() && coefficients.is_rank_one();
        let outputs = has_outputs.then(|| coefficients.all_terms().iter().map(output).collect());
        EdgeModel::from_parts(ModelParts {
            chain,
            coefficients: coefficients.into(),
            span: span.clone(),
            mean,
            recurrent_dimension: span.recurrent(),
            initial_error: span.project(&difference(self.theta0(), theta_star)),
            prediction_loss: self.prediction_loss().cloned(),
            outputs,
        })
    }
}

fn dense_model(
    source: &DenseChain,
    span: &Span,
    theta_star: &[f64],
) -> Result<(StartedChain, Coefficients), Error> {
    let base = without_restarts(source.chain())?;
    let windows = Windows::enumerate(&base, None, usize::MAX)?;
    let mut matrices = Vec::new();
    for &(state, _) in &windows.states {
        let mut noise = vec![0.0; theta_star.len()];
        source
            .update(state)
            .add_drift(1.0, 1.0, theta_star, &mut noise);
        matrices.push(MatrixTerm {
            matrix: span.project_matrix(source.matrices()[state].as_ref()),
            offset: span.project(&noise),
            power: 1,
        });
    }
    let of_arrival = |edge: &Edge| {
        let (Target::State(index) | Target::Restart(index)) = edge.to;
        EdgeTerms {
            matrices: index..index + 1,
            terms: 0..0,
        }
    };
    let edges = windows
        .chain
        .kernel()
        .edges()
        .iter()
        .map(of_arrival)
        .collect();
    let no_rows = FeatureTable::from_rows(span.dimension(), Vec::new())?;
    let coefficients = Coefficients::new(no_rows.clone(), no_rows, matrices, Vec::new(), edges)?;
    Ok((windows.chain, coefficients))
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
    chain.with_edges(edges, Vec::new())
}

fn rank_one_model(
    source: &RankOneChain,
    span: &Span,
    theta_star: &[f64],
    max_states: usize,
) -> Result<(StartedChain, Coefficients), Error> {
    let windows = Windows::enumerate(source.chain(), Some(source), max_states)?;
    let is_filter = source.discount() == 0.0 && source.trace().is_none();
    let keeps_coordinates = span
        .coordinates()
        .is_some_and(|kept| kept.iter().copied().eq(0..span.ambient()));
    let slides = matches!(
        source.features().layout(),
        FeatureLayout::Dense { stride: 1, .. }
    );
    let (directions, regressors, terms) = if is_filter && keeps_coordinates && slides {
        shared_rows(source, &windows, theta_star)
    } else {
        projected_rows(source, &windows, span, theta_star)?
    };
    let edges = (0..terms.len())
        .map(|edge| EdgeTerms {
            matrices: 0..0,
            terms: edge..edge + 1,
        })
        .collect();
    let coefficients = Coefficients::new(directions, regressors, Vec::new(), terms, edges)?;
    Ok((windows.chain, coefficients))
}

/// The directions, the regressors, and the term of each edge.
type Rows = (FeatureTable, FeatureTable, Vec<RankOneTerm>);

/// A filter's windows are both its directions and its regressors, so they need not be written out.
fn shared_rows(source: &RankOneChain, windows: &Windows, theta_star: &[f64]) -> Rows {
    let term = |&edge: &usize| {
        let seen = source.observation(edge);
        let row = source.edges()[edge].row as usize;
        RankOneTerm {
            direction: row,
            regressor: row,
            weight: seen.weight,
            residual: seen.reward - seen.regressor_dot(theta_star),
            power: 1,
        }
    };
    let features = FeatureTable::clone(source.features());
    let terms = windows.base_edges.iter().map(term).collect();
    (features.clone(), features, terms)
}

fn projected_rows(
    source: &RankOneChain,
    windows: &Windows,
    span: &Span,
    theta_star: &[f64],
) -> Result<Rows, Error> {
    let mut directions = Vec::new();
    let mut regressors = Vec::new();
    let mut terms = Vec::new();
    let mut regressor_of = vec![None; source.edges().len()];
    let mut scratch = vec![0.0; theta_star.len()];
    let mut last_direction = None;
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
            windows.states[edge.from].1.add_to(source, &mut scratch);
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
            power: 1,
        });
    }
    let directions = FeatureTable::from_rows(span.dimension(), directions)?;
    let regressors = FeatureTable::from_rows(span.dimension(), regressors)?;
    Ok((directions, regressors, terms))
}
