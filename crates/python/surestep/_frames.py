"""Data frames as archives of binary columns, which are read as tables."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ._arrays import as_array, is_instance, is_numeric, npz

# Up to here a float holds every whole number.
_EXACT = 2**53


class Column(NamedTuple):
    """The numbers of a column or, with `labels`, the position of each row's label among those."""

    values: NDArray[Any]
    labels: list[str] | None = None


def is_frame(value: object) -> bool:
    """Whether `value` is a table of pandas, polars or Arrow, or an array of records."""
    return (
        is_instance(value, "pandas", "DataFrame")
        or is_instance(value, "polars", "DataFrame")
        or is_instance(value, "pyarrow", "Table")
        or (isinstance(value, np.ndarray) and value.dtype.names is not None)
    )


def archive(frame: Any) -> bytes:
    """The archive of a frame, or of a mapping from names to columns."""
    columns = [part for name, values in _named_columns(frame) for part in _parts(name, values)]
    members = {"column_names": np.array([name for name, _ in columns], dtype=str)}
    for position, (_, column) in enumerate(columns):
        members[str(position)] = column.values
        if column.labels is not None:
            members[f"{position}_labels"] = np.array(column.labels, dtype=str)
    return npz(members)


def _named_columns(frame: Any) -> Iterable[tuple[str, Any]]:
    if isinstance(frame, Mapping):
        return [(str(name), values) for name, values in frame.items()]
    if isinstance(frame, np.ndarray):
        return [(name, frame[name]) for name in frame.dtype.names or ()]
    if is_instance(frame, "polars", "DataFrame"):
        return [(column.name, column) for column in frame.get_columns()]
    if is_instance(frame, "pyarrow", "Table"):
        return zip(frame.column_names, frame.columns, strict=True)
    # The index comes first, as in the frame's `to_csv`.
    index = frame.index
    levels = [
        ("" if name is None else str(name), index.get_level_values(level))
        for level, name in enumerate(index.names)
    ]
    levels = [(name, values) for name, values in levels if name not in frame.columns]
    return levels + [(str(name), values) for name, values in frame.items()]


def _parts(name: str, values: Any) -> Iterator[tuple[str, Column]]:
    """One column, or `name_0`, `name_1`, … where each cell holds a list or an array."""
    array = np.asarray(values)
    if array.ndim == 0:
        raise ValueError(f"the column {name!r} must have a value for each row")
    if array.dtype.kind == "O" and array.ndim == 1 and len(array) and _holds_vectors(array):
        array = np.stack(list(array))
    if array.ndim == 1:
        yield name, _column(array)
    else:
        for position, part in enumerate(array.reshape(len(array), -1).T):
            yield f"{name}_{position}", _column(part)


def _holds_vectors(cells: NDArray[Any]) -> bool:
    return all(isinstance(cell, list | np.ndarray) and len(cell) == len(cells[0]) for cell in cells)


def _column(array: NDArray[Any]) -> Column:
    # Hashes that serve as labels would collide if they were rounded.
    is_rounded = array.dtype.kind in "iu" and ((array > _EXACT) | (array < -_EXACT)).any()
    if is_numeric(array) and not is_rounded:
        return Column(as_array(array))
    positions: dict[str, int] = {}
    cells = array.tolist() if array.dtype.kind in "OUiu" else array.astype(str).tolist()
    codes = [positions.setdefault(label(cell), len(positions)) for cell in cells]
    return Column(np.array(codes, dtype=np.uint32), list(positions))


def label(cell: object) -> str:
    """The name of a state or an action. It does not depend on whether its numbers are NumPy's."""
    if isinstance(cell, tuple):
        return f"({', '.join(map(label, cell))})"
    return "" if cell is None else str(cell)
