//! The keys `feature_columns` and `active_columns`: names of columns, or patterns such as `f*`.

use std::collections::HashSet;

use surestep_formats::{Column, Error, Header, Quoted, list, plain};

use crate::limits;

#[derive(Debug, thiserror::Error)]
enum Cause {
    #[error("`feature_columns` lists the column {0} twice")]
    ListedTwice(Quoted),
    #[error("no column fits the pattern {pattern}; those left are {columns}")]
    NoMatch { pattern: Quoted, columns: String },
}

/// Whether `name` fits a `pattern` in which `*` stands for any text.
fn fits(pattern: &str, name: &str) -> bool {
    // Unlike `plain`, this keeps one separator, and so tells `x_*` from `x*`.
    let [pattern, name] = [pattern, name].map(|text| text.to_lowercase().replace([' ', '-'], "_"));
    let Some((start, pattern)) = pattern.split_once('*') else {
        return pattern == name;
    };
    let (middle, end) = pattern.rsplit_once('*').unwrap_or(("", pattern));
    let rest = name
        .strip_prefix(start)
        .and_then(|rest| rest.strip_suffix(end));
    let mut parts = middle.split('*');
    rest.and_then(|rest| parts.try_fold(rest, |rest, part| Some(rest.split_once(part)?.1)))
        .is_some()
}

/// Whether `name` fits one of the `patterns`.
pub(super) fn fits_any(patterns: &[String], name: &str) -> bool {
    patterns.iter().any(|pattern| fits(pattern, name))
}

/// Whether the header has a column with this name, or one that fits this pattern.
pub(super) fn is_listed_in(name: &str, header: &Header) -> bool {
    let has_fit = || header.columns().any(|one| fits(name, header.name(one)));
    header.has(name) || name.contains('*') && has_fit()
}

/// Takes the columns that are listed, each once.
///
/// A pattern takes the unused columns that fit it, from left to right. It passes over those whose
/// names are `reserved`, and over `next_x` and `x_next` where there is an `x`.
pub(super) fn named_columns(
    header: &mut Header,
    names: &[String],
    reserved: impl Fn(&str) -> bool,
) -> Result<Vec<Column>, Error> {
    limits::DIMENSION.check(names.len(), || header.place.clone())?;
    let all: HashSet<_> = header
        .columns()
        .map(|one| plain(header.name(one)))
        .collect();
    let is_next = |name: &str| {
        let name = plain(name);
        let own = name.strip_prefix("next").or(name.strip_suffix("next"));
        own.is_some_and(|own| !own.is_empty() && all.contains(own))
    };
    let mut columns = Vec::new();
    for name in names {
        if header.has(name) || !name.contains('*') {
            let column = header.require(name)?;
            if columns.contains(&column) {
                return Err(header.place.error(Cause::ListedTwice(Quoted::new(name))));
            }
            columns.push(column);
            continue;
        }
        let found = header.take_where(|own| fits(name, own) && !reserved(own) && !is_next(own));
        if found.is_empty() {
            return Err(header.place.error(Cause::NoMatch {
                pattern: Quoted::new(name),
                columns: list(header.unused_names(), 16),
            }));
        }
        columns.extend(found);
    }
    Ok(columns)
}
