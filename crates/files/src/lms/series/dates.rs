//! The columns of a table that say when a sample was taken.

use surestep_formats::table::{Column, Table, plain};

/// The names of columns that give the time as a number.
const NAMES: &[&str] = &[
    "date",
    "datetime",
    "timestamp",
    "time",
    "year",
    "quarter",
    "month",
    "week",
    "day",
    "hour",
    "minute",
];

const MONTHS: [&str; 12] = [
    "jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec",
];

/// The `columns` that hold neither dates nor times, going by their names and first rows.
pub(super) fn undated(table: &Table, columns: &[Column]) -> Vec<Column> {
    let mut dates = vec![false; columns.len()];
    let mut numbers = vec![false; columns.len()];
    table.preview(|row| {
        for (index, &column) in columns.iter().enumerate() {
            numbers[index] =
                numbers[index] || !row.is_missing(column) && row.try_number(column).is_some();
            dates[index] = dates[index] || !numbers[index] && is_date(row.text(column));
        }
    });
    let is_named_so = |column| NAMES.contains(&plain(table.header.name(column)).as_str());
    let kept = (0..columns.len())
        .filter(|&index| (numbers[index] || !dates[index]) && !is_named_so(columns[index]));
    kept.map(|index| columns[index]).collect()
}

/// Whether a cell that is no number is spelt as `2024-03-01`, `3/1/24`, `1.3.2024`, `12:30`, `Mar 2024`
/// or `2024Q1` are.
fn is_date(cell: &str) -> bool {
    let is_mark = |bytes: &[u8]| {
        bytes[0].is_ascii_digit() && b"-/:Q".contains(&bytes[1]) && bytes[2].is_ascii_alphanumeric()
    };
    let cell_in_lower_case = cell.to_ascii_lowercase();
    cell.as_bytes().windows(3).any(is_mark)
        || cell.split('.').count() == 3
        || MONTHS
            .iter()
            .any(|month| cell_in_lower_case.contains(month))
}

/// Whether the first rows run from new to old, by a column of dates that start as `2024-03`.
/// Other spellings do not tell the day from the month.
pub(super) fn runs_backwards(table: &Table) -> bool {
    let is_iso = |cell: &str| matches!(cell.as_bytes(), [a, b, c, d, b'-' | b'/', e, f, ..] if [a, b, c, d, e, f].iter().all(|byte| byte.is_ascii_digit()));
    let mut falling: Vec<(Column, String)> = table
        .header
        .columns()
        .map(|column| (column, String::new()))
        .collect();
    let mut rows = 0;
    table.preview(|row| {
        falling.retain_mut(|(column, above)| {
            let cell = row.text(*column);
            let falls =
                is_iso(cell) && (rows == 0 || cell.len() == above.len() && cell < above.as_str());
            cell.clone_into(above);
            falls
        });
        rows += 1;
    });
    rows > 1 && !falling.is_empty()
}
