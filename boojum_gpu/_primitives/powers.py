"""Launches the kernels that step through powers. ``kernels_cu/field/powers.cuh`` has the terms."""

import itertools
from functools import cache
from typing import Any, NamedTuple

from boojum_gpu._bits import log2
from boojum_gpu._device import tuning
from boojum_gpu._device.cpp_types import OWN_TYPES
from boojum_gpu._device.kernels import Kernel, blocks_for
from boojum_gpu._device.layouts import field_for
from boojum_gpu._device.operands import Matrix
from boojum_gpu._device.scalars import Scalar, scalar_arguments
from boojum_gpu._device.sources import constant
from boojum_gpu._primitives.elementwise import copy
from boojum_gpu.fields import FIELDS, Field, Goldilocks
from cudart_py import DeviceSlice, KernelFunction, StreamLike, alloc_scratch

_PATH = "elementwise/powers.cu"
_THREADS = constant("field/powers.cuh", "POWER_THREADS")
_MAX_PER_THREAD = constant("field/powers.cuh", "MAX_POWERS_PER_THREAD")
_MIN_PER_THREAD = constant(_PATH, "LOADS")

FIELD_INSTANTIATIONS = [("BF",), ("VEF",), ("EF",)]
_WRITE_POWERS = Kernel(_PATH, "write_powers", instantiations=FIELD_INSTANTIATIONS, fields=FIELDS)
_MULTIPLY_BY_POWERS = Kernel(
    _PATH, "multiply_by_powers", instantiations=FIELD_INSTANTIATIONS, fields=FIELDS
)
_FOLD = Kernel(
    _PATH, "fold", instantiations=itertools.product(("VEF", "EF"), repeat=2), fields=FIELDS
)


class Exponents(NamedTuple):
    """Element i has the low ``bits`` bits of ``first + i`` as its exponent, reversed or not."""

    first: int
    bits: int
    is_reversed: bool

    def launch(
        self,
        kernel: KernelFunction,
        count: int,
        stream: StreamLike,
        *args: Any,
        per_thread: int | None = None,
    ) -> None:
        """Launch a kernel whose parameters are ``EXPONENT_PARAMS`` and then ``args``."""
        if count:
            per_thread = per_thread or _per_thread(count, _MAX_PER_THREAD)
            tile = _THREADS * per_thread
            blocks = blocks_for(self.first % tile + count, tile)
            exponents = self.first, count, self.bits, self.is_reversed, per_thread
            kernel.launch_1d(blocks, _THREADS, stream, *exponents, *args)


def _per_thread(count: int, limit: int) -> int:
    """Choose the most elements for each thread, as a power of two, that still fill the card."""
    wanted = count // (_THREADS * tuning.current().powers_blocks)
    return 1 << log2(max(min(wanted, limit), _MIN_PER_THREAD))


def root_power(field: Field, log_order: int, exponent: int) -> int:
    """Return a power of the root of unity of order 2^log_order. The exponent may be negative."""
    return pow(field.root_of_unity(log_order), exponent % (1 << log_order), field.ORDER)


@cache
def _inverse_root(field: Field) -> int:
    return root_power(field, field.MAX_LOG_SIZE, -1)


def write_powers(
    base: Scalar,
    exponents: Exponents,
    result: DeviceSlice,
    stream: StreamLike,
    addend: int = 0,
    factor: int = 1,
) -> None:
    """Queue ``result[i] = factor * base ** (addend + the exponent of i)``.

    ``result`` holds base or extension values in either layout. ``base`` is a host value that
    lies in that field, or a variable of that field.
    """
    field = field_for(result.dtype)
    kernel = _WRITE_POWERS(OWN_TYPES[result.dtype].name, field=field)
    args = *scalar_arguments(base, field), addend, factor % field.ORDER, result
    exponents.launch(kernel, len(result), stream, *args)


def first_powers(
    base: Scalar, count: int, stream: StreamLike, field: Field = Goldilocks
) -> DeviceSlice:
    """Return so many powers of an extension value, from 1 on, interleaved."""
    table = alloc_scratch(field.Extension, count, stream)
    write_powers(base, Exponents(0, count.bit_length(), False), table, stream)
    return table


def multiply_by_powers(
    base: int, exponents: Exponents, src: DeviceSlice, dst: DeviceSlice, stream: StreamLike
) -> None:
    """Queue ``dst[i] = src[i] * base ** (the exponent of i)``. ``dst`` may be ``src``."""
    if src.dtype is not dst.dtype:
        copy(Matrix.column(src), Matrix.column(dst), stream)
        src = dst
    kernel = _MULTIPLY_BY_POWERS(OWN_TYPES[dst.dtype].name, field=field_for(dst.dtype))
    exponents.launch(kernel, len(dst), stream, base, src, dst)


def fold(
    shift_inverse: int,
    challenge: Scalar,
    src: Matrix,
    dst: Matrix,
    stream: StreamLike,
    offset: int = 0,
) -> None:
    """Queue one FRI fold of a bit-reversed column of 2n extension values into one of n::

        dst[i] = (a + b) + (a - b) * challenge * shift_inverse * ω ** -rev(offset + i)

    where a and b are ``src[2i]`` and ``src[2i + 1]``, and ω and rev are those of the field's
    largest domain and its half. ``challenge`` is a host value or an extension
    variable, and each side may have either layout.
    """
    field = dst.field
    kernel = _FOLD(OWN_TYPES[src.slice.dtype].name, OWN_TYPES[dst.slice.dtype].name, field=field)
    sides = src.pointer(), src.stride, dst.pointer(), dst.stride
    args = (
        _inverse_root(field),
        shift_inverse % field.ORDER,
        *scalar_arguments(challenge, field),
        *sides,
    )
    per_thread = _per_thread(dst.rows, tuning.current().fold_max_per_thread)
    exponents = Exponents(offset, field.MAX_LOG_SIZE - 1, True)
    exponents.launch(kernel, dst.rows, stream, *args, per_thread=per_thread)
