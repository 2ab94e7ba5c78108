//! The columns of a table that say when a sample was taken.

use surestep_formats::{Column, Row, Table, plain};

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
    cell.as_bytes().windows(3).any(is_mark)
        || cell.split('.').count() == 3
        || named_month(cell).is_some()
}

/// The month, from 1, whose name the cell holds.
fn named_month(cell: &str) -> Option<u32> {
    let cell = cell.to_ascii_lowercase();
    let index = MONTHS.iter().position(|name| cell.contains(name))?;
    Some(index as u32 + 1)
}

/// The positions of the year, the month and the day among a date's numbers, in each way to read it.
const READINGS: [[usize; 3]; 3] = [[0, 1, 2], [2, 1, 0], [2, 0, 1]];

/// The year, month, day, hour, minute and second of a cell in one reading, if that is possible.
fn moment(cell: &str, [year, month, day]: [usize; 3]) -> Option<[u32; 6]> {
    let cell = cell.to_ascii_lowercase();
    let runs = cell.split(|c: char| !c.is_ascii_digit());
    let mut fields: Vec<&str> = runs.filter(|run| !run.is_empty()).collect();
    let named_month = named_month(&cell);
    if named_month.is_some() {
        fields.insert(month.min(fields.len()), "1");
    }
    if fields.len() == 2 && fields.iter().any(|field| field.len() == 4) {
        fields.insert(day, "1");
    }
    let number = |index: usize| fields.get(index)?.parse::<u32>().ok();
    let year = match (fields.get(year)?.len(), number(year)?) {
        (4, year) => year,
        (2, year @ ..69) => 2000 + year,
        (2, year) => 1900 + year,
        _ => return None,
    };
    let month = named_month.unwrap_or(number(month)?);
    let day = number(day)?;
    let [mut hour, minute, second] = [3, 4, 5].map(|index| number(index).unwrap_or(0));
    if cell.ends_with("am") || cell.ends_with("pm") {
        hour = hour % 12 + 12 * u32::from(cell.ends_with("pm"));
    }
    let is_time_alone = cell
        .trim_start_matches(|c: char| c.is_ascii_digit())
        .starts_with(':');
    ((1..=12).contains(&month) && (1..=31).contains(&day) && !is_time_alone)
        .then_some([year, month, day, hour, minute, second])
}

/// How the dates of one column run in one reading.
pub(super) struct Order {
    column: Column,
    reading: [usize; 3],
    last: Option<[u32; 6]>,
    /// How many rows are later than the one above and how many earlier, and the first line of each.
    counts: [usize; 2],
    first_lines: [Option<u64>; 2],
}

impl Order {
    /// The order of the first rows, by the dates that are most nearly sorted outside the `samples`.
    pub fn of(table: &Table, samples: &[Column]) -> Option<Self> {
        let others = table.header.columns().filter(|one| !samples.contains(one));
        let readings = |column| {
            READINGS.map(|reading| Self {
                column,
                reading,
                last: None,
                counts: [0; 2],
                first_lines: [None; 2],
            })
        };
        let mut orders: Vec<Self> = others.flat_map(readings).collect();
        table.preview(|row| orders.retain_mut(|order| order.fits(row)));
        orders.retain(|order| order.counts != [0; 2]);
        (orders.into_iter()).min_by_key(|order| (order.exceptions(), order.runs_backwards()))
    }

    fn fits(&mut self, row: &Row<'_>) -> bool {
        if row.is_missing(self.column) {
            return true;
        }
        let cell = row.text(self.column);
        let is_dated = is_date(cell) && cell.parse::<f64>().is_err();
        let Some(now) = is_dated.then(|| moment(cell, self.reading)).flatten() else {
            return false;
        };
        if let Some(last) = self.last.replace(now).filter(|&last| last != now) {
            let way = usize::from(now < last);
            self.counts[way] += 1;
            self.first_lines[way].get_or_insert(row.line());
        }
        true
    }

    fn exceptions(&self) -> usize {
        self.counts[0].min(self.counts[1])
    }

    /// Whether the rows run from new to old.
    pub fn runs_backwards(&self) -> bool {
        self.counts[1] > self.counts[0] && !self.is_shuffled()
    }

    /// Whether more rows are out of order than a change of clocks, or a few series in a row, explain.
    pub fn is_shuffled(&self) -> bool {
        20 * self.exceptions() > self.counts[0] + self.counts[1]
    }

    /// The first line that goes against the order of the others.
    pub fn first_exception(&self) -> Option<u64> {
        self.first_lines[usize::from(self.counts[1] <= self.counts[0])]
    }
}
