//! The largest entries of `Ā` and `b̄` on a finite chain, in the basis of the recurrent span.

use surestep_linalg::apply;
use surestep_markov::Target;
use surestep_sa::source::{DenseChain, RankOneChain};
use surestep_sa::{Row, Span};

/// Bounds on the size of every entry of `Ā` and of `b̄`.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct LargestEntries {
    pub matrix: f64,
    pub vector: f64,
}

/// `frozen` is the part of `θ` outside the span. It never moves, so `Ā·frozen` belongs to `b̄`.
pub(super) fn of_dense(
    source: &DenseChain,
    states: &[bool],
    span: &Span,
    frozen: &[f64],
) -> LargestEntries {
    let size = span.recurrent();
    let mut largest = LargestEntries::default();
    for state in (0..states.len()).filter(|&state| states[state]) {
        let matrix = source.matrices()[state].as_ref();
        let mut vector = source.vectors()[state].clone();
        Row::Dense(&apply(matrix, frozen)).add_to(-1.0, &mut vector);
        let projected = span.project_matrix(matrix);
        let entries = (0..size).flat_map(|j| &projected.col_as_slice(j)[..size]);
        largest.matrix = entries.fold(largest.matrix, |largest, entry| largest.max(entry.abs()));
        let vector = &span.project(&vector)[..size];
        largest.vector = largest.vector.max(largest_entry(Row::Dense(vector)));
    }
    largest
}

/// The same for a trace of `length` terms, without listing its windows.
pub(super) fn of_rank_one(
    source: &RankOneChain,
    length: usize,
    states: &[bool],
    span: &Span,
    frozen: &[f64],
) -> LargestEntries {
    // In a rotated basis only the Euclidean length bounds a coordinate.
    let size = |row: Row<'_>| match span.coordinates() {
        Some(_) => largest_entry(row),
        None => row.squared_norm().sqrt(),
    };
    let edges = source.chain().kernel().edges();
    let taken: Vec<(usize, f64)> = (0..edges.len())
        .filter(|&index| states[edges[index].from] && edges[index].probability > 0.0)
        .map(|index| (index, size(source.observation(index).features)))
        .collect();

    // By state, the largest trace that any path of up to `length − 1` steps can carry there.
    let mut carried = vec![0.0; states.len()];
    for _ in 1..length {
        let mut longer = vec![0.0f64; states.len()];
        for &(index, features) in &taken {
            if let Target::State(to) = edges[index].to {
                let factor = source.trace().decay() * source.edges()[index].weight;
                longer[to] = longer[to].max(factor * (carried[edges[index].from] + features));
            }
        }
        if std::mem::replace(&mut carried, longer) == carried {
            break;
        }
    }

    let mut largest = LargestEntries::default();
    let mut regressor = vec![0.0; frozen.len()];
    for &(index, features) in &taken {
        let seen = source.observation(index);
        let direction = seen.weight * (carried[edges[index].from] + features);
        regressor.fill(0.0);
        seen.add_regressor_to(1.0, &mut regressor);
        largest.matrix = largest.matrix.max(direction * size(Row::Dense(&regressor)));
        largest.vector = largest
            .vector
            .max(direction * (seen.reward - seen.regressor_dot(frozen)).abs());
    }
    largest
}

fn largest_entry(row: Row<'_>) -> f64 {
    let mut largest = 0.0f64;
    row.for_each(|_, value| largest = largest.max(value.abs()));
    largest
}
