"""What a back end must do: the part of CUDA's driver API that the library needs.

Handles and addresses are integers, and arguments have been checked. As in the driver, a call
works in the calling thread's current context, and stream 0 is that context's legacy stream.
A failure is a ``CudaError`` with the runtime API's code.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from cudart_py._backend.emulation import Emulation, requested_emulation
from cudart_py._compile.image import Compiler, Image
from cudart_py._errors import STICKY_CODES, CudaError, CudaErrorCode, cuda_error
from cudart_py.sys import (
    CudaDeviceProperties,
    CudaMemAccessDesc,
    CudaMemLocation,
    CudaMemoryCopyKind,
    CudaMemPoolProperties,
    CudaPointerAttributes,
)

# A launch attribute's id, and its value in the layout of CUlaunchAttributeValue.
RawAttribute = tuple[int, bytes]
RAW_ATTRIBUTE_BYTES = 64
# Grid x, y, z, then block x, y, z.
Geometry = tuple[int, int, int, int, int, int]


class DeviceIdentity(NamedTuple):
    name: str
    uuid: bytes
    luid: bytes
    luid_node_mask: int
    total_memory: int


class Access(NamedTuple):
    """A kernel's use of some runs of ``width`` bytes, which start ``pitch`` bytes apart."""

    address: int
    width: int
    pitch: int
    runs: int
    writes: bool


class Pools(ABC):
    """The calls on stream-ordered memory. ``_core.pools`` says who answers them."""

    @abstractmethod
    def default_pool(self, device: int) -> int: ...
    @abstractmethod
    def current_pool(self, device: int) -> int: ...
    @abstractmethod
    def set_current_pool(self, device: int, pool: int) -> None: ...
    @abstractmethod
    def pool_create(self, properties: CudaMemPoolProperties) -> int: ...
    @abstractmethod
    def pool_destroy(self, pool: int) -> None: ...
    @abstractmethod
    def pool_get_attribute(self, pool: int, attribute: int) -> int: ...
    @abstractmethod
    def pool_set_attribute(self, pool: int, attribute: int, value: int) -> None: ...
    @abstractmethod
    def pool_get_access(self, pool: int, location: CudaMemLocation) -> int: ...
    @abstractmethod
    def pool_set_access(self, pool: int, descriptors: Sequence[CudaMemAccessDesc]) -> None: ...
    @abstractmethod
    def pool_trim(self, pool: int, keep: int) -> None: ...
    @abstractmethod
    def alloc_async(self, nbytes: int, pool: int | None, stream: int) -> int: ...
    @abstractmethod
    def free_async(self, address: int, stream: int) -> None: ...

    def release_idle_memory(self, device: int, above_threshold_only: bool) -> None:  # noqa: B027
        """Trim all of the device's pools. The driver does that itself whenever it is due."""


class Backend(Pools):
    name: str
    # Whether launch() wants to be told what the kernel accesses.
    wants_accesses = False
    # Told of a sticky error, on the thread and in the context that met it.
    on_fault: Callable[[CudaErrorCode], None]

    def __init__(self, emulation: Emulation | None = None) -> None:
        self.emulation = emulation or requested_emulation()
        self.properties: dict[int, CudaDeviceProperties] = {}  # by device, once they are read

    def error(self, code: CudaErrorCode, message: str) -> CudaError:
        if code in STICKY_CODES:
            self.on_fault(code)
            message += (
                ". Earlier work on the device caused this, and every later call will repeat it:"
                " fix the kernel that failed, and start a new process"
            )
        return cuda_error(code, message)

    # Devices

    @abstractmethod
    def start(self) -> None: ...
    @abstractmethod
    def driver_version(self) -> tuple[int, int] | None: ...
    @abstractmethod
    def device_count(self) -> int: ...
    @abstractmethod
    def actual_attribute(self, attribute: int, device: int) -> int: ...
    @abstractmethod
    def device_identity(self, device: int) -> DeviceIdentity: ...
    @abstractmethod
    def can_access_peer(self, device: int, peer: int) -> bool: ...

    def device_attribute(self, attribute: int, device: int) -> int:
        """Return what the device reports, unless another card is emulated."""
        emulated = self.emulation.attributes.get(attribute)
        return self.actual_attribute(attribute, device) if emulated is None else emulated

    # Contexts

    @abstractmethod
    def context_id(self) -> int | None:
        """Return the current context's id, which a reset changes, or None if none is alive."""

    @abstractmethod
    def current_context(self) -> int: ...
    @abstractmethod
    def context_device(self) -> int: ...
    @abstractmethod
    def set_context(self, context: int) -> None: ...
    @abstractmethod
    def push_context(self, context: int) -> None: ...
    @abstractmethod
    def pop_context(self) -> None: ...
    @abstractmethod
    def retain_primary_context(self, device: int) -> int: ...
    @abstractmethod
    def release_primary_context(self, device: int) -> None: ...
    @abstractmethod
    def reset_primary_context(self, device: int) -> None: ...
    @abstractmethod
    def synchronize(self) -> None: ...
    @abstractmethod
    def get_limit(self, limit: int) -> int: ...
    @abstractmethod
    def set_limit(self, limit: int, value: int) -> None: ...
    @abstractmethod
    def enable_peer_access(self, peer_context: int) -> None: ...
    @abstractmethod
    def disable_peer_access(self, peer_context: int) -> None: ...

    # Streams and events

    @abstractmethod
    def stream_create(self, flags: int) -> int: ...
    @abstractmethod
    def stream_destroy(self, stream: int) -> None: ...
    @abstractmethod
    def stream_context(self, stream: int) -> int: ...
    @abstractmethod
    def stream_flags(self, stream: int) -> int: ...
    @abstractmethod
    def stream_query(self, stream: int) -> bool: ...
    @abstractmethod
    def stream_synchronize(self, stream: int) -> None: ...
    @abstractmethod
    def stream_wait_event(self, stream: int, event: int, flags: int) -> None: ...
    @abstractmethod
    def stream_get_attribute(self, stream: int, attribute_id: int) -> bytes: ...
    @abstractmethod
    def stream_set_attribute(self, stream: int, attribute: RawAttribute) -> None: ...
    @abstractmethod
    def event_create(self, flags: int) -> int: ...
    @abstractmethod
    def event_destroy(self, event: int) -> None: ...
    @abstractmethod
    def event_record(self, event: int, stream: int, flags: int) -> None: ...
    @abstractmethod
    def event_query(self, event: int) -> bool: ...
    @abstractmethod
    def event_synchronize(self, event: int) -> None: ...
    @abstractmethod
    def event_elapsed_time(self, start: int, end: int) -> float: ...

    def native_stream(self, stream: int) -> Any:
        """Return the handle in the form that ``launch`` takes, to save a conversion there."""
        return stream

    def event_has_passed(self, event: int) -> bool:
        """Query an event for the library's bookkeeping. Users' ordering cannot rely on this."""
        return self.event_query(event)

    # Memory

    @abstractmethod
    def alloc(self, nbytes: int) -> int: ...
    @abstractmethod
    def free(self, address: int) -> None: ...
    @abstractmethod
    def host_alloc(self, nbytes: int, flags: int) -> int: ...
    @abstractmethod
    def host_free(self, address: int) -> None: ...
    @abstractmethod
    def host_register(self, address: int, nbytes: int, flags: int) -> None: ...
    @abstractmethod
    def host_unregister(self, address: int) -> None: ...
    @abstractmethod
    def memory_info(self) -> tuple[int, int]: ...
    @abstractmethod
    def pointer_attributes(self, address: int) -> CudaPointerAttributes: ...
    @abstractmethod
    def copy(self, dst: int, src: int, nbytes: int, kind: CudaMemoryCopyKind, stream: int) -> None:
        """Queue a copy. The kind is never ``HostToHost``, and ``Default`` between devices."""

    @abstractmethod
    def fill(self, dst: int, value: int, nbytes: int, stream: int) -> None: ...

    # Code

    @abstractmethod
    def compiler(self, device: int) -> Compiler: ...
    @abstractmethod
    def module_load(self, image: Image) -> int: ...
    @abstractmethod
    def module_function(self, module: int, lowered_name: str) -> Any:
        """Return the handle to launch with. ``int()`` of it is the function's address."""

    @abstractmethod
    def module_variable(self, module: int, image: Image, symbol: str) -> tuple[int, int]:
        """Return a variable's address and size. ``image`` is of the same source, and names it."""

    @abstractmethod
    def function_param_sizes(self, function: Any) -> list[int]: ...
    @abstractmethod
    def function_shared_memory(self, function: Any) -> tuple[int, int]:
        """Return the kernel's static bytes, and its present limit of dynamic bytes."""

    @abstractmethod
    def function_allow_shared_memory(self, function: Any, dynamic_bytes: int) -> None: ...
    @abstractmethod
    def max_active_blocks(self, function: Any, threads: int, shared: int, flags: int) -> int: ...
    @abstractmethod
    def available_shared_memory(self, function: Any, blocks: int, threads: int) -> int: ...
    @abstractmethod
    def launch(
        self,
        function: Any,
        geometry: Geometry,
        shared: int,
        stream: Any,
        params: int,
        attributes: Sequence[RawAttribute],
        accesses: Sequence[Access],
    ) -> None:
        """Queue a kernel. ``params`` is the address of an array of pointers to the arguments."""

    @abstractmethod
    def launch_host_function(self, stream: int, callback: Any, ticket: int) -> None:
        """Queue ``callback(ticket)``, a ctypes function that lives as long as the process."""

    # Graphs

    @abstractmethod
    def capture_begin(self, stream: int) -> None: ...
    @abstractmethod
    def capture_end(self, stream: int) -> int:
        """End the capture, also when this fails, and return a graph that can be launched."""

    @abstractmethod
    def is_capturing(self, stream: int) -> bool: ...
    @abstractmethod
    def graph_launch(self, graph: int, stream: int) -> None: ...
    @abstractmethod
    def graph_destroy(self, graph: int) -> None: ...
