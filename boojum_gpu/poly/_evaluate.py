"""Evaluates polynomials at points. In either basis a value is a weighted sum of a column."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from typing import Any, TypeAlias

import numpy as np

from boojum_gpu._compiler.expression import host_value
from boojum_gpu._device.layouts import is_interleaved, layouts_of
from boojum_gpu._device.operands import variable
from boojum_gpu._primitives import evaluation
from boojum_gpu.fields import BaseElement, Field, FieldArray, Goldilocks, common_field
from boojum_gpu.poly._storage import planar
from cudart_py import DeviceSlice, StreamLike, alloc_scratch
from cudart_py.checks import type_name
from cudart_py.library import Element


class Evaluable(ABC):
    _is_single: bool

    @property
    @abstractmethod
    def is_extension(self) -> bool: ...

    @property
    @abstractmethod
    def field(self) -> Field: ...

    def _weights_type(self, point: Any) -> Element:
        return self.field if isinstance(point, BaseElement) else self.field.VectorizedExtension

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
        coefficients = part.reshape(-1, width).T
        make: Any = FieldArray if width == 1 else FieldArray.from_coefficients
        array = make(*coefficients, field=source.field)
        values.append(array[0] if source._is_single else array)
    return values


def queue_evaluate(requests: Iterable[tuple[Any, Any]], stream: StreamLike = None) -> DeviceSlice:
    """Do as ``evaluate`` with no wait, and return all values in one slice of ``Extension``.

    A point may also be an extension variable on the device.
    """
    jobs = []
    for polynomials, given in requests:
        source, point, _ = _job(polynomials, given, takes_variables=True)
        zero = source.field.Extension.ZERO
        jobs.append(
            (source, zero + point if isinstance(point, BaseElement) else point, zero.DEGREE)
        )
    words: Any = _queue(jobs, stream)
    return words.transmute(words.dtype.Extension)  # type: ignore[no-any-return]


def _job(polynomials: Any, given: Any, takes_variables: bool) -> _Job:
    if not isinstance(polynomials, Evaluable):
        raise TypeError(f"only polynomials can be evaluated, not {type_name(polynomials)}")
    extension = polynomials.field.Extension
    if takes_variables and isinstance(given, DeviceSlice):
        return polynomials, variable("a point", given, layouts_of(extension)), extension.DEGREE
    if (point := host_value(given, polynomials.field, "a point")) is None:
        raise TypeError(f"a point must be an integer or a field value, not {type_name(given)}")
    return polynomials, point, extension.DEGREE if polynomials.is_extension else point.DEGREE


def _queue(jobs: list[_Job], stream: StreamLike) -> DeviceSlice:
    field = common_field({f"request {i}": job[0].field for i, job in enumerate(jobs)}) or Goldilocks
    words = alloc_scratch(field, sum(len(source) * width for source, _, width in jobs), stream)
    start, latest = 0, None
    for polynomials, point, width in jobs:
        for source, basis in polynomials._for_evaluating(stream) if len(polynomials) else ():
            if latest != (key := (basis, type(point), point)):
                latest, weights = key, source._weights(point, stream)
            matrix, results = source._matrix, words[start : start + len(source) * width]
            if is_interleaved(matrix.slice.dtype) and isinstance(point, field):
                matrix = planar(matrix, stream)
            evaluation.dot_columns(
                matrix, weights, results.transmute(field if width == 1 else field.Extension), stream
            )
            start += len(results)
            del source, matrix  # so that the next group can take their memory
    return words
