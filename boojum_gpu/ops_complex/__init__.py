"""Powers, orderings, inverses, the copy permutation, and the prover's row-by-row kernels.

In the row-by-row kernels a ``_cols`` or ``_polys`` argument is a ``DeviceMatrix``, or a slice as
one column, with as many rows as the vectors beside it. Extension data for each row is ``VEF``, and
a list of challenges or evaluations is an ``ExtensionField`` vector, which is used as given. β and γ
come as two coefficients each, which are host values or ``BF`` variables.
"""

from boojum_gpu.ops_complex._batch_inv import (
    BatchInv,
    batch_inv,
    batch_inv_in_place,
    launch_batch_inv,
)
from boojum_gpu.ops_complex._bit_reverse import bit_reverse, bit_reverse_in_place
from boojum_gpu.ops_complex._deep import (
    deep_quotient_except_public_inputs,
    deep_quotient_public_input,
)
from boojum_gpu.ops_complex._fold import fold
from boojum_gpu.ops_complex._lookup import (
    lookup_aggregated_table_values,
    lookup_quotient_a_and_b,
    lookup_subargs_a_and_b,
)
from boojum_gpu.ops_complex._partial_products import (
    partial_products_f_g_chunk,
    partial_products_quotient_terms,
)
from boojum_gpu.ops_complex._powers import (
    GetPowersByRef,
    GetPowersByVal,
    get_powers_by_ref,
    get_powers_by_val,
    get_powers_of_g,
    get_powers_of_w,
    omega_shift,
    omega_shift_in_place,
)
from boojum_gpu.ops_complex._trace import (
    generate_permutation_matrix,
    get_generate_permutation_matrix_temp_storage_bytes,
    mark_ends_of_runs,
    pack_variable_indexes,
    select,
    set_values_from_packed_bits,
)
from boojum_gpu.ops_complex._transpose import transpose
from cudart_py.library import name_publicly

__all__ = [
    "BatchInv",
    "GetPowersByRef",
    "GetPowersByVal",
    "batch_inv",
    "batch_inv_in_place",
    "bit_reverse",
    "bit_reverse_in_place",
    "deep_quotient_except_public_inputs",
    "deep_quotient_public_input",
    "fold",
    "generate_permutation_matrix",
    "get_generate_permutation_matrix_temp_storage_bytes",
    "get_powers_by_ref",
    "get_powers_by_val",
    "get_powers_of_g",
    "get_powers_of_w",
    "launch_batch_inv",
    "lookup_aggregated_table_values",
    "lookup_quotient_a_and_b",
    "lookup_subargs_a_and_b",
    "mark_ends_of_runs",
    "omega_shift",
    "omega_shift_in_place",
    "pack_variable_indexes",
    "partial_products_f_g_chunk",
    "partial_products_quotient_terms",
    "select",
    "set_values_from_packed_bits",
    "transpose",
]
name_publicly(__name__)
