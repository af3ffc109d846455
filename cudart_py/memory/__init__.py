"""Device and pinned memory, copies and fills."""

from cudart_py._mixins import name_publicly
from cudart_py._pinned import (
    CudaHostAllocFlags,
    CudaHostRegisterFlags,
    HostAllocation,
    HostRegistration,
    HostRegistrationMut,
)
from cudart_py.memory._device import DeviceAllocation, memory_get_info
from cudart_py.memory._transfer import (
    memory_copy,
    memory_copy_async,
    memory_copy_with_kind,
    memory_copy_with_kind_async,
    memory_set,
    memory_set_async,
)
from cudart_py.memory._upload import memory_upload, memory_upload_in_steps

__all__ = [
    "CudaHostAllocFlags",
    "CudaHostRegisterFlags",
    "DeviceAllocation",
    "HostAllocation",
    "HostRegistration",
    "HostRegistrationMut",
    "memory_copy",
    "memory_copy_async",
    "memory_copy_with_kind",
    "memory_copy_with_kind_async",
    "memory_get_info",
    "memory_set",
    "memory_set_async",
    "memory_upload",
    "memory_upload_in_steps",
]
name_publicly(__name__)
