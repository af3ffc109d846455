"""Evaluates polynomials at points. In either basis a value is a weighted sum of a column."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from typing import Any, TypeAlias

import numpy as np

from boojum_gpu._compiler.expression import host_value
from boojum_gpu._device.operands import EXTENSION_TYPES, variable
from boojum_gpu._primitives import evaluation
from boojum_gpu.fields import BF, ExtensionField, FieldArray
from boojum_gpu.poly._storage import planar
from cudart_py import DeviceSlice, StreamLike, alloc_scratch
from cudart_py.checks import type_name


class Evaluable(ABC):
    _is_single: bool

    @property
    @abstractmethod
    def is_extension(self) -> bool: ...

    @abstractmethod
    def __len__(self) -> int: ...

    def evaluate(self, point: Any, stream: StreamLike = None) -> Any:
        """Wait, and return the value at any ``point``: for a matrix, a ``FieldArray`` of them."""
        return evaluate([(self, point)], stream)[0]

    @abstractmethod
    def _for_evaluating(self, stream: StreamLike) -> Iterator[tuple[Any, Any]]:
        """Yield groups of columns to read, each with a key that is equal for the same weights."""


_Job: TypeAlias = tuple[Evaluable, Any, int]  # with the point, and the words of each value


def evaluate(requests: Iterable[tuple[Any, Any]], stream: StreamLike = None) -> list[Any]:
    """Do ``polynomials.evaluate(point)`` for each such pair, with one wait for all.

    Neighbouring requests at one point share their weights.
    """
    jobs = [_job(polynomials, point, takes_variables=False) for polynomials, point in requests]
    words = _queue(jobs, stream)
    ends = np.cumsum([len(source) * width for source, _, width in jobs])
    values = []
    for (source, _, width), part in zip(jobs, np.split(words.to_numpy(stream), ends), strict=False):
        array = (
            FieldArray(part) if width == 1 else FieldArray.from_coefficients(part[::2], part[1::2])
        )
        values.append(array[0] if source._is_single else array)
    return values


def queue_evaluate(requests: Iterable[tuple[Any, Any]], stream: StreamLike = None) -> DeviceSlice:
    """Do as ``evaluate`` with no wait, and return all values in one slice of ``ExtensionField``.

    A point may also be an extension variable on the device.
    """
    jobs = []
    for polynomials, given in requests:
        source, point, _ = _job(polynomials, given, takes_variables=True)
        jobs.append((source, point + ExtensionField.ZERO if isinstance(point, BF) else point, 2))
    return _queue(jobs, stream).transmute(ExtensionField)


def _job(polynomials: Any, given: Any, takes_variables: bool) -> _Job:
    if not isinstance(polynomials, Evaluable):
        raise TypeError(f"only polynomials can be evaluated, not {type_name(polynomials)}")
    if takes_variables and isinstance(given, DeviceSlice):
        return polynomials, variable("a point", given, EXTENSION_TYPES), 2
    if (point := host_value(given)) is None:
        raise TypeError(f"a point must be an integer or a field value, not {type_name(given)}")
    return polynomials, point, 1 + (polynomials.is_extension or isinstance(point, ExtensionField))


def _queue(jobs: list[_Job], stream: StreamLike) -> DeviceSlice:
    words = alloc_scratch(BF, sum(len(source) * width for source, _, width in jobs), stream)
    start, latest = 0, None
    for polynomials, point, width in jobs:
        for source, basis in polynomials._for_evaluating(stream) if len(polynomials) else ():
            if latest != (key := (basis, type(point), point)):
                latest, weights = key, source._weights(point, stream)
            matrix, results = source._matrix, words[start : start + len(source) * width]
            if matrix.slice.dtype is ExtensionField and isinstance(point, BF):
                matrix = planar(matrix, stream)
            evaluation.dot_columns(
                matrix, weights, results.transmute(BF if width == 1 else ExtensionField), stream
            )
            start += len(results)
            del source, matrix  # so that the next group can take their memory
    return words
