"""Arrays as the bytes of NumPy's own files."""

import io
import sys
import zipfile
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray


def is_instance(value: object, module: str, name: str) -> bool:
    """Whether `value` is of a class of an optional library. This never imports the library."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def as_array(value: object) -> NDArray[Any]:
    """`value` as an array of a type that is read. Masked entries and `None` become NaN."""
    if isinstance(value, np.ma.MaskedArray):
        value = np.where(np.ma.getmaskarray(value), np.nan, value.data)
    array = np.asarray(value)
    if array.dtype.kind == "O":
        if any(isinstance(entry, str) for entry in array.flat):
            return array
        is_complex = any(isinstance(entry, complex) for entry in array.flat)
        return array.astype(complex if is_complex else float)
    if array.dtype.char in "gG":
        return array.astype(complex if array.dtype.kind == "c" else float)
    return array


def is_numeric(array: NDArray[Any]) -> bool:
    """Whether the entries are flags or numbers."""
    return array.dtype.kind in "biufc"


def npy(array: NDArray[Any]) -> bytes:
    """What `numpy.save` writes."""
    file = io.BytesIO()
    np.lib.format.write_array(file, array, allow_pickle=False)
    return file.getvalue()


def npz(members: Mapping[str, NDArray[Any]]) -> bytes:
    """What `numpy.savez` writes, with the members in this order and no time stamp."""
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for name, array in members.items():
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)
    return file.getvalue()
