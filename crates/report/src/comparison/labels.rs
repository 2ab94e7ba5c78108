//! What tells the rows of a comparison apart.

use itertools::Itertools;
use surestep_answer::number::significant;
use surestep_answer::{Compared, Parameter};

use crate::words;

/// The name of every parameter that some row has. The problem's own keys come first.
pub fn names<'a>(rows: impl IntoIterator<Item = &'a Compared>) -> Vec<&'a str> {
    let names = rows.into_iter().flat_map(|row| row.parameters.keys());
    names.map(String::as_str).unique().collect()
}

/// The parameters that have several values among these rows.
pub fn varied<'a>(rows: impl IntoIterator<Item = &'a Compared> + Clone) -> Vec<&'a str> {
    let mut names = names(rows.clone());
    names.retain(|&name| {
        let rows = rows.clone().into_iter();
        !rows.filter_map(|row| row.parameters.get(name)).all_equal()
    });
    names
}

pub fn value(parameter: &Parameter) -> String {
    match parameter {
        Parameter::Number(number) => significant(*number, 6),
        Parameter::List(numbers) => words::vector(numbers),
        Parameter::SameAs(name) => name.clone(),
    }
}

/// Those of the `names` that the row has, as in `lambda = 0.9, eta = 4`.
pub fn settings(row: &Compared, names: &[&str]) -> String {
    let setting = |&name: &&str| Some(format!("{name} = {}", value(row.parameters.get(name)?)));
    names.iter().filter_map(setting).join(", ")
}

/// The algorithm with those settings.
pub fn label(row: &Compared, names: &[&str]) -> String {
    match settings(row, names).as_str() {
        "" => row.algorithm.clone(),
        settings => format!("{} with {settings}", row.algorithm),
    }
}
