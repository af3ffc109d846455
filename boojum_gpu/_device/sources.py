"""Reads kernels' signatures and integer constants from the CUDA sources, where they stand once.

This is no C++ parser. It knows the forms that ``kernels_cu`` uses: a kernel's declaration starts
with ``__global__`` or with a macro whose name ends in ``KERNEL``, its parameters are named, and
macros may stand for several of them. A kernel's first launch compares the sizes of the parameters
with the compiler's.
"""

import re
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from boojum_gpu.fields import Field, Goldilocks
from cudart_py import i32, ptr, u8, u32, u64
from kernels_cu import ROOT

_COMMENT = r"//[^\n]*|/\*(?s:.*?)\*/"
_DEFINE = r"(?m)^[ \t]*#define (\w+)(?:\(([^)]*)\))?(.*)"


@cache
def _known_types(field: Field) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the types of values, and those that a pointer's slice must hold.

    A BF is passed as its word, since the launch path packs plain numbers fastest. A pointer to
    anything else takes a slice of any type. That includes a template's parameter; u64 and Word,
    which stand for raw words; and VEF, whose chunks are addressed as columns of BF.
    """
    word = u64 if field.itemsize == 8 else u32
    values = {"bool": u8, "int": i32, "u32": u32, "u64": u64, "BF": word, "EF": field.Extension}
    return values, {"u32": u32, "BF": field, "EF": field.Extension}


class _Macro(NamedTuple):
    parameters: list[str]
    body: str


def _without_comments(text: str) -> str:
    return re.sub(_COMMENT, "", text.replace("\\\n", ""))


@cache
def _read(path: str) -> str:
    return _without_comments(Path(ROOT, path).read_text("utf-8"))


def constant(path: str, name: str) -> int:
    """Return the ``constexpr`` integer ``name`` of a file in ``kernels_cu``.

    Its value may use literals, earlier constants of that file, and ``+ - * / << >>``.
    """
    found = re.search(rf"\bconstexpr [^;(){{]*?\b{name} = ([^,;]+)", _read(path))
    if not found:
        raise LookupError(f"{path} has no constant {name}")
    formula = re.sub(r"(?<=\d)u(ll)?\b", "", found[1]).replace("/", "//")
    names = {other: constant(path, other) for other in re.findall(r"\b[A-Z]\w*", formula)}
    return int(eval(f"({formula})", {"__builtins__": {}}, names))


def _with_includes(text: str, seen: set[str]) -> str:
    """Put each file of ``kernels_cu`` in the place of its first ``#include``."""

    def included(match: re.Match[str]) -> str:
        path = match[1]
        if path in seen or not Path(ROOT, path).is_file():
            return ""
        seen.add(path)
        return _with_includes(_read(path), seen)

    return re.sub(r'#include "([^"\n]+)"', included, text)


def _split_list(text: str) -> list[str]:
    """Split at the outermost commas, up to a closing bracket that ``text`` did not open."""
    items, depth, start = [], 0, 0
    for mark in re.finditer(r"[(<)>,]", f"{text})"):
        depth += (mark[0] in "(<") - (mark[0] in ")>")
        if depth < 0 or (depth == 0 and mark[0] == ","):
            items.append(text[start : mark.start()].strip())
            start = mark.end()
        if depth < 0:
            break
    return [item for item in items if item]


def _substitute(text: str, values: Mapping[str, str]) -> str:
    return re.sub(r"\w+", lambda word: values.get(word[0], word[0]), text)


def _expanded(parameters: Sequence[str], macros: Mapping[str, _Macro]) -> list[str]:
    result = []
    for parameter in parameters:
        name, _, arguments = parameter.partition("(")
        if macro := macros.get(name):
            values = dict(zip(macro.parameters, _split_list(arguments), strict=True))
            body = _substitute(macro.body, values).replace("##", "")
            result += _expanded(_split_list(body), macros)
        else:
            result.append(parameter)
    return result


def _spelling(declaration: str) -> str:
    """Return a parameter's type, without its name and its attributes."""
    spelling = re.sub(r"\w+$|\[\[\w+\]\]|__restrict__|__grid_constant__", "", declaration).strip()
    return re.sub(r"^In<(.*)>$", r"const \1*", spelling)


def _parameter_type(
    declaration: str, template: Mapping[str, str], types: Mapping[str, Any], field: Field
) -> Any:
    spelling, (value_types, pointee_types) = _spelling(declaration), _known_types(field)
    is_const = spelling.startswith("const ")
    spelling = re.sub(r"\s+(?=\*)", "", spelling.removeprefix("const "))
    actual = _substitute(spelling, template)
    for key in spelling, actual:
        if key in types:
            return types[key]
    if spelling.endswith("*"):
        return ptr(pointee_types.get(spelling[:-1]), const=is_const)
    if actual not in value_types:
        raise TypeError(f"the parameter {declaration!r} needs an entry {spelling!r} in types")
    return value_types[actual]


def parameter_types(
    text: str, instantiation: str, types: Mapping[str, Any], field: Field = Goldilocks
) -> list[Any]:
    """Return the parameter types, for ``Module.kernel``, of a kernel such as ``fill<BF>``.

    ``text`` or a file that it includes declares the kernel. ``types`` maps further C++ types to
    element types or NumPy dtypes.
    """
    declarations, template = _signature(text, instantiation)
    return [_parameter_type(declaration, template, types, field) for declaration in declarations]


def parameter_spellings(text: str, instantiation: str) -> list[str]:
    """Return the C++ types of a kernel's parameters, with its template arguments put in."""
    declarations, template = _signature(text, instantiation)
    return [_substitute(_spelling(declaration), template) for declaration in declarations]


def _signature(text: str, instantiation: str) -> tuple[list[str], dict[str, str]]:
    """Return the declarations of a kernel's parameters, and its template arguments by name."""
    name, _, arguments = instantiation.partition("<")
    code = _with_includes(_without_comments(text), set())
    macros = {
        macro: _Macro(_split_list(parameters), body)
        for macro, parameters, body in re.findall(_DEFINE, code)
    }
    found, *others = re.findall(
        r"(?:template\s*<([^;{}]*)>\s*)?(?:__global__|\b\w*KERNEL)\b[^;{}]*?"
        rf"\b{re.escape(name.rpartition('::')[2])}\s*\(([^;{{}}]*)",
        re.sub(_DEFINE, "", code),
    ) or [None]
    if not found:
        raise LookupError(f"the source declares no kernel {name}")
    if any(other != found for other in others):
        raise LookupError(f"the source declares {name} more than once, in different ways")
    names = [item.partition("=")[0].split()[-1] for item in _split_list(found[0])]
    template = dict(zip(names, _split_list(arguments), strict=False))  # the rest have defaults
    return _expanded(_split_list(found[1]), macros), template
