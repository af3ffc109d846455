"""Cuts a transform into launches. ``kernels_cu/ntt/tables.cuh`` explains the terms.

As in the kernels, sizes count cells of 8 bytes, whose lanes are one or two elements.
"""

import itertools
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from boojum_gpu._bits import log2
from boojum_gpu._device.sources import constant
from boojum_gpu.fields import Field

TILE_BITS = constant("ntt/tables.cuh", "TILE_BITS")
SHORT_SEGMENT_BITS = constant("ntt/tables.cuh", "SHORT_SEGMENT_BITS")
CELL_BYTES = 8
_MAX_ROW_BITS = 8
# Over Goldilocks the last round of a launch divides by this, which makes its results canonical.
_F = 2**32


class Stage(NamedTuple):
    """A stage is one kernel, which works on segments of 2^log_segment cells."""

    kernel: str  # "tiles", "segments" or "top"
    template_arguments: tuple[int | bool, ...]
    log_segment: int
    row_bits: int  # of its strided pass
    is_shifted: bool
    is_weighted: bool


class Plan(NamedTuple):
    """A plan has the stages of a transform, and the field elements that their tables need."""

    field: Field
    log_n: int
    inverse: bool
    reversed_input: bool
    stages: tuple[Stage, ...]  # in the order of their launches
    root: int  # whose order is the number of elements; its inverse for an inverse transform
    shift: int  # the coset's, or its inverse, where that falls on the natural side; otherwise 1
    weight: int  # the same for the bit-reversed side
    scale: int
    # The template arguments of the kernel "columns", if it can run all the stages in one launch.
    joined_arguments: tuple[int | bool, ...] | None


def lanes(field: Field) -> int:
    """Count the elements in a cell."""
    return CELL_BYTES // field.itemsize


def min_short_rows(field: Field) -> int:
    """Return the fewest rows of a source that is shorter than its transform: one tile."""
    return lanes(field) << TILE_BITS


def _segment_sizes(log_n: int) -> list[int]:
    """List the log2 of each stage's segments, from the whole column down.

    Each stage costs a trip through memory. A top pass is bound by that however many bits it takes,
    so it takes 5 to 8. It leaves segments of 2^16 where it can, since they need one round fewer
    than those of 2^20.
    """
    if log_n <= 20:
        return [log_n]
    if log_n <= 24:
        return [log_n, SHORT_SEGMENT_BITS]
    if log_n <= 28:
        return [log_n, 20]
    return [log_n, SHORT_SEGMENT_BITS + _MAX_ROW_BITS, SHORT_SEGMENT_BITS]


def _stages(log_n: int, inverse: bool, reversed_input: bool, is_coset: bool) -> Iterator[Stage]:
    # The coset's factors belong to the coefficients: the forward input, and the inverse output.
    shifted = is_coset and inverse == reversed_input
    weighted = is_coset and inverse != reversed_input
    *outer_sizes, last = sizes = _segment_sizes(log_n)
    for size, inner_size in zip(outer_sizes, sizes[1:], strict=True):
        bits = size - inner_size
        yield Stage("top", (bits, inverse, reversed_input, shifted), size, bits, shifted, False)
        shifted = True  # each segment is a coset of its own
    flags = inverse, reversed_input, shifted, weighted
    if last > TILE_BITS:
        yield Stage("segments", (last, *flags), last, last - TILE_BITS, shifted, weighted)
    else:
        yield Stage("tiles", (last < TILE_BITS, *flags), last, 0, shifted, weighted)


def _joined_arguments(stages: tuple[Stage, ...]) -> tuple[int | bool, ...] | None:
    if len(stages) != 2 or stages[1].log_segment != SHORT_SEGMENT_BITS:
        return None
    return *stages[0].template_arguments, stages[1].is_weighted


def instantiations(kernel: str, field: Field) -> list[tuple[int | bool, ...]]:
    """List all the template arguments of ``kernel`` that some transform needs."""
    modes = [*itertools.product((False, True), repeat=3)]
    sizes = range(field.MAX_LOG_SIZE - log2(lanes(field)) + 1)
    plans = [(*_stages(log_n, *mode),) for log_n in sizes for mode in modes]
    if kernel == "columns":
        return sorted(filter(None, map(_joined_arguments, plans)))
    return sorted({s.template_arguments for stages in plans for s in stages if s.kernel == kernel})


@lru_cache(maxsize=1024)
def plan_for(
    field: Field, src_rows: int, rows: int, reversed_input: bool, inverse: bool, coset: int
) -> Plan:
    """Plan a transform of 2 or more rows, on the coset whose first point is 0 < ``coset`` < p.

    A shorter source needs only its own stages, as a segment of the result is its values on a coset.
    """
    log_n, p, is_short = log2(rows // lanes(field)), field.ORDER, src_rows < rows
    log_source = log2(src_rows // lanes(field))
    stages = tuple(_stages(log_source, inverse, reversed_input, coset != 1 or is_short))
    root = field.root_of_unity(log2(rows))
    scale = pow(_F, len(stages) if reversed_input else 1, p) if lanes(field) == 1 else 1
    if inverse:
        root, coset, scale = pow(root, -1, p), pow(coset, -1, p), scale * pow(rows, -1, p) % p
    shift, weight = (coset, 1) if inverse == reversed_input else (1, coset)
    order = stages[::-1] if reversed_input else stages
    joined = None if is_short else _joined_arguments(stages)
    return Plan(field, log_n, inverse, reversed_input, order, root, shift, weight, scale, joined)
