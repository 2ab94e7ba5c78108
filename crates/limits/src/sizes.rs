//! How large the updates are, and what one costs.

use surestep_linalg::{Matrix, norm};
use surestep_markov::{Target, stream};
use surestep_particles::{Factors, Subchain};
use surestep_sa::{FeatureLayout, FeatureTable, Source, Update};

/// `‖u‖²` of every row, in one pass over the stored numbers.
pub(crate) fn squared_norms(features: &FeatureTable) -> Vec<f64> {
    let FeatureLayout::Dense { values, stride: 1 } = features.layout() else {
        let rows = 0..features.rows();
        return rows.map(|row| features.row(row).squared_norm()).collect();
    };
    // A window is the end of one block and the start of the next. A running sum would subtract, and
    // lose a quiet window after a loud one.
    let taps = features.dimension();
    let mut norms = vec![0.0; values.len()];
    for start in (0..features.rows()).step_by(taps) {
        let mut sum = 0.0;
        for row in (start..start + taps).rev() {
            sum += values[row] * values[row];
            norms[row] = sum;
        }
        sum = 0.0;
        for row in start + 1..features.rows().min(start + taps) {
            sum += values[row + taps - 1].powi(2);
            norms[row] += sum;
        }
    }
    norms.truncate(features.rows());
    norms
}

/// The largest entry in size, which unlike a norm cannot overflow.
pub(crate) fn largest_entry(matrix: &Matrix) -> f64 {
    matrix.norm_max()
}

/// Gives, for a count, the states with the largest updates that have about that many links in all.
///
/// A state counts as nearly as large as its neighbours, so that a loud passage of a recording is
/// chosen whole.
pub(crate) fn states_with_largest_updates(source: &Source) -> Option<impl Fn(f64) -> Subchain> {
    const INHERITED: f64 = 0.98;
    let chain = source.finite_chain()?;
    let kernel = chain.kernel();
    let mut sizes = vec![0.0; kernel.states()];
    match source {
        Source::Dense(source) => sizes = source.matrices().iter().map(largest_entry).collect(),
        Source::RankOne(source) => {
            let norms = squared_norms(source.features());
            for (edge, datum) in kernel.edges().iter().zip(source.edges()) {
                let size = datum.weight * norms[datum.row as usize];
                sizes[edge.from] = size.max(sizes[edge.from]);
            }
        }
        _ => {}
    }
    for (size, &is_reached) in sizes.iter_mut().zip(chain.reachable()) {
        *size *= f64::from(is_reached);
    }
    for edge in kernel.edges().iter().chain(kernel.edges().iter().rev()) {
        if let Target::State(to) = edge.to {
            let shared = INHERITED * sizes[edge.from].max(sizes[to]);
            [edge.from, to]
                .into_iter()
                .for_each(|x| sizes[x] = shared.max(sizes[x]));
        }
    }
    let draws: usize = kernel.restarts().iter().map(|law| law.states().len()).sum();
    let degree = (kernel.edges().len() + draws) as f64 / kernel.states() as f64;
    Some(move |count: f64| {
        let by_size = |a: &usize, b: &usize| sizes[*b].total_cmp(&sizes[*a]).then(a.cmp(b));
        let mut order: Vec<usize> = (0..kernel.states()).collect();
        let rank = ((count / degree) as usize).min(order.len() - 1);
        let last = *order.select_nth_unstable_by(rank, by_size).1;
        Subchain::new(chain, |state| by_size(&state, &last).is_le())
    })
}

/// The inverse of the typical `‖Ā‖`: a step of about the size of a limit.
pub(crate) fn typical_step(source: &Source, seed: u64) -> f64 {
    const DRAWS: usize = 200;
    let rng = &mut stream(seed, u64::MAX);
    let mut path = source.path(rng);
    let mut regressor = vec![0.0; source.dimension()];
    let sizes = (0..DRAWS).map(|_| match path.advance(rng) {
        Update::Dense { matrix, .. } => largest_entry(matrix),
        Update::RankOne {
            direction,
            observation,
        } => {
            regressor.fill(0.0);
            observation.add_regressor_to(observation.weight, &mut regressor);
            direction.squared_norm().sqrt() * norm(&regressor)
        }
    });
    let step = DRAWS as f64 / sizes.sum::<f64>();
    if step.is_normal() { step } else { 1.0 }
}

/// The work of drawing one datum and applying its update to a vector.
pub(crate) fn update_work(source: &Source) -> f64 {
    let d = source.dimension() as f64;
    rule_work(source)
        + match source.data() {
            Source::Dense(_) => 150.0 + d * (20.0 + d),
            Source::RankOne(source) => {
                let features = source.features();
                let trace = f64::from(!source.trace().is_none()) * (100.0 + 4.0 * d);
                let row = match features.layout() {
                    FeatureLayout::OneHot => 0.0,
                    FeatureLayout::Dense { .. } => 4.0 * d,
                    FeatureLayout::Sparse { values, .. } => {
                        10.0 * values.len() as f64 / features.rows() as f64
                    }
                };
                130.0 + trace + row
            }
            Source::Signal(_) => 400.0 + 6.0 * d,
            data if data.sampler().complex_equaliser().is_some() => 400.0 + 6.0 * d,
            _ => 600.0 + 30.0 * d,
        }
}

/// The numbers that one path holds: all that the algorithm learns, and its memory.
pub(crate) fn state_size(source: &Source) -> f64 {
    let factors = Factors::new(source);
    (factors.dimension() + factors.memory_size()) as f64
}

/// The work that a rule adds to a step of its data.
pub(crate) fn rule_work(source: &Source) -> f64 {
    (source.rule()).map_or(0.0, |rule| 100.0 + 3.0 * rule.program().work())
}
