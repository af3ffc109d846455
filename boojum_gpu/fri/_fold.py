"""FRI's folding: of a whole codeword on the device, and of a verifier's leaves on the host.

One fold by a challenge c takes the values a at x and b at -x to (a + b) + c (a - b) / x, at x^2. As
in boojum it does not divide by 2. Further folds are by c^2, c^4 and so on.
"""

from collections.abc import Iterable

from boojum_gpu._bits import log2
from boojum_gpu._device import tuning
from boojum_gpu._device.layouts import layouts_of
from boojum_gpu._device.operands import Matrix, matrix_chunk, variable
from boojum_gpu._primitives import powers
from boojum_gpu.fields import ExtensionElement, FieldArray
from boojum_gpu.poly import Domain, Evaluations, Order
from cudart_py import DeviceSlice, StreamLike, alloc_scratch
from cudart_py.checks import instance, integer


def fold(
    codeword: Evaluations, challenge: DeviceSlice, count: int, stream: StreamLike = None
) -> Evaluations:
    """Queue ``count`` folds of one extension polynomial, by a challenge on the device."""
    if len(instance("codeword", codeword, Evaluations)) != 1 or not codeword.is_extension:
        raise ValueError(f"codeword is {codeword}; it must be one polynomial over the extension")
    domain, values = codeword.domain, codeword.reorder(Order.BIT_REVERSED, stream).values
    variable("challenge", challenge, layouts_of(domain.field.Extension))
    source, count = matrix_chunk("codeword", values), integer("count", count, 1, log2(domain.size))
    # A long one is folded block by block, so that the halves in between take little memory.
    result = Matrix.column(
        alloc_scratch(domain.field.VectorizedExtension, domain.size >> count, stream)
    )
    rows = min(tuning.current().lde_block_rows << count, domain.size)
    factors = powers.first_powers(challenge, 1 << count, stream, domain.field)
    for number in range(domain.size // rows):
        matrix = source._replace(offset=source.offset + number * rows, rows=rows)
        shift = domain.coset(number, rows).shift
        for done in range(1, count + 1):
            half = result._replace(offset=number * rows >> count, rows=rows >> count)
            if done < count:
                half = Matrix.column(alloc_scratch(result.slice.dtype, rows >> done, stream))
            powers.fold(int(shift.inverse()), factors[1 << done - 1], matrix, half, stream)
            matrix, shift = half, shift * shift
    folded = Domain(result.rows, domain.shift ** (1 << count))
    return Evaluations(result.slice, folded, Order.BIT_REVERSED)


def fold_leaves(
    entries: FieldArray, challenge: ExtensionElement, domain: Domain, leaves: Iterable[int]
) -> FieldArray:
    """Fold each row of ``entries`` to one value. It is that leaf of a codeword on ``domain``."""
    count = entries.shape[1]
    roots = Domain(count, field=entries.Base).leaf_points(range(0, count, 2))
    first_points = domain.leaf_points(leaf * count for leaf in leaves)
    inverses = first_points.inverse()[:, None] * roots.inverse()
    while entries.shape[1] > 1:
        a, b = entries[:, ::2], entries[:, 1::2]
        entries = a + b + (a - b) * inverses * challenge
        inverses, challenge = inverses[:, ::2] ** 2, challenge * challenge
    return entries.reshape(-1)
