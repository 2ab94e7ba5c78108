"""Typed views of the command's JSON."""

import functools
import types
import typing
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Counts: TypeAlias = NDArray[np.int64]
Words: TypeAlias = NDArray[np.str_]

_ARRAYS: dict[object, type] = {Floats: np.float64, Counts: np.int64, Words: np.str_}


class Record:
    """One object of the JSON, whose fields are attributes. A field that is left out is `None`."""

    def __init__(self, fields: Any) -> None:
        self._fields = fields

    def _raw(self, name: str) -> Any:
        return self._fields.get(name)

    def _typed(self, name: str) -> Any:
        return _convert(fields_of(self)[name], self._raw(name))

    # A type checker must not see this, or it would accept any attribute.
    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            if name not in fields_of(self):
                raise AttributeError(f"{type(self).__name__} has no field {name!r}", name=name, obj=self)
            value = self.__dict__[name] = self._typed(name)
            return value

    def __dir__(self) -> list[str]:
        return sorted({*super().__dir__(), *fields_of(self)})

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Record) and type(other) is type(self) and self._fields == other._fields

    def __repr__(self) -> str:
        given = ((name, getattr(self, name)) for name in fields_of(self))
        shown = ", ".join(f"{name}={_brief(value)}" for name, value in given if value is not None)
        return f"{type(self).__name__}({shown})"


class Curve(Record):
    """A list of points in the JSON, whose fields are arrays. A number that is missing is NaN."""

    def __init__(self, fields: Any) -> None:
        super().__init__(fields or [])

    def _raw(self, name: str) -> Any:
        return [point and point.get(name) for point in self._fields]

    def __len__(self) -> int:
        return len(self._fields)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({len(self)} points of {', '.join(fields_of(self))})"


def fields_of(record: Record) -> dict[str, Any]:
    """The type of each field of a record."""
    kind: type = type(record)
    return _hints(kind)


_hints = functools.cache(typing.get_type_hints)


def _convert(hint: Any, value: Any) -> Any:
    if typing.get_origin(hint) in (typing.Union, types.UnionType):
        # Only a step has two forms: a number, or a schedule.
        is_plain = not isinstance(value, dict | list)
        return value if is_plain else _convert(typing.get_args(hint)[0], value)
    if hint in _ARRAYS:
        return np.array(value or [], dtype=_ARRAYS[hint])
    if typing.get_origin(hint) is list:
        return [_convert(typing.get_args(hint)[0], item) for item in value or []]
    if typing.get_origin(hint) is None and issubclass(hint, Record):
        return hint(value)
    return value


def _brief(value: object) -> str:
    if isinstance(value, list) and len(value) > 8:
        return f"[{len(value)} items]"
    if isinstance(value, np.ndarray) and value.size > 8:
        return f"array of shape {value.shape}"
    return repr(value)
