"""Keyword arguments as the keys of a problem file, with arrays as files in memory."""

import json
import os
from collections.abc import Mapping
from typing import Any

import numpy as np

from . import _frames, _logs
from ._arrays import as_array, is_instance, is_numeric, npy, npz
from ._record import Record
from ._sparse import is_sparse, sparse_members, stacked_members

_RUN_KEYS = ("step", "steps", "theta0", "replicas", "seed")
# The keys whose mapping holds the columns of a table, and not further keys.
_TABLE_KEYS = ("transitions", "series")


class Keys:
    """The text of a problem file, the argument on each of its lines, and the files that it names."""

    def __init__(self, section: str, given: Mapping[str, Any]) -> None:
        self.lines: list[str] = []
        self.arguments: list[str] = []
        self.files: list[tuple[str, bytes]] = []
        keys = {name: value for name, value in given.items() if value is not None}
        algorithm = keys.pop("algorithm", None)
        if algorithm is not None:
            self._add("algorithm", {"name": algorithm} if isinstance(algorithm, str) else algorithm)
        run = {name: keys.pop(name) for name in _RUN_KEYS if name in keys}
        for title, table in ((section, keys), ("run", run)):
            self.lines.append(f"[{title}]")
            self.arguments.append("")
            for name, value in table.items():
                self._add(name, value)

    def _add(self, argument: str, value: object) -> None:
        key = argument.removesuffix("_")
        try:
            self.lines.append(f"{_text(key)} = {self._value(key, value)}")
        except (TypeError, ValueError, OverflowError) as error:
            raise ValueError(f"`{argument}`: {error}") from error
        self.arguments.append(key)

    def _value(self, key: str, value: Any) -> str:
        if isinstance(value, str | int | float | os.PathLike | Record):
            return _inline(value)
        if is_instance(value, "polars", "LazyFrame"):
            value = value.collect()
        if key.startswith(("input", "desired")) and hasattr(value, "to_numpy"):
            value = value.to_numpy()
        if is_instance(value, "pandas", "Series") and _is_labelled(value):
            value = value.to_dict() if key == "start" else value.to_frame(key)
        # SciPy's dictionary of keys is a mapping too.
        if key != "log" and is_sparse(value):
            return self._file(key, npz(sparse_members(value)))
        if _frames.is_frame(value) or (key in _TABLE_KEYS and isinstance(value, Mapping)):
            return self._file(key, _frames.archive(value))
        if key == "log":
            return self._file(key, _logs.archive(value))
        if isinstance(value, Mapping):
            return _inline(value)
        if isinstance(value, list | tuple) and value:
            if is_sparse(value[0]):
                return self._file(key, npz(stacked_members(value)))
            if isinstance(value[0], str | os.PathLike | Mapping):
                return _inline(value)
            if key == "input" and np.ndim(value[0]) > 0:
                return f"[{', '.join(self._value(f'input[{n}]', item) for n, item in enumerate(value))}]"
        if not hasattr(value, "__len__") and not hasattr(value, "__array__"):
            return _inline(value)
        array = as_array(value)
        return self._file(key, npy(array)) if is_numeric(array) and array.ndim > 0 else _inline(array)

    def _file(self, key: str, contents: bytes) -> str:
        # A state may well be called "start", and its label would win over a file of that name.
        name = "start[:]" if key == "start" else key
        self.files.append((name, contents))
        return _text(name)


def _is_labelled(series: Any) -> bool:
    """Whether the index of a pandas series says more than the position."""
    return not np.array_equal(series.index, np.arange(len(series)))


def _inline(value: Any) -> str:
    """A value in TOML, on one line."""
    if isinstance(value, str):
        return _text(value)
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, int):
        return str(int(value))
    if isinstance(value, float):
        return repr(float(value))
    if isinstance(value, os.PathLike):
        return _text(os.path.abspath(value))
    if isinstance(value, Record):
        return _inline(
            {name: getattr(value, name) for name in ("scale", "offset", "power") if hasattr(value, name)}
        )
    if isinstance(value, Mapping):
        items = (f"{_key(key)} = {_inline(item)}" for key, item in value.items() if item is not None)
        return f"{{{', '.join(items)}}}"
    if isinstance(value, list | tuple | range):
        return f"[{', '.join(map(_inline, value))}]"
    if hasattr(value, "__array__") and np.asarray(value).dtype.kind in "biufUO":
        return _inline(as_array(value).tolist())
    if hasattr(value, "__float__") and not np.iscomplexobj(value):
        return repr(float(value))
    raise ValueError(f"a value of the type {type(value).__name__} cannot be used here")


def _key(key: object) -> str:
    return _text("lambda" if key == "lambda_" else _frames.label(key))


def _text(text: str) -> str:
    # JSON's escapes are TOML's, but that JSON leaves the control character DEL bare.
    return json.dumps(text, ensure_ascii=False).replace("\x7f", "\\u007f")
