"""The DEEP quotient of some claims f_i(z_i) = v_i, for the prover and the verifier::

    h(x) = Σ δ^i (f_i(x) - v_i) / (x - z_i)

Neighbouring claims at one point share a division. Its numerator is linear in the f_i, so the prover
sums lazy LDEs as coefficients, and extends one column for each point.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import accumulate, groupby, islice, pairwise
from typing import Any, NamedTuple, TypeAlias

from boojum_gpu._device.layouts import vectorized
from boojum_gpu._device.operands import Matrix
from boojum_gpu._device.views import DeviceMatrix
from boojum_gpu._primitives.evaluation import dot_columns
from boojum_gpu._primitives.powers import first_powers
from boojum_gpu.expr import Fused, Row, fuse, powers
from boojum_gpu.fields import ExtensionElement, horner
from boojum_gpu.fri._rows import rows_at
from boojum_gpu.poly import Coefficients, Evaluations, LazyLde, Order
from cudart_py import DeviceSlice, StreamLike, alloc_scratch

# For each point its terms, each as the power of δ, the number of a part, and the column there.
_Shape: TypeAlias = tuple[tuple[tuple[int, int, int], ...], ...]
_MIN_SHARED_COLUMNS = 16  # a product in the extension takes as long as a few terms


class _Part(NamedTuple):
    """Some ``columns`` of the commitment of that ``number``."""

    number: int
    columns: slice


class DeepQuotient:
    """h(x) = Σ δ^i (f_i(x) - v_i) / (x - z_i), for a protocol with a transcript of its own.

    Each ``Claim`` has a ``point``, the number of a ``commitment`` among the matrices that the
    methods get, and a list of ``columns``. Term i is the i-th of all those columns.
    """

    def __init__(self, claims: Sequence[Any]) -> None:
        self._points: list[Any] = []
        self._terms: list[list[tuple[int, int]]] = []
        for point, neighbours in groupby((c for c in claims if c.columns), lambda c: c.point):
            self._points.append(point)
            self._terms.append([(c.commitment, column) for c in neighbours for column in c.columns])
        ends = accumulate(map(len, self._terms), initial=0)
        self._spans = [slice(*span) for span in pairwise(ends)]  # of each point's powers

    def _shape(self, parts: Sequence[_Part]) -> _Shape:
        slots = {number: (slot, columns) for slot, (number, columns) in enumerate(parts)}

        def inside(terms: list[tuple[int, int]], span: slice) -> Iterator[tuple[int, int, int]]:
            for power, (number, column) in enumerate(terms, span.start):
                slot, columns = slots.get(number, (0, slice(0, 0)))
                if columns.start <= column < columns.stop:
                    yield power, slot, column - columns.start

        return tuple(map(tuple, map(inside, self._terms, self._spans)))

    def for_verifier(
        self, widths: Sequence[int], values: Sequence[Any], delta: ExtensionElement
    ) -> tuple[Any, ...]:
        """Return h as a fused function of x and the commitments' rows, and its other arguments."""
        weights = [*islice(powers(delta), len(values))]
        offsets = [weights[span.start] * horner(values[span], delta) for span in self._spans]
        shape = self._shape([_Part(n, slice(0, width)) for n, width in enumerate(widths)])
        return _quotient(shape), weights, [], self._points, offsets

    def queue(
        self,
        sources: Sequence[Evaluations | LazyLde],
        x: Evaluations,
        values: DeviceSlice,
        delta: DeviceSlice,
        stream: StreamLike = None,
    ) -> Evaluations:
        """Compute h on the points ``x``. ``values`` has every v_i, in the field's ``Extension``."""
        field = x.field
        table = first_powers(delta, len(values), stream, field)
        offsets = alloc_scratch(field.Extension, len(self._spans), stream)
        for number, span in enumerate(self._spans):
            dot_columns(Matrix.column(values[span]), table[span], offsets[number], stream)
        weights = DeviceMatrix(table, 1)

        lazy = {n: source for n, source in enumerate(sources) if isinstance(source, LazyLde)}
        sums = []
        for size in {source.size for source in lazy.values()}:
            alike = {number: source for number, source in lazy.items() if source.size == size}
            if total := self._sum_coefficients(alike, size, weights, stream):
                sums.append(rows_at(total, x, stream))
        parts = [_Part(n, slice(0, len(p))) for n, p in enumerate(sources) if n not in lazy]
        rows = [rows_at(sources[number], x, stream) for number, _ in parts]
        arguments = x, rows, weights, sums, self._points, DeviceMatrix(offsets, 1)
        return _quotient(self._shape(parts))(*arguments, stream=stream)  # type: ignore[no-any-return]

    def _sum_coefficients(
        self, sources: dict[int, LazyLde], size: int, weights: DeviceMatrix, stream: StreamLike
    ) -> LazyLde | None:
        """Read all that is on the device in one pass, and the rest a few columns at a time."""
        groups = {n: [_Part(n, columns) for columns, _ in p.groups()] for n, p in sources.items()}
        whole = [parts[0] for parts in groups.values() if len(parts) == 1]
        batches = [whole, *([part] for parts in groups.values() if parts[1:] for part in parts)]
        total = DeviceMatrix(
            alloc_scratch(vectorized(weights.dtype), len(self._points) * size, stream), size
        )
        earlier: list[DeviceMatrix] = []
        for parts in batches:
            if any(shape := self._shape(parts)):
                rows = [sources[n][columns].coefficients(stream).values for n, columns in parts]
                earlier = [_numerators(shape)(rows, weights, earlier, out=total, stream=stream)]
                del rows  # so that the next batch can take their memory
        return LazyLde(Coefficients(total, Order.BIT_REVERSED), stream) if earlier else None


def _runs(terms: Sequence[tuple[int, int, int]]) -> Iterator[tuple[int, int, range]]:
    """Join terms whose powers and columns both count up. Yield each first power with the rest."""
    for _, run in groupby(enumerate(terms), lambda x: (x[1][0] - x[0], x[1][1], x[1][2] - x[0])):
        (_, (power, part, column)), *others = run
        yield power, part, range(column, column + 1 + len(others))


@lru_cache(maxsize=512)
def _numerators(shape: _Shape) -> Fused:
    runs = [[*_runs(terms)] for terms in shape]
    uses = Counter(run[1:] for own in runs for run in own)

    def numerators(rows: Any, weights: Any, sums: Any) -> Row:
        """Columns that are opened at several points are summed once, and then scaled."""
        shared: dict[tuple[int, range], tuple[int, Any]] = {}

        def addends(power: int, part: int, columns: range) -> list[Any]:
            if known := shared.get((part, columns)):
                return [weights[power - known[0]] * known[1]]
            products = [weights[power + i] * rows[part][c] for i, c in enumerate(columns)]
            if uses[part, columns] == 1 or len(columns) < _MIN_SHARED_COLUMNS:
                return products
            shared[part, columns] = power, (total := sum(products))
            return [total]

        return sum(sums, Row(sum(x for run in own for x in addends(*run)) for own in runs))

    return fuse(numerators)


@lru_cache(maxsize=512)
def _quotient(shape: _Shape) -> Fused:
    numerators = _numerators(shape).__wrapped__  # type: ignore[attr-defined]

    def quotient(x: Any, rows: Any, weights: Any, sums: Any, points: Any, offsets: Any) -> Any:
        return sum((numerators(rows, weights, sums) - offsets) / (x - points))

    return fuse(quotient)
