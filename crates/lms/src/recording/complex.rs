//! LMS on complex samples. Its update has rank two in the real coordinates, so it runs as a rule.

use surestep_rule::{BuiltIn, Family, Setting};
use surestep_sa::rule::RuleSource;
use surestep_sa::source::RankOneEdge;
use surestep_sa::{Error, FeatureTable, Row, Source};

/// LMS on these windows.
pub(crate) fn lms(windows: Source, setting: &Setting) -> Result<RuleSource, Error> {
    RuleSource::new(
        windows,
        BuiltIn::plain(Family::Filter).rule().compile(setting)?,
    )
}

/// The largest eigenvalue of the mean of `weight·u·uᴴ`.
pub(super) fn largest_eigenvalue(table: &FeatureTable, data: &[RankOneEdge]) -> Result<f64, Error> {
    let dimension = table.dimension();
    let times_i = |vector: &[f64]| -> Vec<f64> {
        vector
            .chunks_exact(2)
            .flat_map(|parts| [-parts[1], parts[0]])
            .collect()
    };
    crate::rules::largest_eigenvalue(dimension, |vector| {
        let turned = times_i(vector);
        let mut along = vec![0.0; dimension];
        let mut across = vec![0.0; dimension];
        for datum in data {
            let window = table.row(datum.row as usize);
            let share = datum.weight / data.len() as f64;
            window.add_to(share * window.dot(vector), &mut along);
            window.add_to(share * window.dot(&turned), &mut across);
        }
        Row::Dense(&times_i(&across)).add_to(-1.0, &mut along);
        along
    })
}
