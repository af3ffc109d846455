"""The row-by-row kernels: arguments for each, and its formula for one row in Python integers.

A case gives the function, its arguments by name and in order, and the outputs of a row.
"""

import math

import numpy as np

from boojum_gpu import BF, VEF, DeviceMatrix
from boojum_gpu import ops_complex as ops
from tests.boojum_gpu.arithmetic import EF
from tests.reference import Ext, rev
from tests.support import Fenced


class Data:
    """Columns on the host and on the device. ``data[r]`` is a row, as a list of values."""

    def __init__(self, dtype, array, is_matrix, margin=3):
        self.dtype, self.array, self._fenced = dtype, array, Fenced(array, dtype, margin)
        self.rows = array.shape[1 if dtype is EF else -1]
        whole = self._fenced.slice
        self.argument = DeviceMatrix(whole, self.rows or 1) if is_matrix else whole

    def __getitem__(self, row):
        values = self.array[:, :, row] if self.dtype is VEF else self.array[:, row]
        return [Ext(value) for value in values.tolist()]

    def values(self):
        """Of a vector."""
        return [self[row][0] for row in range(self.rows)]

    def now(self):
        return Data(self.dtype, self._fenced.read().reshape(self.array.shape), False)


def from_values(dtype, columns, is_matrix=True):
    pairs = np.array([[Ext(x).coeffs for x in column] for column in columns], np.uint64)
    array = pairs[..., 0] if dtype is BF else pairs if dtype is EF else pairs.transpose(0, 2, 1)
    return Data(dtype, np.ascontiguousarray(array), is_matrix)


class Maker:
    def __init__(self, n, words, margin=3):
        self.n, self._words, self._margin = n, words, margin

    def matrix(self, dtype, cols):
        return Data(dtype, self._words(cols, *dtype.host_shape(self.n)), True, self._margin)

    def vector(self, dtype, length=None):
        shape = dtype.host_shape(self.n if length is None else length)
        return Data(dtype, self._words(1, *shape), False, self._margin)

    def scalars(self, *names):
        return {f"{name}_c{i}": self.vector(BF, 1) for name in names for i in (0, 1)}


def scalar(args, name):
    return Ext([args[f"{name}_c{i}"][0][0].coeffs[0] for i in (0, 1)])


def dot(weights, values):
    return sum(w * v for w, v in zip(weights, values, strict=True))


def arguments(args):
    return [getattr(value, "argument", value) for value in args.values()]


def call(function, args, stream=None):
    function(*arguments(args), stream)


def f_and_h(args, r, suffix=""):
    beta, gamma, (x,) = scalar(args, "beta"), scalar(args, "gamma"), args["omega_values"][r]
    variables, sigmas = args[f"variable_cols{suffix}"][r], args[f"sigma_cols{suffix}"][r]
    non_residues = args[f"non_residues_by_beta{suffix}"].values()
    return (
        [v + k * x + gamma for v, k in zip(variables, non_residues, strict=True)],
        [v + beta * s + gamma for v, s in zip(variables, sigmas, strict=True)],
    )


def f_g_chunk(make, cols):
    args = {
        "num": make.vector(VEF),
        "denom": make.vector(VEF),
        "variable_cols_chunk": make.matrix(BF, cols),
        "sigma_cols_chunk": make.matrix(BF, cols),
        "omega_values": make.vector(BF),
        "non_residues_by_beta_chunk": make.vector(EF, cols),
        **make.scalars("beta", "gamma"),
        "num_cols_per_product": cols + cols % 2,
    }

    def row(r):
        f, h = f_and_h(args, r, "_chunk")
        return {"num": [math.prod(f)], "denom": [math.prod(h)]}

    return ops.partial_products_f_g_chunk, args, row


def quotient_terms(make, cols, per_group):
    groups, bits = -(-cols // per_group), make.n.bit_length() - 1
    args = {
        "partial_products": make.matrix(VEF, groups - 1),
        "z_poly": make.vector(VEF),
        "variable_cols": make.matrix(BF, cols),
        "sigma_cols": make.matrix(BF, cols),
        "omega_values": make.vector(BF),
        "powers_of_alpha": make.vector(EF, groups),
        "non_residues_by_beta": make.vector(EF, cols),
        **make.scalars("beta", "gamma"),
        "quotient": make.vector(VEF),
        "num_cols_per_product": per_group,
    }

    def row(r):
        (f, h), z = f_and_h(args, r), args["z_poly"]
        chain = z[r] + args["partial_products"][r] + z[rev((rev(r, bits) + 1) % make.n, bits)]
        parts = [slice(j * per_group, (j + 1) * per_group) for j in range(groups)]
        terms = [
            chain[j + 1] * math.prod(h[part]) - chain[j] * math.prod(f[part])
            for j, part in enumerate(parts)
        ]
        return {"quotient": [args["quotient"][r][0] + dot(args["powers_of_alpha"].values(), terms)]}

    return ops.partial_products_quotient_terms, args, row


def aggregate(args, values):
    return scalar(args, "beta") + dot(args["powers_of_gamma"].values(), values)


def table_values(make, cols):
    args = {
        "table_cols": make.matrix(BF, cols),
        **make.scalars("beta"),
        "powers_of_gamma": make.vector(EF, cols),
        "aggregated_table_values": make.vector(VEF),
        "num_cols": cols,
    }

    def row(r):
        return {"aggregated_table_values": [aggregate(args, args["table_cols"][r])]}

    return ops.lookup_aggregated_table_values, args, row


def denominators(args, r):
    values, width = args["variable_cols"][r], args["num_cols_per_subarg"]
    lookups = [values[start : start + width] for start in range(0, len(values), width)]
    return [aggregate(args, lookup + args["table_id_col"][r]) for lookup in lookups]


def lookup_subargs(make, lookups, width):
    args = {
        "variable_cols": make.matrix(BF, lookups * width),
        "subargs_a": make.matrix(VEF, lookups),
        "subargs_b": make.matrix(VEF, 1),
        **make.scalars("beta"),
        "powers_of_gamma": make.vector(EF, width + 1),
        "table_id_col": make.vector(BF),
        "aggregated_table_values_inv": make.vector(VEF),
        "multiplicity_cols": make.matrix(BF, 1),
        "num_cols_per_subarg": width,
    }

    def row(r):
        b = dot(args["multiplicity_cols"][r], args["aggregated_table_values_inv"][r])
        return {"subargs_a": denominators(args, r), "subargs_b": [b]}

    return ops.lookup_subargs_a_and_b, args, row


def lookup_quotient(make, lookups, width):
    args = {
        "variable_cols": make.matrix(BF, lookups * width),
        "table_cols": make.matrix(BF, width + 1),
        "subargs_a": make.matrix(VEF, lookups),
        "subargs_b": make.matrix(VEF, 1),
        **make.scalars("beta"),
        "powers_of_gamma": make.vector(EF, width + 1),
        "powers_of_alpha": make.vector(EF, lookups + 1),
        "table_id_col": make.vector(BF),
        "multiplicity_cols": make.vector(BF),
        "quotient": make.vector(VEF),
        "num_cols_per_subarg": width,
    }

    def row(r):
        terms = [
            a * d - 1 for a, d in zip(args["subargs_a"][r], denominators(args, r), strict=True)
        ]
        table = aggregate(args, args["table_cols"][r])
        terms.append(args["subargs_b"][r][0] * table - args["multiplicity_cols"][r][0])
        return {"quotient": [args["quotient"][r][0] + dot(args["powers_of_alpha"].values(), terms)]}

    return ops.lookup_quotient_a_and_b, args, row


def deep(make, *counts):
    names = "variable_cols witness_cols constant_cols permutation_cols z_poly partial_products"
    names += " multiplicity_cols lookup_a_polys lookup_b_polys table_cols quotient_constraint_polys"
    groups = {
        name: make.vector(VEF)
        if name == "z_poly"
        else make.matrix(BF if "_cols" in name else VEF, cols)
        for name, cols in zip(names.split(), counts, strict=True)
    }
    total, lookups = sum(counts), counts[7] + counts[8]
    args = groups | {
        "evaluations_at_z": make.vector(EF, total),
        "evaluations_at_z_omega": make.vector(EF, 1),
        "evaluations_at_zero": make.vector(EF, lookups),
        "challenges": make.vector(EF, total + 1 + lookups),
        "denom_at_z": make.vector(VEF),
        "denom_at_z_omega": make.vector(VEF),
        "denom_at_zero": make.vector(BF, None if counts[6] else 0),
        "quotient": make.vector(VEF),
    }

    def row(r):
        opened = {
            "z": [value for group in groups.values() for value in group[r]],
            "z_omega": args["z_poly"][r],
            "zero": args["lookup_a_polys"][r] + args["lookup_b_polys"][r],
        }
        terms = [
            (value - evaluation) * args[f"denom_at_{point}"][r][0]
            for point, values in opened.items()
            for value, evaluation in zip(
                values, args[f"evaluations_at_{point}"].values(), strict=True
            )
        ]
        return {"quotient": [dot(args["challenges"].values(), terms)]}

    return ops.deep_quotient_except_public_inputs, args, row


def public_input(make):
    args = {
        "values": make.vector(BF),
        "expected_value": 2**64 - 1,
        "challenge": make.vector(EF, 1),
        "quotient": make.vector(VEF),
    }

    def row(r):
        term = args["challenge"][0][0] * (args["values"][r][0] - args["expected_value"])
        return {"quotient": [args["quotient"][r][0] + term]}

    return ops.deep_quotient_public_input, args, row


def check_rows(args, row, rows, only_outputs=False):
    """After the call: the outputs are canonical and right in these rows, and no input changed."""
    names = row(0) if only_outputs else [name for name in args if isinstance(args[name], Data)]
    now = {name: args[name].now() for name in names}
    for r in rows:
        wanted = row(r)
        for name, values in wanted.items():
            assert now[name].array[:, :, r].tolist() == [Ext(value).coeffs for value in values], (
                name,
                r,
            )
    for name in now.keys() - wanted.keys():
        assert np.array_equal(now[name].array, args[name].array), name
