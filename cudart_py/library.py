"""What a library on top of ``cudart_py`` needs beyond the runtime API.

It has element types, checks and launches that are quick enough for every call, state that lives
with a device, and bases for public classes. ``cudart_py.checks`` has the checks of plain arguments.
"""

from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

from cudart_py._core.context import current_context
from cudart_py._core.elements import Element, as_element, element_axis
from cudart_py._core.host_arrays import Array
from cudart_py._core.release import Resource
from cudart_py._core.streams import pending_streams
from cudart_py._mixins import Closing, NoConstructor, name_publicly
from cudart_py._thread import usable_cores
from cudart_py.checks import U32_MAX, instance, integer
from cudart_py.event import CudaEvent, CudaEventCreateFlags
from cudart_py.execution import KernelFunction
from cudart_py.slice import DeviceSlice
from cudart_py.stream import StreamLike, _resolve, _wait_event

__all__ = [
    "Array",
    "Closing",
    "DeviceLifetime",
    "Element",
    "NoConstructor",
    "VectorKernels",
    "as_element",
    "cached_on_device",
    "current_device",
    "element_axis",
    "name_publicly",
    "new_event",
    "overlap",
    "settle_columns",
    "stream_handle",
    "usable_cores",
    "wait_event",
    "wait_for_users",
]

_T = TypeVar("_T")


def overlap(a: DeviceSlice, b: DeviceSlice) -> bool:
    """Tell whether two slices share a byte."""
    if a._address > b._address:
        a, b = b, a
    return b._address < a._address + a._length * a._dtype.itemsize and b._length > 0


def settle_columns(name: str, slice: DeviceSlice, rows: int | None = None) -> None:
    """Take a slice of a vectorized type as columns of ``rows`` elements, or else as one column.

    Raises ``ValueError``, which calls the slice ``name``, if an earlier use took other columns.
    For any other element type this does nothing.
    """
    if slice._columns:
        slice._settle(slice._length if rows is None else rows, name)


class VectorKernels:
    """Holds the kernels of one element-wise operation, by the types of its inputs and its output.

    A kernel's parameters are the length, the call's ``values``, the output, the inputs, and then
    ``padding``. A library adds each kernel when its own checks have first passed those types, and
    tries ``launch`` before those checks.
    """

    __slots__ = ("_kernels",)

    def __init__(self) -> None:
        self._kernels: dict[tuple[Element, ...], tuple[KernelFunction, int, int, Any, bool]] = {}

    def add(
        self,
        types: tuple[Element, ...],
        kernel: KernelFunction,
        threads: int,
        tile: int,
        padding: Sequence[Any] = (),
    ) -> None:
        """Add a kernel whose blocks have ``threads`` threads, and take ``tile`` elements each."""
        self._kernels[types] = (
            instance("kernel", kernel, KernelFunction),
            integer("threads", threads, 1, U32_MAX),
            integer("tile", tile, 1),
            tuple(padding),
            any(map(element_axis, types)),
        )

    def discard(self, types: tuple[Element, ...]) -> None:
        """Forget the kernel for these types, if there is one."""
        self._kernels.pop(types, None)

    def launch(
        self, inputs: Sequence[Any], output: Any, stream: StreamLike, values: Sequence[Any] = ()
    ) -> bool:
        """Launch if the operands are the usual ones, and tell whether they are.

        They are if all are usable device slices of one length, their types have a kernel, and each
        input is exactly the output or lies apart from it. A slice counts as one column.
        """
        # Each further call from here would cost 2% of the launch.
        if not isinstance(output, DeviceSlice):
            return False
        length, start, dtype = output._length, output._address, output._dtype
        end = start + length * dtype.itemsize
        types: tuple[Element, ...] = ()
        for x in inputs:
            if not isinstance(x, DeviceSlice) or x._length != length:
                return False
            address, x_dtype = x._address, x._dtype
            overlaps = address < end and start < address + length * x_dtype.itemsize
            if overlaps and (address != start or x_dtype is not dtype):
                return False
            types += (x_dtype,)
        if not (length and (known := self._kernels.get((*types, dtype)))):
            return False
        kernel, threads, tile, padding, has_columns = known
        args = length, *values, output, *inputs, *padding
        try:
            if has_columns:
                for operand in output, *inputs:
                    operand._settle(length, "an operand")
            kernel._launch((-(-length // tile), 1, 1, threads, 1, 1), 0, stream, (), args)
        except ValueError:  # nothing was launched, and the library's checks name the argument
            return False
        return True


def current_device() -> int:
    """Return the device that a launch would use now. Unlike ``get_device``, this starts it."""
    return current_context().device


def cached_on_device(key: Hashable, build: Callable[[], _T]) -> _T:
    """Return what ``build`` made for the current device. A reset or a lack of memory drops it."""
    caches = current_context().caches
    value: _T | None = caches.get(key)
    if value is None:
        value = caches[key] = build()
    return value


class DeviceLifetime:
    """Ties an object to the current device, until it is closed or that device is reset.

    ``what`` names the object in errors.
    """

    __slots__ = ("_context", "_resource")

    def __init__(self, what: str) -> None:
        self._context = current_context()
        self._resource = Resource(what, self._context)

    def check_open(self) -> None:
        """Raise ``ValueError`` if the lifetime has ended."""
        self._resource.check_open()

    def close(self, how: str) -> None:
        """End the lifetime. Later errors say that the object "was ``how``"."""
        self._resource.close(how)

    @contextmanager
    def on_its_device(self) -> Iterator[None]:
        """Make the object's device the current one for a block."""
        self.check_open()
        with self._context:
            yield


def stream_handle(stream: StreamLike) -> int:
    """Return the driver's handle of anything that is accepted as a stream."""
    return _resolve(stream).handle


def new_event(stream: StreamLike) -> CudaEvent:
    """Return an event without timing, which marks the end of what the stream has now."""
    (event := CudaEvent.create_with_flags(CudaEventCreateFlags.DISABLE_TIMING)).record(stream)
    return event


def wait_event(stream: StreamLike, event: CudaEvent) -> None:
    """Do as ``CudaStream.wait_event``, for anything that is accepted as a stream."""
    _wait_event(stream, event, 0)


def wait_for_users(slice: DeviceSlice, stream: StreamLike) -> None:
    """Order ``stream`` after the work of all others that were handed the slice's memory."""
    _resolve(stream).wait_for(pending_streams(slice._memory.uses))
