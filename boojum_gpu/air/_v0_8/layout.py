"""Where each of a prover's messages lies in a proof, and which shape it must have.

Prover and verifier work on a dictionary of arrays of words. A tree is named as in
``Statement.trees``, or by the number of its layer of FRI. The keys are:

- ("cap", tree), and ("paths", tree) with its pruned siblings.
- ("rows", tree) and ("salts", tree), for each query. A layer's row lacks the queried value.
- ("values", tree, matrix, offset), and the same with "masks" for that matrix's random columns.
- ("terminal", table), ("work", stage) and ("final",).

A template is a proof with a ``_Slot`` in place of each array. ``pack`` fills it, and ``unpack``
compares a proof with it, so that no member can go unchecked.
"""

from __future__ import annotations

from functools import lru_cache
from itertools import accumulate, pairwise
from typing import Any, NamedTuple, NoReturn, TypeAlias

import numpy as np

from boojum_gpu.air._v0_8 import NAME
from boojum_gpu.air._v0_8.schemas import DIGEST_WORDS
from boojum_gpu.air._v0_8.statement import DEGREE, Statement
from boojum_gpu.fields import Field, FieldArray, Words
from boojum_gpu.fri import VerificationError

Messages: TypeAlias = dict[tuple[Any, ...], Words]
MONTGOMERY = 2**32  # a file has each value times this


class _Slot(NamedTuple):
    """An extent of None may be any. With ``widths``, a row is a list of parts of those lengths."""

    key: tuple[Any, ...]
    shape: tuple[int | None, ...] = ()
    widths: tuple[int, ...] = ()


def _cap(statement: Statement, tree: str | int, leaves: int) -> dict[str, Any]:
    return {
        "cap": _Slot(("cap", tree), (statement.cap_size(leaves), DIGEST_WORDS)),
        "_marker": None,
    }


def cap_template(statement: Statement, tree: str) -> dict[str, Any] | None:
    heights = [matrix.height for matrix in statement.trees.get(tree, ())]
    return _cap(statement, tree, max(heights)) if heights else None


@lru_cache(maxsize=32)
def proof_template(statement: Statement) -> dict[str, Any]:
    names = (
        {"trace": "main", "permutation": "permutation"}
        if statement.is_batch
        else {"trace": "trace"}
    )
    names |= {"quotient": "quotient_chunks", "random": "random"}
    instances = [_opened_values(statement, number) for number in range(len(statement.tables))]
    proof = {
        "commitments": {name: cap_template(statement, tree) for tree, name in names.items()},
        "opened_values": instances[0]["base_opened_values"],
        "opening_proof": _opening_proof(statement),
        "degree_bits": statement.degree_bits[0],
        "ood_pow_witness": _Slot(("work", "ood")),
    }
    if not statement.is_batch:
        return proof
    tables = enumerate(statement.tables)
    return proof | {
        "opened_values": {"instances": instances},
        "lookup_terminals": [
            _Slot(("terminal", i), (DEGREE,)) if t.air.lookups else None for i, t in tables
        ],
        "degree_bits": statement.degree_bits,
        "lookup_pow_witness": _Slot(("work", "lookup"))
        if "permutation" in statement.trees
        else None,
    }


def _opened_values(statement: Statement, table: int) -> dict[str, Any]:
    def each(tree: str, offset: int) -> list[_Slot]:
        return [
            _Slot(("values", tree, number, offset), (matrix.width, DEGREE))
            for number, matrix in enumerate(statement.trees.get(tree, ()))
            if matrix.table == table and offset < matrix.points
        ]

    def rows(tree: str, absent: Any = None) -> dict[str, Any]:
        named = enumerate(("local", "next"))
        return {f"{tree}_{name}": next(iter(each(tree, i)), absent) for i, name in named}

    rest = {"quotient_chunks": each("quotient", 0), "random": next(iter(each("random", 0)), None)}
    nothing = _Slot((), (0, DEGREE))
    return {"base_opened_values": rows("trace") | rows("preprocessed") | rest} | rows(
        "permutation", nothing
    )


def _opening_proof(statement: Statement) -> Any:
    config, queries = statement.config, statement.config.num_queries

    def paths(tree: str | int, matrices: int) -> Any:
        siblings = {"sibling_hashes": _Slot(("paths", tree), (None, DIGEST_WORDS))}
        salts = _Slot(("salts", tree), (queries, matrices, statement.salts))
        return [salts, siblings] if config.hiding else siblings

    inputs, layers, caps = [], [], []
    for tree, matrices in statement.trees.items():
        widths = tuple(matrix.columns for matrix in matrices)
        rows = _Slot(("rows", tree), (queries,), widths)
        inputs.append({"opened_values": rows, "opening_proof": paths(tree, len(matrices))})
    leaves = statement.heights[0]
    for layer, count in enumerate(statement.folds):
        rows = _Slot(("rows", layer), (queries, 2**count - 1, DEGREE))
        layers.append({"sibling_values": rows, "opening_proof": paths(layer, 1)})
        caps.append(_cap(statement, layer, leaves := leaves >> count))
    fri = {
        "batch_pow_witness": _Slot(("work", "batch")),
        "commit_phase_commits": caps,
        "commit_pow_witnesses": _Slot(("work", "commit"), (len(caps),)),
        "input_openings": inputs,
        "commit_phase_openings": layers,
        "final_poly": _Slot(("final",), (1 << config.log_final_poly_len, DEGREE)),
        "query_pow_witness": _Slot(("work", "query")),
    }
    masks = [
        [
            [
                _Slot(("masks", tree, i, offset), (matrix.masks, DEGREE))
                for offset in range(matrix.points)
            ]
            for i, matrix in enumerate(matrices)
        ]
        for tree, matrices in statement.trees.items()
    ]
    return [masks, fri] if config.hiding else fri


def rescaled(words: Words, field: Field, power: int) -> Words:
    """Bring words into Montgomery form with the power 1, and out of it with -1."""
    return (FieldArray(words, field) * pow(MONTGOMERY, power, field.ORDER)).coefficients[0]


def pack(template: Any, messages: Messages) -> Any:
    """Return the value of the template's schema. The messages are in Montgomery form already."""
    if isinstance(template, _Slot):
        words: Words = messages[template.key] if template.key else np.zeros(0, np.uint32)
        if not template.widths:
            return words.reshape([-1 if extent is None else extent for extent in template.shape])
        spans = [slice(*span) for span in pairwise(accumulate(template.widths, initial=0))]
        return [[row[span] for span in spans] for row in words]
    if isinstance(template, dict):
        return {name: pack(member, messages) for name, member in template.items()}
    if isinstance(template, list):
        return [pack(item, messages) for item in template]
    return template


def unpack(template: Any, value: Any, field: Field, path: str) -> Messages:
    """Return the plain words of a value of the template's schema, or raise VerificationError."""
    if (template is None) != (value is None):
        _refuse(path, "must be null" if template is None else "must not be null")
    if isinstance(template, _Slot):
        words = _gathered(value, template.shape, template.widths, path)
        if (words >= field.ORDER).any():
            raise VerificationError(
                "sizes", f"{path} has a value that is not below the field's order"
            )
        return {template.key: rescaled(words, field, -1)}
    if isinstance(template, dict | list) and isinstance(template, dict) != isinstance(value, dict):
        _refuse(path, "has the wrong form")
    messages: Messages = {}
    if isinstance(template, dict):
        for name, member in template.items():
            messages |= unpack(member, value[name], field, f"{path}.{name}")
    elif isinstance(template, list):
        _require_length(value, len(template), path)
        for i, item in enumerate(template):
            messages |= unpack(item, value[i], field, f"{path}[{i}]")
    return messages


def _gathered(
    value: Any, shape: tuple[int | None, ...], widths: tuple[int, ...], path: str
) -> Words:
    """Join nested lists into one array. The schema has settled how deep they are."""
    if not shape and widths:
        _require_length(value, len(widths), path)
        parts = (
            _gathered(value[i], (width,), (), f"{path}[{i}]") for i, width in enumerate(widths)
        )
        return np.concatenate([*parts])
    if shape and shape[0] is not None:
        _require_length(value, shape[0], path)
    if isinstance(value, list):
        return np.stack(
            [_gathered(x, shape[1:], widths, f"{path}[{i}]") for i, x in enumerate(value)]
        )
    if value.shape[1:] != shape[1:]:
        _refuse(path, f"has the shape {value.shape}, and must have {shape}")
    return value  # type: ignore[no-any-return]


def _require_length(value: Any, length: int, path: str) -> None:
    if len(value) != length:
        _refuse(path, f"has {len(value)} items, and must have {length}")


def _refuse(path: str, problem: str) -> NoReturn:
    raise VerificationError("sizes", f"{path} {problem} for this AIR and configuration in {NAME}")
