"""The ``cuda`` back end: the one door to NVIDIA's driver.

The bindings release the GIL inside every call, and no lock is held here, so a host function can
always run while another thread waits in the driver.

Everything here works with a driver for CUDA 12.0. The bindings ask for the newest version of each
function, so a call can need a later driver than its documentation says. The tests run every call
against a stand-in for that driver.
"""

import ctypes
from collections.abc import Sequence
from functools import cached_property
from typing import Any

from cuda.bindings import driver as cu

from cudart_py._backend.interface import (
    RAW_ATTRIBUTE_BYTES,
    Access,
    Backend,
    DeviceIdentity,
    Geometry,
    RawAttribute,
)
from cudart_py._compile import cubin
from cudart_py._compile.image import Compiler, Image
from cudart_py._compile.nvrtc import nvrtc_for_device
from cudart_py._errors import CudaError, CudaErrorCode
from cudart_py.sys import (
    CudaDeviceAttr,
    CudaMemAccessDesc,
    CudaMemLocation,
    CudaMemoryCopyKind,
    CudaMemoryType,
    CudaMemPoolAttribute,
    CudaMemPoolProperties,
    CudaPointerAttributes,
)

_Code = CudaErrorCode
_NO_LIVE_CONTEXT = (_Code.ErrorDeviceUninitialized, _Code.ErrorContextIsDestroyed)
_CURRENT_CONTEXT = cu.CUcontext(0)
_COPIES = {
    CudaMemoryCopyKind.HostToDevice: "cuMemcpyHtoDAsync",
    CudaMemoryCopyKind.DeviceToHost: "cuMemcpyDtoHAsync",
    CudaMemoryCopyKind.DeviceToDevice: "cuMemcpyDtoDAsync",
    CudaMemoryCopyKind.Default: "cuMemcpyAsync",
}
_POINTER_ATTRIBUTES = (ctypes.c_int * 5)(
    *(
        int(getattr(cu.CUpointer_attribute, f"CU_POINTER_ATTRIBUTE_{name}"))
        for name in (
            "MEMORY_TYPE",
            "IS_MANAGED",
            "DEVICE_ORDINAL",
            "DEVICE_POINTER",
            "HOST_POINTER",
        )
    )
)
_STATIC_SHARED = cu.CUfunction_attribute.CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES
_MAX_DYNAMIC_SHARED = cu.CUfunction_attribute.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES

# The first drivers that have these, by their CUDA version.
_PARAM_INFO_SINCE = 12, 4
_POOL_PROPERTIES_SINCE = {"maxSize": (12, 2), "usage": (12, 8)}

# Bound once: these two run on every launch.
_get_context_id = cu.cuCtxGetId
_launch_kernel = cu.cuLaunchKernel


def installed_driver_version() -> tuple[int, int] | None:
    """Return the CUDA version of the driver, if one can be asked. This does not start it."""
    try:
        status, version = cu.cuDriverGetVersion()
    except RuntimeError:
        return None
    return None if status else _major_and_minor(version)


def _major_and_minor(version: int) -> tuple[int, int]:
    return version // 1000, version % 1000 // 10


class CudaBackend(Backend):
    name = "cuda"

    def __init__(self, driver: ctypes.CDLL) -> None:
        super().__init__()
        self._driver = driver
        # Only for a driver that cannot describe parameters: each module's code, and what it says.
        self._cubins: dict[int, bytes] = {}
        self._param_sizes: dict[int, list[int]] = {}
        # The bindings wrap a host function in a block that its first call frees, which breaks
        # the second replay of a graph. So this call goes around them.
        self._launch_host_func = driver.cuLaunchHostFunc
        self._launch_host_func.argtypes = [ctypes.c_void_p] * 3

    @cached_property
    def _event_elapsed_time(self) -> Any:
        """The bindings know only the version of CUDA 12.8, but every driver exports the first."""
        function = self._driver.cuEventElapsedTime
        function.argtypes = [ctypes.POINTER(ctypes.c_float), ctypes.c_void_p, ctypes.c_void_p]
        return function

    def _failure(self, status: int, call: str) -> CudaError:
        try:
            code = _Code(int(status))
        except ValueError:
            code = _Code.ErrorUnknown
        name = cu.cuGetErrorName(status)[1] or b"an unknown error"
        meaning = cu.cuGetErrorString(status)[1] or b""
        return self.error(code, f"{call} returned {name.decode()} ({meaning.decode()})")

    def _try(self, call: str, *args: Any) -> Any:
        """Return the driver's status, followed by its results."""
        try:
            return getattr(cu, call)(*args)
        except RuntimeError as error:
            message = f"the installed driver lacks {call} ({error}): update it"
            raise self.error(_Code.ErrorCallRequiresNewerDriver, message) from None

    def _call(self, call: str, *args: Any) -> Any:
        results = self._try(call, *args)
        if results[0]:
            raise self._failure(results[0], call)
        return results[1] if len(results) == 2 else results[1:]

    def _is_ready(self, call: str, handle: int) -> bool:
        (status,) = self._try(call, handle)
        if status not in (_Code.Success, _Code.ErrorNotReady):
            raise self._failure(status, call)
        return not status

    def _enum(self, enum: Any, number: int) -> Any:
        try:
            return enum(int(number))
        except ValueError:
            message = (
                f"the installed cuda-python has no {enum.__name__} with the number {int(number)}"
            )
            raise self.error(_Code.ErrorInvalidValue, message) from None

    # Devices

    def start(self) -> None:
        self._call("cuInit", 0)

    def driver_version(self) -> tuple[int, int]:
        return _major_and_minor(self._call("cuDriverGetVersion"))

    def device_count(self) -> int:
        return int(self._call("cuDeviceGetCount"))

    def actual_attribute(self, attribute: int, device: int) -> int:
        key = self._enum(cu.CUdevice_attribute, attribute)
        return int(self._call("cuDeviceGetAttribute", key, device))

    def device_identity(self, device: int) -> DeviceIdentity:
        no_luid, luid, node_mask = self._try("cuDeviceGetLuid", device)
        return DeviceIdentity(
            name=self._call("cuDeviceGetName", 256, device).split(b"\0")[0].decode(),
            uuid=bytes(self._call("cuDeviceGetUuid", device).bytes),
            luid=bytes(8) if no_luid else luid[:8].ljust(8, b"\0"),
            luid_node_mask=0 if no_luid else node_mask,
            total_memory=self._call("cuDeviceTotalMem", device),
        )

    def can_access_peer(self, device: int, peer: int) -> bool:
        return bool(self._call("cuDeviceCanAccessPeer", device, peer))

    # Contexts

    def context_id(self) -> int | None:
        status, context_id = _get_context_id(_CURRENT_CONTEXT)
        if not status:
            return context_id  # type: ignore[no-any-return]
        if status in _NO_LIVE_CONTEXT:
            return None
        raise self._failure(status, "cuCtxGetId")

    def current_context(self) -> int:
        return int(self._call("cuCtxGetCurrent"))

    def context_device(self) -> int:
        return int(self._call("cuCtxGetDevice"))

    def set_context(self, context: int) -> None:
        self._call("cuCtxSetCurrent", context)

    def push_context(self, context: int) -> None:
        self._call("cuCtxPushCurrent", context)

    def pop_context(self) -> None:
        self._call("cuCtxPopCurrent")

    def retain_primary_context(self, device: int) -> int:
        return int(self._call("cuDevicePrimaryCtxRetain", device))

    def release_primary_context(self, device: int) -> None:
        self._call("cuDevicePrimaryCtxRelease", device)

    def reset_primary_context(self, device: int) -> None:
        self._call("cuDevicePrimaryCtxReset", device)

    def synchronize(self) -> None:
        self._call("cuCtxSynchronize")

    def get_limit(self, limit: int) -> int:
        return int(self._call("cuCtxGetLimit", self._enum(cu.CUlimit, limit)))

    def set_limit(self, limit: int, value: int) -> None:
        self._call("cuCtxSetLimit", self._enum(cu.CUlimit, limit), value)

    def enable_peer_access(self, peer_context: int) -> None:
        self._call("cuCtxEnablePeerAccess", peer_context, 0)

    def disable_peer_access(self, peer_context: int) -> None:
        self._call("cuCtxDisablePeerAccess", peer_context)

    # Streams and events

    def native_stream(self, stream: int) -> Any:
        return cu.CUstream(stream)

    def stream_create(self, flags: int) -> int:
        return int(self._call("cuStreamCreate", flags))

    def stream_destroy(self, stream: int) -> None:
        self._call("cuStreamDestroy", stream)

    def stream_context(self, stream: int) -> int:
        return int(self._call("cuStreamGetCtx", stream))

    def stream_flags(self, stream: int) -> int:
        return int(self._call("cuStreamGetFlags", stream))

    def stream_query(self, stream: int) -> bool:
        return self._is_ready("cuStreamQuery", stream)

    def stream_synchronize(self, stream: int) -> None:
        self._call("cuStreamSynchronize", stream)

    def stream_wait_event(self, stream: int, event: int, flags: int) -> None:
        self._call("cuStreamWaitEvent", stream, event, flags)

    def stream_get_attribute(self, stream: int, attribute_id: int) -> bytes:
        key = self._enum(cu.CUstreamAttrID, attribute_id)
        value = self._call("cuStreamGetAttribute", stream, key)
        return ctypes.string_at(value.getPtr(), RAW_ATTRIBUTE_BYTES)

    def stream_set_attribute(self, stream: int, attribute: RawAttribute) -> None:
        attribute_id, raw = attribute
        key, value = self._enum(cu.CUstreamAttrID, attribute_id), cu.CUstreamAttrValue()
        ctypes.memmove(value.getPtr(), raw, len(raw))
        self._call("cuStreamSetAttribute", stream, key, value)

    def event_create(self, flags: int) -> int:
        return int(self._call("cuEventCreate", flags))

    def event_destroy(self, event: int) -> None:
        self._call("cuEventDestroy", event)

    def event_record(self, event: int, stream: int, flags: int) -> None:
        self._call("cuEventRecordWithFlags", event, stream, flags)

    def event_query(self, event: int) -> bool:
        return self._is_ready("cuEventQuery", event)

    def event_synchronize(self, event: int) -> None:
        self._call("cuEventSynchronize", event)

    def event_elapsed_time(self, start: int, end: int) -> float:
        milliseconds = ctypes.c_float()
        if status := self._event_elapsed_time(milliseconds, start, end):
            raise self._failure(self._enum(cu.CUresult, status), "cuEventElapsedTime")
        return milliseconds.value

    # Memory

    def alloc(self, nbytes: int) -> int:
        return int(self._call("cuMemAlloc", nbytes))

    def free(self, address: int) -> None:
        self._call("cuMemFree", address)

    def host_alloc(self, nbytes: int, flags: int) -> int:
        return int(self._call("cuMemHostAlloc", nbytes, flags))

    def host_free(self, address: int) -> None:
        self._call("cuMemFreeHost", address)

    def host_register(self, address: int, nbytes: int, flags: int) -> None:
        self._call("cuMemHostRegister", address, nbytes, flags)

    def host_unregister(self, address: int) -> None:
        self._call("cuMemHostUnregister", address)

    def memory_info(self) -> tuple[int, int]:
        free, total = self._call("cuMemGetInfo")
        return free, total

    def pointer_attributes(self, address: int) -> CudaPointerAttributes:
        # Only the plural call accepts an address that the driver does not know. It goes around
        # the bindings, whose versions 13.2 to 13.4 report every address as being on device 0.
        words = [ctypes.c_uint64() for _ in _POINTER_ATTRIBUTES]
        places = (ctypes.c_void_p * len(words))(*map(ctypes.addressof, words))
        query = self._driver.cuPointerGetAttributes
        if status := query(len(words), _POINTER_ATTRIBUTES, places, ctypes.c_uint64(address)):
            raise self._failure(cu.CUresult(status), "cuPointerGetAttributes")
        kind, managed, device, device_alias, host_alias = (word.value for word in words)
        if not kind:
            return CudaPointerAttributes(CudaMemoryType.Unregistered, -2, 0, address)
        memory_type = CudaMemoryType.Managed if managed else CudaMemoryType(kind)
        return CudaPointerAttributes(memory_type, device, device_alias, host_alias)

    def copy(self, dst: int, src: int, nbytes: int, kind: CudaMemoryCopyKind, stream: int) -> None:
        self._call(_COPIES[kind], dst, src, nbytes, stream)

    def fill(self, dst: int, value: int, nbytes: int, stream: int) -> None:
        self._call("cuMemsetD8Async", dst, value, nbytes, stream)

    # Pools

    def _location(self, location: CudaMemLocation) -> Any:
        raw = cu.CUmemLocation()
        raw.type, raw.id = self._enum(cu.CUmemLocationType, location.type_), location.id
        return raw

    def default_pool(self, device: int) -> int:
        return int(self._call("cuDeviceGetDefaultMemPool", device))

    def current_pool(self, device: int) -> int:
        return int(self._call("cuDeviceGetMemPool", device))

    def set_current_pool(self, device: int, pool: int) -> None:
        self._call("cuDeviceSetMemPool", device, pool)

    def pool_create(self, properties: CudaMemPoolProperties) -> int:
        for name, since in _POOL_PROPERTIES_SINCE.items():
            if getattr(properties, name) and self.driver_version() < since:
                message = "a pool's {} needs a driver for CUDA {}.{} or later".format(name, *since)
                raise self.error(_Code.ErrorCallRequiresNewerDriver, message)
        raw = cu.CUmemPoolProps()
        raw.allocType = self._enum(cu.CUmemAllocationType, properties.allocType)
        raw.handleTypes = self._enum(cu.CUmemAllocationHandleType, properties.handleTypes)
        raw.location = self._location(properties.location)
        raw.win32SecurityAttributes = properties.win32SecurityAttributes
        raw.maxSize, raw.usage = properties.maxSize, properties.usage
        return int(self._call("cuMemPoolCreate", raw))

    def pool_destroy(self, pool: int) -> None:
        self._call("cuMemPoolDestroy", pool)

    def pool_get_attribute(self, pool: int, attribute: int) -> int:
        key = self._enum(cu.CUmemPool_attribute, attribute)
        return int(self._call("cuMemPoolGetAttribute", pool, key))

    def pool_set_attribute(self, pool: int, attribute: int, value: int) -> None:
        is_u64 = attribute >= CudaMemPoolAttribute.AttrReleaseThreshold
        key = self._enum(cu.CUmemPool_attribute, attribute)
        self._call("cuMemPoolSetAttribute", pool, key, cu.cuuint64_t(value) if is_u64 else value)

    def pool_get_access(self, pool: int, location: CudaMemLocation) -> int:
        return int(self._call("cuMemPoolGetAccess", pool, self._location(location)))

    def pool_set_access(self, pool: int, descriptors: Sequence[CudaMemAccessDesc]) -> None:
        raws = [cu.CUmemAccessDesc() for _ in descriptors]
        for raw, descriptor in zip(raws, descriptors, strict=True):
            raw.location = self._location(descriptor.location)
            raw.flags = self._enum(cu.CUmemAccess_flags, descriptor.flags)
        self._call("cuMemPoolSetAccess", pool, raws, len(raws))

    def pool_trim(self, pool: int, keep: int) -> None:
        self._call("cuMemPoolTrimTo", pool, keep)

    def alloc_async(self, nbytes: int, pool: int | None, stream: int) -> int:
        if pool is None:
            return int(self._call("cuMemAllocAsync", nbytes, stream))
        return int(self._call("cuMemAllocFromPoolAsync", nbytes, pool, stream))

    def free_async(self, address: int, stream: int) -> None:
        self._call("cuMemFreeAsync", address, stream)

    # Code

    def compiler(self, device: int) -> Compiler:
        major = self.device_attribute(CudaDeviceAttr.ComputeCapabilityMajor, device)
        minor = self.device_attribute(CudaDeviceAttr.ComputeCapabilityMinor, device)
        return nvrtc_for_device(10 * major + minor, self.driver_version(), self.emulation.macros)

    def module_load(self, image: Image) -> int:
        module = int(self._call("cuModuleLoadData", image.code))
        if self.driver_version() < _PARAM_INFO_SINCE and image.code.startswith(cubin.MAGIC):
            self._cubins[module] = image.code
        return module

    def module_function(self, module: int, lowered_name: str) -> Any:
        function = self._call("cuModuleGetFunction", module, lowered_name.encode())
        if code := self._cubins.get(module):
            self._param_sizes[int(function)] = cubin.param_sizes(code, lowered_name)
        return function

    def module_variable(self, module: int, image: Image, symbol: str) -> tuple[int, int]:
        address, size = self._call("cuModuleGetGlobal", module, image.symbols[symbol].encode())
        return int(address), size

    def function_param_sizes(self, function: Any) -> list[int]:
        if int(function) in self._param_sizes:
            return self._param_sizes[int(function)]
        sizes: list[int] = []
        while True:
            status, _, size = self._try("cuFuncGetParamInfo", function, len(sizes))
            if status == _Code.ErrorInvalidValue:  # past the last parameter
                return sizes
            if status:
                raise self._failure(status, "cuFuncGetParamInfo")
            sizes.append(size)

    def function_shared_memory(self, function: Any) -> tuple[int, int]:
        static = self._call("cuFuncGetAttribute", _STATIC_SHARED, function)
        return static, self._call("cuFuncGetAttribute", _MAX_DYNAMIC_SHARED, function)

    def function_allow_shared_memory(self, function: Any, dynamic_bytes: int) -> None:
        self._call("cuFuncSetAttribute", function, _MAX_DYNAMIC_SHARED, dynamic_bytes)

    def max_active_blocks(self, function: Any, threads: int, shared: int, flags: int) -> int:
        call = "cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags"
        return int(self._call(call, function, threads, shared, flags))

    def available_shared_memory(self, function: Any, blocks: int, threads: int) -> int:
        return int(self._call("cuOccupancyAvailableDynamicSMemPerBlock", function, blocks, threads))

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
        if attributes:
            config = _launch_config(geometry, shared, stream, attributes)
            self._call("cuLaunchKernelEx", config, function, params, 0)
            return
        gx, gy, gz, bx, by, bz = geometry
        (status,) = _launch_kernel(function, gx, gy, gz, bx, by, bz, shared, stream, params, 0)
        if status:
            raise self._failure(status, "cuLaunchKernel")

    def launch_host_function(self, stream: int, callback: Any, ticket: int) -> None:
        if status := self._launch_host_func(stream, callback, ticket):
            raise self._failure(self._enum(cu.CUresult, status), "cuLaunchHostFunc")

    # Graphs

    def capture_begin(self, stream: int) -> None:
        # In the other modes an allocation, which a first table build needs, ends the capture.
        relaxed = cu.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_RELAXED
        self._call("cuStreamBeginCapture", stream, relaxed)

    def capture_end(self, stream: int) -> int:
        recording = self._call("cuStreamEndCapture", stream)
        try:
            return int(self._call("cuGraphInstantiate", recording, 0))
        finally:
            self._call("cuGraphDestroy", recording)

    def is_capturing(self, stream: int) -> bool:
        return bool(self._call("cuStreamIsCapturing", stream))

    def graph_launch(self, graph: int, stream: int) -> None:
        self._call("cuGraphLaunch", graph, stream)

    def graph_destroy(self, graph: int) -> None:
        self._call("cuGraphExecDestroy", graph)


def _launch_config(
    geometry: Geometry, shared: int, stream: int, attributes: Sequence[RawAttribute]
) -> Any:
    config = cu.CUlaunchConfig()
    config.gridDimX, config.gridDimY, config.gridDimZ = geometry[:3]
    config.blockDimX, config.blockDimY, config.blockDimZ = geometry[3:]
    config.sharedMemBytes, config.hStream = shared, stream
    raws = [cu.CUlaunchAttribute() for _ in attributes]
    for raw, (attribute_id, value) in zip(raws, attributes, strict=True):
        # A CUlaunchAttribute is its id, padded to 8 bytes, and then its value.
        ctypes.memmove(raw.getPtr(), attribute_id.to_bytes(8, "little") + value, 8 + len(value))
    config.attrs, config.numAttrs = raws, len(raws)
    return config
