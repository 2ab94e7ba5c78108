//! Time and memory, estimated from sizes alone.

use surestep_sa::model::Coefficients;
use surestep_sa::{EdgeModel, FeatureLayout, FeatureTable};

use super::solver::basis_size;
use super::{Moment, quartic};

/// The Krylov steps of a usual solve.
const ITERATIONS: f64 = 30.0;
/// What visiting a link costs, in multiply-adds.
const OVERHEAD: f64 = 100.0;
/// A multiply-add through a table of indices costs about this many vectorised ones.
const SCATTERED: f64 = 4.0;

/// What one moment of a model costs. Work is in vectorised multiply-adds, of which a core does
/// some 5·10⁹ a second.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Cost {
    /// The work of one application of the operator.
    pub apply: f64,
    /// The bytes of one family.
    pub family_bytes: f64,
    /// The work of a usual linear solve.
    pub solve: f64,
    /// The most bytes that a solve holds.
    pub solve_bytes: f64,
    /// The work of the solver's one factorisation.
    pub setup: f64,
    /// The work of one correction of the average over states.
    pub(super) coarse: f64,
}

impl Cost {
    /// The estimate for `model`. It allocates nothing.
    pub fn of(model: &EdgeModel, moment: Moment) -> Self {
        let chain = model.chain().kernel();
        let (states, edges) = (chain.states() as f64, chain.edges().len() as f64);
        let draws: usize = chain.restarts().iter().map(|law| law.states().len()).sum();
        let (size, d) = (model.dimension(), model.dimension() as f64);
        let (block, packed) = match moment {
            Moment::First { columns } => (d * columns as f64, d * columns as f64),
            Moment::Second => (d * d, d * (d + 1.0) / 2.0),
            Moment::Fourth => (
                quartic::count(size, 4) as f64,
                quartic::count(size, 4) as f64,
            ),
        };
        let terms = match model.coefficients() {
            Coefficients::Dense { matrices, .. } => {
                let product = match moment {
                    Moment::First { .. } => block * d,
                    Moment::Second => block * (d + 4.0),
                    Moment::Fourth => SCATTERED * d.powi(5),
                };
                edges * block + matrices.len() as f64 * (product + 5.0 * OVERHEAD)
            }
            Coefficients::RankOne {
                directions,
                regressors,
                ..
            } => {
                let entries = row_entries(directions) + row_entries(regressors);
                let rows = match moment {
                    Moment::First { .. } => block / d,
                    Moment::Second => 1.5 * d,
                    Moment::Fourth => 0.5 * SCATTERED * quartic::count(size + 1, 3) as f64,
                };
                edges * entries * rows
            }
        };
        let passes = 2.0 * states + edges.min(states * states) + draws as f64;
        let apply = terms + passes * block + edges * OVERHEAD;
        let order = if moment == Moment::Fourth {
            d * (d + 1.0) / 2.0
        } else {
            d
        };
        let (setup, coarse, coarse_numbers) = match moment {
            Moment::First { .. } => (d.powi(3) / 8.0, block * d, d * d),
            _ => (
                4.0 * order.powi(3),
                5.0 * order.powi(3),
                20.0 * order * order,
            ),
        };
        let unknowns = states * packed;
        let basis = basis_size(unknowns as usize) as f64;
        Self {
            apply,
            family_bytes: 8.0 * states * block,
            solve: ITERATIONS * (apply + coarse + ITERATIONS * unknowns),
            solve_bytes: 8.0 * (3.0 * states * block + (basis + 5.0) * unknowns + coarse_numbers),
            setup,
            coarse,
        }
    }
}

/// The mean number of entries of a row, with a scattered one counted twice.
fn row_entries(table: &FeatureTable) -> f64 {
    match table.layout() {
        FeatureLayout::OneHot => 2.0,
        FeatureLayout::Dense { .. } => table.dimension() as f64,
        FeatureLayout::Sparse { values, .. } => 2.0 * values.len() as f64 / table.rows() as f64,
    }
}
