"""Plans the kernels that compute a graph's results in every row."""

from collections.abc import Sequence
from typing import NamedTuple

from boojum_gpu._compiler.graph import Graph, Interpreter, Leaf, Level, Node, in_order
from boojum_gpu._compiler.kernel import FusedKernel, Rows, Source, write_kernel
from boojum_gpu._compiler.lowering import lower
from boojum_gpu._compiler.schedule import cut_into_stages


class Output(NamedTuple):
    value: Node
    place: Leaf
    is_extension: bool


class Pass(NamedTuple):
    """Kernels over the same rows, which hand values on through ``spill_columns`` of scratch."""

    kernels: list[FusedKernel]
    spill_columns: int


class Plan:
    """What no row affects is computed once: on the host if it can be, and otherwise in a pass
    over one row. That ``prologue`` fills a table of ``table_words``, which the ``main`` pass reads.

    The table and a pass's scratch are two more sources, after those that are given.
    """

    def __init__(self, graph: Graph, outputs: Sequence[Output], sources: Sequence[Source]) -> None:
        self._graph, self._sources = graph, [*sources, Source(Rows.SCALAR), Source()]
        self.table_words = 0
        values = [output.value for output in outputs]
        hoisted, table = [], {}
        for node in _device_scalars(values):
            place = Leaf(len(sources), self.table_words)
            hoisted.append(Output(node, place, node.is_extension))
            table[node] = graph.input(place, node.is_extension, Level.DEVICE)
            self.table_words += graph.columns(node)
        values = graph.rewrite(values, table.get) if table else values
        self.prologue = self._pass(hoisted)
        self.main = self._pass([o._replace(value=v) for o, v in zip(outputs, values, strict=True)])
        self.kernels = self.prologue.kernels + self.main.kernels
        self.scalars = Interpreter([node for kernel in self.kernels for node in kernel.scalars])

    def _pass(self, outputs: Sequence[Output]) -> Pass:
        values = lower(self._graph, [output.value for output in outputs], finds_loops=True)
        stores = [
            Node("store", (value,), output.place, output.is_extension)
            for value, output in zip(values, outputs, strict=True)
        ]
        stages = [*cut_into_stages(stores, self._graph.field)]
        last_stage = {
            x: n for n, stage in enumerate(stages) for node in stage for x in node.operands
        }
        kernels, columns = [], 0
        spilled: dict[Node, Leaf] = {}
        free: dict[bool, list[Leaf]] = {False: [], True: []}  # by whether they are several columns
        for number, stage in enumerate(stages):
            leaving = {}
            for node in stage:
                if last_stage.get(node, number) > number:
                    if not free[node.is_extension]:
                        free[node.is_extension].append(Leaf(len(self._sources) - 1, columns))
                        columns += self._graph.columns(node)
                    leaving[node] = free[node.is_extension].pop()
            spills = [Node("store", (x,), place, x.is_extension) for x, place in leaving.items()]
            kernels.append(write_kernel(self._graph, stage + spills, self._sources, spilled))
            for node in [node for node in spilled if last_stage[node] == number]:
                free[node.is_extension].append(spilled.pop(node))
            spilled |= leaving
        return Pass(kernels, columns)


def _device_scalars(results: Sequence[Node]) -> list[Node]:
    """Find the operations on device scalars whose values the rows use."""
    needed = in_order(results, lambda node: node.operands if node.level == Level.ROW else ())
    found = [node for node in needed if node.level == Level.DEVICE and node.operands]
    return sorted(found, key=lambda node: node.number)
