//! Directions that only rare updates touch.
//!
//! The error in such a direction waits unchanged from one visit to the next. It can grow at every
//! visit, and yet too slowly for any simulation to see.

use surestep_linalg::{Lu, Matrix, product, trace};
use surestep_markov::{Distribution, Edge, FiniteChain, Target};
use surestep_sa::source::{DenseChain, RankOneChain, RankOneEdge, StartedChain};
use surestep_sa::{FeatureTable, Lsa, Row, Source};

use crate::budget::Budget;

/// An update is rare for a coordinate if its gain there is this many times the mean gain.
const RARE: f64 = 200.0;
/// The numbers that the features of the rare states may hold.
const LARGEST: usize = 1 << 22;

/// About the number of steps between the rarest updates that matter, or infinity if that is too
/// costly to find. The influence of an update is `tr(A⁻¹Ā)`, whose mean is 1 for each direction, so
/// an update that alone teaches a direction comes once in that many steps.
pub(crate) fn longest_wait(lsa: &Lsa, budget: &Budget) -> f64 {
    let Some(mut influences) = shares_and_influences(lsa, budget) else {
        return f64::INFINITY;
    };
    influences.sort_unstable_by(|a, b| b.1.total_cmp(&a.1));
    let mut total = 0.0;
    let decisive = influences.into_iter().find(|(share, influence)| {
        total += share * influence;
        total > 0.1
    });
    decisive.map_or(0.0, |(_, influence)| influence)
}

/// The probability of each update, and the size of its influence.
fn shares_and_influences(lsa: &Lsa, budget: &Budget) -> Option<Vec<(f64, f64)>> {
    let afford = |edges: usize, d: usize| {
        let work = (edges + d) * d * (2 * lsa.dimension() + 100);
        budget.try_spend(work as f64).then_some(())
    };
    // Only the data decide which directions are rare, so a rule is replaced by plain TD or LMS.
    if let Some(rule) = lsa.source().rule() {
        afford(rule.chain()?.edges().len(), lsa.dimension())?;
        return shares_and_influences(&Lsa::finite(rule.data().clone(), None).ok()?, budget);
    }
    let span = lsa.span();
    let d = span.recurrent();
    let chain = lsa.source().finite_chain()?;
    let edges = chain.kernel().edges().len();
    afford(edges, d)?;
    let inverse = Lu::new(lsa.span_mean().ok()?).ok()?.inverse();
    match lsa.source() {
        Source::Dense(source) => {
            let influence = |matrix: &Matrix| {
                let matrix = span.project_matrix(matrix.as_ref());
                trace(product(inverse.as_ref(), matrix.get(..d, ..d)).as_ref()).abs()
            };
            let influences = source.matrices().iter().map(influence);
            Some(chain.stationary().iter().copied().zip(influences).collect())
        }
        Source::RankOne(source) => {
            let of_edge = |edge: usize| {
                let seen = source.observation(edge);
                let features = span.project(&seen.features.to_vec(lsa.dimension()));
                let mut solved = vec![0.0; d];
                for j in (0..d).filter(|&j| features[j] != 0.0) {
                    Row::Dense(inverse.col_as_slice(j)).add_to(features[j], &mut solved);
                }
                let influence = seen.weight * seen.regressor_dot(&span.lift(&solved));
                (chain.edge_share(edge), influence.abs())
            };
            Some((0..edges).map(of_edge).collect())
        }
        _ => None,
    }
}

/// The problem of the rare coordinates alone, without the time between their visits.
///
/// Its limits are estimates, as it leaves out what the other coordinates do during a visit.
pub(crate) fn without_waits(source: &Source) -> Option<Source> {
    let chain = source.finite_chain()?;
    let kernel = chain.kernel();
    // Calls `visit` with each edge's state and share, and each coordinate with its own gain.
    let for_each_gain = |visit: &mut dyn FnMut(usize, f64, usize, f64)| match source {
        Source::Dense(source) => {
            for (state, (matrix, &share)) in
                source.matrices().iter().zip(chain.stationary()).enumerate()
            {
                (0..matrix.nrows()).for_each(|i| visit(state, share, i, matrix[(i, i)].abs()));
            }
        }
        Source::RankOne(source) => {
            for (index, (edge, datum)) in kernel.edges().iter().zip(source.edges()).enumerate() {
                let share = chain.edge_share(index);
                let row = source.features().row(datum.row as usize);
                row.for_each(|i, value| visit(edge.from, share, i, datum.weight * value * value));
            }
        }
        _ => {}
    };
    let d = source.dimension();
    let mut means = vec![0.0; d];
    for_each_gain(&mut |_, share, i, gain| means[i] += share * gain);
    let mut rare_parts = vec![0.0; d];
    for_each_gain(&mut |_, share, i, gain| {
        rare_parts[i] += f64::from(gain > RARE * means[i]) * share * gain
    });
    let is_rare = |i: usize| rare_parts[i] > 0.9 * means[i];
    let coordinates: Vec<usize> = (0..d).filter(|&i| is_rare(i)).collect();
    if coordinates.is_empty() || coordinates.len() == d {
        return None;
    }
    let mut is_kept = vec![false; kernel.states()];
    for_each_gain(&mut |state, share, i, gain| {
        is_kept[state] |= share > 0.0 && is_rare(i) && gain > means[i]
    });
    let states: Vec<usize> = (0..kernel.states())
        .filter(|&state| is_kept[state])
        .collect();
    if 3 * states.len() * coordinates.len() > LARGEST {
        return None;
    }

    // Every exit leads at once to the next entry, which is as likely as it is in the long run.
    let mut entries: Vec<f64> = states
        .iter()
        .map(|&state| chain.stationary()[state])
        .collect();
    let mut edges = Vec::new();
    let mut kept_edges = Vec::new();
    for (from, &state) in states.iter().enumerate() {
        for index in kernel.edges_from(state).iter().map(|&index| index as usize) {
            let edge = kernel.edges()[index];
            let inside = match edge.to {
                Target::State(to) => states.binary_search(&to).ok(),
                Target::Restart(_) => None,
            };
            inside
                .into_iter()
                .for_each(|to| entries[to] -= chain.edge_share(index));
            let to = inside.map_or(Target::Restart(0), Target::State);
            edges.push(Edge { from, to, ..edge });
            kept_edges.push(index);
        }
    }
    let entry = Distribution::new(entries.iter().map(|share| share.max(0.0)).enumerate()).ok()?;
    let total: f64 = states.iter().map(|&state| chain.stationary()[state]).sum();
    let stationary = states
        .iter()
        .map(|&state| chain.stationary()[state] / total)
        .collect();
    let kernel = FiniteChain::new(states.len(), edges, vec![entry.clone()]).ok()?;
    let chain = StartedChain::with_stationary(kernel, entry, stationary);
    let size = coordinates.len();
    Some(match source {
        Source::Dense(source) => {
            let block = |&state: &usize| {
                let matrix = &source.matrices()[state];
                Matrix::from_fn(size, size, |i, j| matrix[(coordinates[i], coordinates[j])])
            };
            let vectors = vec![vec![0.0; size]; states.len()];
            DenseChain::new(chain, states.iter().map(block).collect(), vectors)
                .ok()?
                .into()
        }
        Source::RankOne(source) => {
            let mut data: Vec<RankOneEdge> = kept_edges
                .iter()
                .map(|&edge| source.edges()[edge])
                .collect();
            let mut rows: Vec<u32> = data
                .iter()
                .flat_map(|datum| datum.next_row.into_iter().chain([datum.row]))
                .collect();
            rows.sort_unstable();
            rows.dedup();
            let renumbered = |row: u32| rows.partition_point(|&known| known < row) as u32;
            for datum in &mut data {
                datum.row = renumbered(datum.row);
                datum.next_row = datum.next_row.map(renumbered);
            }
            let mut values = vec![0.0; rows.len() * size];
            for (&row, out) in rows.iter().zip(values.chunks_exact_mut(size)) {
                let row = source.features().row(row as usize);
                row.for_each(|i, value| {
                    coordinates
                        .binary_search(&i)
                        .into_iter()
                        .for_each(|place| out[place] = value)
                });
            }
            let features = FeatureTable::from_rows(size, values).ok()?;
            RankOneChain::new(chain, data, features, source.discount(), source.trace())
                .ok()?
                .into()
        }
        _ => return None,
    })
}
