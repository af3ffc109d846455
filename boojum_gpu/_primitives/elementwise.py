"""Launches the element-wise kernels of ``kernels_cu/elementwise/map.cu``.

The result sets the shape, and each input repeats to fill it. ``map_vectors`` is the fastest kernel,
for whole columns of one length. ``map_matrices`` takes all else: chunks, inputs that repeat, host
scalars and both layouts of the extension, with one instantiation for each mix of fields.
"""

import itertools
from collections.abc import Callable, Iterable, Sequence
from typing import Any, ClassVar, NamedTuple

from boojum_gpu._device import tuning
from boojum_gpu._device.cpp_types import OWN_TYPES, CppType
from boojum_gpu._device.kernels import Kernel, TemplateArguments, blocks_for
from boojum_gpu._device.layouts import (
    FIELD_TYPES,
    VECTORIZED_TYPES,
    degree,
    field_for,
    is_interleaved,
    is_vectorized,
    layouts_of,
    vectorized,
)
from boojum_gpu._device.operands import Matrix
from boojum_gpu._device.scalars import host_bytes
from boojum_gpu._device.sources import constant
from boojum_gpu._device.tuning import Tuning
from boojum_gpu.fields import FIELDS, Field, Goldilocks
from cudart_py import KernelFunction, StreamLike, u32, u64
from cudart_py.library import Element, VectorKernels

_THREADS = constant("elementwise/operations.cuh", "MAP_THREADS")
_MAX_INPUTS = 3
_NARROW_TYPES = [field for field in FIELDS if field.itemsize == 4]
# An absent input is declared as a number, which is quicker to pass than a null pointer.
_ABSENT_TYPE = {"Nothing*": u64}
_ABSENT_MATRIX = (0,) * 7
_MAP_VECTORS = Kernel(
    "elementwise/map.cu", "map_vectors", instantiations=(), fields=FIELDS, types=_ABSENT_TYPE
)
_MAP_MATRICES = Kernel(
    "elementwise/map.cu", "map_matrices", instantiations=(), fields=FIELDS, types=_ABSENT_TYPE
)

# The element types of the inputs, and then of the result.
Signature = tuple[Any, ...]
Param = tuple[int, int]
NO_PARAM = 0, 0


class Constant(NamedTuple):
    """Stands for an input that is one host value of a base or a vectorized type, as its bytes."""

    dtype: Element
    words: tuple[int, int]


def signature_of(sources: Sequence[Matrix | Constant], target: Matrix) -> Signature:
    """Return the element types of a call."""
    return tuple(x.slice.dtype if isinstance(x, Matrix) else x.dtype for x in (*sources, target))


def all_vectorized(signature: Signature) -> Signature:
    """Give each extension that layout, since ``map_matrices`` picks the layout at run time."""
    return tuple(map(vectorized, signature))


def _field_of(signature: Signature) -> Field:
    """Return the one field of these types. The result's may be a user's."""
    return next((field_for(t) for t in signature if t in FIELD_TYPES), Goldilocks)


class Operation:
    """Launches one of the structs in ``elementwise/operations.cuh``.

    ``signatures`` are those that are shipped for ``map_vectors``. ``items`` chooses the elements of
    each thread, from the tuning and the result's type.

    ``known`` gets each instantiation of ``map_vectors`` that has run. Provers make thousands of
    small calls, so the facades try it on their unchecked operands first.
    """

    _all: ClassVar[list["Operation"]] = []

    def __init__(
        self,
        struct: str,
        signatures: Iterable[Signature],
        items: Callable[[Tuning, Element], int] = lambda choices, _: choices.map_items,
    ) -> None:
        self._struct, self._items, self._signatures = struct, items, tuple(signatures)
        self.known = VectorKernels()
        self._instantiations: dict[object, tuple[KernelFunction, int]] = {}
        self._ship(_MAP_VECTORS, self._signatures)
        self._ship(_MAP_MATRICES, map(all_vectorized, self._signatures))
        self._all.append(self)

    def _ship(self, kernel: Kernel, signatures: Iterable[Signature]) -> None:
        for signature, choices in itertools.product(signatures, tuning.TABLE.values()):
            arguments, field = (
                self._template_arguments(kernel, signature, choices),
                _field_of(signature),
            )
            if arguments not in kernel.instantiations[field]:
                kernel.instantiations[field] += (arguments,)

    def _template_arguments(
        self,
        kernel: Kernel,
        signature: Signature,
        choices: Tuning,
        users_type: CppType | None = None,
    ) -> TemplateArguments:
        *inputs, result = (
            (users_type if users_type and dtype not in OWN_TYPES else OWN_TYPES[dtype]).name
            for dtype in signature
        )
        absent = ["Nothing"] * (_MAX_INPUTS - len(inputs))
        items = self._items(choices, signature[-1])
        if signature[-1] in _NARROW_TYPES and (
            kernel is _MAP_VECTORS or items <= choices.map_items
        ):
            items *= 2  # but an inversion's places in a matrix would not fit the registers
        return self._struct.format(result=result), items, result, *inputs, *absent

    def _instantiation(
        self, kernel: Kernel, signature: Signature, users_type: CppType | None
    ) -> tuple[KernelFunction, int]:
        """Return the kernel and the size of its tile."""
        key = kernel, signature, tuning.current(), users_type
        if not (found := self._instantiations.get(key)):
            arguments = self._template_arguments(*key)
            source = users_type.source if users_type else ""
            function = kernel(*arguments, field=_field_of(signature), source=source)
            found = self._instantiations[key] = function, _THREADS * int(arguments[1])
        return found

    @classmethod
    def forget(cls, signature: Signature) -> None:
        """Take the kernels of these types out of ``known``, as one has a new definition."""
        for operation in cls._all:
            operation.known.discard(signature)

    def launch(
        self,
        sources: Sequence[Matrix | Constant],
        target: Matrix,
        stream: StreamLike,
        param: Param = NO_PARAM,
        users_type: CppType | None = None,
    ) -> None:
        """Queue the operation. ``users_type`` defines the element type that is not built in."""
        rows, cols = target.rows, target.cols
        if not rows * cols:
            return
        signature = signature_of(sources, target)
        whole = rows, 0, rows, cols
        vectors = [x.slice for x in (target, *sources) if isinstance(x, Matrix) and x[1:] == whole]
        # Whole matrices of one shape are long vectors, unless vectorized columns come in between.
        are_vectors = len(vectors) == len(signature) and (
            cols == 1 or not any(map(is_vectorized, signature))
        )
        if are_vectors and (users_type or signature in self._signatures):
            kernel, tile = self._instantiation(_MAP_VECTORS, signature, users_type)
            padding = (0,) * (_MAX_INPUTS - len(sources))
            self.known.add(signature, kernel, _THREADS, tile, padding)
            args = rows * cols, *param, *vectors, *padding
            kernel.launch_1d(blocks_for(rows * cols, tile), _THREADS, stream, *args)
            return
        kernel, tile = self._instantiation(_MAP_MATRICES, all_vectorized(signature), users_type)
        log_height = (min(rows, tile) - 1).bit_length()
        blocks = blocks_for(rows, 1 << log_height) * blocks_for(cols, tile >> log_height)
        result = _matrix_arguments(target)
        inputs = [word for source in sources for word in _input_arguments(source)]
        absent = _ABSENT_MATRIX * (_MAX_INPUTS - len(sources))
        kernel.launch_1d(blocks, _THREADS, stream, log_height, *param, *result, *inputs, *absent)


def _matrix_arguments(matrix: Matrix) -> tuple[Any, ...]:
    shape = matrix.stride, matrix.rows, matrix.cols
    return matrix.pointer(), *shape, is_interleaved(matrix.slice.dtype)


def _input_arguments(source: Matrix | Constant) -> tuple[Any, ...]:
    if isinstance(source, Matrix):
        return *_matrix_arguments(source), 0, 0
    return None, 0, 1, 1, False, *source.words


def field_signatures(inputs: int) -> list[Signature]:
    """List each field's mixes of base and extension. The result is the widest of the inputs."""
    return [
        (*mix, max(mix, key=degree))
        for field in FIELDS
        for mix in itertools.product((field, field.VectorizedExtension), repeat=inputs)
    ]


def _invert_items(choices: Tuning, result: Element) -> int:
    if result not in FIELD_TYPES:
        return 1
    return choices.invert_base_items if result in FIELDS else choices.invert_extension_items


def _pow_items(choices: Tuning, result: Element) -> int:
    return choices.map_items if result in FIELDS else choices.pow_extension_items


_PLAIN_TYPES = u32, u64, *FIELDS, *VECTORIZED_TYPES
_CONVERSIONS = [
    pair for dtype in VECTORIZED_TYPES for pair in itertools.permutations(layouts_of(dtype))
]
_UNARY, _BINARY, _TERNARY = map(field_signatures, (1, 2, 3))

FILL = Operation("SetByVal<ValueOf<{result}>>", [(dtype,) for dtype in _PLAIN_TYPES])
COPY = Operation("SetByRef", [*((dtype, dtype) for dtype in _PLAIN_TYPES), *_CONVERSIONS])
DOUBLE = Operation("Dbl", _UNARY)
INVERT = Operation("Inv", _UNARY, _invert_items)
NEGATE = Operation("Neg", _UNARY)
SQUARE = Operation("Sqr", _UNARY)
POW = Operation("Pow", _UNARY, _pow_items)
SHIFT_LEFT = Operation("Shl", _UNARY)
SHIFT_RIGHT = Operation("Shr", _UNARY)
ADD = Operation("Add", _BINARY)
MULTIPLY = Operation("Mul", _BINARY)
SUBTRACT = Operation("Sub", _BINARY)
MULTIPLY_ADD = Operation("MulAdd", _TERNARY)
MULTIPLY_SUBTRACT = Operation("MulSub", _TERNARY)


def copy(src: Matrix, dst: Matrix, stream: StreamLike) -> None:
    """Queue ``dst = src``, unreduced: on one type, or between the layouts of the extension."""
    COPY.launch([src], dst, stream)


def fill(value: Any, dst: Matrix, stream: StreamLike) -> None:
    """Queue ``dst = value`` for a host value. A base value can fill an extension."""
    words = host_bytes("value", value, dst.slice.dtype)
    is_vector = dst.cols == 1 and dst.rows == len(dst.slice)
    if not (is_vector and FILL.known.launch((), dst.slice, stream, words)):
        FILL.launch([], dst, stream, words)
