"""An AIR's file: JSON with Plonky3's serialised constraints, and all else that shapes a proof.

Each expression is a list of nodes that refer to earlier ones, and its value is the last. Field
elements are in Montgomery form. docs/air-files.md has the Rust that writes it.
"""

from __future__ import annotations

import json
from collections.abc import Iterable
from typing import Any

from boojum_gpu._formats.json_files import (
    MAX_JSON_BYTES,
    Node,
    as_format_error,
    check_json_size,
    parse_json,
)
from boojum_gpu.air._description import (
    MAX_COLUMNS,
    MAX_DEGREE,
    Constraint,
    Description,
    Lookup,
    in_field,
)
from boojum_gpu.air._program import CONSTANT, Program, Step, residue
from boojum_gpu.air._v0_8 import VERSION
from boojum_gpu.air._v0_8.layout import MONTGOMERY, rescaled
from boojum_gpu.air._v0_8.logup import degree_in_columns
from boojum_gpu.fields import BabyBear, Field, KoalaBear, Words

_FORMAT, _FORMAT_VERSION = "boojum-gpu air", 1
# Each constraint repeats the subexpressions that it shares, so files are larger than proofs are.
_LIMIT_SCALE = 8
MAX_BYTES = _LIMIT_SCALE * MAX_JSON_BYTES
_OPERATORS = {"Add": "+", "Sub": "-", "Mul": "*"}
_NAMES = {op: name for name, op in _OPERATORS.items()}
_SELECTORS = "IsFirstRow", "IsLastRow", "IsTransition"
# Each kind of input as Rust names it, and the member of the layout that counts those.
_VARIABLES: dict[str, tuple[Any, str]] = {
    "local": ({"Main": {"offset": 0}}, "main_width"),
    "next": ({"Main": {"offset": 1}}, "main_width"),
    "preprocessed_local": ({"Preprocessed": {"offset": 0}}, "preprocessed_width"),
    "preprocessed_next": ({"Preprocessed": {"offset": 1}}, "preprocessed_width"),
    "periodic_values": ("Periodic", "num_periodic_columns"),
    "public_values": ("Public", "num_public_values"),
}


def read(data: bytes) -> Description:
    with as_format_error(None):
        root = Node(parse_json(data, _LIMIT_SCALE))
        if not isinstance(root.value, dict) or root.value.get("format") != _FORMAT:
            root.refuse(f'lacks "format": "{_FORMAT}", so this is not the file of an AIR')
        if (version := root["version"].integer()) != _FORMAT_VERSION:
            root["version"].refuse(f"is {version}, and this release reads {_FORMAT_VERSION}")
        if (release := root["plonky3"].of(str)) != VERSION:
            root["plonky3"].refuse(f"is {release!r:.40}, and this release proves for {VERSION}")
        return _Reader(root).description()


class _Reader:
    def __init__(self, root: Node) -> None:
        order, fields = root["field_order"], {f.ORDER: f for f in (BabyBear, KoalaBear)}
        if order.integer() not in fields:
            order.refuse(f"is {order.value}; it must be that of BabyBear or KoalaBear")
        self._root, self._field = root, fields[order.value]
        self._program, self._unscale = Program(self._field), pow(MONTGOMERY, -1, order.value)
        names = (name for _, name in _VARIABLES.values())
        self._counts = {name: root["layout"][name].integer(MAX_COLUMNS + 1) for name in names}
        if not self._counts["main_width"]:
            root["layout"]["main_width"].refuse("must be at least 1")

    def description(self) -> Description:
        root, counts = self._root, self._counts
        width, fixed_width = counts["main_width"], counts["preprocessed_width"]
        values = [*map(self._expression, root["constraints"].items())]
        lookups = [*map(self._lookup, root["lookups"].items())]
        sources = [""] * (len(values) + len(lookups))
        if given := root.get("sources"):
            sources = [_printable(item.of(str)) for item in given.items(len(sources))]
        if not fixed_width and (given := root.get("preprocessed_trace")) and given.value:
            given.refuse("has values, but preprocessed_width is 0: implement that method too")
        fixed = self._table(root["preprocessed_trace"], fixed_width) if fixed_width else None
        periodic = root["periodic_columns"].items(counts["num_periodic_columns"])
        degree = root.get("max_constraint_degree")
        return Description(
            self._program,
            tuple(map(Constraint, values, sources)),
            tuple(
                x._replace(source=s) for x, s in zip(lookups, sources[len(values) :], strict=True)
            ),
            width,
            counts["num_public_values"],
            fixed,
            tuple(self._table(column, 1).ravel() for column in periodic),
            tuple(root["main_next_row_columns"].words(limit=width).tolist()),
            tuple(root["preprocessed_next_row_columns"].words(limit=fixed_width).tolist()),
            degree.integer(MAX_DEGREE + 1) if degree else None,
        )

    def _table(self, node: Node, width: int) -> Words:
        words = node.words(limit=self._field.ORDER)
        rows, spare = divmod(len(words), width)
        if spare or rows.bit_count() != 1:
            node.refuse(f"has {len(words)} values; it must have {width} times a power of two")
        return rescaled(words, self._field, -1).reshape(rows, width)

    def _lookup(self, node: Node) -> Lookup:
        def expressions(items: Iterable[Node]) -> tuple[int, ...]:
            return tuple(map(self._expression, items))

        bus = None if node["kind"].value == "Local" else node["kind"]["Global"].of(str)
        tuples = tuple(expressions(fields.items()) for fields in node["elements"].items())
        counts = expressions(node["multiplicities"].items(len(tuples)))
        flags = expressions(given.items(len(tuples))) if (given := node.get("flags")) else None
        if bus is not None and flags is None and len(tuples) != 1:
            node.refuse("joins several lookups: write them as Lookups::from_air gives them")
        return Lookup(bus, tuples, counts, node["count_weight"].integer(2**32), flags)

    def _expression(self, nodes: Node) -> int:
        program, steps = self._program, list[int]()
        for node in nodes.items():
            name = next(iter(node.of(dict)), "")
            if name == "Leaf":
                steps.append(self._leaf(node[name]))
            elif name == "Neg":
                operand = steps[node[name]["x"].integer(len(steps))]
                steps.append(program.apply("-", program.constant(0), operand))
            elif name in _OPERATORS:
                x, y = (steps[node[name][side].integer(len(steps))] for side in "xy")
                steps.append(program.apply(_OPERATORS[name], x, y))
            else:
                node.refuse("must be a Leaf, Add, Sub, Neg or Mul")
        return steps[-1] if steps else nodes.refuse("is empty")

    def _leaf(self, node: Node) -> int:
        if node.value in _SELECTORS:
            return self._program.add(Step("selectors", _SELECTORS.index(node.value)))
        if constant := node.get("Constant"):
            return self._program.constant(constant.integer(self._field.ORDER) * self._unscale)
        entry, index = node["Variable"]["entry"], node["Variable"]["index"]
        for kind, (in_rust, count) in _VARIABLES.items():
            if entry.value == in_rust:
                return self._program.add(Step(kind, index.integer(self._counts[count])))
        return entry.refuse("must be Periodic, Public, or Main or Preprocessed at offset 0 or 1")


def _printable(text: str) -> str:
    """Keep a file's text from steering the terminal that shows an error."""
    return "".join(filter(str.isprintable, text[:300]))


def write(air: Description, field: Field) -> bytes:
    program, degrees = air.program, air.program.degrees(degree_in_columns)

    def leaf(kind: str, x: Any) -> Any:
        if kind == CONSTANT:
            return {"Constant": residue(x * MONTGOMERY, field)}
        if kind == "selectors":
            return _SELECTORS[x]
        return {"Variable": {"entry": _VARIABLES[kind][0], "index": x}}

    def expression(result: int) -> list[Any]:
        places = {number: place for place, number in enumerate(program.needed([result]))}
        return [
            {_NAMES[kind]: {"x": places[x], "y": places[y], "degree_multiple": degrees[number]}}
            if kind in _NAMES
            else {"Leaf": leaf(kind, x)}
            for number in places
            for kind, x, y in [program.steps[number]]
        ]

    def table(integers: Words) -> Any:
        return rescaled(in_field(integers, field), field, 1).ravel().tolist()

    lookups = [
        {
            "kind": "Local" if lookup.bus is None else {"Global": lookup.bus},
            "elements": [[*map(expression, fields)] for fields in lookup.tuples],
            "multiplicities": [*map(expression, lookup.counts)],
            "count_weight": lookup.weight,
            "column": column,
            "flags": lookup.flags and [*map(expression, lookup.flags)],
        }
        for column, lookup in enumerate(air.lookups)
    ]
    members = {
        "format": _FORMAT,
        "version": _FORMAT_VERSION,
        "plonky3": VERSION,
        "field_order": field.ORDER,
        "layout": {
            "preprocessed_width": air.preprocessed_width,
            "main_width": air.width,
            "num_public_values": air.num_public_values,
            "permutation_width": 0,
            "num_permutation_challenges": 0,
            "num_permutation_values": 0,
            "num_periodic_columns": len(air.periodic_columns),
        },
        "constraints": [expression(constraint.value) for constraint in air.constraints],
        "lookups": lookups,
        "preprocessed_trace": None
        if air.preprocessed_trace is None
        else table(air.preprocessed_trace),
        "periodic_columns": [*map(table, air.periodic_columns)],
        "main_next_row_columns": air.main_next_row_columns,
        "preprocessed_next_row_columns": air.preprocessed_next_row_columns,
        "max_constraint_degree": air.max_constraint_degree,
        "sources": [each.source for each in air.constraints]
        + [each.source for each in air.lookups],
    }
    data = json.dumps(members, separators=(",", ":")).encode()
    with as_format_error("this AIR cannot be stored"):
        check_json_size(data, _LIMIT_SCALE)
    return data
