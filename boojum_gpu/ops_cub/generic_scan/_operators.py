"""The operators of a scan."""

from dataclasses import dataclass
from enum import Enum

from boojum_gpu._device_type import identifier
from cudart_py._checks import instance


class BuiltInOp(Enum):
    """On structs, the first two work field by field, and the others choose a whole element."""

    plus = "+"
    multiplies = "*"
    minimum = "b if b < a else a"
    maximum = "b if a < b else a"

    @property
    def chooses(self) -> bool:
        return self in (BuiltInOp.minimum, BuiltInOp.maximum)


@dataclass(frozen=True)
class CustomOp:
    """An operator in CUDA C++: ``source`` defines ``__device__ T op(T a, T b)`` under ``name``.

    It must be associative, and need not commute: ``a`` holds the earlier elements. ``T`` is
    declared beforehand, as the type of ``init`` or else of the input. For a structured dtype it is
    a struct with the same fields. A fault in the source raises ``CompileError`` at the first scan.
    """

    source: str
    name: str = "op"

    def __post_init__(self) -> None:
        instance("source", self.source, str)
        identifier("name", self.name)
