"""The sizes of a proof, which follow from the configuration, the AIRs and their heights."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple, TypeVar

from boojum_gpu._bits import log2, power_of_two
from boojum_gpu.air._config import StarkConfig
from boojum_gpu.air._description import MAX_DEGREE, Description
from boojum_gpu.air._program import Step
from boojum_gpu.air._v0_8 import NAME, logup

DEGREE = 4  # of the extension
SALTS = MASKS = 4  # with hiding: the random words after each row of a tree, and the random columns
_T = TypeVar("_T")


class Table(NamedTuple):
    """An AIR with its height. Its quotient is cut into ``chunks``, each of ``rows`` points."""

    air: Description
    rows: int
    constraints: logup.Constraints
    chunks: int


class Matrix(NamedTuple):
    """A committed codeword of that ``table``: ``width`` columns, and then ``masks`` random ones.

    It is opened at ζ, and with 2 ``points`` also in the next row.
    """

    table: int
    height: int
    width: int
    masks: int
    points: int

    @property
    def columns(self) -> int:
        return self.width + self.masks


class Opening(NamedTuple):
    """The values of matrix ``number`` of a ``tree``, ``offset`` rows after ζ."""

    tree: str
    number: int
    offset: int
    matrix: Matrix


class Statement:
    """``trees`` has the matrices of each commitment, and ``openings`` all their points, in order.

    ``heights`` are those of the codewords, from the tallest down. ``folds`` tells how often each
    layer of FRI is halved. Sizes that allow no proof raise ``ValueError``.
    """

    def __init__(
        self, config: StarkConfig, airs: Sequence[Description], rows: Sequence[int], is_batch: bool
    ) -> None:
        self.config, self.is_batch = config, is_batch
        buses, self.longest_tuple = logup.number_buses(airs)
        self.tables = []
        for number, (air, count, own) in enumerate(zip(airs, rows, buses, strict=True)):
            name = f"trace {number}" if is_batch else "the trace"
            _require_height(config, air, name, power_of_two(f"the number of rows of {name}", count))
            self.tables.append(_table(config, air, name, count, own, self.longest_tuple))
        self.degree_bits = [log2(count) + config.hiding for count in rows]
        self.salts = SALTS * config.hiding
        self.trees = {name: found for name, found in self._trees() if found}
        self.openings = [
            Opening(tree, number, offset, matrix)
            for tree, matrices in self.trees.items()
            for number, matrix in enumerate(matrices)
            for offset in range(matrix.points)
        ]
        self.heights = sorted({matrix.height for matrix in self.trees["trace"]}, reverse=True)
        self.folds = [*self._folds()]
        self._require_sound()

    def _trees(self) -> Iterator[tuple[str, list[Matrix]]]:
        hiding, tables = self.config.hiding, [*enumerate(self.tables)]

        def matrices(number: int, width: int, has_next: object, masks: int = MASKS) -> list[Matrix]:
            height = 1 << self.degree_bits[number] + self.config.log_blowup
            return [Matrix(number, height, width, masks * hiding, 1 + bool(has_next))] * bool(width)

        each: dict[str, Callable[[int, Table], list[Matrix]]] = {
            "random": lambda i, t: matrices(i, DEGREE * hiding, False),
            "trace": lambda i, t: matrices(i, t.air.width, t.air.main_next_row_columns),
            "quotient": lambda i, t: matrices(i, DEGREE, False) * t.chunks,
            "preprocessed": lambda i, t: matrices(
                i, t.air.preprocessed_width, t.air.preprocessed_next_row_columns, masks=0
            ),
            "permutation": lambda i, t: matrices(i, DEGREE * t.constraints.permutation_width, True),
        }
        for name, of_table in each.items():
            yield name, [matrix for i, table in tables for matrix in of_table(i, table)]

    def _folds(self) -> Iterator[int]:
        """Folding stops at each height, so that the codewords of that height can join."""
        config, height = self.config, log2(self.heights[0])
        for stop in *map(log2, self.heights[1:]), config.log_blowup + config.log_final_poly_len:
            while height > stop:
                yield (count := min(config.max_log_arity, height - stop))
                height -= count

    def _require_sound(self) -> None:
        field = self.config.field
        for matrices in self.trees.values():
            heights = [matrix.height for matrix in matrices]
            if min(heights) < self.cap_size(max(heights)):
                raise ValueError(
                    f"cap_height is {self.config.cap_height}, so the cap would not bind the"
                    f" shortest trace: it can be at most {log2(min(heights))}"
                )
        weight = sum(t.rows * lookup.weight for t in self.tables for lookup in t.air.lookups)
        if weight >= field.ORDER:
            raise ValueError(
                f"the weights of all rows' lookups add up to {weight:,}, so a count could wrap"
                f" around: they must stay below {field.ORDER:,}"
            )

    def of_height(self, height: int) -> tuple[list[tuple[str, int]], list[Opening]]:
        """Return the codewords of one height by tree and number, and their openings."""
        openings = [opening for opening in self.openings if opening.matrix.height == height]
        return [(x.tree, x.number) for x in openings if not x.offset], openings

    def cap_size(self, leaves: int) -> int:
        return min(1 << self.config.cap_height, leaves)

    def after_the_trace(self, preprocessed: list[_T], public_values: list[_T]) -> list[_T]:
        """Put the messages that follow the trace's cap into the transcript's order."""
        return public_values + preprocessed if self.is_batch else preprocessed + public_values


statement_of = lru_cache(maxsize=32)(Statement)


def require_provable(airs: Sequence[Description], is_batch: bool) -> None:
    """Refuse AIRs that have no such proof at any height."""
    if not is_batch and airs[0].lookups:
        raise ValueError("the AIR has lookups, so it needs prove_batch and verify_batch")
    logup.number_buses(airs)


def _require_height(config: StarkConfig, air: Description, name: str, rows: int) -> None:
    has, field = f"{name} has {rows} rows", config.field
    if air.preprocessed_trace is not None and rows != len(air.preprocessed_trace):
        wanted = len(air.preprocessed_trace)
        raise ValueError(f"{has}; it must have {wanted}, as the AIR's preprocessed trace does")
    if rows < (period := max(map(len, air.periodic_columns), default=1)):
        raise ValueError(f"{has}; it must have at least {period}, as a periodic column does")
    # As many random rows as the trace has must outnumber all words that a proof shows of a column.
    has_next = air.main_next_row_columns or air.preprocessed_next_row_columns or air.lookups
    shown = 2 * (config.num_queries + DEGREE * (1 + bool(has_next)))
    if config.hiding and rows < shown:
        raise ValueError(
            f"{has}, too few to hide behind {config.num_queries} queries: it must have at least"
            f" {1 << (shown - 1).bit_length()}. Pad it, or turn hiding off if it has no secret"
        )
    if config.log_final_poly_len and log2(rows) + config.hiding <= config.log_final_poly_len:
        least = 2 << config.log_final_poly_len - config.hiding
        raise ValueError(f"{has}; with this log_final_poly_len it must have at least {least}")
    if log2(rows) > (most := field.TWO_ADICITY - config.log_blowup - config.hiding):
        raise ValueError(f"{has}; with this configuration {field.NAME} allows at most 2^{most}")


def _table(
    config: StarkConfig,
    air: Description,
    name: str,
    rows: int,
    buses: tuple[int, ...],
    longest: int,
) -> Table:
    """Lookups share columns for as long as that adds no chunk to the quotient."""
    field, hiding = config.field, config.hiding
    apart = tuple((i,) for i in range(len(air.lookups)))
    constraints = logup.constraints_of(air, field, apart, buses, longest)
    if air.lookups:
        factor = _quotient_factor(air, constraints, rows, hiding)
        columns = logup.share_columns(air, factor + 1 - hiding)
        constraints = logup.constraints_of(air, field, columns, buses, longest)
    chunks = _quotient_factor(air, constraints, rows, hiding) << hiding
    if log2(rows * chunks) > field.TWO_ADICITY:
        most = field.TWO_ADICITY - log2(chunks)
        raise ValueError(
            f"{name} has {rows} rows; at its degree {field.NAME} allows at most 2^{most}"
        )
    # Products of transition selectors have a degree that Plonky3 does not count.
    if (exact := _exact_degree(air, constraints, rows, rows << hiding)) >= rows * (chunks + 1):
        raise ValueError(
            f"a constraint has several transition selectors, so the quotient of {name} does not fit"
            f" the size that {NAME} gives it. Use one, or pass"
            f" max_constraint_degree={exact // rows + 1}"
        )
    return Table(air, rows, constraints, chunks)


def _quotient_factor(
    air: Description, constraints: logup.Constraints, rows: int, hiding: bool
) -> int:
    """Return how many times as large as the committed trace the quotient's domain is."""
    if air.periodic_columns:
        degree = -(-max(_exact_degree(air, constraints, rows, rows) - 1, 0) // max(rows - 1, 1))
    else:
        degrees = constraints.program.degrees(logup.degree_in_columns)
        degree = max(map(degrees.__getitem__, constraints.results), default=0)
    if degree > MAX_DEGREE:
        raise ValueError(f"a constraint has the degree {degree}; it can be at most {MAX_DEGREE}")
    degree = max(degree, air.max_constraint_degree or 0) + hiding
    return 1 << max(degree - 2, 0).bit_length()


def _exact_degree(air: Description, constraints: logup.Constraints, rows: int, size: int) -> int:
    """Bound the constraints' degree in x, if a committed column has ``size`` coefficients."""

    def of_input(step: Step) -> int:
        if step.kind == "periodic_values":
            return rows - rows // len(air.periodic_columns[step.x])
        if step.kind == "selectors":
            return rows - 1 if logup.degree_in_columns(step) else 1
        return (size - 1) * logup.degree_in_columns(step)

    degrees = constraints.program.degrees(of_input)
    return max(map(degrees.__getitem__, constraints.results), default=0)
