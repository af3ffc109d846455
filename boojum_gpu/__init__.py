"""Operations for GPU provers over Goldilocks, BabyBear and KoalaBear, with ``boojum-cuda``'s API.

An operation checks its arguments, queues its kernels on ``stream`` and returns without waiting.
It takes any word as a field element, and every computed result is below p.
"""

from boojum_gpu._device.cpp_types import DeviceType
from boojum_gpu.context import Context
from boojum_gpu.device_structures import (
    DeviceMatrix,
    DeviceMatrixChunk,
    DeviceMatrixChunkMut,
    DeviceMatrixMut,
    DeviceVectorChunk,
    DeviceVectorChunkMut,
)
from boojum_gpu.fields import (
    BF,
    VEF,
    BaseField,
    ExtensionField,
    Fr,
    GoldilocksField,
    VectorizedExtensionField,
    domain_generator_for_size,
)
from cudart_py.library import name_publicly

__all__ = [
    "BF",
    "VEF",
    "BaseField",
    "Context",
    "DeviceMatrix",
    "DeviceMatrixChunk",
    "DeviceMatrixChunkMut",
    "DeviceMatrixMut",
    "DeviceType",
    "DeviceVectorChunk",
    "DeviceVectorChunkMut",
    "ExtensionField",
    "Fr",
    "GoldilocksField",
    "VectorizedExtensionField",
    "domain_generator_for_size",
]
name_publicly(__name__)
