"""Cuts lowered nodes into stages, each of which fits one kernel.

Operations run depth first, which keeps few values live. A stage ends before it would run out of
registers or parameters, take long to compile, or need a second round of inversions. Values that
later stages need pass through memory, so a cut is moved back to where there are fewest.
"""

from collections.abc import Iterator, Sequence
from itertools import accumulate

from boojum_gpu._compiler.graph import Node, in_order
from boojum_gpu.fields import Field

# 64 words of 8 bytes take half of a thread's 255 registers. The rest is for addresses, for products
# in the making, and for the loads that ptxas moves up.
_MAX_LIVE_WORDS = 64
_MAX_COST = 700  # about 7000 instructions, which NVRTC compiles in a few seconds
_MAX_PARAMETER_WORDS = 500  # of 512
_MAX_INVERSIONS = 12
_WORDS_PER_INVERSION = 3  # the inverse, and the extension value that waits for it
_ACCUMULATORS = "accumulate", "loop"


def cost(node: Node) -> int:
    """Estimate an operation's instructions, in units of one product in the base field."""
    if node.op == "loop":
        return 2 * sum(map(cost, in_order(node.data.factors)))
    if node.op in ("*", "multiply_add", "accumulate"):
        return 1 << sum(operand.is_extension for operand in node.operands[-2:])
    return bool(node.operands) << node.is_extension


def leaves_of(node: Node) -> Iterator[Node]:
    """Yield the inputs and scalars that an operation reads, in its loop too."""
    inner = in_order(node.data.factors) if node.op == "loop" else ()
    return (x for x in (*node.operands, *inner) if x.op in ("input", "scalar", "table"))


def cut_into_stages(stores: Sequence[Node], field: Field) -> Iterator[list[Node]]:
    order = [node for node in in_order(stores) if node.operands]
    last_use = {x: position for position, node in enumerate(order) for x in node.operands}
    changes = [0] * (len(order) + 1)
    for position, node in enumerate(order):
        if node in last_use:
            changes[position + 1] += 1 + node.is_extension
            changes[last_use[node] + 1] -= 1 + node.is_extension
    crossing = [*accumulate(changes)]  # the words that a cut before each position would store

    start = 0
    while start < len(order):
        usage, end = _Usage(field), start
        while end < len(order) and (usage.add(order[end], end, last_use) or end == start):
            end += 1
        end = min(range(end, end - (end - start) // 3 - 1, -1), key=crossing.__getitem__)
        yield order[start:end]
        start = end


def _register_words(node: Node, base_words: float) -> float:
    if node.op in ("constant", "scalar"):  # instructions read these from constant memory
        return 0
    if node.op in _ACCUMULATORS:
        return 12 if node.is_extension else 4
    return 2 if node.is_extension else base_words


class _Usage:
    """What a stage takes so far."""

    def __init__(self, field: Field) -> None:
        self._base_words = field.itemsize / 8
        self._live: set[Node] = set()
        self._held_words = self._cost = self._inversions = 0
        self._after_inversion: set[Node] = set()
        self._parameters: dict[object, int] = {}

    def add(self, node: Node, position: int, last_use: dict[Node, int]) -> bool:
        """Count one more operation, and tell whether the stage still fits."""
        is_late = any(operand in self._after_inversion for operand in node.operands)
        if is_late or node.op == "inverse":
            self._after_inversion.add(node)
        if node.op == "inverse":
            self._inversions += 1
            self._held_words += _WORDS_PER_INVERSION
        self._cost += cost(node)
        self._note_parameters(node)

        self._live.update(node.operands)
        live_words = self._held_words + sum(
            _register_words(x, self._base_words) for x in self._live
        )
        self._live.difference_update(x for x in node.operands if last_use[x] == position)
        self._live.add(node)  # a store holds its value to the end of the kernel
        return not (
            (is_late and node.op == "inverse")
            or self._inversions > _MAX_INVERSIONS
            or self._cost > _MAX_COST
            or live_words > _MAX_LIVE_WORDS
            or sum(self._parameters.values()) > _MAX_PARAMETER_WORDS
        )

    def _note_parameters(self, node: Node) -> None:
        if node.op == "store":
            self._parameters["store", node.data.source] = 2
        for leaf in leaves_of(node):
            if leaf.op == "input":  # a pointer and a stride, and the rotation
                self._parameters[leaf.data.source] = 2
                self._parameters[leaf.data.source, leaf.data.rotation] = bool(leaf.data.rotation)
            else:
                count = len(leaf.data) if leaf.op == "table" else 1
                self._parameters[leaf] = count << leaf.is_extension
