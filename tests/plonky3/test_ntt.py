"""Transforms and low-degree extensions give what Plonky3 has recorded."""

import numpy as np

from boojum_gpu.ntt import batch_ntt_in_place, batch_ntt_out_of_place
from cudart_py import DeviceAllocation
from tests.plonky3.vectors import VECTORS
from tests.reference import bit_reversed, rev
from tests.support import to_device


def upload(rows, field):
    return to_device(np.array(rows, np.uint32).T.ravel(), field)


def rows_of(data, width):
    return data.to_numpy().reshape(width, -1).T.tolist()


def test_both_directions_from_both_orders(field):
    for case in VECTORS[field.NAME]["transforms"]:
        matrix = case["matrix"]
        n, width = len(matrix), len(matrix[0])
        shape = n.bit_length() - 1, width, 0, n
        for name, inverse in ("dft", False), ("idft", True):
            natural, reversed_ = upload(matrix, field), upload(bit_reversed(matrix), field)
            batch_ntt_in_place(natural, *shape, False, inverse, 0, 0)
            batch_ntt_in_place(reversed_, *shape, True, inverse, 0, 0)
            assert bit_reversed(rows_of(natural, width)) == rows_of(reversed_, width) == case[name]


def test_the_cosets_of_an_extension(field):
    for case in VECTORS[field.NAME]["transforms"]:
        n, width, bits = len(case["idft"]), len(case["idft"][0]), case["log_blowup"]
        coefficients = upload(case["idft"], field)
        lde = DeviceAllocation.alloc(field, width * n << bits)
        for block in range(1 << bits):
            shape = n.bit_length() - 1, width, 0, block * n, n, n << bits
            batch_ntt_out_of_place(coefficients, lde, *shape, False, False, bits, rev(block, bits))
        assert rows_of(lde, width) == case["lde"]
