//! Vectors that are made of data alone, such as the filtered input of filtered-x LMS.

use surestep_linalg::dot;
use surestep_rule::Input;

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
}

#[derive(Clone, Copy, Debug)]
struct Sliding {
    /// Where the last sum begins.
    at: usize,
    /// For how many steps in a row the features have been the window after the one before.
    links: usize,
    has_sum: bool,
}

impl Summer {
    /// With room for this many steps between two calls of [`rewind`](Self::rewind).
    pub(crate) fn new(sum: &RowSum, dimension: usize, paths: usize, steps: usize) -> Self {
        let room = (steps + 1) * dimension;
        let start = |path: usize| Sliding {
            at: path * room + steps * dimension,
            links: 0,
            has_sum: false,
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
        }
    }

    /// Frees the room of all sums but the last.
    pub(crate) fn rewind(&mut self) {
        for (index, path) in self.paths.iter_mut().enumerate() {
            let end = (index + 1) * self.room - self.dimension;
            (self.rows.from_row_mut(0)).copy_within(path.at..path.at + self.dimension, end);
            path.at = end;
        }
    }

    /// Writes the row of each path's sum at the present step, which follows this many.
    pub(crate) fn step(&mut self, data: &impl Paths, steps: u64, out: &mut [u32]) {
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
        for (index, (path, out)) in self.paths.iter_mut().zip(out).enumerate() {
            let row = |lag: usize| data.records(lag)(index).features;
            let is_linked =
                |lag: usize| row(lag + 1) != NO_ROW && row(lag) == row(lag + 1).wrapping_sub(1);
            path.links = match path.has_sum && !data.jumped().contains(&index) {
                true => (path.links + 1) * usize::from(is_linked(0)),
                false => (0..self.reach).take_while(|&lag| is_linked(lag)).count(),
            };
            path.has_sum = true;
            match series.filter(|_| path.links > self.reach && steps > self.reach as u64) {
                Some(series) => {
                    path.at -= series.stride();
                    let samples = series.from_row(row(0) as usize);
                    let newest = &mut self.rows.from_row_mut(path.at)[..series.stride()];
                    for (skipped, entry) in newest.iter_mut().enumerate() {
                        *entry = dot(&self.response, &samples[skipped..][..self.response.len()]);
                    }
                }
                None => {
                    path.at -= self.dimension;
                    let sum = &mut self.rows.from_row_mut(path.at)[..self.dimension];
                    sum.fill(0.0);
                    for term in self
                        .terms
                        .iter()
                        .filter(|term| steps >= term.silent_steps as u64)
                    {
                        let row = data.records(term.lag)(index).row(term.input);
                        table.add_to(row, term.weight, sum);
                    }
                }
            }
            *out = path.at as u32;
        }
    }
}
