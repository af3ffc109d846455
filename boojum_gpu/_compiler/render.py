"""Writes lowered nodes as CUDA statements.

Sums, and products by small constants, stay unreduced in the field's ``Wide`` integers, whose bounds
are tracked here. Such a value is reduced only when a product or a store needs it, or it would
overflow. An extension value has one for each coefficient.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

from boojum_gpu._compiler.graph import Graph, Level, Node, in_order
from boojum_gpu._compiler.lowering import lower, small_factor
from boojum_gpu.fields import Field, Goldilocks

# A Wide has 32 bits more than a word. With a sign, and the multiple of p that makes it positive, a
# value of these many more bits fits what reduce() takes.
_SPARE_BITS = 29
_BYTES_IN_FLIGHT = 64  # a loop is unrolled until it loads about so many


@dataclass(eq=False)
class _Coefficient:
    """A ``BF``, or a ``Wide`` between two bounds."""

    text: str
    is_wide: bool
    low: int
    high: int


@dataclass
class _Accumulator:
    name: str
    is_extension: bool
    has_extension_products: bool = False


def cuda_type(node: Node) -> str:
    return "EF" if node.is_extension else "BF"


class Renderer:
    """Collects the statements of one CUDA block. ``read`` gives the text of a leaf's value.

    Leaves are read when they are first used. ``functions`` gets the subroutines that are called.
    """

    def __init__(
        self, read: Callable[[Node], str], field: Field = Goldilocks, parent: Renderer | None = None
    ) -> None:
        self._field, self._max_word = field, 256**field.itemsize - 1
        self._limit = self._max_word + 1 << _SPARE_BITS
        self.lines: list[str] = []
        self.functions: dict[tuple[Node, ...], str] = parent.functions if parent else {}
        self._numbers: Iterator[int] = parent._numbers if parent else itertools.count()
        self._read = read
        self._names: dict[Node, str] = {}  # of the values that one C++ expression holds
        self._coefficients: dict[Node, list[_Coefficient]] = {}
        self._accumulators: dict[Node, _Accumulator] = {}

    def bind(self, node: Node, text: str) -> None:
        """Let a node have the value of a C++ expression, in place of computing it."""
        self._names[node] = text
        parts = [f"{text}.c{i}" for i in range(self._field.Extension.DEGREE)]
        self._coefficients[node] = [*map(self._word, parts if node.is_extension else [text])]

    def _word(self, text: str) -> _Coefficient:
        return _Coefficient(text, False, 0, self._max_word)

    def compute_all(self, results: Iterable[Node]) -> None:
        """Compute what the results still need."""
        for node in in_order(results, lambda x: () if x in self._coefficients else x.operands):
            if node.operands and node not in self._coefficients:
                self.compute(node)

    def compute(self, node: Node) -> None:
        """Compute one operation. An operand that has not been computed here is read as a leaf."""
        op, operands = node.op, node.operands
        if op in "+-":
            self._coefficients[node] = self._add(op, *operands)
        elif op == "*" and (small := [x for x in operands if small_factor(x)]):
            factor, other = small[-1], operands[small[-1] is operands[0]]
            scaled = [self._scale(part, int(factor.data)) for part in self._parts(other)]
            self._coefficients[node] = scaled
        elif op in ("accumulate", "loop"):
            self._accumulators[node] = accumulator = self._accumulator(operands[0], node)
            if op == "loop":
                self._loop(accumulator, node)
            else:
                self._accumulate(accumulator, *operands[1:])
        elif op == "multiply_add":
            addend, a, b = map(self.value, operands)
            self.bind(node, self._declare(cuda_type(node), f"multiply_add({a}, {b}, {addend})"))
        elif op == "reduce":
            self.bind(node, self.value(operands[0]))
        elif op == "call":
            self.bind(node, self._call(node))
        elif op == "result":
            self.bind(node, f"{self.value(operands[0])}.of[{node.data}]")
        else:
            values = [*map(self.value, operands)]
            text = " * ".join(values) if op == "*" else f"{op}({values[0]})"
            self.bind(node, self._declare(cuda_type(node), text))

    def value(self, node: Node) -> str:
        """Return the text of the node as a ``BF`` or an ``EF``, which is not always canonical."""
        words = [*map(self._reduced, self._parts(node))]
        if node in self._names:
            return self._names[node]
        return f"EF{{{', '.join(words)}}}" if node.is_extension else words[0]

    def _parts(self, node: Node) -> list[_Coefficient]:
        if accumulator := self._accumulators.pop(node, None):
            is_plain = accumulator.has_extension_products or not node.is_extension
            method = "value" if is_plain else "value_of_base_products"
            self.bind(node, self._declare(cuda_type(node), f"{accumulator.name}.{method}()"))
        elif node.op == "constant" and node not in self._coefficients:
            self.bind(node, f"BF{{{int(node.data):#x}ull}}")
        elif node not in self._coefficients:
            self.bind(node, self._declare(cuda_type(node), self._read(node)))
        return self._coefficients[node]

    def _declare(self, kind: str, text: str) -> str:
        name = f"t{next(self._numbers)}"
        self.lines.append(f"const {kind} {name} = {text};")
        return name

    # Linear operations

    def _reduced(self, x: _Coefficient) -> str:
        if x.is_wide:
            bias = f" + multiple_of_p({-(x.low // self._field.ORDER)})" if x.low < 0 else ""
            x.text = self._declare("BF", f"reduce({x.text}{bias})")
            x.is_wide, x.low, x.high = False, 0, self._max_word
        return x.text

    def _widened(self, x: _Coefficient, limit: int) -> str:
        """Return the text of a ``Wide`` within ``limit``, which no word exceeds."""
        if x.is_wide and max(-x.low, x.high) <= limit:
            return x.text
        return f"widen({self._reduced(x)})"

    def _add(self, sign: str, left: Node, right: Node) -> list[_Coefficient]:
        results = []
        for a, b in itertools.zip_longest(self._parts(left), self._parts(right)):
            if b is None or (a is None and sign == "+"):
                results.append(a or b)
                continue
            a = a or self._word("BF{0}")
            text = (
                f"{self._widened(a, self._limit // 2)} {sign} {self._widened(b, self._limit // 2)}"
            )
            low, high = (b.low, b.high) if sign == "+" else (-b.high, -b.low)
            name = self._declare("Wide", text)
            results.append(_Coefficient(name, True, a.low + low, a.high + high))
        return results

    def _scale(self, x: _Coefficient, k: int) -> _Coefficient:
        scaling = f"<< {k.bit_length() - 1}" if k.bit_count() == 1 else f"* {k}u"
        name = self._declare("Wide", f"{self._widened(x, self._limit // k)} {scaling}")
        return _Coefficient(name, True, x.low * k, x.high * k)

    # Sums of products

    def _accumulator(self, start: Node, node: Node) -> _Accumulator:
        if start in self._accumulators:
            return self._accumulators.pop(start)
        text, name = self.value(start), f"sum{next(self._numbers)}"
        if node.is_extension:
            text = text if start.is_extension else f"lift<EF>({text})"
        self.lines.append(f"{'Extension' if node.is_extension else 'Product'}Sum {name}({text});")
        return _Accumulator(name, node.is_extension)

    def _accumulate(self, accumulator: _Accumulator, *factors: Node) -> None:
        a, b = sorted(factors, key=lambda factor: not factor.is_extension)
        accumulator.has_extension_products |= b.is_extension
        part = ".c0" if accumulator.is_extension and not a.is_extension else ""
        self.lines.append(f"{accumulator.name}{part}.add({self.value(a)}, {self.value(b)});")

    def _loop(self, accumulator: _Accumulator, node: Node) -> None:
        outer, factors = [*map(self.value, node.operands[1:])], node.data.factors
        body = Renderer(
            lambda x: outer[x.data] if x.op == "outer" else self._read(x), self._field, self
        )
        body.compute_all(factors)
        body._accumulate(accumulator, *factors)
        loads = sum(1 + x.is_extension for x in in_order(factors) if _is_row_load(x))
        in_flight = _BYTES_IN_FLIGHT // self._field.itemsize
        self.lines += [
            f"#pragma unroll {max(in_flight // max(loads, 1), 1)}",
            f"for (int j = 0; j < {node.data.count}; j++) {{",
            *indented(body.lines),
            "}",
        ]

    # Subroutines

    def _call(self, call: Node) -> str:
        taken, given = f"Values<{len(call.operands)}>", f"Values<{len(call.data)}>"
        if call.data not in self.functions:
            body = Renderer(lambda leaf: f"arguments.of[{leaf.data.column}]", self._field, self)
            results = lower(Graph(), call.data, finds_loops=False)
            body.compute_all(results)
            values = ", ".join(map(body.value, results))
            head = f"{given} subroutine_{len(self.functions)}({taken} arguments) {{"
            lines = indented([*body.lines, f"return {{{{{values}}}}};"])
            self.functions[call.data] = "\n".join(
                [f"__device__ __noinline__ {head}", *lines, "}\n"]
            )
        name = f"subroutine_{[*self.functions].index(call.data)}"
        return self._declare(given, f"{name}({{{{{', '.join(map(self.value, call.operands))}}}}})")


def _is_row_load(node: Node) -> bool:
    return node.op == "input" and node.level == Level.ROW


def indented(lines: Sequence[str]) -> list[str]:
    return [f"  {line}" for line in lines]
