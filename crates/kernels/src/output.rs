//! A filter's a priori output error: its error on the next datum, before it learns from it.

use surestep_sa::Observation;
use surestep_sa::source::RankOneChain;

use crate::job::Job;

/// The most edges from a state over which the error is averaged.
const MOST_AVERAGED: usize = 64;

/// The two parts of `(d − θᵀu)² = (ε − vᵀu)²`, where `v` is `θ` less the origin and `ε` is the origin's
/// error on the input `u`. Each may be a mean over what the path so far leaves open.
#[derive(Clone, Copy, Default)]
pub struct OutputError {
    /// `ε²`.
    pub at_origin: f64,
    /// `(vᵀu)² − 2·ε·vᵀu`.
    pub excess: f64,
}

impl OutputError {
    /// On one datum.
    pub(crate) fn on(datum: &Observation<'_>, origin: &[f64], error: &[f64]) -> Self {
        let residual = datum.reward - datum.regressor_dot(origin);
        let shift = datum.regressor_dot(error);
        Self {
            at_origin: residual * residual,
            excess: shift * (shift - 2.0 * residual),
        }
    }
}

/// Scores the runs with these `errors`, where `scorer` gives what scores those of one replica.
pub(crate) fn by_replica<Score: Fn(&[f64]) -> OutputError>(
    job: &Job<'_>,
    errors: &[f64],
    scorer: impl Fn(usize) -> Score,
) -> Vec<OutputError> {
    let replicas = errors.chunks(job.schedules() * job.dimension()).enumerate();
    let runs = replicas.flat_map(|(replica, own)| own.chunks(job.dimension()).map(scorer(replica)));
    runs.collect()
}

/// Scores the runs with these `errors`, whose replicas are about to take these `edges`.
///
/// It averages over all the edges from the same state, which removes the noise of the draw.
pub fn before_edges(
    chain: &RankOneChain,
    job: &Job<'_>,
    edges: &[usize],
    errors: &[f64],
) -> Vec<OutputError> {
    let kernel = chain.chain().kernel();
    let score = |next: usize, error: &[f64]| {
        let on_edge = |edge: usize| OutputError::on(&chain.observation(edge), &job.origin, error);
        let choices = kernel.edges_from(kernel.edges()[next].from);
        if choices.len() > MOST_AVERAGED {
            return on_edge(next);
        }
        let mut mean = OutputError::default();
        for &edge in choices {
            let probability = kernel.edges()[edge as usize].probability;
            let output = on_edge(edge as usize);
            mean.at_origin += probability * output.at_origin;
            mean.excess += probability * output.excess;
        }
        mean
    };
    by_replica(job, errors, |replica| {
        move |error: &[f64]| score(edges[replica], error)
    })
}
