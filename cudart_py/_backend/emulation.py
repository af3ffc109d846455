"""Makes a device report less than it has, so that one card can run the code paths of others."""

import os
from typing import NamedTuple

from cudart_py.sys import CudaDeviceAttr as _Attr

_VARIABLE = "CUDART_PY_EMULATE"


class Emulation(NamedTuple):
    """The attributes that replace the device's own, and the macros that NVRTC defines."""

    attributes: dict[int, int]
    macros: tuple[str, ...] = ()


def _architecture(capability: int, fp64_ratio: int, shared_kib: int) -> Emulation:
    """The compute capability stays, because machine code runs only on its own architecture."""
    attributes: dict[int, int] = {
        _Attr.SingleToDoublePrecisionPerfRatio: fp64_ratio,
        _Attr.MaxSharedMemoryPerBlockOptin: shared_kib * 1024,
    }
    return Emulation(attributes, (f"CUDART_PY_EMULATED_ARCH={10 * capability}",))


_TRAITS = {
    "slow-fp64": Emulation({_Attr.SingleToDoublePrecisionPerfRatio: 64}),
    "no-pools": Emulation({_Attr.MemoryPoolsSupported: 0}),
    "sm_75": _architecture(75, fp64_ratio=32, shared_kib=64),
    "sm_80": _architecture(80, fp64_ratio=2, shared_kib=163),
    "sm_86": _architecture(86, fp64_ratio=64, shared_kib=99),
    "sm_89": _architecture(89, fp64_ratio=64, shared_kib=99),
    "sm_120": _architecture(120, fp64_ratio=64, shared_kib=99),
}


def emulated_traits() -> list[str]:
    """Return the traits of other cards that ``CUDART_PY_EMULATE`` lists."""
    names = sorted({name.strip() for name in os.environ.get(_VARIABLE, "").split(",")} - {""})
    for name in names:
        if name not in _TRAITS:
            raise ValueError(f"{_VARIABLE} names {name!r}; it can list {', '.join(_TRAITS)}")
    if len(architectures := [name for name in names if name.startswith("sm_")]) > 1:
        raise ValueError(f"{_VARIABLE} names {' and '.join(architectures)}; it can list only one")
    return names


def requested_emulation() -> Emulation:
    """Combine the traits that the environment lists."""
    traits = [_TRAITS[name] for name in emulated_traits()]
    return Emulation(
        {attribute: value for trait in traits for attribute, value in trait.attributes.items()},
        tuple(macro for trait in traits for macro in trait.macros),
    )
