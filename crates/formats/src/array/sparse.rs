//! A sparse matrix or array, as `scipy.sparse.save_npz` writes it.

use crate::domain::Domain;
use crate::error::{Error, Place};
use crate::limits;
use crate::numpy::{Npz, check_entries};
use crate::quote::Quoted;

#[derive(Debug, thiserror::Error)]
enum Fault {
    #[error("a sparse matrix in the format {0} is not read; save its `.tocsr()`")]
    Format(Quoted),
    #[error("its arrays do not fit together as a sparse matrix")]
    Inconsistent,
}

/// The entries that are not zero, row by row. A row runs along the last axis.
pub struct Sparse {
    /// The length of each axis.
    pub shape: Vec<usize>,
    starts: Vec<usize>,
    /// They rise within a row.
    columns: Vec<u32>,
    values: Vec<f64>,
}

impl Sparse {
    /// Whether the archive holds one, in the arrays whose names start with `prefix`.
    pub fn is_in(archive: &Npz, prefix: &str) -> bool {
        let holds = |part: &&str| archive.names.contains(&format!("{prefix}{part}"));
        ["format", "shape", "data"].iter().all(holds)
    }

    /// Its shape alone.
    pub fn shape(archive: &mut Npz, prefix: &str) -> Result<Vec<usize>, Error> {
        let shape = indices(archive, &format!("{prefix}shape"))?;
        let place = || archive.place.clone();
        let (_, leading) = shape
            .split_last()
            .ok_or_else(|| place().error(Fault::Inconsistent))?;
        let rows = leading.iter().fold(1_usize, |rows, &size| {
            rows.saturating_mul(size.max(1) as usize)
        });
        limits::SPARSE_ROWS.check(rows, place)?;
        Ok(shape.into_iter().map(|size| size as usize).collect())
    }

    /// Reads the formats CSR, CSC and COO. Entries in the same place are added, as in SciPy.
    pub fn read(archive: &mut Npz, prefix: &str) -> Result<Self, Error> {
        let name = |part: &str| format!("{prefix}{part}");
        let place = archive.place.clone();
        let inconsistent = || place.error(Fault::Inconsistent);
        let shape = Self::shape(archive, prefix)?;
        let data = archive.numbers(&name("data"))?.into_real(&place)?;
        let count = data.len();
        // For each axis, the index of each entry.
        let axes = match archive.texts(&name("format"))?.concat().as_str() {
            format @ ("csr" | "csc") => {
                let major = expanded(&indices(archive, &name("indptr"))?, count)
                    .ok_or_else(inconsistent)?;
                let minor = indices(archive, &name("indices"))?;
                match format {
                    "csc" => vec![minor, major],
                    _ if shape.len() == 1 => vec![minor],
                    _ => vec![major, minor],
                }
            }
            "coo" if archive.names.contains(&name("coords")) => {
                let mut all = indices(archive, &name("coords"))?.into_iter();
                let next_axis = |_| all.by_ref().take(count).collect();
                shape.iter().map(next_axis).collect()
            }
            "coo" => vec![
                indices(archive, &name("row"))?,
                indices(archive, &name("col"))?,
            ],
            other => return Err(place.error(Fault::Format(Quoted::new(other)))),
        };
        let fits = |(axis, &size): (&Vec<u32>, &usize)| {
            axis.len() == count && axis.iter().all(|&index| (index as usize) < size)
        };
        if axes.len() != shape.len() || !axes.iter().zip(&shape).all(fits) {
            return Err(inconsistent());
        }
        Ok(Self::from_entries(shape, &axes, &data))
    }

    fn from_entries(shape: Vec<usize>, axes: &[Vec<u32>], data: &[f64]) -> Self {
        let last = shape.len() - 1;
        let row_of = |entry: usize| {
            (0..last).fold(0, |row, axis| {
                row * shape[axis] + axes[axis][entry] as usize
            })
        };
        let mut entries: Vec<(u32, u32, f64)> = (0..data.len())
            .map(|entry| (row_of(entry) as u32, axes[last][entry], data[entry]))
            .collect();
        entries.sort_by_key(|&(row, column, _)| (row, column));
        let mut starts = vec![0; shape[..last].iter().product::<usize>() + 1];
        let mut columns = Vec::with_capacity(entries.len());
        let mut values = Vec::with_capacity(entries.len());
        for same in entries.chunk_by(|a, b| (a.0, a.1) == (b.0, b.1)) {
            let (row, column, _) = same[0];
            let value: f64 = same.iter().map(|entry| entry.2).sum();
            if value != 0.0 {
                starts[row as usize + 1] += 1;
                columns.push(column);
                values.push(value);
            }
        }
        for row in 1..starts.len() {
            starts[row] += starts[row - 1];
        }
        Self {
            shape,
            starts,
            columns,
            values,
        }
    }

    fn rows(&self) -> usize {
        self.starts.len() - 1
    }

    fn width(&self) -> usize {
        self.shape[self.shape.len() - 1]
    }

    /// The columns of a row's entries, and their values.
    pub fn row(&self, row: usize) -> (&[u32], &[f64]) {
        let range = self.starts[row]..self.starts[row + 1];
        (&self.columns[range.clone()], &self.values[range])
    }

    /// The entry at this position among all, where the last axis runs fastest.
    pub(super) fn entry(&self, flat: usize) -> f64 {
        let (columns, values) = self.row(flat / self.width());
        let found = columns.binary_search(&((flat % self.width()) as u32));
        found.map_or(0.0, |index| values[index])
    }

    /// The position among all of each entry that is not zero, and its value.
    fn entries(&self) -> impl Iterator<Item = (usize, f64)> {
        (0..self.rows()).flat_map(move |row| {
            let (columns, values) = self.row(row);
            let position = move |&column: &u32| row * self.width() + column as usize;
            columns.iter().map(position).zip(values.iter().copied())
        })
    }

    /// Refuses an entry outside the `domain`, which must hold 0.
    pub fn check(&self, domain: Domain, place: &Place) -> Result<(), Error> {
        check_entries(self.entries(), &self.shape, domain, place)
    }

    /// Every entry, zeros too.
    pub fn to_dense(&self, place: &Place) -> Result<Vec<f64>, Error> {
        let count = self.rows().saturating_mul(self.width());
        limits::ENTRIES.check(count, || place.clone())?;
        let mut dense = vec![0.0; count];
        self.entries().for_each(|(flat, value)| dense[flat] = value);
        Ok(dense)
    }
}

fn indices(archive: &mut Npz, name: &str) -> Result<Vec<u32>, Error> {
    let numbers = archive.numbers(name)?.entries;
    let whole = |number: f64| (f64::from(number as u32) == number).then_some(number as u32);
    let indices: Option<Vec<u32>> = numbers.into_iter().map(whole).collect();
    indices.ok_or_else(|| archive.place.error(Fault::Inconsistent))
}

/// The row of each of `count` entries, from the entry at which each row starts.
fn expanded(starts: &[u32], count: usize) -> Option<Vec<u32>> {
    let covers =
        starts.first() == Some(&0) && starts.last().map(|&end| end as usize) == Some(count);
    let rows = (0..).zip(starts.windows(2));
    let each = rows.flat_map(|(row, pair)| (pair[0]..pair[1]).map(move |_| row));
    (covers && starts.is_sorted()).then(|| each.collect())
}
