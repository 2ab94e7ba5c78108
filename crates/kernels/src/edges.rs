//! The data of a rank-one chain, laid out by outcome.

use std::ops::Range;

use rayon::prelude::*;
use surestep_markov::Target;
use surestep_sa::source::RankOneChain;
use surestep_simd::in_one_load;

use crate::job::Job;
use crate::output::{OutputError, before_edges};
use crate::terms::NEGLIGIBLE_TERM;
use surestep_draws::{Transitions, Walker};

/// What a trace must remember.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TraceKind {
    /// Nothing, as there is no trace.
    None,
    /// Its running sum, as no term is dropped before it is negligible.
    Full,
    /// Its last `τ` terms.
    Truncated(usize),
}

impl TraceKind {
    /// That of a chain's trace.
    pub fn of(chain: &RankOneChain) -> Self {
        let rule = chain.trace();
        let factors = (0..chain.edge_count()).map(|edge| trace_factor(chain, edge));
        match rule.length() {
            _ if rule.is_none() => Self::None,
            Some(length) if factors.fold(0.0, f64::max).powi(length as i32) >= NEGLIGIBLE_TERM => {
                Self::Truncated(length)
            }
            _ => Self::Full,
        }
    }

    pub(crate) fn length(self) -> Option<usize> {
        match self {
            Self::Truncated(length) => Some(length),
            Self::None | Self::Full => None,
        }
    }
}

/// Whether a truncated trace can be kept by subtracting its oldest row. It must shrink by the same factor
/// at every step, and quickly enough for the rounding to die away.
pub fn can_subtract(chain: &RankOneChain) -> bool {
    let decay = chain.trace().decay();
    decay <= 0.999 && (0..chain.edge_count()).all(|edge| trace_factor(chain, edge) == decay)
}

/// What the trace is multiplied by after a step along this edge.
pub(crate) fn trace_factor(chain: &RankOneChain, edge: usize) -> f64 {
    match chain.chain().kernel().edges()[edge].to {
        Target::Restart(_) => 0.0,
        Target::State(_) => chain.trace().decay() * chain.edges()[edge].weight,
    }
}

/// What gives each edge's `reward − vᵀθ` at this origin. With those as rewards, a run moves its error from
/// the origin, which keeps its digits however small it gets.
pub fn residuals<'a>(chain: &'a RankOneChain, origin: &[f64]) -> impl Fn(usize) -> f64 + use<'a> {
    let features = chain.features();
    let mut values = vec![0.0; features.rows()];
    if origin.iter().any(|&entry| entry != 0.0) {
        let rows = values.par_iter_mut().with_min_len(1024).enumerate();
        rows.for_each(|(row, value)| *value = features.row(row).dot(origin));
    }
    move |index| {
        let edge = &chain.edges()[index];
        let ahead = edge
            .next_row
            .map_or(0.0, |row| chain.discount() * values[row as usize]);
        edge.reward - (values[edge.row as usize] - ahead)
    }
}

/// What every step needs of its edge. Each kernel says what the two addresses count.
#[derive(Clone, Copy)]
#[repr(C, align(16))]
pub(crate) struct Datum {
    /// The address of the features.
    pub(crate) row: u32,
    /// The address of the next features.
    pub(crate) next: u32,
    /// `reward − vᵀθ*`.
    pub(crate) residual: f64,
}

impl Datum {
    /// Both addresses, in one load.
    #[inline(always)]
    pub(crate) fn addresses(&self) -> [usize; 2] {
        in_one_load([self.row, self.next])
    }
}

pub(crate) struct Edges<'a> {
    pub(crate) job: &'a Job<'a>,
    pub(crate) chain: &'a RankOneChain,
    pub(crate) transitions: Transitions<'a>,
    /// Whether any weight is not 1.
    pub(crate) is_weighted: bool,
    pub(crate) trace: TraceKind,
}

impl<'a> Edges<'a> {
    pub(crate) fn new(job: &'a Job<'a>, chain: &'a RankOneChain) -> Self {
        Self {
            job,
            chain,
            transitions: Transitions::new(chain.chain()),
            is_weighted: chain.edges().iter().any(|edge| edge.weight != 1.0),
            trace: TraceKind::of(chain),
        }
    }

    /// By outcome, unless every weight is 1.
    pub(crate) fn weights(&self) -> Option<Vec<f64>> {
        let weight = |edge: usize| self.chain.edges()[edge].weight;
        self.is_weighted
            .then(|| self.transitions.by_outcome(weight))
    }

    /// By outcome, what `keep` makes of the edge's index and its datum. `addresses` gives the two
    /// addresses of the edge with an index.
    pub(crate) fn data<T>(
        &self,
        addresses: impl Fn(usize) -> [usize; 2],
        keep: impl Fn(usize, Datum) -> T,
    ) -> Vec<T> {
        let residual = residuals(self.chain, &self.job.origin);
        self.transitions.by_outcome(|index| {
            let [row, next] = addresses(index);
            let datum = Datum {
                row: row as u32,
                next: next as u32,
                residual: residual(index),
            };
            keep(index, datum)
        })
    }

    pub(crate) fn walker(&self, replicas: Range<usize>) -> Walker<'_> {
        let plan = self.job.plan;
        Walker::new(&self.transitions, plan.instructions, plan.seed, replicas)
    }

    pub(crate) fn output_errors(&self, walker: &Walker<'_>, errors: &[f64]) -> Vec<OutputError> {
        before_edges(self.chain, self.job, &walker.next_edges(), errors)
    }
}
