//! The rows of features.

use surestep_simd::{Aligned, LINE};

/// The index of a row of zeros, in any table.
pub const NO_ROW: u32 = u32::MAX;

/// Rows that can be read in whole vectors. They may overlap, as the windows of a series do.
#[derive(Clone, Debug)]
pub struct DenseTable {
    /// The rows, and then one of zeros.
    values: Aligned,
    stride: usize,
    /// Where the row of zeros begins.
    end: usize,
    /// Whether zeros fill the last vector of each row. Otherwise a row runs into the next.
    is_padded: bool,
}

impl DenseTable {
    /// A copy of the rows that start at each multiple of `stride` among these numbers.
    pub fn new(values: &[f64], stride: usize, dimension: usize) -> Self {
        if stride < dimension {
            let mut table = Self::overlapping(values.len(), stride, dimension);
            table.values[..values.len()].copy_from_slice(values);
            return table;
        }
        let mut table = Self::zeros(values.len().div_ceil(stride), dimension);
        let outs = table.values.chunks_mut(table.stride);
        for (out, row) in outs.zip(values.chunks(stride)) {
            out[..dimension].copy_from_slice(&row[..dimension]);
        }
        table
    }

    /// Rows of zeros, each on cache lines of its own.
    pub fn zeros(rows: usize, dimension: usize) -> Self {
        let stride = dimension.next_multiple_of(LINE);
        Self {
            is_padded: true,
            ..Self::overlapping(rows * stride, stride, dimension)
        }
    }

    /// This many zeros, of which row `i` starts at `i·stride`.
    pub fn overlapping(len: usize, stride: usize, dimension: usize) -> Self {
        let end = len.next_multiple_of(LINE);
        Self {
            values: Aligned::zeros(end + dimension.next_multiple_of(LINE)),
            stride,
            end,
            is_padded: false,
        }
    }

    pub(crate) fn is_padded(&self) -> bool {
        self.is_padded
    }

    /// The index of a row's first number. A row past the last is zeros.
    #[inline(always)]
    pub(crate) fn start(&self, row: u32) -> usize {
        // No stride is 0, so `NO_ROW` lies past the last row.
        (row as usize).saturating_mul(self.stride).min(self.end)
    }

    /// The rows of any table.
    pub(crate) fn expanded(table: Table<'_>, rows: usize, dimension: usize) -> Self {
        let mut dense = Self::zeros(rows, dimension);
        for row in 0..rows {
            table.add_to(row as u32, 1.0, &mut dense.from_row_mut(row)[..dimension]);
        }
        dense
    }

    /// The distance between the starts of two rows.
    #[inline]
    pub(crate) fn stride(&self) -> usize {
        self.stride
    }

    /// The numbers from the start of a row to the end of the table.
    #[inline(always)]
    pub(crate) fn numbers_from(&self, row: usize) -> &[f64] {
        &self.values[row * self.stride..]
    }

    /// The numbers from the start of a row to the end of the last, to write.
    #[inline(always)]
    pub fn from_row_mut(&mut self, row: usize) -> &mut [f64] {
        &mut self.values[row * self.stride..self.end]
    }
}

/// Where rows are looked up.
#[derive(Clone, Copy, Debug)]
pub enum Table<'a> {
    /// Every entry.
    Dense(&'a DenseTable),
    /// Row `i` is the `i`-th unit vector.
    OneHot,
    /// Row `i` holds the entries `starts[i]..starts[i + 1]`, by ascending index.
    Sparse {
        /// Where each row starts, and where the last ends.
        starts: &'a [usize],
        /// The column of each entry.
        indices: &'a [u32],
        /// The entries.
        values: &'a [f64],
    },
}

impl Table<'_> {
    /// One entry of a row.
    pub(crate) fn entry(self, row: u32, index: usize) -> f64 {
        match self {
            _ if row == NO_ROW => 0.0,
            Self::Dense(table) => table.numbers_from(row as usize)[index],
            Self::OneHot => f64::from(row as usize == index),
            Self::Sparse {
                starts,
                indices,
                values,
            } => {
                let first = starts[row as usize];
                let found = indices[first..starts[row as usize + 1]].binary_search(&(index as u32));
                found.map_or(0.0, |at| values[first + at])
            }
        }
    }

    /// Writes a row to `out`.
    #[inline(always)]
    pub fn write(self, row: u32, out: &mut [f64]) {
        match self {
            Self::Dense(table) => {
                out.copy_from_slice(&table.values[table.start(row)..][..out.len()])
            }
            _ => {
                out.fill(0.0);
                self.add_to(row, 1.0, out);
            }
        }
    }

    /// Adds a multiple of a row to `out`.
    #[inline(always)]
    pub fn add_to(self, row: u32, factor: f64, out: &mut [f64]) {
        match self {
            Self::Dense(table) if row != NO_ROW => {
                let entries = out.iter_mut().zip(table.numbers_from(row as usize));
                entries.for_each(|(sum, entry)| *sum += factor * entry);
            }
            _ => self.for_each(row, out.len(), |index, entry| out[index] += factor * entry),
        }
    }

    /// Calls `visit` with the index and the value of each stored entry of a row.
    #[inline(always)]
    pub(crate) fn for_each(self, row: u32, dimension: usize, mut visit: impl FnMut(usize, f64)) {
        if row == NO_ROW {
            return;
        }
        let row = row as usize;
        match self {
            Self::Dense(table) => {
                for (index, &value) in table.numbers_from(row)[..dimension].iter().enumerate() {
                    visit(index, value);
                }
            }
            Self::OneHot => visit(row, 1.0),
            Self::Sparse {
                starts,
                indices,
                values,
            } => {
                let range = starts[row]..starts[row + 1];
                for (&index, &value) in indices[range.clone()].iter().zip(&values[range]) {
                    visit(index as usize, value);
                }
            }
        }
    }
}
