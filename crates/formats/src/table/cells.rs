//! Numbers, flags and labels as people and their tools spell them.

use std::borrow::Cow;
use std::cell::{Cell, OnceCell};

use super::cause::Cause;
use crate::error::{Error, Place};
use crate::quote::Quoted;

/// A cell without its padding. The parser leaves the quotes on a cell that has a space before them.
#[inline]
pub(super) fn trim(cell: &str) -> &str {
    let cell = cell.trim();
    cell.strip_prefix('"')
        .and_then(|rest| rest.strip_suffix('"'))
        .unwrap_or(cell)
}

/// Whether the cell is one of the usual ways to write that a value is missing.
pub(super) fn is_missing(cell: &str) -> bool {
    let marks = ["", "nan", "na", "n/a", "#n/a", "<na>", "null", "none"];
    is_among(cell, &marks)
}

/// Whether the cell is one of the `words`, in any letter case.
pub fn is_among(cell: &str, words: &[&str]) -> bool {
    words.iter().any(|word| cell.eq_ignore_ascii_case(word))
}

/// Whether a label marks a missing value. Letter case counts, as `none` and `Na` may well be names.
pub(super) fn is_missing_label(cell: &str) -> bool {
    matches!(
        cell,
        "NA" | "<NA>" | "N/A" | "NULL" | "null" | "None" | "NaT" | "\\N"
    ) || cell.eq_ignore_ascii_case("nan")
        || cell.starts_with("#N/A")
}

#[inline]
pub(super) fn flag(cell: &str) -> Option<bool> {
    match cell {
        "0" => Some(false),
        "1" => Some(true),
        _ if is_among(cell, &["false", "no", "f", "n"]) => Some(false),
        _ if is_among(cell, &["true", "yes", "t", "y"]) => Some(true),
        _ => any_number(cell).and_then(as_flag),
    }
}

/// The flag that 0 or 1 stands for.
pub fn as_flag(number: f64) -> Option<bool> {
    (number == 0.0 || number == 1.0).then_some(number == 1.0)
}

/// A number with either decimal mark, where it does not matter which the table uses.
pub fn any_number(cell: &str) -> Option<f64> {
    let with_point = |_| cell.replace(',', ".").parse();
    cell.parse().or_else(with_point).ok()
}

/// Whether the cell may be meant as a value, however it is spoilt: `50%`, `inf` and `True` are.
pub(super) fn is_like_a_number(cell: &str) -> bool {
    cell.contains(char::is_numeric)
        || cell.parse::<f64>().is_ok_and(f64::is_infinite)
        || flag(cell).is_some()
}

/// A fraction of whole numbers, such as `1/3`.
pub fn fraction(cell: &str) -> Option<f64> {
    let (above, below) = cell.split_once('/')?;
    let whole = |text: &str| text.trim().parse::<u32>().ok().map(f64::from);
    Some(whole(above)? / whole(below)?)
}

/// Whether the cell holds a number, real or complex, or a mark in place of one.
pub fn is_value(cell: &str) -> bool {
    let is_complex = |parts: &str| {
        let is_allowed = |c: char| c.is_ascii_digit() || "(+-.,eE ".contains(c);
        parts.ends_with(|c: char| c.is_ascii_digit() || c == '.') && parts.chars().all(is_allowed)
    };
    let before_unit = cell.trim_end_matches(')').strip_suffix(['i', 'j']);
    // A spreadsheet writes `#DIV/0!` or `#NAME?` where a formula fails.
    let is_failed = cell.starts_with('#') && cell.ends_with(['!', '?']) && !cell.contains(' ');
    before_unit.is_some_and(is_complex)
        || is_failed
        || Numbers::default().read(cell, 0).is_some()
        || fraction(cell).is_some()
        || !cell.is_empty() && is_missing(cell) && cell != "none"
        || is_among(cell, &["true", "false"])
}

/// Whether the cell can only be a name or a title, and no value: `ch 1` is, and `about 1.5` is not.
pub(super) fn is_word(cell: &str) -> bool {
    let is_decimal = |word: &str| word.parse::<f64>().is_ok() && word.parse::<u64>().is_err();
    cell.starts_with(char::is_alphabetic) && !is_value(cell) && !cell.split(' ').any(is_decimal)
}

/// The one spelling of a label: `3.0` and `3.000e+00` are the state `3`, but `03` and `1.10` stay.
pub fn canonical(label: &str) -> Cow<'_, str> {
    let decimal = label.bytes().any(|byte| matches!(byte, b'.' | b'+'));
    match decimal.then(|| label.parse::<f64>()) {
        Some(Ok(number)) if number.fract() == 0.0 && number.abs() < 1e15 => {
            (number as i64).to_string().into()
        }
        _ => label.into(),
    }
}

/// Reads numbers with either decimal mark, and checks at the end that the table leaves no doubt.
#[derive(Default)]
pub(super) struct Numbers {
    point_line: Cell<Option<u64>>,
    first_comma: OnceCell<(u64, Quoted)>,
    /// Whether some comma cannot be a mark of thousands.
    decimal_comma: Cell<bool>,
}

impl Numbers {
    #[inline]
    pub fn read(&self, cell: &str, line: u64) -> Option<f64> {
        let Ok(number) = cell.parse() else {
            return self.read_unusual(cell, line);
        };
        if self.point_line.get().is_none() && cell.contains('.') {
            self.point_line.set(Some(line));
        }
        Some(number)
    }

    fn read_unusual(&self, cell: &str, line: u64) -> Option<f64> {
        if cell.contains('−') {
            return self.read(&cell.replace('−', "-"), line);
        }
        let (whole, decimals) = cell.split_once(',')?;
        let number = cell.replace(',', ".").parse().ok()?;
        let whole = whole.trim_start_matches(['-', '+']);
        let grouped = (1..=3).contains(&whole.len())
            && !whole.starts_with('0')
            && decimals.len() == 3
            && decimals.bytes().all(|byte| byte.is_ascii_digit());
        self.decimal_comma.set(self.decimal_comma.get() || !grouped);
        self.first_comma.get_or_init(|| (line, Quoted::new(cell)));
        Some(number)
    }

    pub fn finish(&self, file: &str) -> Result<(), Error> {
        let Some((line, found)) = self.first_comma.get().cloned() else {
            return Ok(());
        };
        Err(Place::line(file, line).error(match self.point_line.get() {
            Some(point_line) => Cause::MixedDecimalMarks { found, point_line },
            None if self.decimal_comma.get() => return Ok(()),
            None => Cause::AmbiguousComma(found),
        }))
    }
}
