"""A low-degree extension that is filled a few columns at a time, as those become available."""

from collections.abc import Callable

from boojum_gpu.poly._domain import Domain, Order
from boojum_gpu.poly._lde import Lde
from boojum_gpu.poly._polynomials import Coefficients, Evaluations, _of_lde
from cudart_py import StreamLike
from cudart_py.checks import slice_bounds, type_name


class LdeInGroups:
    """``result`` is ``polynomials.lde(factor)``, in the columns that ``extend`` has been given.

    The polynomials are ``Coefficients``, or ``Evaluations`` in natural order on as many points as
    the trace has rows. A column is read only when it is extended.
    """

    def __init__(
        self, polynomials: Evaluations | Coefficients, factor: int, stream: StreamLike = None
    ) -> None:
        if not isinstance(polynomials, Evaluations | Coefficients):
            raise TypeError(f"only polynomials can be extended, not {type_name(polynomials)}")
        rows, self._order = polynomials._matrix.rows, polynomials.order
        if isinstance(polynomials, Evaluations):
            if (polynomials.order, polynomials.trace_rows) != (Order.NATURAL, rows):
                raise ValueError(f"{polynomials} are not a trace in natural order")
            self._order = Order.BIT_REVERSED  # of their coefficients
        domain = Domain(rows, field=polynomials.field).extended(factor)
        self._polynomials, self._stream = polynomials, stream
        self._lde = lde = Lde(polynomials._matrix, domain, stream)
        codeword = polynomials._view(lde.codeword)
        self.result = _of_lde(codeword, domain, lde.order_from(self._order), rows)

    def extend(self, columns: slice, on_stage: Callable[[str], object] = lambda name: None) -> None:
        """Queue some columns, each only once. ``on_stage`` is that of ``Evaluations.lde``."""
        group = self._polynomials[columns]
        lde = self._lde.columns(*slice_bounds(columns, len(self._polynomials)))
        coefficients = group._matrix
        if isinstance(group, Evaluations):
            on_stage("interpolate")
            group._interpolate_into(coefficients := lde.waiting, self._stream)
        on_stage("extend")
        lde.evaluate(coefficients, self._order)
