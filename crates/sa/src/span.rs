use surestep_linalg::{
    MatRef, Matrix, apply, column_space, difference, dot, multiply_into, orthonormalised, product,
    symmetric_eigen,
};

use crate::error::Error;
use crate::source::{DenseChain, RankOneChain};
use crate::{FeatureLayout, Row};

/// A direction this weak, relative to the strongest, cannot be told from rounding.
const RANK_TOLERANCE: f64 = 1e-13;

/// An orthonormal basis. Unit vectors are kept as such, which keeps sparse features sparse.
#[derive(Clone, Debug)]
enum Basis {
    Units(Vec<usize>),
    Columns(Matrix),
}

impl Basis {
    fn len(&self) -> usize {
        match self {
            Basis::Units(indices) => indices.len(),
            Basis::Columns(columns) => columns.ncols(),
        }
    }

    fn to_matrix(&self, ambient: usize) -> Matrix {
        match self {
            Basis::Units(indices) => {
                Matrix::from_fn(ambient, indices.len(), |i, j| f64::from(indices[j] == i))
            }
            Basis::Columns(columns) => columns.clone(),
        }
    }

    /// The span of vectors whose `i`-th entries have the size `scales[i]`.
    ///
    /// `independent` gets the coordinates in use, and returns a basis there of the vectors divided
    /// by the scales. That way the units of a feature do not decide whether it is redundant.
    fn of_scaled(
        scales: &[f64],
        independent: impl FnOnce(&[usize]) -> Result<Matrix, Error>,
    ) -> Result<Self, Error> {
        let used: Vec<usize> = (0..scales.len()).filter(|&i| scales[i] > 0.0).collect();
        if used.is_empty() {
            return Err(Error::NothingToLearn);
        }
        let scaled = independent(&used)?;
        if scaled.ncols() == used.len() {
            return Ok(Basis::Units(used));
        }
        let unscaled = Matrix::from_fn(used.len(), scaled.ncols(), |i, j| {
            scales[used[i]] * scaled[(i, j)]
        });
        let orthonormal = orthonormalised(unscaled);
        let mut columns = Matrix::zeros(scales.len(), orthonormal.ncols());
        for (i, &index) in used.iter().enumerate() {
            columns.row_mut(index).copy_from(orthonormal.row(i));
        }
        Ok(Basis::Columns(columns))
    }

    fn of_features(source: &RankOneChain, states: &[bool]) -> Result<Self, Error> {
        let features = source.features();
        let mut moves = vec![false; features.rows()];
        for (edge, data) in source.chain().kernel().edges().iter().zip(source.edges()) {
            moves[data.row as usize] |=
                states[edge.from] && edge.probability > 0.0 && data.weight > 0.0;
        }
        let rows = (0..features.rows()).filter(|&row| moves[row]);
        if matches!(features.layout(), FeatureLayout::OneHot) {
            return Ok(Basis::Units(rows.collect()));
        }
        Self::of_gram(features.outer_sum(rows.map(|row| (row, 1.0))).as_ref())
    }

    fn of_gram(gram: MatRef<'_, f64>) -> Result<Self, Error> {
        let scales: Vec<f64> = (0..gram.nrows()).map(|i| gram[(i, i)].sqrt()).collect();
        Self::of_scaled(&scales, |used| {
            let correlation = Matrix::from_fn(used.len(), used.len(), |i, j| {
                gram[(used[i], used[j])] / scales[used[i]] / scales[used[j]]
            });
            let (values, vectors) = symmetric_eigen(correlation.as_ref())?;
            let cut = RANK_TOLERANCE * values[values.len() - 1];
            Ok(vectors
                .get(.., values.partition_point(|&value| value <= cut)..)
                .to_owned())
        })
    }

    fn of_coefficients(source: &DenseChain, states: &[bool]) -> Result<Self, Error> {
        let dimension = source.vectors()[0].len();
        let mut columns = Vec::new();
        for state in (0..states.len()).filter(|&state| states[state]) {
            columns.extend((0..dimension).map(|j| source.matrices()[state].col_as_slice(j)));
            columns.push(&source.vectors()[state]);
        }
        let largest =
            |entries: &mut dyn Iterator<Item = f64>| entries.map(f64::abs).fold(0.0, f64::max);
        let sizes: Vec<f64> = columns
            .iter()
            .map(|column| largest(&mut column.iter().copied()).max(f64::MIN_POSITIVE))
            .collect();
        let entry = |i: usize, j: usize| columns[j][i] / sizes[j];
        let scales: Vec<f64> = (0..dimension)
            .map(|i| largest(&mut (0..columns.len()).map(|j| entry(i, j))))
            .collect();
        Self::of_scaled(&scales, |used| {
            let stack = Matrix::from_fn(used.len(), columns.len(), |i, j| {
                entry(used[i], j) / scales[used[i]]
            });
            Ok(column_space(stack.as_ref(), RANK_TOLERANCE)?)
        })
    }

    /// This basis, followed by what `wider` adds to it.
    fn extend(self, wider: Basis, ambient: usize) -> Result<Self, Error> {
        if wider.len() <= self.len() {
            return Ok(self);
        }
        if let (Basis::Units(own), Basis::Units(all)) = (&self, &wider) {
            let added = all.iter().filter(|index| own.binary_search(index).is_err());
            return Ok(Basis::Units(own.iter().chain(added).copied().collect()));
        }
        let own = self.to_matrix(ambient);
        let mut rest = wider.to_matrix(ambient);
        let overlap = product(own.transpose(), rest.as_ref());
        multiply_into(rest.as_mut(), true, own.as_ref(), overlap.as_ref(), -1.0);
        // What is left of an orthonormal basis has the singular values 0 and 1.
        let added = column_space(rest.as_ref(), 0.5)?;
        let kept = own.ncols();
        Ok(Basis::Columns(Matrix::from_fn(
            ambient,
            kept + added.ncols(),
            |i, j| {
                if j < kept {
                    own[(i, j)]
                } else {
                    added[(i, j - kept)]
                }
            },
        )))
    }
}

/// The directions in which `θ` can move, with an orthonormal basis.
///
/// Redundant features and unvisited states make this smaller than the whole space. The first
/// [`recurrent`](Self::recurrent) basis vectors span the directions that are updated for ever. The
/// others are touched only by transient states: they have no limit, and errors leave them out.
///
/// # Panics
/// Like slices, its methods panic on a vector or matrix smaller than [`ambient`](Self::ambient).
#[derive(Clone, Debug)]
pub struct Span {
    ambient: usize,
    recurrent: usize,
    basis: Basis,
}

impl Span {
    /// The whole space.
    pub fn full(dimension: usize) -> Self {
        Self {
            ambient: dimension,
            recurrent: dimension,
            basis: Basis::Units((0..dimension).collect()),
        }
    }

    /// The span of features with the second moment `E[ψψᵀ]`.
    pub fn of_second_moment(moment: MatRef<'_, f64>) -> Result<Self, Error> {
        crate::check::check_size(
            "the number of columns of a matrix",
            moment.ncols(),
            moment.nrows(),
        )?;
        let basis = Basis::of_gram(moment)?;
        Ok(Self {
            ambient: moment.nrows(),
            recurrent: basis.len(),
            basis,
        })
    }

    pub(crate) fn of_rank_one(source: &RankOneChain) -> Result<Self, Error> {
        let dimension = source.features().dimension();
        Self::nested(dimension, source.chain(), |states| {
            Basis::of_features(source, states)
        })
    }

    pub(crate) fn of_dense(source: &DenseChain) -> Result<Self, Error> {
        let dimension = source.vectors()[0].len();
        Self::nested(dimension, source.chain(), |states| {
            Basis::of_coefficients(source, states)
        })
    }

    fn nested(
        ambient: usize,
        chain: &crate::source::StartedChain,
        basis_at: impl Fn(&[bool]) -> Result<Basis, Error>,
    ) -> Result<Self, Error> {
        let mut basis = basis_at(chain.recurrent())?;
        let recurrent = basis.len();
        if recurrent == 0 {
            return Err(Error::NothingToLearn);
        }
        if chain.reachable() != chain.recurrent() {
            basis = basis.extend(basis_at(chain.reachable())?, ambient)?;
        }
        Ok(Self {
            ambient,
            recurrent,
            basis,
        })
    }

    /// The dimension of the user's coordinates.
    pub fn ambient(&self) -> usize {
        self.ambient
    }

    /// The number of directions that are ever updated.
    pub fn dimension(&self) -> usize {
        self.basis.len()
    }

    /// The number of directions that are updated for ever.
    pub fn recurrent(&self) -> usize {
        self.recurrent
    }

    /// The user's coordinate behind each basis vector, if all are unit vectors.
    pub fn coordinates(&self) -> Option<&[usize]> {
        match &self.basis {
            Basis::Units(indices) => Some(indices),
            Basis::Columns(_) => None,
        }
    }

    /// The coordinates in this basis of a vector in the user's.
    pub fn project(&self, x: &[f64]) -> Vec<f64> {
        match &self.basis {
            Basis::Units(indices) => indices.iter().map(|&i| x[i]).collect(),
            Basis::Columns(columns) => apply(columns.transpose(), x),
        }
    }

    /// `UᵀMU`, where the columns of `U` are the basis.
    pub fn project_matrix(&self, matrix: MatRef<'_, f64>) -> Matrix {
        match &self.basis {
            Basis::Units(at) => Matrix::from_fn(at.len(), at.len(), |i, j| matrix[(at[i], at[j])]),
            Basis::Columns(columns) => product(
                columns.transpose(),
                product(matrix, columns.as_ref()).as_ref(),
            ),
        }
    }

    /// The vector, in the user's coordinates, with these leading coordinates in this basis.
    pub fn lift(&self, coordinates: &[f64]) -> Vec<f64> {
        let mut out = vec![0.0; self.ambient];
        for (j, &value) in coordinates.iter().take(self.dimension()).enumerate() {
            self.vector(j).add_to(value, &mut out);
        }
        out
    }

    /// The part of `x` that is orthogonal to the recurrent directions.
    pub fn outside(&self, x: &[f64]) -> Vec<f64> {
        difference(x, &self.lift(&self.project(x)[..self.recurrent]))
    }

    /// The basis vectors as columns.
    pub fn to_matrix(&self) -> Matrix {
        self.basis.to_matrix(self.ambient)
    }

    /// The squared length of `x`, a vector of the span in the user's coordinates, without the
    /// directions that only transient states touch.
    pub fn recurrent_squared_norm(&self, x: &[f64]) -> f64 {
        if self.recurrent == self.dimension() {
            return dot(x, x);
        }
        (0..self.recurrent)
            .map(|j| self.vector(j).dot(x).powi(2))
            .sum()
    }

    /// The basis vector at `index`, which is below [`dimension`](Self::dimension).
    pub fn vector(&self, index: usize) -> Row<'_> {
        match &self.basis {
            Basis::Units(indices) => Row::Unit(indices[index]),
            Basis::Columns(columns) => Row::Dense(columns.col_as_slice(index)),
        }
    }
}
