//! Which row or column of an array belongs to which state or action.

use std::collections::HashSet;

use itertools::Itertools;

use super::cause::Cause;
use super::read::Array;
use crate::error::Error;
use crate::labels::Labels;
use crate::quote::Quoted;
use crate::table::canonical;

impl Array {
    /// The index along `axis` of each label, or `None` where the array names its entries and lacks it.
    ///
    /// Names count first. Without them, labels that are whole numbers are their own indices, from 0 or
    /// from 1, and other labels are taken in their order.
    pub fn find_labels(&self, axis: usize, labels: &Labels) -> Result<Vec<Option<usize>>, Error> {
        let count = self.shape.get(axis).copied().unwrap_or(0);
        if let Some(by_name) = self.by_name(axis, labels)? {
            return Ok(by_name);
        }
        let numbers: Option<Vec<usize>> = labels.iter().map(|label| label.parse().ok()).collect();
        let numbers = numbers.filter(|_| !labels.are_in_order);
        let highest = numbers.iter().flatten().max().copied();
        match numbers {
            Some(numbers) if highest < Some(count) => Ok(numbers.into_iter().map(Some).collect()),
            Some(numbers) if highest == Some(count) && !numbers.contains(&0) => {
                Ok(numbers.into_iter().map(|number| Some(number - 1)).collect())
            }
            _ if count == labels.len() => Ok((0..count).map(Some).collect()),
            _ => Err(self.key.error(Cause::Length {
                key: self.key.name(),
                shape: self.shape.clone(),
                count,
                labels: labels.len(),
                noun: labels.noun(),
            })),
        }
    }

    /// The same, where every label is needed.
    pub fn indices(&self, axis: usize, labels: &Labels) -> Result<Vec<usize>, Error> {
        let lacks = |number: usize| {
            let label = labels.quoted(number);
            let noun = labels.noun();
            self.file_place().error(Cause::MissingLabel { noun, label })
        };
        let found = self.find_labels(axis, labels)?.into_iter().enumerate();
        found
            .map(|(number, index)| index.ok_or_else(|| lacks(number)))
            .collect()
    }

    /// `None` if the axis has no names, or only those that a tool made up.
    fn by_name(&self, axis: usize, labels: &Labels) -> Result<Option<Vec<Option<usize>>>, Error> {
        let Some(names) = [&self.row_names, &self.column_names][axis.min(1)] else {
            return Ok(None);
        };
        // R writes `light rain` as `light.rain` in a header, and people change the case of letters.
        let loose = |name: &str| {
            name.replace(|c: char| !c.is_alphanumeric(), "")
                .to_lowercase()
        };
        let spellings = labels.iter().map(loose).zip(0..);
        let spellings = spellings.filter(|(label, _)| label.contains(char::is_alphabetic));
        let spelt_like = spellings.into_group_map();
        let find_loosely = |name| match spelt_like.get(&loose(name))?[..] {
            [only] => Some(only),
            _ => None,
        };
        let mut indices = vec![None; labels.len()];
        for (index, name) in names.iter().enumerate() {
            let number = labels.find(name).or_else(|| find_loosely(name));
            if number.is_some_and(|number| indices[number].replace(index).is_some()) {
                let place = if axis == 0 {
                    self.place_of(index)
                } else {
                    self.file_place()
                };
                return Err(place.error(Cause::RepeatedName(Quoted::new(name))));
            }
        }
        let is_complete = indices.iter().all(Option::is_some);
        let is_made_up = are_made_up(names) || axis == 1 && indices.iter().all(Option::is_none);
        Ok((is_complete || !is_made_up).then_some(indices))
    }

    /// The labels of the states of a square matrix: the names of its rows, or else of its columns.
    pub fn own_labels(&self) -> Result<Labels, Error> {
        let given = [&self.row_names, &self.column_names].map(Option::as_ref);
        let chosen = given
            .into_iter()
            .flatten()
            .find(|names| !are_made_up(names));
        // Numbers of rows are real names where the columns list them in another order.
        let set = |names: &'_ Vec<String>| names.iter().cloned().collect::<HashSet<_>>();
        let chosen = chosen.filter(|&names| given[0].map(set) != Some(set(names)));
        let Some(names) = chosen.or(given[0]) else {
            return Ok(Labels::numbered(self.shape.last().copied().unwrap_or(0)));
        };
        let labels = Labels::in_order(names.iter().map(|name| canonical(name).into_owned()));
        for (index, name) in names.iter().enumerate() {
            if labels.find(name) != Some(index) {
                let cause = Cause::RepeatedName(Quoted::new(name));
                return Err(self.place_of(index).error(cause));
            }
        }
        Ok(labels)
    }
}

/// Whether names only count, as `0, 1, 2` and R's `V1, V2, V3` do.
fn are_made_up(names: &[String]) -> bool {
    let counts = |prefix: &str, first: usize| {
        names
            .iter()
            .zip(first..)
            .all(|(name, k)| *name == format!("{prefix}{k}"))
    };
    ["", "V", "X", "Var"]
        .iter()
        .any(|prefix| counts(prefix, 0) || counts(prefix, 1))
}
