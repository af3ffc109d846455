"""Batched number-theoretic transforms of 2^0 points up to the field's ``2**MAX_LOG_SIZE``.

With N = 2^log_n, ω the root of order N, and the coset shift ``s = 1`` if ``log_extension_degree``
is 0 and otherwise ``s = GENERATOR * ω_(N << log_extension_degree) ** coset_index``::

    forward:  Y[k] = Σ a[j] (s ω^k)^j        inverse:  a[j] = s^-j / N  Σ Y[k] ω^(-j k)

Exactly one side is in bit-reversed order: the input if ``bitrev_inputs``, and otherwise the
output. So a call is undone by flipping both ``inverse`` and ``bitrev_inputs``.

Base values and a vectorized extension are transformed where they lie. An interleaved extension is
converted on the way, and as the output it takes a scratch of its own size from a pool.
"""

from functools import lru_cache

from boojum_gpu._device.layouts import FIELD_TYPES, field_for, is_vectorized, layouts_of, log_size
from boojum_gpu._device.operands import (
    Matrix,
    Vector,
    plain_slice,
    require_same_or_disjoint,
    require_same_or_interleaved,
)
from boojum_gpu._primitives.ntt import transform
from boojum_gpu.fields import Field, Goldilocks, checked_field
from cudart_py import DeviceSlice, StreamLike
from cudart_py.checks import U32_MAX, boolean, integer
from cudart_py.library import settle_columns

__all__ = ["batch_ntt_in_place", "batch_ntt_internal", "batch_ntt_out_of_place"]


def batch_ntt_out_of_place(
    inputs_matrix: Vector,
    outputs_matrix: Vector,
    log_n: int,
    num_ntts: int,
    inputs_offset: int,
    outputs_offset: int,
    stride_between_input_arrays: int,
    stride_between_output_arrays: int,
    bitrev_inputs: bool,
    inverse: bool,
    log_extension_degree: int,
    coset_index: int,
    stream: StreamLike = None,
) -> None:
    """Queue ``num_ntts`` transforms. Number t lies at ``t * stride + offset`` on each side.

    Both matrices are slices of at least ``num_ntts * stride`` elements: of a base field, or of
    its extension in either layout. They must not overlap, unless both sides are exactly the same.
    """
    inputs = plain_slice("inputs_matrix", inputs_matrix, FIELD_TYPES)
    outputs = plain_slice("outputs_matrix", outputs_matrix, layouts_of(inputs.dtype))
    mode = bitrev_inputs, inverse, log_extension_degree, coset_index
    batch = _Batch(field_for(inputs.dtype), log_n, num_ntts, *mode)
    src = batch.side("input", inputs, inputs_offset, stride_between_input_arrays)
    dst = batch.side("output", outputs, outputs_offset, stride_between_output_arrays)
    require_same_or_disjoint("outputs_matrix", dst, "inputs_matrix", src)
    batch.launch(src, dst, stream)


def batch_ntt_in_place(
    inputs_matrix: Vector,
    log_n: int,
    num_ntts: int,
    inputs_offset: int,
    stride_between_input_arrays: int,
    bitrev_inputs: bool,
    inverse: bool,
    log_extension_degree: int,
    coset_index: int,
    stream: StreamLike = None,
) -> None:
    """Do as ``batch_ntt_out_of_place``, with the results in place of the inputs."""
    inputs = plain_slice("inputs_matrix", inputs_matrix, FIELD_TYPES)
    mode = bitrev_inputs, inverse, log_extension_degree, coset_index
    batch = _Batch(field_for(inputs.dtype), log_n, num_ntts, *mode)
    data = batch.side("input", inputs, inputs_offset, stride_between_input_arrays)
    batch.launch(data, data, stream)


def batch_ntt_internal(
    inputs_ptr_in: int,
    outputs_ptr: int,
    log_n: int,
    num_ntts: int,
    stride_between_input_arrays_in: int,
    stride_between_output_arrays: int,
    bitrev_inputs: bool,
    inverse: bool,
    log_extension_degree: int,
    coset_index: int,
    stream: StreamLike = None,
    *,
    field: Field = Goldilocks,
) -> None:
    """Do as ``batch_ntt_out_of_place``, on addresses of ``field``, with the offsets applied.

    The caller vouches for the lengths. Overlap is judged word by word, so the two sides can be
    different rows of one matrix. With equal addresses it works in place.
    """
    mode = bitrev_inputs, inverse, log_extension_degree, coset_index
    batch = _Batch(checked_field(field), log_n, num_ntts, *mode)

    def side(which: str, address: int, stride: int) -> Matrix:
        length = batch.count * integer(f"stride_between_{which}_arrays", stride)
        return batch.side(which, DeviceSlice.from_raw_parts(field, address, length), 0, stride)

    src = side("input", inputs_ptr_in, stride_between_input_arrays_in)
    dst = side("output", outputs_ptr, stride_between_output_arrays)
    require_same_or_interleaved("the output", dst, "the input", src)
    batch.launch(src, dst, stream)


class _Batch:
    """Holds the checked arguments that all three forms share."""

    def __init__(
        self,
        field: Field,
        log_n: int,
        num_ntts: int,
        bitrev_inputs: bool,
        inverse: bool,
        log_extension_degree: int,
        coset_index: int,
    ) -> None:
        bits = log_size(field, "log_n", log_n)
        room = Goldilocks.MAX_LOG_SIZE - bits
        extension = integer("log_extension_degree", log_extension_degree, 0, room)
        if extension:
            log_size(field, "log_n + log_extension_degree", bits + extension)
        self.rows, self.count = 1 << bits, integer("num_ntts", num_ntts, 0, U32_MAX)
        self._is_reversed = boolean("bitrev_inputs", bitrev_inputs)
        self._inverse = boolean("inverse", inverse)
        index = integer("coset_index", coset_index, 0, (1 << extension) - 1)
        self._shift = _coset_shift(field, bits + extension, index) if extension else 1

    def side(self, which: str, whole: DeviceSlice, offset: int, stride: int) -> Matrix:
        """Check the three arguments of the side ``which``, which is "input" or "output"."""
        name, stride_name = f"{which}s_matrix", f"stride_between_{which}_arrays"
        rows, count = self.rows, self.count
        offset, stride = integer(f"{which}s_offset", offset), integer(stride_name, stride)
        if offset + rows > stride:
            raise ValueError(
                f"{stride_name} is {stride}; it must be at least {offset + rows}, for"
                f" {rows} elements at the offset {offset}"
            )
        if len(whole) < count * stride:
            raise ValueError(
                f"{name} has {len(whole)} elements; for {count} transforms with the stride"
                f" {stride} it must have {count * stride}"
            )
        if is_vectorized(whole.dtype):
            settle_columns(name, whole[: count * stride], stride)
        return Matrix(whole, stride, offset, rows, count)

    def launch(self, src: Matrix, dst: Matrix, stream: StreamLike) -> None:
        inverse, is_reversed = self._inverse, self._is_reversed
        transform(src, dst, stream, inverse=inverse, reversed_input=is_reversed, shift=self._shift)


@lru_cache(maxsize=1024)
def _coset_shift(field: Field, log_domain: int, index: int) -> int:
    return field.GENERATOR * pow(field.root_of_unity(log_domain), index, field.ORDER) % field.ORDER
