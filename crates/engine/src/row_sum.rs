//! Vectors that are made of data alone, such as the filtered input of filtered-x LMS.

use surestep_rule::Input;
use surestep_simd::vectorised;

use crate::data::Paths;
use crate::table::{DenseTable, NO_ROW, Table};

/// One term of a [`RowSum`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct RowTerm {
    pub(crate) input: Input,
    pub(crate) lag: usize,
    pub(crate) weight: f64,
    /// The first steps of a run, in which the term is left out.
    pub(crate) silent_steps: usize,
}

/// A sum of rows with constant weights. Most are a single row.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct RowSum(pub(crate) Vec<RowTerm>);

impl RowSum {
    pub(crate) fn of(input: Input, lag: usize) -> Self {
        Self(vec![RowTerm {
            input,
            lag,
            weight: 1.0,
            silent_steps: 0,
        }])
    }

    /// The input and its age, if this is one row as it stands.
    #[inline]
    pub(crate) fn as_row(&self) -> Option<(Input, usize)> {
        match self.0[..] {
            [only] if only.weight == 1.0 && only.silent_steps == 0 => Some((only.input, only.lag)),
            _ => None,
        }
    }
}

/// Computes a sum at each step of each path.
///
/// While the rows are the sliding windows of a series, so are their sums, and a step adds only the
/// newest entries.
#[derive(Clone, Debug)]
pub(crate) struct Summer {
    terms: Vec<RowTerm>,
    /// The furthest lag, and the most silent steps.
    reach: usize,
    /// The weight of each sample from the start of the present window, if the windows slide.
    response: Vec<f64>,
    dimension: usize,
    /// Each path's part of `rows`, which it fills from the end.
    room: usize,
    pub(crate) rows: DenseTable,
    paths: Vec<Sliding>,
    /// By step and by path, where the sum begins in `rows`.
    pub(crate) starts: Vec<u32>,
}

#[derive(Clone, Copy, Debug)]
struct Sliding {
    /// Where the last sum begins.
    at: usize,
    /// For how many steps in a row the features have been the window after the one before. It is
    /// not known before the first step.
    links: Option<usize>,
}

impl Summer {
    /// With room for this many steps at a time.
    pub(crate) fn new(sum: &RowSum, dimension: usize, paths: usize, steps: usize) -> Self {
        let room = (steps + 1) * dimension;
        let start = |path: usize| Sliding {
            at: path * room + steps * dimension,
            links: None,
        };
        let reaches = sum.0.iter().map(|term| term.lag.max(term.silent_steps));
        Self {
            terms: sum.0.clone(),
            reach: reaches.max().unwrap_or(0),
            response: Vec::new(),
            dimension,
            room,
            rows: DenseTable::overlapping(paths * room, 1, dimension),
            paths: (0..paths).map(start).collect(),
            starts: vec![0; steps * paths],
        }
    }

    /// Sums the rows of the `steps` that are prepared, which follow `done` others.
    pub(crate) fn write(&mut self, data: &impl Paths, done: u64, steps: usize) {
        let table = data.table();
        let series = match table {
            Table::Dense(table) if table.stride() < self.dimension => Some(table),
            _ => None,
        };
        let series = series.filter(|_| self.terms.iter().all(|term| term.input == Input::Features));
        if let (Some(series), true) = (series, self.response.is_empty()) {
            self.response = vec![0.0; self.reach * series.stride() + 1];
            for term in &self.terms {
                self.response[term.lag * series.stride()] += term.weight;
            }
        }
        let count = self.paths.len();
        let rows = self.rows.from_row_mut(0);
        for (index, path) in self.paths.iter_mut().enumerate() {
            let end = (index + 1) * self.room - self.dimension;
            rows.copy_within(path.at..path.at + self.dimension, end);
            path.at = end;
            let jumps = data.jumps().iter();
            let mut jumps = jumps.filter(|own| own.path == index).peekable();
            let mut newer = NO_ROW;
            // The steps in a row, up to the last, whose windows have slid. Their entries are still to be written.
            let mut slid = 0;
            let write_slid = |rows: &mut [f64], at: usize, newest: u32, slid: usize| {
                if let Some(series) = series.filter(|_| slid > 0) {
                    let out = &mut rows[at..][..slid * series.stride()];
                    filter(&self.response, series.numbers_from(newest as usize), out);
                }
            };
            for step in 0..steps {
                let row = |lag: usize| data.record(step, index, lag).features;
                let follows =
                    |newer: u32, older: u32| older != NO_ROW && newer == older.wrapping_sub(1);
                let older = std::mem::replace(&mut newer, row(0));
                let has_jumped = jumps.next_if(|own| own.step == step).is_some();
                let goes_on = !has_jumped && series.is_some() && self.reach > 0;
                let is_linked = |&lag: &usize| follows(row(lag), row(lag + 1));
                let links = match path.links.filter(|_| goes_on) {
                    // The table may have moved its rows since the last call.
                    Some(links) if follows(newer, if step == 0 { row(1) } else { older }) => {
                        links + 1
                    }
                    Some(_) => 0,
                    None => (0..self.reach).take_while(is_linked).count(),
                };
                path.links = Some(links);
                let before = done + step as u64;
                if let Some(series) =
                    series.filter(|_| links > self.reach && before > self.reach as u64)
                {
                    path.at -= series.stride();
                    slid += 1;
                } else {
                    write_slid(rows, path.at, older, std::mem::take(&mut slid));
                    path.at -= self.dimension;
                    let sum = &mut rows[path.at..][..self.dimension];
                    sum.fill(0.0);
                    for term in &self.terms {
                        if before >= term.silent_steps as u64 {
                            let record = data.record(step, index, term.lag);
                            table.add_to(record.row(term.input), term.weight, sum);
                        }
                    }
                }
                self.starts[step * count + index] = path.at as u32;
            }
            write_slid(rows, path.at, newer, slid);
        }
    }
}

/// Writes `Σ_k response[k]·samples[i + k]` for each index `i`.
fn filter(response: &[f64], samples: &[f64], out: &mut [f64]) {
    out.fill(0.0);
    vectorised(
        #[inline(always)]
        || {
            for (&weight, samples) in response.iter().zip(samples.windows(out.len())) {
                for (sum, sample) in out.iter_mut().zip(samples) {
                    *sum += weight * sample;
                }
            }
        },
    );
}
