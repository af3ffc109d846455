"""Sums the terms of the Poseidon2 gate without computing its linear layers in any row.

The terms are a constant matrix times the cells and the S-boxes' outputs. So their weighted sum is a
sum of those, with weights that the matrix's transpose gives once for a proof. The cells' part has
the degree of a column, and is computed once from their coefficients.
"""

import operator
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from boojum_gpu._compiler.expression import as_node, new_source
from boojum_gpu._compiler.graph import Graph, Interpreter
from boojum_gpu._compiler.linear import linear_forms
from boojum_gpu._device.operands import Matrix
from boojum_gpu._device.views import DeviceMatrix
from boojum_gpu._primitives.evaluation import dot_columns
from boojum_gpu.expr import Fused, fuse
from boojum_gpu.fields import BF, ExtensionField, Words
from boojum_gpu.gates import Poseidon2FlattenedGate
from boojum_gpu.poly import Coefficients, Domain, LazyLde
from boojum_gpu.prover._protocol.constraints import selector
from boojum_gpu.prover._protocol.layout import Layout, PlacedGate
from cudart_py import DeviceSlice, StreamLike, alloc_scratch, upload_scratch

_MAX_REPETITIONS = 2  # The matrix grows with their square. Up to 1 MiB, its upload never waits.


def is_hash_gate(placed: PlacedGate) -> bool:
    is_small = placed.repetitions <= _MAX_REPETITIONS
    return is_small and placed.gate.gate_type is Poseidon2FlattenedGate


class _Split(NamedTuple):
    """``matrix`` has for each weight, of a cell and then of the rest, a row over the terms."""

    matrix: Words
    of_cells: Fused
    of_rest: Fused


@lru_cache(maxsize=64)
def _split(placed: PlacedGate, variables: int, witnesses: int) -> _Split:
    graph = Graph()
    symbols = new_source(graph, "cells", [False] * (variables + witnesses))
    row = {"variables": symbols[:variables], "witnesses": symbols[variables:], "constants": []}
    forms = linear_forms([as_node(graph, term) for terms in placed.terms(row) for term in terms])
    # In this order neighbouring atoms read neighbouring columns, and a kernel makes loops of them.
    atoms = sorted({x for form in forms for x in form if x}, key=lambda x: x.number)
    cells, sboxes = [x for x in atoms if x.op == "input"], [x for x in atoms if x.op != "input"]
    matrix = np.array([[form.get(x, 0) for form in forms] for x in (*cells, *sboxes, None)], "u8")
    columns, compute = tuple(x.data.column for x in cells), Interpreter(sboxes)

    def of_cells(coefficients: Any, weights: Any) -> Any:
        return sum(weights[i] * coefficients[column] for i, column in enumerate(columns))

    def of_rest(total: Any, linear: Any, cells: Any, constants: Any, weights: Any) -> Any:
        every = [*cells[0], *cells[1]]
        *own, constant = weights[len(columns) :]
        outputs = sum(map(operator.mul, own, compute(lambda leaf: every[leaf.column])))
        return total + selector(placed.path, constants) * (linear[0] + constant + outputs)

    return _Split(matrix, fuse(of_cells), fuse(of_rest))


class HashGate:
    """The gate's part of one proof. ``weights`` has the powers of α."""

    def __init__(
        self,
        layout: Layout,
        placed: PlacedGate,
        witness: LazyLde,
        weights: DeviceSlice,
        stream: StreamLike,
    ) -> None:
        counts = layout.columns["variables"], layout.columns["witnesses"]
        matrix, of_cells, self._of_rest = _split(placed, *counts)
        atoms, terms = matrix.shape
        transpose = Matrix(upload_scratch(BF, matrix.ravel(), stream), terms, 0, terms, atoms)
        own = alloc_scratch(ExtensionField, atoms, stream)
        dot_columns(transpose, weights[placed.first_term :][:terms], own, stream)
        self._weights, self._stream = DeviceMatrix(own, 1), stream
        cells = witness.coefficients(stream)
        linear = of_cells(cells.values, self._weights, stream=stream)
        self._linear = LazyLde(Coefficients(linear, cells.order), stream)

    def add_to(self, total: Any, row: dict[str, Any], coset: Domain) -> None:
        linear, cells = self._linear.on(coset, self._stream), (row["variables"], row["witnesses"])
        arguments = total, linear, cells, row["constants"], self._weights
        self._of_rest(*arguments, out=total, stream=self._stream)
