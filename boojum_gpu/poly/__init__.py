"""Polynomials on the device, which know their domain and the order that they are stored in.

``Evaluations`` and ``Coefficients`` each hold one polynomial or a matrix of them, over the base
field or its extension. No method changes them: each queues its work on ``stream`` and returns new
ones, or a view. ``LazyLde`` computes an extension in parts, for when memory is short.
"""

from boojum_gpu.poly._domain import Domain, Order
from boojum_gpu.poly._evaluate import evaluate, queue_evaluate
from boojum_gpu.poly._groups import LdeInGroups
from boojum_gpu.poly._lazy import LazyLde
from boojum_gpu.poly._polynomials import Coefficients, Evaluations
from cudart_py.library import name_publicly

__all__ = [
    "Coefficients",
    "Domain",
    "Evaluations",
    "LazyLde",
    "LdeInGroups",
    "Order",
    "evaluate",
    "queue_evaluate",
]
name_publicly(__name__)
