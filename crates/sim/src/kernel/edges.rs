//! The data of a rank-one chain, laid out by edge.

use std::ops::Range;

use rayon::prelude::*;
use surestep_markov::Target;
use surestep_simd::{Aligned, Arithmetic};

use super::terms::NEGLIGIBLE_TERM;
use crate::job::Job;
use crate::random::{Datum, Outcome, Table, Transitions, Walker};
use surestep_sa::FeatureLayout;
use surestep_sa::source::RankOneChain;

/// The `f64` in two of the widest vectors.
const WIDEST_PAIR: usize = 16;

/// The most `f64` spent on writing out rows that are stored in less room.
const MOST_EXPANDED: usize = 1 << 24;

/// The regressors of all edges are written out while they fit in this many `f64`.
const MOST_TABULATED: usize = 1 << 13;

/// Overlapping rows are written out, and so aligned, while they fit in this many `f64`.
const MOST_SEPARATED: usize = 1 << 15;

/// What a trace must remember.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Recall {
    None,
    /// Its running sum, as no term is dropped before it is negligible.
    Full,
    /// The last `τ` rows, since each step shrinks it by the same factor, which is well below 1.
    Sliding(usize),
    /// The last `τ` rows and their coefficients.
    Truncated(usize),
}

impl Recall {
    pub(super) fn of(chain: &RankOneChain) -> Self {
        let rule = chain.trace();
        let Some(length) = rule.length() else {
            return Self::Full;
        };
        if rule.is_none() {
            return Self::None;
        }
        let factors = || (0..chain.edges().len()).map(|edge| Scales::of(chain, edge).factor);
        if factors().fold(0.0, f64::max).powi(length as i32) < NEGLIGIBLE_TERM {
            Self::Full
        } else if rule.decay() <= 0.999 && factors().all(|factor| factor == rule.decay()) {
            Self::Sliding(length)
        } else {
            Self::Truncated(length)
        }
    }

    pub(super) fn length(self) -> Option<usize> {
        match self {
            Self::Sliding(length) | Self::Truncated(length) => Some(length),
            Self::None | Self::Full => None,
        }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Scales {
    pub(super) weight: f64,
    /// What the trace is multiplied by after the step.
    pub(super) factor: f64,
}

impl Scales {
    /// Those of a step with no weight and no trace.
    pub(super) const PLAIN: Self = Self {
        weight: 1.0,
        factor: 0.0,
    };

    fn of(chain: &RankOneChain, edge: usize) -> Self {
        let weight = chain.edges()[edge].weight;
        let reset = matches!(chain.chain().kernel().edges()[edge].to, Target::Restart(_));
        Self {
            weight,
            factor: if reset {
                0.0
            } else {
                chain.trace().decay() * weight
            },
        }
    }
}

/// Each outcome's datum holds the addresses of its two rows, and `reward − vᵀθ*`.
pub(super) struct Edges<'a> {
    chain: &'a RankOneChain,
    transitions: Transitions<'a>,
    seed: u64,
    /// By outcome, but empty where there is no trace and every weight is 1.
    pub(super) scales: Vec<Scales>,
    pub(super) discount: f64,
    pub(super) recall: Recall,
}

impl<'a> Edges<'a> {
    /// `addresses` gives the two addresses of the edge with an index. Each residual is divided into
    /// `shares` equal parts.
    pub(super) fn new(
        job: &Job<'_>,
        chain: &'a RankOneChain,
        addresses: &dyn Fn(usize) -> [usize; 2],
        shares: usize,
    ) -> Self {
        let (recall, edges, theta_star) = (Recall::of(chain), chain.edges(), job.origin.as_slice());
        let features = chain.features();
        let rows = (0..features.rows()).into_par_iter().with_min_len(1024);
        let values: Vec<f64> = rows.map(|row| features.row(row).dot(theta_star)).collect();
        let datum = |edge: usize| {
            let (edge, [row, next]) = (&edges[edge], addresses(edge));
            let ahead = edge
                .next_row
                .map_or(0.0, |row| chain.discount() * values[row as usize]);
            let residual = (edge.reward - (values[edge.row as usize] - ahead)) / shares as f64;
            Datum {
                row: row as u32,
                next: next as u32,
                residual,
            }
        };
        let transitions = Transitions::new(chain.chain(), datum);
        let scales = if is_plain(chain) {
            Vec::new()
        } else {
            transitions.by_outcome(|edge| Scales::of(chain, edge))
        };
        Self {
            chain,
            transitions,
            seed: job.plan.seed,
            scales,
            discount: chain.discount(),
            recall,
        }
    }

    /// What `of_edge` gives for the edge behind each outcome.
    pub(super) fn by_outcome<T>(&self, of_edge: impl Fn(usize) -> T) -> Vec<T> {
        self.transitions.by_outcome(of_edge)
    }

    pub(super) fn scorer(&self, job: &'a Job<'a>, walker: &Walker<'_>) -> super::Scorer<'a> {
        super::output::before_edges(self.chain, &job.origin, walker.next_edges())
    }

    pub(super) fn walker(&self, replicas: Range<usize>) -> Walker<'_> {
        Walker::new(&self.transitions, self.seed, replicas)
    }

    #[inline(always)]
    pub(super) fn table(&self) -> Table<'_> {
        self.transitions.table()
    }
}

/// Whether there is no trace, and every weight is 1.
pub(super) fn is_plain(chain: &RankOneChain) -> bool {
    Recall::of(chain) == Recall::None && chain.edges().iter().all(|edge| edge.weight == 1.0)
}

/// `gain` times the outcome's weight, if there are weights.
#[inline(always)]
pub(super) fn weigh<A: Arithmetic>(
    simd: A,
    scales: &[Scales],
    outcome: Outcome,
    gain: A::V,
) -> A::V {
    if scales.is_empty() {
        gain
    } else {
        simd.mul(gain, simd.splat(scales[outcome.index()].weight))
    }
}

/// The series whose windows are the rows, if it is kept as it is. The rows then overlap.
fn overlapping(chain: &RankOneChain, padded: usize) -> Option<&[f64]> {
    let filters = chain.discount() == 0.0 && chain.trace().is_none();
    let large = chain.features().rows().saturating_mul(padded) > MOST_SEPARATED;
    match chain.features().layout() {
        FeatureLayout::Dense { values, stride: 1 } if large && filters => Some(values),
        _ => None,
    }
}

/// Whether [`DenseRows`] keeps this chain's rows overlapping, when they are padded to whole vectors.
pub(super) fn rows_overlap(chain: &RankOneChain, width: usize) -> bool {
    overlapping(chain, chain.features().dimension().next_multiple_of(width)).is_some()
}

/// Whether [`DenseRows`] can hold this chain's features.
pub(super) fn fit_dense_rows(chain: &RankOneChain) -> bool {
    let features = chain.features();
    let padded = features.dimension().next_multiple_of(WIDEST_PAIR);
    let written_out = (features.rows() + 1)
        .saturating_mul(padded)
        .saturating_add(MOST_TABULATED);
    match (overlapping(chain, padded), features.layout()) {
        (Some(series), _) => series.len() + 2 * padded <= u32::MAX as usize,
        (_, FeatureLayout::Dense { stride, .. }) if *stride == features.dimension() => {
            written_out <= u32::MAX as usize
        }
        _ => written_out <= MOST_EXPANDED,
    }
}

/// How a kernel wants its [`DenseRows`].
pub(super) struct Form {
    /// Rows are padded to a multiple of this.
    pub(super) unit: usize,
    /// The lanes among which each residual is divided.
    pub(super) shares: usize,
    /// Whether it pays to write out each edge's regressor, while they are few.
    pub(super) regressors: bool,
}

/// Feature rows that can be read in whole vectors: `padded` numbers follow every row's address.
/// The address 0 holds zeros.
pub(super) struct DenseRows {
    pub(super) values: Aligned,
    pub(super) padded: usize,
    count: usize,
    /// Whether a datum's `next` is the address of the regressor `v`, and not of the next features.
    pub(super) tabulated: bool,
    /// All bits set for each feature, and none for the padding.
    pub(super) mask: Aligned,
}

impl DenseRows {
    /// The rows, and the edges with their addresses.
    pub(super) fn with_edges<'a>(
        job: &Job<'_>,
        chain: &'a RankOneChain,
        Form {
            unit,
            shares,
            regressors,
        }: Form,
    ) -> (Self, Edges<'a>) {
        let features = chain.features();
        let padded = features.dimension().next_multiple_of(unit);
        let (edges, first_regressor) = (chain.edges(), (features.rows() + 1) * padded);
        let written =
            regressors && chain.discount() > 0.0 && edges.len() * padded <= MOST_TABULATED;
        let (values, stride) = match overlapping(chain, padded) {
            Some(series) => {
                let mut values = Aligned::zeros(series.len() + 2 * padded);
                values[padded..][..series.len()].copy_from_slice(series);
                (values, 1)
            }
            None => {
                let mut values =
                    Aligned::zeros(first_regressor + usize::from(written) * edges.len() * padded);
                let (rows, regressors) = values.split_at_mut(first_regressor);
                for (index, row) in rows.chunks_mut(padded).skip(1).enumerate() {
                    features.row(index).add_to(1.0, row);
                }
                for (edge, regressor) in regressors.chunks_mut(padded).enumerate() {
                    chain.observation(edge).add_regressor_to(1.0, regressor);
                }
                (values, padded)
            }
        };
        let mut mask = Aligned::zeros(padded);
        mask[..features.dimension()].fill(f64::from_bits(u64::MAX));
        let address = |row: u32| padded + row as usize * stride;
        let addresses = |edge: usize| match address(edges[edge].row) {
            row if written => [row, first_regressor + edge * padded],
            row if chain.discount() == 0.0 => [row, row],
            row => [row, edges[edge].next_row.map_or(0, address)],
        };
        let tabulated = written || chain.discount() == 0.0;
        (
            Self {
                values,
                padded,
                count: features.rows() + 1,
                tabulated,
                mask,
            },
            Edges::new(job, chain, &addresses, shares),
        )
    }

    /// The rows, with the zeros before them.
    #[inline(always)]
    pub(super) fn count(&self) -> usize {
        self.count
    }
}
