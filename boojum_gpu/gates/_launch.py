"""Groups gates into kernels, and launches them."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from boojum_gpu._device import tuning
from boojum_gpu._device.kernels import Kernel, blocks_for
from boojum_gpu._device.operands import Matrix
from boojum_gpu._device.sources import constant
from boojum_gpu.fields import ExtensionField
from boojum_gpu.gates._gate import BUILT_IN, Gate
from cudart_py import DeviceSlice, StreamLike, StridedSlice, alloc_scratch

_PATH = "expr/gates.cu"
_THREADS, _MAX_GATES = constant("boojum/rows.cuh", "ROW_THREADS"), constant(_PATH, "MAX_GATES")
_PLACEMENT_WORDS = constant(_PATH, "PLACEMENT_WORDS")
_PLACEMENTS = np.dtype([("words", np.uint64, (_MAX_GATES * _PLACEMENT_WORDS,))])
_PARTS = 4  # threads for each row, in a kernel of several gates


class Placed(NamedTuple):
    gate: Gate
    placement: tuple[int, ...]  # the words of that struct in gates.cu


@lru_cache(maxsize=256)
def _source(*gates: Gate) -> str:
    spaces = (f"namespace gate{i} {{\n{gate._program.source}}}\n" for i, gate in enumerate(gates))
    arguments = ", ".join(f"gate{i}::Terms" for i in range(len(gates)))
    return f"{''.join(spaces)}typedef List<{_PARTS if len(gates) > 1 else 1}, {arguments}> Gates;\n"


_CHALLENGE_POWERS = Kernel(_PATH, "challenge_powers")
_EVALUATE_GATES = Kernel(
    _PATH,
    "evaluate_gates<Gates>",
    types={"Placements": _PLACEMENTS},
    sources=lambda: {*map(_source, BUILT_IN), _source(*BUILT_IN[4:8])},
)


def _groups(gates: Sequence[Placed], rows: int) -> Iterator[Sequence[Placed]]:
    tuned, small = tuning.current(), []
    for placed in gates:
        is_small = placed.gate._program.operations <= tuned.max_operations_to_join_gates
        if is_small and rows >= tuned.min_rows_to_join_gates:
            small.append(placed)
        else:
            yield [placed]
    yield from (small[start : start + _MAX_GATES] for start in range(0, len(small), _MAX_GATES))


def challenge_powers(
    alphas: DeviceSlice, first: int, terms: int, stream: StreamLike
) -> DeviceSlice:
    """Return for each of ``alphas`` so many powers, from the ``first`` on."""
    weights = alloc_scratch(ExtensionField, count := len(alphas) * terms, stream)
    args = alphas, len(alphas), first, terms, weights
    _CHALLENGE_POWERS().launch_1d(blocks_for(count, _THREADS), _THREADS, stream, *args)
    return weights


def launch_gates(
    gates: Sequence[Placed],
    inputs: Sequence[StridedSlice | None],
    stride: int,
    weights: DeviceSlice,
    challenges: int,
    target: Matrix,
    stream: StreamLike,
) -> None:
    """``weights`` has an equal part for each of so many ``challenges``."""
    groups = [*_groups(gates, target.rows)]
    kernels = [_EVALUATE_GATES(source=_source(*(p.gate for p in group))) for group in groups]
    for kernel in kernels:
        kernel.as_ptr()  # compiles, so that a failure leaves the quotient untouched
    for group, kernel in zip(groups, kernels, strict=True):
        words = np.zeros((_MAX_GATES, _PLACEMENT_WORDS), np.uint64)
        words[: len(group)] = [placed.placement for placed in group]
        kernel.launch_1d(
            blocks_for(target.rows * (_PARTS if len(group) > 1 else 1), _THREADS) * challenges,
            _THREADS,
            stream,
            *(target.rows, stride, *inputs, words.ravel().view(_PLACEMENTS)),
            *(weights, len(weights) // challenges, challenges, target.pointer(), target.stride),
        )
