"""The polynomials that tell the first row, the last row and the others, for both sides."""

from typing import Any

from boojum_gpu.expr import Row, fuse
from boojum_gpu.fields import Field
from boojum_gpu.poly import Domain

DIVISOR = 3  # the place of 1 / Z(x), after the selectors


@fuse
def _selectors(x: Any, x_to_the_rows: Any, last: Any, rows: Any) -> Row:
    def quotient(top: Any, bottom: Any, at_zero: Any) -> Any:
        return (top - at_zero * bottom) / bottom + at_zero  # since y / 0 is 0

    vanishing = x_to_the_rows - 1
    ends = quotient(vanishing, x - 1, rows), quotient(vanishing, x - last, rows / last)
    return Row([*ends, x - last, quotient(1, vanishing, 1)])


def selectors(field: Field, rows: int, x: Any, x_to_the_rows: Any, **options: Any) -> Any:
    """Return Z(x) / (x - 1), Z(x) / (x - l), x - l and 1 / Z(x), on the host or the device.

    Z vanishes on the trace's rows, of which l is the last. In those rows the first two are still
    the values of their polynomials, and the fourth is 1.
    """
    return _selectors(x, x_to_the_rows, Domain(rows, field=field).point(-1), rows, **options)
