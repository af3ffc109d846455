"""Lets an operation's input and output have different layouts of the extension field."""

from boojum_gpu._device.layouts import interleaved
from boojum_gpu.fields import common_field
from cudart_py import DeviceSlice


def require_same_values(name: str, output: DeviceSlice, src: DeviceSlice) -> None:
    """Refuse an output whose type is neither the input's nor another layout of that."""
    if interleaved(output.dtype) is not interleaved(src.dtype):
        common_field({"the input": src.dtype, name: output.dtype})
        raise TypeError(f"{name} holds {output.dtype.name}; it must hold {src.dtype.name}")
