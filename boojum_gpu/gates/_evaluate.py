"""Checks a call that evaluates gates."""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, fields
from typing import NamedTuple

from boojum_gpu._device.operands import (
    Matrix,
    MatrixChunk,
    Vector,
    matrix_chunk,
    require_disjoint,
    vector,
)
from boojum_gpu.fields import BF, VEF, ExtensionField
from boojum_gpu.gates._gate import GATES, Gate
from boojum_gpu.gates._launch import Placed, challenge_powers, launch_gates
from cudart_py import StreamLike, StridedSlice
from cudart_py.checks import U32_MAX, instance, integer

_MAX_SELECTORS = 32


@dataclass(frozen=True)
class GateEvaluationParams:
    """Where a gate lies in the circuit's columns. Each field is a ``u32``.

    Repetition j starts at the column ``initial + j * repetition`` of each kind. The constants
    count from after the ``selector_count`` selector columns.
    """

    id: int
    selector_mask: int
    selector_count: int
    repetitions_count: int
    initial_variables_offset: int
    initial_witnesses_offset: int
    initial_constants_offset: int
    repetition_variables_offset: int
    repetition_witnesses_offset: int
    repetition_constants_offset: int

    def __post_init__(self) -> None:
        for name in (field.name for field in fields(self)):
            object.__setattr__(self, name, integer(name, getattr(self, name), 0, U32_MAX))

    def _placement(self) -> list[tuple[int, int]]:
        """Return the first column and the step of the variables, witnesses and constants."""
        return [
            (self.initial_variables_offset, self.repetition_variables_offset),
            (self.initial_witnesses_offset, self.repetition_witnesses_offset),
            (self.selector_count + self.initial_constants_offset, self.repetition_constants_offset),
        ]


def evaluate_gate(
    params: GateEvaluationParams,
    variable_polys: MatrixChunk,
    witness_polys: MatrixChunk,
    constant_polys: MatrixChunk,
    challenges: Vector,
    quotient_polys: MatrixChunk,
    challenges_power_offset: int,
    stream: StreamLike = None,
) -> int:
    """Queue the adding of a gate's terms, numbered i through all repetitions, in every row::

        quotient_polys[r, m] += selector * Σ term[i] * challenges[m] ** (first + i)

    ``first`` is ``challenges_power_offset``, and the result is that for the next gate. The
    selector is a product over the first ``selector_count`` constant columns: of the value where
    ``selector_mask`` has a 1, and of 1 minus it where not.

    The inputs are ``BF`` matrix chunks with one stride, and need only the columns that are read.
    ``challenges`` and ``quotient_polys`` are ``VEF``.
    """
    polys = variable_polys, witness_polys, constant_polys
    gates = [instance("params", params, GateEvaluationParams)]
    return evaluate_gates(
        gates, *polys, challenges, quotient_polys, challenges_power_offset, stream
    )


def evaluate_gates(
    gates_params: Iterable[GateEvaluationParams],
    variable_polys: MatrixChunk,
    witness_polys: MatrixChunk,
    constant_polys: MatrixChunk,
    challenges: Vector,
    quotient_polys: MatrixChunk,
    challenges_power_offset: int,
    stream: StreamLike = None,
) -> int:
    """Do as ``evaluate_gate`` for each in turn, with the offset that the one before returns.

    From 2^16 rows on, small gates share a kernel, which is compiled once for each list of gates.
    """
    alphas = vector("challenges", challenges, VEF)
    target = matrix_chunk("quotient_polys", quotient_polys, VEF)
    if target.rows and target.cols != len(alphas):
        raise ValueError(
            f"quotient_polys has {target.cols} columns; it must have {len(alphas)}, one for each"
            " of challenges"
        )
    require_disjoint("quotient_polys", target.slice, challenges=alphas)
    inputs, stride = _checked_inputs((variable_polys, witness_polys, constant_polys), target)
    placed, terms = list[Placed](), 0
    for params in gates_params:
        gate = _checked_gate(params, inputs, target.rows)
        placed += _placed(gate, GateSum(params, terms))
        terms += params.repetitions_count * gate.terms
    first = integer("challenges_power_offset", challenges_power_offset, 0, U32_MAX)
    end = integer("challenges_power_offset plus the number of terms", first + terms, 0, U32_MAX)
    if terms * target.rows * target.cols:
        weights = challenge_powers(alphas, first, terms, stream)
        launch_gates(placed, _pointers(inputs), stride, weights, target.cols, target, stream)
    return end


class GateSum(NamedTuple):
    """A gate, the weight that its terms start with, and the column that they are added to."""

    params: GateEvaluationParams
    first_weight: int
    column: int = 0


def sum_gates(
    gates: Iterable[GateSum],
    variable_polys: MatrixChunk,
    witness_polys: MatrixChunk,
    constant_polys: MatrixChunk,
    weights: Vector,
    sums: MatrixChunk,
    stream: StreamLike = None,
) -> None:
    """Do as ``evaluate_gates``, with any ``weights`` of ``ExtensionField`` and several targets::

    sums[r, column] += selector * Σ term[i] * weights[first_weight + i]
    """
    table, target = vector("weights", weights, ExtensionField), matrix_chunk("sums", sums, VEF)
    require_disjoint("sums", target.slice, weights=table)
    inputs, stride = _checked_inputs((variable_polys, witness_polys, constant_polys), target)
    placed: list[Placed] = []
    for given in gates:
        gate = _checked_gate(instance("each of gates", given, GateSum).params, inputs, target.rows)
        terms = given.params.repetitions_count * gate.terms
        if integer("first_weight", given.first_weight) + terms > len(table):
            raise ValueError(f"weights has {len(table)} elements, too few for {gate.name}")
        integer("column", given.column, 0, target.cols - 1)
        placed += _placed(gate, given)
    if target.rows:
        launch_gates(placed, _pointers(inputs), stride, table, 1, target, stream)


def _placed(gate: Gate, given: GateSum) -> Iterator[Placed]:
    params, *place = given
    if params.repetitions_count * gate.terms:
        selector = params.selector_mask, params.selector_count
        columns = itertools.chain(*params._placement())
        yield Placed(gate, (*columns, *selector, params.repetitions_count, *place))


def _pointers(inputs: dict[str, Matrix]) -> list[StridedSlice | None]:
    return [matrix.pointer() if matrix.slice else None for matrix in inputs.values()]


def _checked_inputs(given: Iterable[MatrixChunk], target: Matrix) -> tuple[dict[str, Matrix], int]:
    """Return the matrices and their common stride. An empty slice has no columns, and fits all."""
    inputs, stride = {}, 0
    for name, value in zip(
        ("variable_polys", "witness_polys", "constant_polys"), given, strict=True
    ):
        matrix = matrix_chunk(name, value, BF)
        inputs[name] = matrix if matrix.slice else matrix._replace(cols=0)
        if matrix.slice:
            stride = stride or matrix.stride
            if target.cols and matrix.rows != target.rows:
                raise ValueError(f"{name} has {matrix.rows} rows; the quotient has {target.rows}")
            if matrix.stride != stride:
                raise ValueError(
                    f"{name} has the stride {matrix.stride}, and another input {stride}"
                )
            require_disjoint("quotient_polys", target.slice, **{name: matrix.slice})
    return inputs, stride


def _checked_gate(params: GateEvaluationParams, inputs: dict[str, Matrix], rows: int) -> Gate:
    if instance("each of gates_params", params, GateEvaluationParams).id >= len(GATES):
        raise ValueError(f"id is {params.id}, but the gates are numbered 0 to {len(GATES) - 1}")
    gate, repetitions = GATES[params.id], params.repetitions_count
    selectors = integer("selector_count", params.selector_count, 0, _MAX_SELECTORS)
    if not rows * repetitions * gate.terms:
        return gate
    kinds = zip(
        inputs.items(),
        params._placement(),
        gate._program.reads,
        (0, 0, selectors),
        strict=True,
    )
    for (name, matrix), (first, step), width, otherwise in kinds:
        needed = first + (repetitions - 1) * step + width if width else otherwise
        if needed > matrix.cols:
            raise ValueError(
                f"{name} has {matrix.cols} columns, but {repetitions} repetitions of {gate.name}"
                f" read {needed}"
            )
    return gate
