//! The rows of features of a log, gathered in memory proportional to their non-zeros.

use std::hash::{BuildHasher, Hasher};

use foldhash::HashMap;
use surestep_sa::check::{check_index, check_limit, check_size};
use surestep_sa::{FeatureTable, Row};

use crate::error::{Error, check};

/// The most features of a log.
pub const MAX_LOG_FEATURES: usize = 1_000_000;

/// The most entries that are stored for a log. Sparse rows count with their non-zeros.
pub(super) const MAX_LOG_ENTRIES: usize = 200_000_000;

/// The non-zero entries of one row, by ascending index.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Entries {
    indices: Vec<u32>,
    values: Vec<f64>,
}

impl Entries {
    pub(super) fn clear(&mut self) {
        self.indices.clear();
        self.values.clear();
    }

    /// Adds an entry whose `index` is above those before it.
    #[inline]
    pub(super) fn push(&mut self, index: usize, value: f64) {
        if value != 0.0 {
            self.indices.push(index as u32);
            self.values.push(value);
        }
    }

    /// Replaces the entries by those of a user's `row`, whose indices may come in any order.
    pub(super) fn read(&mut self, row: Row<'_>, dimension: usize) -> Result<(), Error> {
        match row {
            Row::Unit(index) => check_index("feature", index, dimension)?,
            Row::Dense(values) => check_size("the number of features", values.len(), dimension)?,
            Row::Sparse(indices, values) => {
                check_size("the number of indices", indices.len(), values.len())?;
                for &index in indices {
                    check_index("feature", index as usize, dimension)?;
                }
            }
        }
        self.clear();
        row.for_each(|index, value| self.push(index, value));
        if !self.indices.is_sorted() {
            let mut pairs: Vec<_> = self.indices.drain(..).zip(self.values.drain(..)).collect();
            pairs.sort_unstable_by_key(|&(index, _)| index);
            (self.indices, self.values) = pairs.into_iter().unzip();
        }
        for pair in self.indices.windows(2) {
            let name = "the index of a feature";
            check(name, pair[1].into(), "given once", pair[0] != pair[1])?;
        }
        self.check_finite()
    }

    pub(super) fn check_finite(&self) -> Result<(), Error> {
        let mut values = self.values.iter();
        values.try_for_each(|&value| check("a feature", value, "finite", true))
    }

    fn as_row(&self) -> Row<'_> {
        Row::Sparse(&self.indices, &self.values)
    }
}

/// Sparse rows, each of which is stored once. Tiles repeat: a million steps may have a few
/// thousand different rows.
#[derive(Clone, Debug)]
struct SparseRows {
    starts: Vec<usize>,
    entries: Entries,
    /// A row with each hash.
    known: HashMap<u64, u32>,
}

impl SparseRows {
    fn new() -> Self {
        Self {
            starts: vec![0],
            entries: Entries::default(),
            known: HashMap::default(),
        }
    }

    fn row(&self, index: usize) -> (&[u32], &[f64]) {
        let range = self.starts[index]..self.starts[index + 1];
        let Entries { indices, values } = &self.entries;
        (&indices[range.clone()], &values[range])
    }

    fn append(&mut self, row: Row<'_>) {
        row.for_each(|index, value| self.entries.push(index, value));
        self.starts.push(self.entries.values.len());
    }

    /// The index of a stored row that equals `row`, or else of `row` once it is appended.
    fn find_or_append(&mut self, row: &Entries) -> u32 {
        let mut hasher = foldhash::quality::FixedState::default().build_hasher();
        hasher.write(bytemuck::cast_slice(&row.indices));
        hasher.write(bytemuck::cast_slice(&row.values));
        let new = self.starts.len() as u32 - 1;
        let found = *self.known.entry(hasher.finish()).or_insert(new);
        if found != new && self.row(found as usize) == (&row.indices[..], &row.values[..]) {
            return found;
        }
        self.append(row.as_row());
        new
    }
}

#[derive(Clone, Debug)]
enum Storage {
    Dense(Vec<f64>),
    Sparse(SparseRows),
}

/// A growing table of rows. It is sparse or dense, as its rows so far suggest.
#[derive(Clone, Debug)]
pub(super) struct RowStore {
    dimension: usize,
    rows: usize,
    non_zeros: usize,
    storage: Storage,
}

impl RowStore {
    pub(super) fn new(dimension: usize) -> Result<Self, Error> {
        let name = "the number of features";
        check(name, dimension as f64, "at least 1", dimension > 0)?;
        check_limit(name, dimension, MAX_LOG_FEATURES)?;
        Ok(Self {
            dimension,
            rows: 0,
            non_zeros: 0,
            storage: Storage::Sparse(SparseRows::new()),
        })
    }

    pub(super) fn dimension(&self) -> usize {
        self.dimension
    }

    /// Stores a row, and gives its index in the finished table.
    pub(super) fn insert(&mut self, row: &Entries) -> Result<u32, Error> {
        let (index, stored) = match &mut self.storage {
            Storage::Sparse(sparse) => (sparse.find_or_append(row), sparse.entries.values.len()),
            Storage::Dense(values) => {
                let start = values.len();
                values.resize(start + self.dimension, 0.0);
                row.as_row().add_to(1.0, &mut values[start..]);
                (self.rows as u32, values.len())
            }
        };
        check_limit("the number of entries of a log", stored, MAX_LOG_ENTRIES)?;
        if index as usize == self.rows {
            self.rows += 1;
            self.non_zeros += row.values.len();
            // A choice at each doubling costs no more than storing the rows twice.
            if self.rows.is_power_of_two() {
                self.choose_storage();
            }
        }
        Ok(index)
    }

    fn choose_storage(&mut self) {
        let entries = self.rows * self.dimension;
        match (
            &self.storage,
            FeatureTable::is_mostly_zero(self.non_zeros, entries),
        ) {
            (Storage::Dense(values), true) => {
                let mut sparse = SparseRows::new();
                for row in values.chunks(self.dimension) {
                    sparse.append(Row::Dense(row));
                }
                self.storage = Storage::Sparse(sparse);
            }
            (Storage::Sparse(sparse), false) => {
                let mut dense = vec![0.0; entries];
                for (index, out) in dense.chunks_mut(self.dimension).enumerate() {
                    let (indices, values) = sparse.row(index);
                    Row::Sparse(indices, values).add_to(1.0, out);
                }
                self.storage = Storage::Dense(dense);
            }
            _ => {}
        }
    }

    pub(super) fn finish(self) -> Result<FeatureTable, Error> {
        Ok(match self.storage {
            Storage::Dense(mut values) => {
                values.shrink_to_fit();
                FeatureTable::from_rows(self.dimension, values)
            }
            Storage::Sparse(SparseRows {
                starts, entries, ..
            }) => FeatureTable::from_sparse_rows(
                self.dimension,
                starts,
                entries.indices,
                entries.values,
            ),
        }?)
    }
}
