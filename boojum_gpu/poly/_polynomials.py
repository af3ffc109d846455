"""Polynomials by their values and by their coefficients, and the transforms between the two."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any, Self

from boojum_gpu._bits import log2, power_of_two
from boojum_gpu._device.operands import Matrix, MatrixChunk
from boojum_gpu._device.scalars import Scalar
from boojum_gpu._primitives import elementwise, evaluation, ntt
from boojum_gpu._primitives.powers import Exponents, write_powers
from boojum_gpu.expr import OnDomain, RowOrder
from boojum_gpu.fields import BaseElement, Field, common_field, require_field
from boojum_gpu.poly._domain import Domain, Order
from boojum_gpu.poly._evaluate import Evaluable
from boojum_gpu.poly._lde import Lde
from boojum_gpu.poly._storage import Columns, new_like, planar, reverse_runs
from cudart_py import DeviceSlice, StreamLike, alloc_scratch
from cudart_py.checks import instance, integer

_REVERSED = {Order.NATURAL: Order.BIT_REVERSED, Order.BIT_REVERSED: Order.NATURAL}


class Evaluations(Columns, Evaluable, OnDomain):
    """Polynomials by their values on a ``domain``, which by default is the subgroup.

    ``values`` is a slice or a matrix on the device, or an array to upload on ``stream``. Its plain
    integers are of ``field`` or the domain's, and by default of Goldilocks. A fused
    function takes them as columns, and its results are on the same points. There ``rotate(1)`` is
    the next row of a trace of ``trace_rows``, which by default is the whole domain.
    """

    domain: Domain
    order: Order
    trace_rows: int
    _is_lde = False  # so the degrees are below trace_rows, and any one coset settles them

    def __init__(
        self,
        values: Any,
        domain: Domain | None = None,
        order: Order = Order.NATURAL,
        trace_rows: int | None = None,
        stream: StreamLike = None,
        *,
        field: Field | None = None,
    ) -> None:
        instance("order", order, Order)
        if domain is not None:
            require_field("domain", instance("domain", domain, Domain).field, field or domain.field)
        self._hold(values, stream, field if domain is None else domain.field)
        size = self._matrix.rows
        self.domain = domain or Domain(size, field=self.field)
        if self.domain.size != size:
            raise ValueError(
                f"values has {size} rows, but the domain has {self.domain.size} points"
            )
        self.trace_rows = (
            size if trace_rows is None else power_of_two("trace_rows", trace_rows, 1, size)
        )
        is_one_coset = order is Order.BY_COSETS and self.trace_rows == size
        self.order = Order.NATURAL if is_one_coset else order

    @property
    def row_order(self) -> RowOrder:
        if self.order is Order.NATURAL:
            return RowOrder(self.domain.size, self.domain.size // self.trace_rows, False)
        return RowOrder(self.trace_rows, 1, self.order is Order.BIT_REVERSED)

    def require_same_points(self, name: str, other: Any, other_name: str) -> None:
        common_field({other_name: instance(other_name, other, Evaluations).field, name: self.field})
        if self._placement() != other._placement():
            raise ValueError(
                f"{name} and {other_name} must have the same domain, order and trace_rows, but they"
                f" are {self} and {other}. reorder() changes an order"
            )

    def _placement(self) -> tuple[Domain, Order, int]:
        return self.domain, self.order, self.trace_rows

    def with_values(self, values: MatrixChunk) -> Self:
        return type(self)(values, *self._placement())

    @property
    def natural_run(self) -> int:
        """Reversing the bits within each aligned run of so many rows gives bit-reversed order."""
        runs = {Order.NATURAL: self.domain.size, Order.BY_COSETS: self.trace_rows}
        return runs.get(self.order, 1)

    def reorder(self, order: Order, stream: StreamLike = None) -> Evaluations:
        """Return a copy in another order, or these very values if they have that one."""
        result = Evaluations(self.values, self.domain, order, self.trace_rows)
        runs = [self.natural_run, result.natural_run]
        if runs[0] != runs[1]:
            result._hold(self._view(reverse_runs(self._matrix, [n for n in runs if n > 1], stream)))
        result._is_lde = self._is_lde
        return result

    @classmethod
    def of_points(
        cls,
        domain: Domain,
        order: Order = Order.NATURAL,
        trace_rows: int | None = None,
        stream: StreamLike = None,
        *,
        power: int = 1,
    ) -> Evaluations:
        """Return the polynomial x on a domain, which is the point of each row, or a power of it."""
        power = integer("power", power)
        size, is_reversed = instance("domain", domain, Domain).size, order is not Order.NATURAL
        x, exponents = (
            alloc_scratch(domain.field, size, stream),
            Exponents(0, log2(size), is_reversed),
        )
        write_powers(domain.generator**power, exponents, x, stream, factor=int(domain.shift**power))
        written = Order.BIT_REVERSED if is_reversed else Order.NATURAL
        return cls(x, domain, written, trace_rows).reorder(order, stream)

    def points(self, stream: StreamLike = None) -> Evaluations:
        """Return the polynomial x on the same points, in the same order."""
        return self.of_points(*self._placement(), stream)

    def coset(self, number: int) -> Evaluations:
        """Return a view of the ``trace_rows`` rows on ``domain.coset(number, trace_rows)``."""
        rows = self.trace_rows
        if self.order is Order.NATURAL and rows < self.domain.size:
            raise ValueError("in natural order a coset's rows lie apart: reorder() them first")
        domain = self.domain.coset(number, rows)
        part = self._matrix._replace(offset=self._matrix.offset + number * rows, rows=rows)
        return Evaluations(self._view(part), domain, self.order)

    def _settling(self) -> Evaluations:
        """Return the fewest rows at hand that settle the polynomials."""
        return self.coset(0) if self._is_lde and self.order is not Order.NATURAL else self

    def interpolate(self, stream: StreamLike = None) -> Coefficients:
        """Return as many coefficients as there are points, or for an LDE as the trace has rows."""
        source = self._transformable(stream)
        target = new_like(source._matrix, stream)
        order = source._interpolate_into(target, stream)
        return Coefficients(self._view(target), order)

    def _transformable(self, stream: StreamLike) -> Evaluations:
        """Return rows that settle the polynomials, in an order that the NTT takes."""
        unfit = Order.NATURAL if self._is_lde else Order.BY_COSETS
        needs_copy = self.order is unfit and self.trace_rows < self.domain.size
        return (self.reorder(Order.BIT_REVERSED, stream) if needs_copy else self)._settling()

    def _interpolate_into(self, target: Matrix, stream: StreamLike) -> Order:
        is_reversed, shift = self.order is Order.BIT_REVERSED, int(self.domain.shift)
        ntt.transform(
            self._matrix, target, stream, inverse=True, reversed_input=is_reversed, shift=shift
        )
        return _REVERSED[self.order]

    def lde(
        self,
        factor: int,
        stream: StreamLike = None,
        *,
        shift: int | BaseElement | None = None,
        on_stage: Callable[[str], object] = lambda name: None,
    ) -> Evaluations:
        """Do as ``interpolate().lde(factor)``, with no memory for the coefficients of a long trace.

        ``on_stage`` gets "interpolate" and "extend" before each is queued.
        """
        on_stage("interpolate")
        source = self._transformable(stream)
        domain = source.domain.extended(factor, shift)
        lde = Lde(source._matrix, domain, stream)
        order = source._interpolate_into(lde.waiting, stream)
        on_stage("extend")
        order = lde.evaluate(lde.waiting, order)
        return _of_lde(self._view(lde.codeword), domain, order, source.domain.size)

    def _for_evaluating(self, stream: StreamLike) -> Iterator[tuple[Any, Any]]:
        source = self._settling()
        yield source, source._placement()

    def _weights(self, point: Scalar, stream: StreamLike) -> DeviceSlice:
        weights = alloc_scratch(self._weights_type(point), self.domain.size, stream)
        is_reversed = self.order is not Order.NATURAL
        evaluation.lagrange_weights(point, int(self.domain.shift), weights, is_reversed, stream)
        if self.order is Order.BY_COSETS:
            return reverse_runs(Matrix.column(weights), [self.trace_rows], stream).slice
        return weights

    def __repr__(self) -> str:
        place = f"{self.domain}, {self.order.name}, trace_rows={self.trace_rows}"
        return f"<{len(self)} Evaluations on {place}>"


def _of_lde(values: MatrixChunk, domain: Domain, order: Order, rows: int) -> Evaluations:
    result = Evaluations(values, domain, order, rows)
    result._is_lde = True
    return result


class Coefficients(Columns, Evaluable):
    """Polynomials by their ``size`` coefficients, which in natural order have the lowest first.

    ``values`` is a slice or a matrix on the device, or an array to upload on ``stream``. Its plain
    integers are of ``field``, and by default of Goldilocks.
    """

    order: Order

    def __init__(
        self,
        values: Any,
        order: Order = Order.NATURAL,
        stream: StreamLike = None,
        *,
        field: Field | None = None,
    ) -> None:
        if instance("order", order, Order) is Order.BY_COSETS:
            raise ValueError("order is BY_COSETS, but coefficients are natural or bit-reversed")
        self._hold(values, stream, field)
        self.order = order

    @property
    def size(self) -> int:
        return self._matrix.rows

    def reorder(self, order: Order, stream: StreamLike = None) -> Coefficients:
        """Return a copy in another order, or these very values if they have that one."""
        result = Coefficients(self.values, order)
        if order is not self.order:
            result._hold(self._view(reverse_runs(self._matrix, [self.size], stream)))
        return result

    def lde(
        self, factor: int, stream: StreamLike = None, *, shift: int | BaseElement | None = None
    ) -> Evaluations:
        """Evaluate on ``Domain(factor * size, shift)``, in whichever order costs the least.

        With a factor of 1 this is the NTT, on the coset of ``shift``.
        """
        domain = Domain(self.size, field=self.field).extended(factor, shift)
        lde = Lde(self._matrix, domain, stream)
        order = lde.evaluate(self._matrix, self.order)
        return _of_lde(self._view(lde.codeword), domain, order, self.size)

    def split(self, size: int, stream: StreamLike = None) -> Coefficients:
        """Cut each f into parts f_0, f_1, ... of ``size``, where f(x) = Σ x^(i size) f_i(x)."""
        count = self.size // power_of_two("size", size, 1, self.size)
        source = planar(self.reorder(Order.NATURAL, stream)._matrix, stream)
        parts = Matrix(source.slice, size, 0, size, len(self) * count)
        if self.is_extension:  # the coefficients of each part must become neighbours
            parts = new_like(parts, stream)
            columns, degree = source.base_columns().slice.chunks(self.size), source.degree
            for target in parts.base_columns().slice.chunks(degree * self.size):
                for offset in range(0, degree * size, size):
                    place = Matrix(target, degree * size, offset, size, count)
                    elementwise.copy(Matrix(next(columns), size, 0, size, count), place, stream)
        return Coefficients(self._view(parts, is_single=False))

    def _for_evaluating(self, stream: StreamLike) -> Iterator[tuple[Any, Any]]:
        yield self, (self.size, self.order)

    def _weights(self, point: Scalar, stream: StreamLike) -> DeviceSlice:
        weights = alloc_scratch(self._weights_type(point), self.size, stream)
        exponents = Exponents(0, log2(self.size), self.order is Order.BIT_REVERSED)
        write_powers(point, exponents, weights, stream)
        return weights

    def __repr__(self) -> str:
        return f"<{len(self)} Coefficients of size {self.size}, {self.order.name}>"
