//! The columns that hold a row's next features.

use std::collections::{HashMap, HashSet};

use itertools::Itertools;
use surestep_formats::{Column, Error, Header, Quoted, plain};

use super::record::Log;

/// What turns the name of a feature into that of the next one, wherever in the name it stands.
/// All but the first may mean something else, such as a derivative.
const MARKS: &[&str] = &["next", "'", "′", "’", "prime", "nxt", "tp1", "t+1", "new"];

#[derive(Debug, thiserror::Error)]
#[error(
    "the column {0} could hold a feature or the next value of one. Call the next features \
     `next_…`, one for each feature, or list the features in `feature_columns` without a `*`"
)]
struct FeatureOrNext(Quoted);

fn bare(name: &str) -> String {
    plain(name).replace(['.', '/', '(', ')'], "")
}

/// The name without this mark, if it has it.
fn unmarked(name: &str, mark: &str) -> Option<String> {
    let name = bare(name);
    name.contains(mark).then(|| name.replacen(mark, "", 1))
}

/// Tells the names that are another column's with a mark, as `f1'` and `f_next_1` are beside `f1`.
pub(super) fn marked(header: &Header) -> impl Fn(&str) -> bool + use<> {
    let all: HashSet<String> = header.columns().map(|one| bare(header.name(one))).collect();
    move |name| {
        let mut owns = MARKS.iter().filter_map(|mark| unmarked(name, mark));
        owns.any(|own| !own.is_empty() && all.contains(&own))
    }
}

/// The unused columns that have the names of the row's `own` with one mark: one for each, or none.
/// A mark other than `next` counts only if the following rows bear it out.
pub(super) fn by_marks(log: &mut dyn Log, own: &[Column]) -> Vec<Column> {
    for mark in MARKS {
        let header = log.header();
        let entry = |column| Some((unmarked(header.name(column), mark)?, column));
        let unused: HashMap<String, Column> = header.unused().filter_map(entry).collect();
        let find = |&column: &Column| unused.get(&bare(header.name(column))).copied();
        let next: Option<Vec<Column>> = own.iter().map(find).collect();
        if let Some(next) = next.filter(|next| *mark == "next" || lead_on(log, own, next)) {
            return log.header().take_all(next);
        }
    }
    Vec::new()
}

/// Whether in most of the first rows, `next` holds the `own` numbers of the following row.
fn lead_on(log: &dyn Log, own: &[Column], next: &[Column]) -> bool {
    let mut ahead: Option<Vec<f64>> = None;
    let mut balance = 0_i64;
    log.preview(&mut |record| {
        let numbers = |columns: &[Column]| columns.iter().map(|&one| record.peek(one)).collect();
        if let Some(expected) = std::mem::replace(&mut ahead, numbers(next)) {
            let agrees = Some(expected) == numbers(own);
            balance += if agrees { 1 } else { -1 };
        }
    });
    balance > 0
}

/// Refuses a marked column that a pattern passed over, and that has not been read as a next feature.
pub(super) fn check_none_left(
    header: &Header,
    is_listed: impl Fn(&str) -> bool,
) -> Result<(), Error> {
    let is_marked = marked(header);
    let mut names = header.unused_names();
    match names.find(|name| is_marked(name) && is_listed(name)) {
        Some(name) => Err(header.place.error(FeatureOrNext(Quoted::new(name)))),
        None => Ok(()),
    }
}

/// The columns `next_…`, `…_next` or `new_…`: one for each of the row's `own`, or none.
pub(super) fn by_usual_names(header: &mut Header, own: &[Column]) -> Result<Vec<Column>, Error> {
    let unused = header
        .unused()
        .into_group_map_by(|&column| plain(header.name(column)));
    for (before, after) in [("next_", ""), ("", "_next"), ("new_", "")] {
        let spelt = |&column: &Column| format!("{before}{}{after}", header.name(column));
        let names: Vec<String> = own.iter().map(spelt).collect();
        let is_present = |name: &String| unused.contains_key(&plain(name));
        // Alone, `new_cases` beside `cases` is more likely another quantity.
        let is_meant = match before {
            "new_" => names.iter().all(is_present) && plain(&names[0]).starts_with("newobs"),
            _ => names.iter().any(is_present),
        };
        if is_meant {
            let find = |name: &String| match unused.get(&plain(name)).map(Vec::as_slice) {
                Some(&[column]) => Ok(header.take(column)),
                _ => header.require(name),
            };
            return names.iter().map(find).collect();
        }
    }
    Ok(Vec::new())
}
