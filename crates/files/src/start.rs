//! The key `start`: one state, or a probability for each of several.

use indexmap::IndexMap;
use surestep_markov::Distribution;

use super::Error;
use super::document::{Domain, Value};
use super::labels::Labels;
use super::rounding::Rounding;

/// Reads a label, or a table from labels to probabilities.
pub(super) fn read(
    value: Value<'_>,
    labels: &Labels,
    notes: &mut Vec<String>,
) -> Result<Distribution, Error> {
    let Some(table) = value.as_section() else {
        let state = labels
            .require(value.label()?)
            .map_err(|cause| value.error(cause))?;
        return Ok(Distribution::point(state));
    };
    let mut shares = IndexMap::new();
    for entry in table.entries() {
        let state = labels
            .require(entry.key)
            .map_err(|cause| entry.error(cause))?;
        *shares.entry(state).or_insert(0.0) += entry.number(Domain::PROBABILITY)?;
    }
    from_shares(value, shares.into_iter().collect(), notes)
}

/// The distribution with these probabilities, which may be rounded.
pub(super) fn from_shares(
    value: Value<'_>,
    shares: Vec<(usize, f64)>,
    notes: &mut Vec<String>,
) -> Result<Distribution, Error> {
    let mut rounding = Rounding::default();
    let sum = shares.iter().fold(0.0, |sum, share| sum + share.1);
    rounding.accept(sum, || (value.place(), "of `start`".to_owned()))?;
    notes.extend(rounding.note());
    Distribution::new(shares).map_err(|error| value.error(surestep_sa::Error::from(error)))
}
