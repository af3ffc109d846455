"""A low-degree extension that is computed a part at a time, so that it never has to exist whole."""

from __future__ import annotations

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise
from typing import Any, Self

from boojum_gpu._device import tuning
from boojum_gpu._device.layouts import degree, field_for
from boojum_gpu._device.views import DeviceMatrix
from boojum_gpu._primitives import ntt
from boojum_gpu.fields import Field, Words, require_field
from boojum_gpu.poly._domain import Domain, Order
from boojum_gpu.poly._evaluate import Evaluable
from boojum_gpu.poly._lde import Lde
from boojum_gpu.poly._polynomials import Coefficients, Evaluations
from cudart_py import StreamLike, upload_scratch
from cudart_py.checks import boolean, instance, integer, slice_bounds, type_name


class LazyLde(Evaluable):
    """Polynomials that give their values on any domain of at least their ``size``, on request.

    They are held as coefficients, on the device or the host, and on the domains that are ``kept``.
    Given ``Evaluations`` are kept too, unless they may be overwritten by the coefficients. On a
    domain of ``size`` points the values are always in natural order.
    """

    size: int
    _is_single = _has_small_groups = False

    def __init__(
        self,
        polynomials: Coefficients | Evaluations,
        stream: StreamLike = None,
        *,
        overwrite: bool = False,
    ) -> None:
        self._kept: dict[Domain, Evaluations] = {}
        if isinstance(polynomials, Evaluations):
            values = polynomials[:].contiguous(stream).reorder(Order.NATURAL, stream)
            values = Evaluations(values.values, values.domain)
            if overwrite:
                polynomials = Coefficients(
                    values.values, values._interpolate_into(values._matrix, stream)
                )
            else:
                polynomials, self._kept[values.domain] = values.interpolate(stream), values
        elif not isinstance(polynomials, Coefficients):
            raise TypeError(
                f"polynomials must be Coefficients or Evaluations, not {type_name(polynomials)}"
            )
        # On the host they are words, in the shape (columns, words of a value, size).
        self._coefficients: Coefficients | Words = (
            polynomials[:].contiguous(stream).reorder(Order.BIT_REVERSED, stream)
        )
        self.size, self._dtype = polynomials.size, self._coefficients._matrix.slice.dtype

    @property
    def is_extension(self) -> bool:
        return degree(self._dtype) > 1

    @property
    def field(self) -> Field:
        return field_for(self._dtype)

    @property
    def kept(self) -> frozenset[Domain]:
        """The domains on which the values are stored."""
        return frozenset(self._kept)

    def __len__(self) -> int:
        """Count the polynomials."""
        return len(self._coefficients)

    def __getitem__(self, columns: slice) -> Self:
        """Return a view of some columns."""
        part = copy.copy(self)
        key = slice(*slice_bounds(instance("columns", columns, slice), len(self)))
        part._coefficients = self._coefficients[key]
        part._kept = {domain: values[key] for domain, values in self._kept.items()}
        return part

    def coefficients(self, stream: StreamLike = None) -> Coefficients:
        """Return the coefficients, which takes an upload if they are on the host."""
        if isinstance(stored := self._coefficients, Coefficients):
            return stored
        words = upload_scratch(self.field, stored.ravel(), stream)
        matrix = DeviceMatrix(words.transmute(self._dtype), self.size)
        return Coefficients(matrix, Order.BIT_REVERSED)

    def on(self, domain: Domain, stream: StreamLike = None) -> Evaluations:
        """Return the values on ``domain``: the kept ones, or new ones."""
        require_field("domain", instance("domain", domain, Domain).field, self.field)
        if domain in self._kept:
            return self._kept[domain]
        if domain.size < self.size:
            raise ValueError(f"domain has {domain.size} points; it needs at least {self.size}")
        source = self.coefficients(stream)
        if domain.size == self.size and source is not self._coefficients:  # it is a new upload
            return _overwritten(source, domain, stream)
        # A group has few columns, so only one transform of the whole domain fills the card.
        lde = Lde(source._matrix, domain, stream, at_once=True)
        order = lde.evaluate(source._matrix, source.order)
        return Evaluations(source._view(lde.codeword), domain, order, self.size)

    def groups(
        self, domain: Domain | None = None, multiple: int = 1, min_last: int = 1
    ) -> Iterator[tuple[slice, Self]]:
        """Cut the columns into views that need little memory, for ``on(domain)`` or by default for
        ``coefficients()``. Where that takes none, there is one group. All groups but the last have
        a ``multiple`` of so many columns, and the last of several has at least ``min_last``.
        """
        is_on_device, tuned = isinstance(self._coefficients, Coefficients), tuning.current()
        rows = self.size if domain is None else instance("domain", domain, Domain).size
        words = tuned.lde_small_group_words if self._has_small_groups else tuned.lde_group_words
        width = words * max(tuned.lde_block_rows // rows, 1) // degree(self._dtype)
        width += -width % integer("multiple", multiple, 1)
        if is_on_device if domain is None else domain in self._kept:
            width = max(len(self), 1)
        starts = range(
            0, max(len(self) + 1 - integer("min_last", min_last, 1), min(len(self), 1)), width
        )
        for first, end in pairwise([*starts, len(self)]):
            yield slice(first, end), self[first:end]

    @contextmanager
    def in_place_on(self, domain: Domain, stream: StreamLike = None) -> Iterator[Evaluations]:
        """Do as ``on`` for a domain of ``size`` points, in the coefficients' own memory.

        That costs a second transform, at the end of the block. Until then nothing else may use
        these polynomials.
        """
        require_field("domain", instance("domain", domain, Domain).field, self.field)
        if domain.size != self.size:
            raise ValueError(f"domain has {domain.size} points; it must have {self.size}")
        if domain in self._kept:
            yield self._kept[domain]
            return
        values = _overwritten(self.coefficients(stream), domain, stream)
        try:
            yield values
        finally:
            values._interpolate_into(values._matrix, stream)

    def keep(self, domain: Domain, stream: StreamLike = None) -> None:
        """Store the values on ``domain``, for all later requests."""
        self._kept = self._kept | {domain: self.on(domain, stream)}

    def drop(self, domain: Domain) -> None:
        """Let go of the values on ``domain``, if they are kept."""
        self._kept = {kept: values for kept, values in self._kept.items() if kept != domain}

    def offload(self, stream: StreamLike = None, *, small_groups: bool = False) -> None:
        """Wait, and move the coefficients to the host. Each request then uploads its columns.

        With ``small_groups``, ``groups`` are a third as wide, for less memory and more uploads.
        """
        self._has_small_groups = boolean("small_groups", small_groups)
        if isinstance(stored := self._coefficients, Coefficients):
            words = stored._matrix.base_columns().slice.to_numpy(stream)
            self._coefficients = words.reshape(len(self), degree(self._dtype), self.size)

    def _for_evaluating(self, stream: StreamLike) -> Iterator[tuple[Any, Any]]:
        for _, group in self.groups():
            yield from group.coefficients(stream)._for_evaluating(stream)

    def __repr__(self) -> str:
        return f"<LazyLde of {len(self)} columns of size {self.size}, {len(self._kept)} kept>"


def _overwritten(coefficients: Coefficients, domain: Domain, stream: StreamLike) -> Evaluations:
    matrix, shift = coefficients._matrix, int(domain.shift)
    ntt.transform(matrix, matrix, stream, inverse=False, reversed_input=True, shift=shift)
    return Evaluations(coefficients.values, domain)
