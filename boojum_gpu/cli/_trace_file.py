"""Reads a trace from a ``.npy`` file, and explains NumPy's refusals of any such file."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np
from numpy.typing import NDArray

from boojum_gpu.fields import Field, Words, checked_words
from boojum_gpu.prover import refuse_circuit_file

PICKLED = "it holds pickled Python objects"
TRUNCATED = "it is truncated: it has fewer bytes than its header announces"
# A phrase of each of NumPy's errors, and what it means for a user.
_CAUSES = {
    "EOF: reading": "it is empty or truncated within its header",
    "magic string": "it is not a .npy file (pickles and .npz archives are not read)",
    "Python objects": PICKLED,
    "greater than file size": TRUNCATED,
}


@contextmanager
def reading_npy() -> Iterator[None]:
    """Turn whatever NumPy raises for a bad file into a ``ValueError`` that gives the cause."""
    try:
        yield
    except (ValueError, TypeError, OverflowError, SyntaxError, TokenError) as error:
        known = (cause for text, cause in _CAUSES.items() if text in str(error))
        raise ValueError(next(known, f"it is damaged ({error})")) from None


def open_trace(path: Path) -> NDArray[Any]:
    """Map the file without reading it, so that a trace of the wrong size is refused at once."""
    try:
        with reading_npy():
            mapped: NDArray[Any] = np.lib.format.open_memmap(path, mode="r")
    except OSError as error:
        raise ValueError(f"cannot read {path}: {error.strerror}") from None
    except ValueError as error:
        refuse_circuit_file(path)
        raise ValueError(f"cannot read {path}: {error}") from None
    if mapped.dtype.kind not in "iu":
        raise ValueError(f"{path} is an array of {mapped.dtype}; a trace must be of integers")
    return mapped


def trace_words(path: Path, mapped: NDArray[Any], field: Field) -> Words:
    """Read the values as C-ordered words, whatever their order, byte order and width."""
    if mapped.dtype.kind == "i" and mapped.min() < 0:
        column, row = np.unravel_index(mapped.argmin(), mapped.shape)
        raise ValueError(
            f"{path} has the negative value {mapped[column, row]} in column {column}, row {row};"
            f" field elements are from 0 to 2^{8 * field.itemsize} - 1"
        )
    return np.array(checked_words(str(path), mapped, field), order="C")
