use crate::Error;
use crate::check::{check_count, check_finite, check_index, check_limit, check_range, check_size};

/// Rows are stored sparsely when at most one entry in this many is not zero.
const SPARSE_SHARE: usize = 8;

/// One vector, borrowed in the form in which it is stored.
///
/// # Panics
/// Its methods are inner loops, and index a slice that is too short as slices do. A
/// [`Learner`](crate::Learner) checks a row before using it.
#[derive(Clone, Copy, Debug)]
pub enum Row<'a> {
    /// 1 at this index and 0 elsewhere.
    Unit(usize),
    /// Every entry.
    Dense(&'a [f64]),
    /// Distinct indices, and the entries there.
    Sparse(&'a [u32], &'a [f64]),
}

impl Row<'_> {
    /// Calls `visit` with the index and value of each stored entry.
    #[inline(always)]
    pub fn for_each(&self, mut visit: impl FnMut(usize, f64)) {
        match *self {
            Row::Unit(index) => visit(index, 1.0),
            Row::Dense(values) => values.iter().enumerate().for_each(|(i, &x)| visit(i, x)),
            Row::Sparse(indices, values) => {
                indices
                    .iter()
                    .zip(values)
                    .for_each(|(&i, &x)| visit(i as usize, x));
            }
        }
    }

    /// The inner product with `x`, which has the row's dimension.
    #[inline(always)]
    pub fn dot(&self, x: &[f64]) -> f64 {
        if let Row::Dense(values) = self {
            return surestep_linalg::dot(values, x);
        }
        let mut sum = 0.0;
        self.for_each(|i, value| sum += value * x[i]);
        sum
    }

    /// Adds `scale` times the row to `out`, which has the row's dimension.
    #[inline(always)]
    pub fn add_to(&self, scale: f64, out: &mut [f64]) {
        match self {
            Row::Dense(values) => {
                for (y, x) in out[..values.len()].iter_mut().zip(*values) {
                    *y += scale * x;
                }
            }
            _ => self.for_each(|i, value| out[i] += scale * value),
        }
    }

    /// The squared Euclidean norm.
    pub fn squared_norm(&self) -> f64 {
        let mut sum = 0.0;
        self.for_each(|_, value| sum += value * value);
        sum
    }

    /// Every entry of a row of this dimension.
    pub fn to_vec(&self, dimension: usize) -> Vec<f64> {
        let mut out = vec![0.0; dimension];
        self.add_to(1.0, &mut out);
        out
    }
}

/// How a [`FeatureTable`] stores its rows.
#[derive(Clone, Debug)]
pub enum FeatureLayout {
    /// Row `i` is the `i`-th unit vector.
    OneHot,
    /// Row `i` starts at `values[i·stride]`. The windows of a series overlap, with a stride of 1.
    Dense {
        /// The entries.
        values: Vec<f64>,
        /// The distance between the starts of two rows.
        stride: usize,
    },
    /// Row `i` holds the entries `starts[i]..starts[i + 1]`, by ascending index.
    Sparse {
        /// Where each row starts, and where the last ends.
        starts: Vec<usize>,
        /// The column of each entry.
        indices: Vec<u32>,
        /// The entries.
        values: Vec<f64>,
    },
}

/// Finite vectors of one dimension: TD's features `ψ(x)`, or the input windows of a filter.
#[derive(Clone, Debug)]
pub struct FeatureTable {
    rows: usize,
    dimension: usize,
    layout: FeatureLayout,
    /// The taps on each series, if the rows are windows.
    taps: Option<Vec<usize>>,
}

impl FeatureTable {
    /// Tabular features: as many rows as columns, each a unit vector.
    pub fn one_hot(rows: usize) -> Self {
        Self {
            rows,
            dimension: rows,
            layout: FeatureLayout::OneHot,
            taps: None,
        }
    }

    /// Rows of `dimension` entries, one after the other. Mostly zero rows are stored sparsely.
    pub fn from_rows(dimension: usize, values: Vec<f64>) -> Result<Self, Error> {
        check_entries(dimension, &values)?;
        let rows = values.len().div_ceil(dimension);
        check_size(
            "the number of feature entries",
            values.len(),
            rows * dimension,
        )?;
        let stored = values.iter().filter(|&&value| value != 0.0).count();
        let layout = if Self::is_mostly_zero(stored, values.len()) {
            compress(dimension, &values)
        } else {
            FeatureLayout::Dense {
                values,
                stride: dimension,
            }
        };
        Ok(Self {
            rows,
            dimension,
            layout,
            taps: None,
        })
    }

    /// Rows of which only some entries are given: row `i` has `values[starts[i]..starts[i + 1]]`, in
    /// the columns that `indices` lists there in ascending order. Rows that are not mostly zero are
    /// stored in full.
    pub fn from_sparse_rows(
        dimension: usize,
        starts: Vec<usize>,
        indices: Vec<u32>,
        values: Vec<f64>,
    ) -> Result<Self, Error> {
        check_entries(dimension, &values)?;
        check_size("the number of indices", indices.len(), values.len())?;
        let covers = starts.first() == Some(&0) && starts.last() == Some(&values.len());
        check_range(
            "the number of row starts",
            starts.len() as f64,
            "that of a list that rises from 0 to the number of entries",
            covers && starts.is_sorted(),
        )?;
        for pair in starts.windows(2) {
            let mut least = 0;
            for &index in &indices[pair[0]..pair[1]] {
                check_index("feature", index as usize, dimension)?;
                let name = "the index of a feature";
                check_range(name, index.into(), "above the last", index >= least)?;
                least = index + 1;
            }
        }
        let rows = starts.len() - 1;
        let is_sparse = Self::is_mostly_zero(values.len(), rows.saturating_mul(dimension));
        let layout = FeatureLayout::Sparse {
            starts,
            indices,
            values,
        };
        let table = Self {
            rows,
            dimension,
            layout,
            taps: None,
        };
        if is_sparse {
            return Ok(table);
        }
        let entries = (0..rows).flat_map(|row| table.row(row).to_vec(dimension));
        Self::from_rows(dimension, entries.collect())
    }

    /// Whether a table with this many entries, of which `non_zeros` are not zero, is stored sparsely.
    pub fn is_mostly_zero(non_zeros: usize, entries: usize) -> bool {
        non_zeros * SPARSE_SHARE <= entries
    }

    /// Every run of `dimension` consecutive values, without copies. Row `i` starts at `values[i]`.
    pub fn sliding(dimension: usize, values: Vec<f64>) -> Result<Self, Error> {
        Self::sliding_by(1, dimension, values)
    }

    /// The same where row `i` starts at `values[i·stride]`, as the windows of complex samples do.
    pub fn sliding_by(stride: usize, dimension: usize, values: Vec<f64>) -> Result<Self, Error> {
        check_entries(dimension, &values)?;
        check_count("the stride", stride)?;
        let rows = (values.len() + stride).saturating_sub(dimension) / stride;
        Ok(Self {
            rows,
            dimension,
            layout: FeatureLayout::Dense { values, stride },
            taps: (stride == 1).then(|| vec![dimension]),
        })
    }

    /// Runs of several series side by side, which are copied. Row `i` holds `values[i..i + taps]` of
    /// each `(values, taps)` in turn, and there are as many rows as all of them have.
    pub fn windows(series: &[(&[f64], usize)]) -> Result<Self, Error> {
        let taps: Vec<usize> = series.iter().map(|series| series.1).collect();
        let runs = |(values, taps): &(&[f64], usize)| (values.len() + 1).saturating_sub(*taps);
        let rows = series.iter().map(runs).min().unwrap_or(0);
        let dimension = taps.iter().sum();
        let mut entries = Vec::with_capacity(rows * dimension);
        for row in 0..rows {
            for &(values, taps) in series {
                entries.extend_from_slice(&values[row..row + taps]);
            }
        }
        Ok(Self {
            taps: (!taps.contains(&0)).then_some(taps),
            ..Self::from_rows(dimension, entries)?
        })
    }

    /// The taps on each series, if each row holds the next run of every series.
    pub fn taps(&self) -> Option<&[usize]> {
        self.taps.as_deref()
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The length of a row, the paper's `d`.
    pub fn dimension(&self) -> usize {
        self.dimension
    }

    /// The storage, for loops that treat each layout in their own way.
    pub fn layout(&self) -> &FeatureLayout {
        &self.layout
    }

    /// The row at `index`, which is below [`rows`](Self::rows).
    #[inline(always)]
    pub fn row(&self, index: usize) -> Row<'_> {
        match &self.layout {
            FeatureLayout::OneHot => Row::Unit(index),
            FeatureLayout::Dense { values, stride } => {
                Row::Dense(&values[index * stride..][..self.dimension])
            }
            FeatureLayout::Sparse {
                starts,
                indices,
                values,
            } => {
                let range = starts[index]..starts[index + 1];
                Row::Sparse(&indices[range.clone()], &values[range])
            }
        }
    }
}

fn check_entries(dimension: usize, values: &[f64]) -> Result<(), Error> {
    check_count("the number of features", dimension)?;
    check_limit("the number of features", dimension, u32::MAX as usize)?;
    check_finite("a feature", values)
}

fn compress(dimension: usize, dense: &[f64]) -> FeatureLayout {
    let mut starts = vec![0];
    let mut indices = Vec::new();
    let mut values = Vec::new();
    for row in dense.chunks(dimension) {
        for (index, &value) in (0..).zip(row).filter(|&(_, &value)| value != 0.0) {
            indices.push(index);
            values.push(value);
        }
        starts.push(values.len());
    }
    FeatureLayout::Sparse {
        starts,
        indices,
        values,
    }
}
