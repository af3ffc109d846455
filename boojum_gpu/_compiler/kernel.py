"""Writes one stage as a kernel. ``kernels_cu/expr/fused.cuh`` has the functions that it calls.

A thread takes a few rows. It computes their denominators, joins its block in one inversion, and
computes the rest. It stores only after all its loads, so a result may replace an operand.
"""

from collections.abc import Mapping, Sequence
from enum import Enum
from typing import NamedTuple

from boojum_gpu._compiler.graph import Graph, Leaf, Node, in_order
from boojum_gpu._compiler.render import Renderer, cuda_type, indented
from boojum_gpu._compiler.schedule import cost, leaves_of
from boojum_gpu._device import tuning

_MANY_LOADS, _THREADS_WITH_128_REGISTERS = 32, 512


class Rows(Enum):
    """How an operand's rows are found. A value is the CUDA function that rotates such a row."""

    SCALAR = ""
    PLAIN = "rotate_plain"
    POLYNOMIAL = "rotate_polynomial"


class Source(NamedTuple):
    """The form of an operand or a result on the device.

    An extension value is either interleaved, or lies in neighbouring columns of words.
    """

    rows: Rows = Rows.PLAIN
    is_interleaved: bool = False
    words_per_column: int = 1


class Access(NamedTuple):
    """A pointer to ``count`` columns of a source, from ``first`` on. They count in words."""

    source: int
    first: int
    count: int  # type: ignore[assignment]
    is_written: bool
    is_interleaved: bool
    is_rotated: bool


class FusedKernel(NamedTuple):
    """The kernel ``fused`` of ``text``. Its parameters are the number of rows, a struct of words,
    and a pointer and a stride for each access. The words have 64 bits. They are the scalars, of
    which an extension value takes two, and then the rotations.
    """

    text: str
    threads: int
    rows_per_block: int
    scalars: list[Node]
    rotations: list[tuple[Rows, int]]
    words: int
    accesses: list[Access]


def write_kernel(
    graph: Graph, nodes: Sequence[Node], sources: Sequence[Source], spilled: Mapping[Node, Leaf]
) -> FusedKernel:
    """``spilled`` tells where earlier stages have left their values."""
    return _Writer(graph, nodes, sources, spilled).kernel()


class _Writer:
    def __init__(
        self,
        graph: Graph,
        nodes: Sequence[Node],
        sources: Sequence[Source],
        spilled: Mapping[Node, Leaf],
    ) -> None:
        self._graph, self._nodes, self._sources, self._spilled = graph, nodes, sources, spilled
        self._stores = [node for node in nodes if node.op == "store"]
        self._inversions = [node for node in nodes if node.op == "inverse"]
        self._scalars: list[Node] = []
        self._first_words: dict[Node, int] = {}
        self._scalar_words = 0
        self._rotations: dict[tuple[Rows, int], int] = {}
        self._kept: dict[Node, str] = {}
        self._accesses: dict[tuple[int, bool], Access] = {}
        for node in nodes:
            self._note_operands(node)

    def _note_operands(self, node: Node) -> None:
        for leaf in leaves_of(node):
            if leaf.op == "input":
                iterations = node.data.count if leaf.data.step else 1
                self._note_access(leaf.data, leaf, False, iterations)
            elif leaf not in self._first_words:
                values = leaf.data if leaf.op == "table" else [leaf.data]
                self._first_words[leaf] = self._scalar_words
                self._scalars += values
                self._scalar_words += len(values) << leaf.is_extension
        for operand in node.operands:
            if operand in self._spilled:
                self._note_access(self._spilled[operand], operand, False)
        if node.op == "store":
            self._note_access(node.data, node, True)

    def _note_access(self, leaf: Leaf, node: Node, is_written: bool, iterations: int = 1) -> None:
        source, key = self._sources[leaf.source], (leaf.source, is_written)
        ends = [leaf.column, leaf.column + (iterations - 1) * leaf.step]
        first, last = (column * source.words_per_column for column in sorted(ends))
        end = last + (1 if source.is_interleaved else self._graph.columns(node))
        is_rotated = leaf.rotation != 0
        if known := self._accesses.get(key):
            first, end = min(first, known.first), max(end, known.first + known.count)
            is_rotated |= known.is_rotated
        self._accesses[key] = Access(
            leaf.source, first, end - first, is_written, source.is_interleaved, is_rotated
        )

    def _place(self, leaf: Leaf, node: Node, is_written: bool) -> tuple[str, str]:
        """Return the suffix of the function that accesses a value, and its arguments."""
        source, key = self._sources[leaf.source], (leaf.source, is_written)
        column = f"{leaf.column * source.words_per_column - self._accesses[key].first}"
        if leaf.step:
            column += f" + {leaf.step * source.words_per_column} * j"
        row = "0" if source.rows is Rows.SCALAR else "row"
        if leaf.rotation:
            number = self._rotations.setdefault((source.rows, leaf.rotation), len(self._rotations))
            row = f"{source.rows.value}(row, rows, scalars.words[{self._scalar_words + number}])"
        operand = [*self._accesses].index(key)
        suffix = "_vectorized" if node.is_extension and not source.is_interleaved else ""
        return suffix, f"data{operand}, stride{operand}, {column}, {row}"

    def _read(self, node: Node) -> str:
        if node in self._kept:
            return self._kept[node]
        if node in self._first_words:
            step = f" + {1 + node.is_extension} * j" if node.op == "table" else ""
            field = "extension" if node.is_extension else "base"
            return f"scalars.{field}({self._first_words[node]}{step})"
        return "load{}({})".format(*self._place(self._spilled.get(node, node.data), node, False))

    def kernel(self) -> FusedKernel:
        threads, rows = self._shape()

        def for_each_row(lines: list[str]) -> list[str]:
            first = f"const u64 row = row_of_thread<{threads}, {rows}>(i, rows);"
            uses_row = any("row)" in line or "row, " in line for line in lines)
            body = indented([first] * uses_row + lines)
            return [f"UNROLL for (int i = 0; i < {rows}; i++) {{", *body, "}"]

        lines, rest = [], self._nodes
        if self._inversions:
            before, rest = self._split_at_inversion()
            denominators = self._denominators(before, rest)
            kept = [node for node in self._kept if node.op != "inverse"]
            lines = [
                f"BF inverses[{rows * len(self._inversions)}];",
                *(f"{cuda_type(node)} kept{n}[{rows}];" for n, node in enumerate(kept)),
                *for_each_row(denominators),
                f"invert_in_block<{threads}>(inverses);",
            ]
        lines += [f"{cuda_type(node)} result{n}[{rows}];" for n, node in enumerate(self._stores)]
        lines += for_each_row(self._results(rest))
        stores = [
            "store{}({}, result{}[i]);".format(*self._place(node.data, node, True), n)
            for n, node in enumerate(self._stores)
        ]
        lines += for_each_row([f"if (!has_row<{threads}, {rows}>(i, rows)) return;", *stores])

        words, accesses = max(self._scalar_words + len(self._rotations), 1), self._accesses.values()
        parameters = [f"u64 rows, const __grid_constant__ Scalars<{words}> scalars"] + [
            f"{'const ' * (not a.is_written)}{'EF' if a.is_interleaved else 'BF'}* data{n},"
            f" u64 stride{n}"
            for n, a in enumerate(accesses)
        ]
        head = f"__global__ void __launch_bounds__({self._bounds(threads)}) fused("
        text = "\n".join([head, "    " + ",\n    ".join(parameters) + ") {", *indented(lines), "}"])
        return FusedKernel(
            f'#include "expr/fused.cuh"\n\n{text}\n',
            threads,
            threads * rows,
            self._scalars,
            [*self._rotations],
            words,
            [*accesses],
        )

    def _bounds(self, threads: int) -> str:
        """Let a kernel of many short loads take the registers that keep them all in flight.

        Left to itself, ptxas saves registers, and waits for every second load in turn.
        """
        loads = sum(
            node.data.count if node.op == "loop" else 1
            for node in self._nodes
            for leaf in leaves_of(node)
            if leaf.op == "input"
        )
        if self._graph.field.itemsize == 8 or loads < _MANY_LOADS:
            return f"{threads}"
        return f"{threads}, {max(_THREADS_WITH_128_REGISTERS // threads, 1)}"

    def _shape(self) -> tuple[int, int]:
        """Choose the threads of a block, and the rows of a thread."""
        tuned, total = tuning.current(), sum(map(cost, self._nodes))
        has_loop = any(node.op == "loop" for node in self._nodes)
        most = tuned.fused_rows * 8 // self._graph.field.itemsize  # for as many bytes in flight
        rows = 1 if has_loop else max(min(tuned.fused_cost_per_thread // total, most), 1)
        if not self._inversions:
            return tuned.fused_threads, rows
        # A block keeps 2 KiB of shared memory for each inverse of a thread.
        return 256, max(min(rows, 16 // len(self._inversions)), 1)

    def _split_at_inversion(self) -> tuple[list[Node], list[Node]]:
        inside = set(self._nodes)
        denominators = [node.operands[0] for node in self._inversions]
        needed = set(in_order(denominators, lambda x: x.operands if x in inside else ()))
        before = [node for node in self._nodes if node in needed]
        return before, [x for x in self._nodes if x not in needed and x.op != "inverse"]

    def _denominators(self, before: list[Node], rest: list[Node]) -> list[str]:
        renderer, count = Renderer(self._read, self._graph.field), len(self._inversions)
        for node in before:
            renderer.compute(node)
        used_later = {operand for node in rest for operand in node.operands}
        kept = {node: f"kept{n}[i]" for n, node in enumerate(x for x in before if x in used_later)}
        for node, name in kept.items():
            renderer.lines.append(f"{name} = {renderer.value(node)};")
        for n, node in enumerate(self._inversions):
            kept[node] = f"inverses[{count} * i + {n}]"
            renderer.lines.append(f"{kept[node]} = {renderer.value(node.operands[0])};")
        self._kept = kept
        return renderer.lines

    def _results(self, nodes: Sequence[Node]) -> list[str]:
        renderer = Renderer(self._read, self._graph.field)
        for node in nodes:
            if node.op != "store":
                renderer.compute(node)
                continue
            value = f"canonical({renderer.value(node.operands[0])})"
            if node.is_extension and not node.operands[0].is_extension:
                value = f"lift<EF>({value})"
            renderer.lines.append(f"result{self._stores.index(node)}[i] = {value};")
        return renderer.lines
