//! The blocks of coordinates that lose stability by themselves.
//!
//! In a corridor the error of one state feeds that of the state before it, and not the other way. A
//! stable step can then magnify the error by more than `f64` resolves before it decays, and a solver
//! mistakes that for growth. Two changes leave every limit as it is, and remove the magnification.
//! They are those that precede an eigenvalue solver (Parlett and Reinsch, 1969).
//!
//! - Ordered by the strongly connected components of their couplings, all updates are block triangular.
//!   A moment of their product grows as fast as that of its worst diagonal block, so the rest is dropped.
//! - Within a block the coordinates are scaled, until each feeds the others as much as it is fed.

use std::borrow::Cow;
use std::collections::HashMap;

use surestep_linalg::{MatRef, Matrix, components};
use surestep_markov::{Distribution, Edge, FiniteChain, Target};
use surestep_sa::model::{Coefficients, EdgeTerms, MatrixTerm, ModelParts, RankOneTerm};
use surestep_sa::source::StartedChain;
use surestep_sa::{EdgeModel, FeatureTable, Row, Span};

use crate::Error;

/// Scales that lie within this power of two of each other are not worth a change of coordinates.
const LEAST_SPREAD: f64 = 6.0;
/// The couplings that balancing may visit.
const BALANCING_VISITS: usize = 20_000_000;
/// The edges that the models of all blocks may hold together.
const MOST_EDGES: usize = 2_000_000;

/// A model in coordinates in which rounding does not hide its limits. Its errors mean nothing there.
pub struct Blocks<'m> {
    model: &'m EdgeModel,
    /// The coordinates of each block, ascending.
    members: Vec<Vec<usize>>,
    /// By coordinate, its block and the binary logarithm of its unit.
    labels: Vec<usize>,
    exponents: Vec<i32>,
    /// By rank-one term, the block that it both reads and changes. There is at most one.
    term_labels: Vec<Option<usize>>,
}

impl<'m> Blocks<'m> {
    /// Finds the blocks and the scales.
    pub fn of(model: &'m EdgeModel) -> Self {
        let d = model.dimension();
        let mut blocks = Self {
            model,
            members: vec![(0..d).collect()],
            labels: vec![0; d],
            exponents: vec![0; d],
            term_labels: Vec::new(),
        };
        let Some(couplings) = couplings(model) else {
            return blocks;
        };
        blocks.members = components(couplings.as_ref());
        for (label, members) in blocks.members.iter().enumerate() {
            for (&coordinate, exponent) in members.iter().zip(balance(&couplings, members)) {
                blocks.labels[coordinate] = label;
                blocks.exponents[coordinate] = exponent;
            }
        }
        let coefficients = model.coefficients();
        let label = |term: &RankOneTerm| {
            let labels = |row| entries(row).into_iter().map(|(i, _)| blocks.labels[i]);
            let changed: Vec<usize> = labels(coefficients.direction(term)).collect();
            let shared = labels(coefficients.regressor(term)).find(|read| changed.contains(read));
            shared.filter(|_| term.weight != 0.0)
        };
        blocks.term_labels = coefficients.all_terms().iter().map(label).collect();
        blocks
    }

    /// Whether the model is one block, in coordinates that need no scaling.
    pub fn is_unchanged(&self) -> bool {
        self.members.len() == 1 && self.exponents.iter().all(|&exponent| exponent == 0)
    }

    /// One model of all blocks side by side, with the same limits and rates of growth.
    pub fn together(&self) -> Result<Cow<'m, EdgeModel>, Error> {
        if self.is_unchanged() {
            return Ok(Cow::Borrowed(self.model));
        }
        let all: Vec<usize> = (0..self.model.dimension()).collect();
        Ok(Cow::Owned(self.restricted(&all, false)?))
    }

    /// Smaller models, of which the least limit of an even moment is the model's. They leave out steps
    /// that change nothing, so their rates of growth and their limits of the mean are not the model's.
    pub fn apart(&self) -> Result<Vec<Cow<'m, EdgeModel>>, Error> {
        let model = self.model;
        // A block that only transient states change, or that has no slow coordinate, has no mean
        // matrix of its own, and is joined to the first block.
        let stands_alone = |members: &Vec<usize>| members[0] < model.mean().nrows();
        let is_closed = !model.chain().recurrent().contains(&false);
        if self.members.len() == 1 || !is_closed {
            return Ok(vec![self.together()?]);
        }
        let (mut groups, rest): (Vec<_>, Vec<_>) =
            self.members.iter().cloned().partition(stands_alone);
        groups[0].extend(rest.into_iter().flatten());
        groups[0].sort_unstable();
        let mut parts = Vec::new();
        let mut edges = 0;
        for coordinates in &groups {
            let part = self.restricted(coordinates, true)?;
            edges += part.coefficients().edges().len();
            if edges > MOST_EDGES {
                return Ok(vec![self.together()?]);
            }
            parts.push(Cow::Owned(part));
        }
        Ok(parts)
    }

    /// The model of some whole blocks, whose `coordinates` ascend.
    fn restricted(
        &self,
        coordinates: &[usize],
        skips_idle_states: bool,
    ) -> Result<EdgeModel, Error> {
        let model = self.model;
        let whole = model.coefficients();
        let size = coordinates.len();
        let mut is_kept = vec![false; self.members.len()];
        coordinates
            .iter()
            .for_each(|&i| is_kept[self.labels[i]] = true);
        let label_of = |term: usize| self.term_labels[term].filter(|&label| is_kept[label]);
        let matrices: Vec<MatrixTerm> = (whole.all_matrices().iter())
            .map(|term| MatrixTerm {
                matrix: self.submatrix(term.matrix.as_ref(), coordinates),
                offset: vec![0.0; size],
                power: term.power,
            })
            .collect();
        let is_acting: Vec<bool> = matrices
            .iter()
            .map(|term| term.matrix.norm_max() > 0.0)
            .collect();
        let acts = |edge: usize| {
            let own = &whole.edges()[edge];
            is_acting[own.matrices.clone()].contains(&true)
                || own.terms.clone().any(|term| label_of(term).is_some())
        };
        let shortened = skips_idle_states.then(|| without_idle_states(model.chain(), acts));
        let (chain, kept_edges) = (shortened.transpose()?.flatten())
            .unwrap_or_else(|| (model.chain().clone(), (0..whole.edges().len()).collect()));

        let mut directions = ScaledRows::new(self, whole.directions(), coordinates, -1);
        let mut regressors = ScaledRows::new(self, whole.regressors(), coordinates, 1);
        let mut terms = Vec::new();
        let mut ranges = HashMap::new();
        let mut edges = Vec::new();
        for &edge in &kept_edges {
            let own = &whole.edges()[edge];
            let range = ranges.entry(own.terms.clone()).or_insert_with(|| {
                for index in own.terms.clone() {
                    let term = whole.all_terms()[index];
                    let (direction, down) = directions.number(term.direction, label_of(index));
                    let (regressor, up) = regressors.number(term.regressor, label_of(index));
                    terms.push(RankOneTerm {
                        direction,
                        regressor,
                        weight: label_of(index).map_or(0.0, |_| term.weight * 2f64.powi(down + up)),
                        residual: 0.0,
                        power: term.power,
                    });
                }
                terms.len() - own.terms.len()..terms.len()
            });
            edges.push(EdgeTerms {
                matrices: own.matrices.clone(),
                terms: range.clone(),
            });
        }
        let count_below = |end: usize| coordinates.partition_point(|&i| i < end);
        let slow = &coordinates[..count_below(model.mean().nrows())];
        // Where idle steps are left out, the others are a larger share of all.
        let share: f64 = kept_edges
            .iter()
            .map(|&edge| model.chain().edge_share(edge))
            .sum();
        let mean = self.submatrix(model.mean(), slow);
        Ok(EdgeModel::from_parts(ModelParts {
            chain,
            coefficients: Coefficients::new(
                directions.finish()?,
                regressors.finish()?,
                matrices,
                terms,
                edges,
            )?
            .into(),
            span: Span::full(slow.len()),
            mean: surestep_linalg::scaled(share.recip(), mean.as_ref()),
            recurrent_dimension: count_below(model.recurrent_dimension()),
            initial_error: vec![0.0; size],
            prediction_loss: None,
            outputs: None,
        })?)
    }

    fn submatrix(&self, matrix: MatRef<'_, f64>, coordinates: &[usize]) -> Matrix {
        Matrix::from_fn(coordinates.len(), coordinates.len(), |row, column| {
            let [i, j] = [coordinates[row], coordinates[column]];
            match matrix[(i, j)] {
                entry if entry == 0.0 || self.labels[i] != self.labels[j] => 0.0,
                entry => entry * 2f64.powi(self.exponents[j] - self.exponents[i]),
            }
        })
    }
}

/// The rows of a table within single blocks, in the new coordinates, numbered as they come.
struct ScaledRows<'a> {
    blocks: &'a Blocks<'a>,
    table: &'a FeatureTable,
    coordinates: &'a [usize],
    /// The power of its coordinate's unit that an entry is multiplied by.
    sign: i32,
    numbers: HashMap<Option<(usize, usize)>, (usize, i32)>,
    values: Vec<f64>,
}

impl<'a> ScaledRows<'a> {
    fn new(
        blocks: &'a Blocks<'a>,
        table: &'a FeatureTable,
        coordinates: &'a [usize],
        sign: i32,
    ) -> Self {
        Self {
            blocks,
            table,
            coordinates,
            sign,
            numbers: HashMap::new(),
            values: Vec::new(),
        }
    }

    /// The number of a row's part in a block, or of a zero row, and a power of two that was taken out
    /// of it. The units of a long block span more than `f64` does.
    fn number(&mut self, row: usize, label: Option<usize>) -> (usize, i32) {
        let key = label.map(|label| (row, label));
        *self.numbers.entry(key).or_insert_with(|| {
            let mut inside = entries(self.table.row(row));
            inside.retain(|&(i, _)| Some(self.blocks.labels[i]) == label);
            let exponent = |i: usize| self.sign * self.blocks.exponents[i];
            let common = inside.iter().map(|&(i, _)| exponent(i)).max().unwrap_or(0);
            let first = self.values.len();
            self.values.resize(first + self.coordinates.len(), 0.0);
            for (i, value) in inside {
                let place = self.coordinates.partition_point(|&other| other < i);
                self.values[first + place] = value * 2f64.powi(exponent(i) - common);
            }
            (first / self.coordinates.len(), common)
        })
    }

    fn finish(self) -> Result<FeatureTable, surestep_sa::Error> {
        FeatureTable::from_rows(self.coordinates.len(), self.values)
    }
}

/// The entries that are not zero.
fn entries(row: Row<'_>) -> Vec<(usize, f64)> {
    let mut entries = Vec::new();
    row.for_each(|i, value| entries.extend((value != 0.0).then_some((i, value))));
    entries
}

/// The mean square of what the coordinate `j` adds to `i` in a step, at `(i, j)`. It is `None` once one
/// term couples all coordinates, as on dense features, for which the sum would be costly and of no use.
fn couplings(model: &EdgeModel) -> Option<Matrix> {
    let d = model.dimension();
    let coefficients = model.coefficients();
    let chain = model.chain();
    let mut matrix_shares = vec![0.0; coefficients.all_matrices().len()];
    let mut term_shares = vec![0.0; coefficients.all_terms().len()];
    for (index, edge) in chain.kernel().edges().iter().enumerate() {
        let share = match chain.recurrent()[edge.from] {
            true => chain.edge_share(index),
            false => edge.probability / chain.kernel().states() as f64,
        };
        let EdgeTerms { matrices, terms } = coefficients.edges()[index].clone();
        matrices.for_each(|matrix| matrix_shares[matrix] += share);
        terms.for_each(|term| term_shares[term] += share);
    }
    let mut sum = Matrix::zeros(d, d);
    // However rare a coupling is, it joins its two coordinates.
    let mut add = |i: usize, j: usize, share: f64, entry: f64| {
        sum[(i, j)] += f64::from(entry != 0.0) * (share * entry * entry).clamp(1e-150, 1e150);
    };
    for (term, &share) in coefficients.all_terms().iter().zip(&term_shares) {
        let [changed, read] =
            [coefficients.direction(term), coefficients.regressor(term)].map(entries);
        if term.weight != 0.0 && changed.len() + read.len() == 2 * d {
            return None;
        }
        for &(j, v) in &read {
            changed
                .iter()
                .for_each(|&(i, z)| add(i, j, share, term.weight * z * v));
        }
    }
    for (term, &share) in coefficients.all_matrices().iter().zip(&matrix_shares) {
        for j in 0..d {
            (0..d).for_each(|i| add(i, j, share, term.matrix[(i, j)]));
        }
    }
    Some(sum)
}

/// The binary logarithm of the unit of each of the `members` of a block, by Osborne's iteration.
fn balance(couplings: &Matrix, members: &[usize]) -> Vec<i32> {
    let size = members.len();
    // For each member, its neighbours, each with the coupling from it and the coupling to it.
    let neighbours: Vec<Vec<(usize, f64, f64)>> = (members.iter())
        .map(|&i| {
            let pairs =
                (0..size).map(|k| (k, couplings[(i, members[k])], couplings[(members[k], i)]));
            pairs
                .filter(|&(k, fed, feeds)| members[k] != i && fed + feeds > 0.0)
                .collect()
        })
        .collect();
    let visits = neighbours.iter().map(Vec::len).sum::<usize>();
    let mut logarithms = vec![0.0f64; size];
    // Along a path of couplings the iteration converges as slowly as diffusion, and over-relaxation
    // speeds it up.
    let relaxation = 2.0 / (1.0 + 6.0 / size as f64).min(2.0);
    let affordable = BALANCING_VISITS.checked_div(visits).unwrap_or(0);
    for _ in 0..affordable.min(20 * size) {
        let mut largest: f64 = 0.0;
        for (own, neighbours) in neighbours.iter().enumerate() {
            let mut inflow = 0.0;
            let mut outflow = 0.0;
            for &(other, fed, feeds) in neighbours {
                let ratio = (2.0 * (logarithms[other] - logarithms[own]))
                    .clamp(-500.0, 500.0)
                    .exp2();
                inflow += fed * ratio;
                outflow += feeds / ratio;
            }
            let change = 0.25 * (inflow.log2() - outflow.log2());
            logarithms[own] += relaxation * change;
            largest = largest.max(change.abs());
        }
        if largest < 0.1 / (size * size) as f64 {
            break;
        }
    }
    let least = logarithms.iter().copied().fold(f64::INFINITY, f64::min);
    let is_spread = logarithms
        .iter()
        .any(|logarithm| logarithm - least > LEAST_SPREAD);
    let exponent = |logarithm: &f64| i32::from(is_spread) * (logarithm - least).round() as i32;
    logarithms.iter().map(exponent).collect()
}

/// The chain on the states from which some edge `acts`, with the indices of their edges, if those states
/// are always entered at the same one. Every exit then leads there at once.
fn without_idle_states(
    chain: &StartedChain,
    acts: impl Fn(usize) -> bool,
) -> Result<Option<(StartedChain, Vec<usize>)>, Error> {
    let kernel = chain.kernel();
    let mut is_active = vec![false; kernel.states()];
    for (index, edge) in kernel.edges().iter().enumerate() {
        is_active[edge.from] |= acts(index);
    }
    let from_idle = kernel.edges().iter().filter_map(|edge| match edge.to {
        Target::State(to) if !is_active[edge.from] => Some(to),
        _ => None,
    });
    let from_restarts = kernel.restarts().iter().flat_map(Distribution::states);
    let mut entries = from_idle
        .chain(from_restarts.copied())
        .filter(|&to| is_active[to]);
    let entry = match entries.next() {
        Some(first) if entries.all(|other| other == first) => first,
        _ => return Ok(None),
    };
    let states: Vec<usize> = (0..kernel.states()).filter(|&x| is_active[x]).collect();
    let place = |state: usize| states.partition_point(|&other| other < state);
    let kept: Vec<usize> = (0..kernel.edges().len())
        .filter(|&edge| is_active[kernel.edges()[edge].from])
        .collect();
    let moved = |&index: &usize| {
        let edge = kernel.edges()[index];
        Edge {
            from: place(edge.from),
            to: Target::State(match edge.to {
                Target::State(to) if is_active[to] => place(to),
                _ => place(entry),
            }),
            ..edge
        }
    };
    let shorter = FiniteChain::new(states.len(), kept.iter().map(moved).collect(), Vec::new())?;
    let shares = states.iter().map(|&state| chain.stationary()[state]);
    let total: f64 = shares.clone().sum();
    if !total.is_normal() {
        return Ok(None);
    }
    let stationary = shares.map(|share| share / total).collect();
    let start = Distribution::point(place(entry));
    let shorter = StartedChain::with_stationary(shorter, start, stationary);
    Ok(Some((shorter, kept)))
}
