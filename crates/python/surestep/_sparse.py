"""Sparse matrices, as the arrays that `scipy.sparse.save_npz` writes. This needs no SciPy."""

import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._arrays import as_array


@dataclass(frozen=True)
class SparseRows:
    """A matrix whose row `i` has `data[indptr[i]:indptr[i + 1]]`, in the columns that `indices` lists there."""

    indptr: NDArray[Any]
    indices: NDArray[Any]
    data: NDArray[Any]
    width: int
    # Where it is given, each so many rows belong to one state, in an array [state, action, feature].
    actions: int | None = None

    @classmethod
    def identity(cls, count: int) -> "SparseRows":
        return cls(np.arange(count + 1), np.arange(count), np.ones(count), count)

    @classmethod
    def of(cls, vectors: Iterable[Any]) -> "SparseRows":
        """The rows that a function of features returns, each dense or sparse."""
        indices = []
        data = []
        widths = set()
        for vector in vectors:
            if is_sparse(vector):
                row = vector.reshape(1, -1).tocsr()
                widths.add(row.shape[1])
                indices.append(row.indices.copy())
                data.append(row.data.copy())
            else:
                row = _numbers(vector).ravel()
                widths.add(len(row))
                indices.append(row.nonzero()[0])
                data.append(row[indices[-1]])
            if len(widths) > 1:
                raise ValueError(
                    f"`features` must give vectors of one length, but gives {min(widths)} and {max(widths)}"
                )
        indptr = np.cumsum([0, *map(len, indices)])
        return cls(indptr, np.concatenate(indices), np.concatenate(data), widths.pop())

    @classmethod
    def of_scipy(cls, matrix: Any) -> "SparseRows":
        rows = matrix.tocsr()
        return cls(rows.indptr, rows.indices, rows.data, rows.shape[1])

    @classmethod
    def of_matrix(cls, matrix: Any, count: int) -> "SparseRows":
        """A matrix that is meant to have `count` rows. Those of `[state, action, feature]` are its pairs."""
        if isinstance(matrix, SparseRows):
            return matrix
        if is_sparse(matrix):
            return cls.of_scipy(matrix.reshape(-1, matrix.shape[-1]))
        array = _numbers(matrix)
        if array.ndim == 0 or array.size == 0:
            raise ValueError(f"`features` must have {count} rows, but has none")
        return cls.of(array.reshape(-1, array.shape[-1] if array.ndim > 1 else 1))

    def __len__(self) -> int:
        return len(self.indptr) - 1

    def repeated(self, times: int, actions: int | None) -> "SparseRows":
        """The rows again and again."""
        indptr = np.cumsum(np.append(0, np.tile(np.diff(self.indptr), times)))
        return SparseRows(
            indptr, np.tile(self.indices, times), np.tile(self.data, times), self.width, actions
        )


def _numbers(value: Any) -> NDArray[Any]:
    try:
        return np.asarray(value, dtype=float)
    except (TypeError, ValueError) as error:
        raise ValueError(f"`features`: {error}") from error


def is_sparse(value: object) -> bool:
    """Whether `value` is `SparseRows`, or a matrix or an array of `scipy.sparse`."""
    sparse = sys.modules.get("scipy.sparse")
    return isinstance(value, SparseRows) or (sparse is not None and bool(sparse.issparse(value)))


def sparse_members(matrix: Any) -> dict[str, NDArray[Any]]:
    """The arrays of a sparse matrix."""
    if not isinstance(matrix, SparseRows) and matrix.ndim != 2:
        entries = matrix.tocoo()
        return _coordinates(np.array(entries.coords), entries.shape, entries.data)
    rows = matrix if isinstance(matrix, SparseRows) else SparseRows.of_scipy(matrix)
    if rows.actions:
        pairs = np.divmod(np.repeat(np.arange(len(rows)), np.diff(rows.indptr)), rows.actions)
        sizes = (len(rows) // rows.actions, rows.actions, rows.width)
        return _coordinates(np.array([*pairs, rows.indices]), sizes, rows.data)
    shape = np.array([len(rows), rows.width])
    return {
        "indices": rows.indices,
        "indptr": rows.indptr,
        "format": np.array(b"csr"),
        "shape": shape,
        "data": as_array(rows.data),
    }


def stacked_members(matrices: Sequence[Any]) -> dict[str, NDArray[Any]]:
    """The same for sparse matrices that are the layers of one array, such as one for each action."""
    if not all(is_sparse(matrix) and matrix.shape == matrices[0].shape for matrix in matrices):
        raise ValueError("the matrices of a list must all be sparse, and have one shape")
    layers = [matrix.tocoo() for matrix in matrices]
    places = [[np.full(layer.nnz, index), layer.row, layer.col] for index, layer in enumerate(layers)]
    data = np.concatenate([layer.data for layer in layers])
    return _coordinates(np.hstack(places), (len(layers), *layers[0].shape), data)


def _coordinates(places: NDArray[Any], shape: tuple[int, ...], data: NDArray[Any]) -> dict[str, NDArray[Any]]:
    return {"coords": places, "format": np.array(b"coo"), "shape": np.array(shape), "data": as_array(data)}
