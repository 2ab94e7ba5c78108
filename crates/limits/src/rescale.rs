//! Features of very different sizes.
//!
//! A feature `c` times smaller than the largest learns `c²` times more slowly, which rounding hides
//! from a solver once `c` nears 10⁶. But it also moves a limit by a share of only about `1/c²`. So such
//! features are enlarged to a floor, and the limit is taken once two floors agree on it.

use surestep_sa::source::RankOneChain;
use surestep_sa::{FeatureLayout, FeatureTable, Lsa, Source};

use crate::{Bracket, End, Stable, Unstable};

/// A feature this much smaller than the largest calls for rescaling.
const TINY: f64 = 2e-5;
/// The floor, as a share of the largest feature, and a higher one to check it against.
pub(crate) const FLOORS: [f64; 2] = [5e-4, 2e-3];
/// The share by which the limits at the two floors may differ.
pub(crate) const AGREEMENT: f64 = 1e-3;
/// The rows times the squared dimension up to which the means are quick to compute again.
const LARGEST: f64 = 3e8;

/// The problem with each feature at least `floor` times the largest, if some are tiny.
pub(crate) fn enlarged(lsa: &Lsa, floor: f64) -> Option<Lsa> {
    let Source::RankOne(source) = lsa.source() else {
        return None;
    };
    let features = source.features();
    let d = features.dimension();
    let is_uniform = matches!(
        features.layout(),
        FeatureLayout::OneHot | FeatureLayout::Dense { stride: 1, .. }
    );
    if is_uniform || features.rows() as f64 * (d as f64).powi(2) > LARGEST {
        return None;
    }
    let rows = || (0..features.rows()).map(|row| features.row(row));
    let mut sizes = vec![0.0; d];
    rows().for_each(|row| row.for_each(|i, value| sizes[i] = value.abs().max(sizes[i])));
    let largest = sizes.iter().copied().fold(0.0, f64::max);
    sizes
        .iter()
        .find(|&&size| 0.0 < size && size < TINY * largest)?;
    let factor = |size: &f64| {
        if *size > 0.0 {
            (floor * largest / size).max(1.0)
        } else {
            1.0
        }
    };
    let entries = rows().flat_map(|row| row.to_vec(d).into_iter().zip(&sizes));
    let features = FeatureTable::from_rows(
        d,
        entries.map(|(value, size)| value * factor(size)).collect(),
    )
    .ok()?;
    let chain = source.chain().clone();
    let source = RankOneChain::new(
        chain,
        source.edges().to_vec(),
        features,
        source.discount(),
        source.trace(),
    );
    Lsa::finite(source.ok()?, None).ok()
}

/// What a bracket of the enlarged problem says of the true one. Its proofs are about other features.
pub(crate) fn carried_over(found: Bracket) -> Bracket {
    let lower = |end: End<Stable>| End {
        step: (1.0 - AGREEMENT) * end.step,
        evidence: match end.evidence {
            Stable::Nothing | Stable::SingleSolve | Stable::Simulation => end.evidence,
            _ => Stable::Rescaled,
        },
    };
    let upper = |end: End<Unstable>| End {
        step: (1.0 + AGREEMENT) * end.step,
        ..end
    };
    Bracket {
        lower: lower(found.lower),
        proved: lower(found.proved),
        upper: found.upper.map(upper),
        estimate: Some(found.value()),
        certificate: None,
    }
}
