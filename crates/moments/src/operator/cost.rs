//! Time and memory, estimated from sizes alone.

use std::collections::HashSet;

use surestep_sa::{EdgeModel, FeatureLayout, FeatureTable};

use super::moment::{BlockShape, Moment};
use super::network::sparse_entries;
use super::quartic;

/// The work that one core does in about a second. Work is counted in vectorised multiply-adds.
pub const WORK_PER_SECOND: f64 = 5e9;

/// The Krylov steps of a usual solve.
const ITERATIONS: f64 = 30.0;
/// What visiting a link costs, in multiply-adds.
const OVERHEAD: f64 = 100.0;
/// A multiply-add through a table of indices costs about this many vectorised ones.
const SCATTERED: f64 = 4.0;
const BASIS_BYTES: usize = 400 << 20;

/// The Krylov vectors kept, for this many unknowns.
pub(super) fn basis_size(unknowns: usize) -> usize {
    (BASIS_BYTES / 8 / unknowns.max(1)).clamp(12, 250)
}

/// What one moment of a model costs, in the work of [`WORK_PER_SECOND`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Cost {
    /// The work of one application of the operator.
    pub apply: f64,
    /// The bytes of one block for each state.
    pub moment_bytes: f64,
    /// The work of a usual linear solve.
    pub solve: f64,
    /// The most bytes that a solve holds.
    pub solve_bytes: f64,
    /// The work of the solver's one factorisation.
    pub setup: f64,
    /// The work of one correction of the average over states.
    pub(super) coarse: f64,
    /// The distinct numbers in one state's block.
    packed: f64,
}

impl Cost {
    /// The estimate for `model`, in time proportional to the model's own size.
    pub fn of(model: &EdgeModel, moment: Moment) -> Self {
        let states = model.chain().kernel().states() as f64;
        let block = moment.length(model.dimension()) as f64;
        let apply = step_work(model, &BlockShape::of(moment, model.dimension()));
        let slow = model.mean().nrows() as f64;
        let lyapunov = |n: f64| (4.0 * n.powi(3), 5.0 * n.powi(3), 20.0 * n * n);
        let (setup, coarse, coarse_numbers) = match moment {
            Moment::Zeroth { .. } => (0.0, block, 0.0),
            Moment::First { .. } => (slow.powi(3) / 8.0, block * slow, slow * slow),
            Moment::Second => lyapunov(slow),
            Moment::Fourth => lyapunov(slow * (slow + 1.0) / 2.0),
        };
        let unknowns = states * moment.packed_length(model.dimension()) as f64;
        let basis = basis_size(unknowns as usize) as f64;
        Self {
            apply,
            moment_bytes: 8.0 * states * block,
            solve: ITERATIONS * (apply + coarse + ITERATIONS * unknowns),
            solve_bytes: 8.0 * (3.0 * states * block + (basis + 5.0) * unknowns + coarse_numbers),
            setup,
            coarse,
            packed: moment.packed_length(model.dimension()) as f64,
        }
    }

    /// The work of factoring an equation on this many [feedback nodes](super::Network::feedback_nodes).
    /// Each further solve of it then takes two applications.
    pub fn factoring(&self, feedback_nodes: usize) -> f64 {
        let unknowns = feedback_nodes as f64 * self.packed;
        unknowns * self.apply + unknowns.powi(3) / 3.0
    }
}

/// The work of one step of blocks of this shape.
pub fn step_work(model: &EdgeModel, shape: &BlockShape) -> f64 {
    let chain = model.chain().kernel();
    let coefficients = model.coefficients();
    let states = chain.states() as f64;
    let edges = chain.edges().len() as f64;
    let d = shape.dimension as f64;
    let draws: usize = chain.restarts().iter().map(|law| law.states().len()).sum();
    let updates = coefficients.edges();
    let terms: f64 = updates.iter().map(|edge| edge.terms.len() as f64).sum();
    let row_entries =
        row_entries(coefficients.directions()) + row_entries(coefficients.regressors());

    // Matrices are applied once for all edges that share them and their target.
    let entries: Vec<f64> = (coefficients.all_matrices().iter())
        .map(|term| {
            sparse_entries(term.matrix.as_ref()).map_or(d * d, |few| SCATTERED * few.len() as f64)
        })
        .collect();
    let mut gathered = 0.0;
    let mut shared = HashSet::new();
    let mut matrix_entries = 0.0;
    for (edge, update) in chain.edges().iter().zip(updates) {
        if !update.matrices.is_empty() {
            gathered += 1.0;
            if shared.insert((edge.to, &update.matrices)) {
                matrix_entries += entries[update.matrices.clone()].iter().sum::<f64>();
            }
        }
    }
    let products = shared.len() as f64;

    let changes = |&(moment, _): &(Moment, usize)| {
        let length = moment.length(shape.dimension) as f64;
        let (per_entry, of_matrices) = match moment {
            Moment::Zeroth { .. } => return 0.0,
            Moment::First { columns } => (columns as f64, matrix_entries * columns as f64),
            Moment::Second => (1.5 * d, matrix_entries * d + 8.0 * products * length),
            Moment::Fourth => {
                let is_mixed = terms > 0.0 && !coefficients.is_rank_one();
                let substitutions = products + if is_mixed { 2.0 * edges } else { 0.0 };
                let of_matrices = substitutions * SCATTERED * d.powi(5);
                let cubics = quartic::count(shape.dimension + 1, 3) as f64;
                (0.5 * SCATTERED * cubics, of_matrices)
            }
        };
        terms * (row_entries * per_entry + OVERHEAD)
            + gathered * length
            + of_matrices
            + 5.0 * OVERHEAD * products
    };
    let passes = 2.0 * states + edges.min(states * states) + draws as f64;
    let visits = OVERHEAD * if terms == 0.0 { 1.0 } else { 0.2 };
    shape.moments.iter().map(changes).sum::<f64>() + passes * shape.length as f64 + edges * visits
}

/// The mean number of entries of a row, with a scattered one counted twice.
fn row_entries(table: &FeatureTable) -> f64 {
    match table.layout() {
        FeatureLayout::OneHot => 2.0,
        FeatureLayout::Dense { .. } => table.dimension() as f64,
        FeatureLayout::Sparse { values, .. } => {
            2.0 * values.len() as f64 / table.rows().max(1) as f64
        }
    }
}
