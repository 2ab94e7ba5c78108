//! Numbers, flags and labels as people and their tools spell them.

use std::borrow::Cow;

use super::decimal;
use super::records::Window;
use crate::{Cause, Error, Place, Quoted};

/// A cell without its padding. The parser leaves the quotes on a cell that has a space before them.
#[inline(always)]
pub(crate) fn trim(cell: &str) -> &str {
    match (cell.as_bytes().first(), cell.as_bytes().last()) {
        (Some(first), Some(last)) if first.is_ascii_graphic() && last.is_ascii_graphic() => cell,
        _ => trim_padded(cell),
    }
}

#[inline(never)]
fn trim_padded(cell: &str) -> &str {
    let cell = cell.trim();
    cell.strip_prefix('"')
        .and_then(|rest| rest.strip_suffix('"'))
        .unwrap_or(cell)
}

/// Whether the cell is one of the usual ways to write that a value is missing.
pub(super) fn is_missing(cell: &str) -> bool {
    ["", "nan", "na", "n/a", "#n/a", "<na>", "null"]
        .iter()
        .any(|word| cell.eq_ignore_ascii_case(word))
}

#[inline]
pub(super) fn flag(cell: &str) -> Option<bool> {
    let among = |words: &[&str]| words.iter().any(|word| cell.eq_ignore_ascii_case(word));
    match cell {
        "0" => Some(false),
        "1" => Some(true),
        _ if among(&["false", "no", "f", "n"]) => Some(false),
        _ if among(&["true", "yes", "t", "y"]) => Some(true),
        _ => cell
            .replace(',', ".")
            .parse()
            .ok()
            .filter(|&x: &f64| x == 0.0 || x == 1.0)
            .map(|x| x == 1.0),
    }
}

/// Whether the cell may be meant as a value, however it is spoilt: `50%`, `inf` and `True` are.
pub(super) fn is_like_a_number(cell: &str) -> bool {
    cell.contains(char::is_numeric)
        || cell.parse::<f64>().is_ok_and(f64::is_infinite)
        || flag(cell).is_some()
}

/// Whether the cell can only be a name or a title, and no value: `ch 1` is, and `about 1.5` is not.
pub(super) fn is_word(cell: &str) -> bool {
    let is_value = |word: &str| word.parse::<f64>().is_ok() && word.parse::<u64>().is_err();
    cell.starts_with(char::is_alphabetic) && !is_missing(cell) && !cell.split(' ').any(is_value)
}

/// The one spelling of a label: `3.0` and `3.000e+00` are the state `3`, but `03` and `1.10` stay.
pub(crate) fn canonical(label: &str) -> Cow<'_, str> {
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
    point_line: Option<u64>,
    first_comma: Option<(u64, Quoted)>,
    /// Whether some comma cannot be a mark of thousands.
    decimal_comma: bool,
}

impl Numbers {
    /// The usual cell, read quickly. `None` leaves it to [`Self::read`].
    #[inline(always)]
    pub fn read_plain(&mut self, cell: Option<Window<'_>>, line: u64) -> Option<f64> {
        let (number, has_point) = decimal::plain(cell?)?;
        if self.point_line.is_none() && has_point {
            self.point_line = Some(line);
        }
        Some(number)
    }

    pub fn read(&mut self, cell: &str, line: u64) -> Option<f64> {
        let Ok(number) = cell.parse() else {
            return self.read_unusual(cell, line);
        };
        if self.point_line.is_none() && cell.bytes().any(|byte| byte == b'.') {
            self.point_line = Some(line);
        }
        Some(number)
    }

    fn read_unusual(&mut self, cell: &str, line: u64) -> Option<f64> {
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
        self.decimal_comma |= !grouped;
        self.first_comma
            .get_or_insert_with(|| (line, Quoted::new(cell)));
        Some(number)
    }

    pub fn append(&mut self, later: Self) {
        self.point_line = self.point_line.or(later.point_line);
        self.first_comma = self.first_comma.take().or(later.first_comma);
        self.decimal_comma |= later.decimal_comma;
    }

    pub fn finish(self, file: &str) -> Result<(), Error> {
        let Some((line, found)) = self.first_comma else {
            return Ok(());
        };
        Err(Place::line(file, line).error(match self.point_line {
            Some(point_line) => Cause::MixedDecimalMarks { found, point_line },
            None if self.decimal_comma => return Ok(()),
            None => Cause::AmbiguousComma(found),
        }))
    }
}
