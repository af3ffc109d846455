//! Calls a function by its name, which is followed by its type parameters: "mul BF VEF VEF".
//! The arguments are in the order of the Python function's, without the stream.

use crate::arguments::{scratch, Arguments};
use boojum_cuda::barycentric::*;
use boojum_cuda::device_structures::*;
use boojum_cuda::extension_field::{
    convert, ExtensionField as EF, VectorizedExtensionField as VEF,
};
use boojum_cuda::gates::{evaluate_gate, GateEvaluationParams};
use boojum_cuda::ops_complex::*;
use boojum_cuda::ops_cub::device_radix_sort::*;
use boojum_cuda::ops_cub::device_reduce::*;
use boojum_cuda::ops_cub::device_run_length_encode::*;
use boojum_cuda::ops_cub::device_scan::*;
use boojum_cuda::ops_simple::*;
use boojum_cuda::poseidon2::{poseidon2_bn_pow, BNHasher, GLHasher, GpuTreeHasher};
use boojum_cuda::{blake2s::blake2s_pow, ntt::*, BaseField as BF};
use era_cudart::result::CudaResult;
use era_cudart::stream::CudaStream;

type Outcome = Option<CudaResult<()>>;

pub fn call(name: &str, a: &Arguments) -> CudaResult<()> {
    let (function, types) = name.split_once(' ').unwrap_or((name, ""));
    let s = &CudaStream::default();
    let modules = [elementwise, cub, columns, rows, hashes, evaluation];
    let result = modules.iter().find_map(|module| module(function, types, a, s));
    assert!(result.is_some() && a.is_exhausted(), "cannot call {name}");
    result.unwrap()
}

/// Runs `$body` with `$t` bound to the one of the listed types that `$types` names.
macro_rules! with {
    ($types:expr, $t:ident in [$($known:ident),+], $body:expr) => {
        match $types {
            $(stringify!($known) => { type $t = $known; $body })+
            _ => return None,
        }
    };
}

#[rustfmt::skip]
fn elementwise(function: &str, types: &str, a: &Arguments, s: &CudaStream) -> Outcome {
    let first = types.split(' ').next()?;
    macro_rules! unary {
        ($f:ident $(, $param:ident)?) => {
            with!(first, T in [BF, VEF], $f(&a.chunk::<T>(), $(a.$param(),)? &mut a.chunk_mut::<T>(), s))
        };
    }
    macro_rules! mixed {
        ($f:ident, $($name:literal: $($x:ident)+ => $result:ident),+) => {
            match types {
                $($name => $f($(&a.chunk::<$x>(),)+ &mut a.chunk_mut::<$result>(), s),)+
                _ => return None,
            }
        };
    }
    macro_rules! binary {
        ($f:ident) => {
            mixed!($f, "BF BF BF": BF BF => BF, "BF VEF VEF": BF VEF => VEF,
                "VEF BF VEF": VEF BF => VEF, "VEF VEF VEF": VEF VEF => VEF)
        };
    }
    macro_rules! ternary {
        ($f:ident) => {
            mixed!($f, "BF BF BF BF": BF BF BF => BF, "BF BF VEF VEF": BF BF VEF => VEF,
                "BF VEF BF VEF": BF VEF BF => VEF, "BF VEF VEF VEF": BF VEF VEF => VEF,
                "VEF BF BF VEF": VEF BF BF => VEF, "VEF BF VEF VEF": VEF BF VEF => VEF,
                "VEF VEF BF VEF": VEF VEF BF => VEF, "VEF VEF VEF VEF": VEF VEF VEF => VEF)
        };
    }
    Some(match function {
        "set_to_zero" => with!(first, T in [u32, u64, BF, VEF], set_to_zero(a.slice_mut::<T>(), s)),
        "set_by_val" => with!(first, T in [u32, u64, BF, VEF], set_by_val(a.value::<T>(), &mut a.chunk_mut::<T>(), s)),
        "set_by_ref" => with!(first, T in [u32, u64, BF, VEF], set_by_ref(&a.chunk::<T>(), &mut a.chunk_mut::<T>(), s)),
        "convert" => with!(first, T in [EF, VEF], convert(&a.chunk::<T>(), &mut a.chunk_mut(), s)),
        "dbl" => unary!(dbl),
        "inv" => unary!(inv),
        "neg" => unary!(neg),
        "sqr" => unary!(sqr),
        "pow" => unary!(pow, int),
        "shl" => unary!(shl, int),
        "shr" => unary!(shr, int),
        "add" => binary!(add),
        "mul" => binary!(mul),
        "sub" => binary!(sub),
        "mul_add" => ternary!(mul_add),
        "mul_sub" => ternary!(mul_sub),
        _ => return None,
    })
}

fn any_scan<T: Scan>(function: &str, a: &Arguments, s: &CudaStream) -> CudaResult<()> {
    let operation = if a.flag() { ScanOperation::Product } else { ScanOperation::Sum };
    let (inclusive, reverse) = (a.flag(), a.flag());
    let batch = if function == "scan" { 1 } else { a.int() };
    let chunk = (function == "batch_chunk_scan").then(|| (a.int(), a.int()));
    a.skip();
    let (src, dst) = (a.slice::<T>(), a.slice_mut::<T>());
    let items = chunk.map_or(src.len() as i32 / batch, |(_, items)| items);
    let temp = scratch(get_batch_scan_temp_storage_bytes::<T>(
        operation, inclusive, reverse, batch, items,
    )?);
    match chunk {
        Some((offset, _)) => {
            batch_chunk_scan(operation, inclusive, reverse, batch, offset, items, temp, src, dst, s)
        }
        None if function == "scan" => scan(operation, inclusive, reverse, temp, src, dst, s),
        None => batch_scan(operation, inclusive, reverse, batch, temp, src, dst, s),
    }
}

fn any_reduce<T: Reduce>(function: &str, a: &Arguments, s: &CudaStream) -> CudaResult<()> {
    let operation = if a.flag() { ReduceOperation::Product } else { ReduceOperation::Sum };
    a.skip();
    if function == "reduce" {
        let src = a.vector_chunk::<T>();
        let bytes = get_reduce_temp_storage_bytes::<T>(
            operation,
            DeviceVectorChunkImpl::rows(&src) as i32,
        )?;
        return reduce(operation, scratch(bytes), &src, a.variable(), s);
    }
    let src = a.chunk::<T>();
    let bytes =
        get_batch_reduce_temp_storage_bytes::<T>(operation, src.cols() as i32, src.rows() as i32)?;
    batch_reduce(operation, scratch(bytes), &src, a.slice_mut(), s)
}

fn keys<T: SortKeys>(a: &Arguments, s: &CudaStream) -> CudaResult<()> {
    let (descending, _, src, dst) = (a.flag(), a.skip(), a.slice::<T>(), a.slice_mut());
    let (begin, end) = (a.int(), a.int());
    let bytes = get_sort_keys_temp_storage_bytes::<T>(descending, src.len() as u32, begin, end)?;
    sort_keys(descending, scratch(bytes), src, dst, begin, end, s)
}

fn pairs<K, V>(a: &Arguments, s: &CudaStream) -> CudaResult<()>
where
    (K, V): SortPairs<K, V>,
{
    let (descending, _, keys, keys_out) = (a.flag(), a.skip(), a.slice::<K>(), a.slice_mut());
    let (values, values_out, begin, end) = (a.slice::<V>(), a.slice_mut(), a.int(), a.int());
    let bytes =
        get_sort_pairs_temp_storage_bytes::<K, V>(descending, keys.len() as u32, begin, end)?;
    sort_pairs(descending, scratch(bytes), keys, keys_out, values, values_out, begin, end, s)
}

fn runs<T: Encode>(a: &Arguments, s: &CudaStream) -> CudaResult<()> {
    let (_, src) = (a.skip(), a.slice::<T>());
    let temp = scratch(get_encode_temp_storage_bytes::<T>(src.len() as i32)?);
    encode(temp, src, a.slice_mut(), a.slice_mut(), a.variable(), s)
}

#[rustfmt::skip]
fn cub(function: &str, types: &str, a: &Arguments, s: &CudaStream) -> Outcome {
    let (first, last) = (types.split(' ').next()?, types.split(' ').next_back()?);
    Some(match function {
        "scan" | "batch_scan" | "batch_chunk_scan" => with!(first, T in [u32, BF, EF], any_scan::<T>(function, a, s)),
        "reduce" | "batch_reduce" => with!(first, T in [BF, EF], any_reduce::<T>(function, a, s)),
        "sort_keys" => with!(first, T in [u32, u64], keys::<T>(a, s)),
        "sort_pairs" => with!(first, K in [u32, u64], with!(last, V in [u32, u64], pairs::<K, V>(a, s))),
        "encode" => with!(first, T in [u32, u64], runs::<T>(a, s)),
        _ => return None,
    })
}

fn permutation(a: &Arguments, s: &CudaStream) -> CudaResult<()> {
    let (_, indexes) = (a.skip(), a.slice());
    let temp = scratch(get_generate_permutation_matrix_temp_storage_bytes(indexes.len())?);
    generate_permutation_matrix(temp, indexes, a.slice(), a.slice_mut(), s)
}

#[rustfmt::skip]
fn columns(function: &str, types: &str, a: &Arguments, s: &CudaStream) -> Outcome {
    let last = types.split(' ').next_back()?;
    Some(match function {
        "get_powers_of_w" => get_powers_of_w(a.int(), a.int(), a.flag(), a.flag(), a.slice_mut(), s),
        "get_powers_of_g" => get_powers_of_g(a.int(), a.int(), a.flag(), a.flag(), a.slice_mut(), s),
        "get_powers_by_val" => with!(last, T in [BF, VEF], get_powers_by_val::<T>(a.value(), a.int(), a.flag(), a.slice_mut(), s)),
        "get_powers_by_ref" => with!(last, T in [BF, VEF], get_powers_by_ref::<T>(a.variable(), a.int(), a.flag(), a.slice_mut(), s)),
        "omega_shift" => omega_shift(a.slice(), a.int(), a.int(), a.flag(), a.int(), a.slice_mut(), s),
        "bit_reverse" => bit_reverse(&a.chunk(), &mut a.chunk_mut(), s),
        "bit_reverse_in_place" => bit_reverse_in_place(&mut a.chunk_mut(), s),
        "batch_inv" => with!(last, T in [BF, VEF], batch_inv::<T>(a.slice(), a.slice_mut(), s)),
        "pack_variable_indexes" => pack_variable_indexes(a.slice(), a.slice_mut(), s),
        "select" => select(a.slice(), a.slice(), a.slice_mut(), s),
        "mark_ends_of_runs" => mark_ends_of_runs(a.variable(), a.slice(), a.slice_mut(), s),
        "generate_permutation_matrix" => permutation(a, s),
        "set_values_from_packed_bits" => set_values_from_packed_bits(a.slice(), a.slice_mut(), s),
        "fold" => fold(a.value(), a.variable(), a.int(), &a.vector_chunk(), &mut a.vector_chunk_mut(), s),
        "batch_ntt_in_place" => batch_ntt_in_place(
            a.slice_mut(), a.int(), a.int(), a.int(), a.int(), a.flag(), a.flag(), a.int(), a.int(), s),
        "batch_ntt_out_of_place" => batch_ntt_out_of_place(
            a.slice(), a.slice_mut(), a.int(), a.int(), a.int(), a.int(), a.int(), a.int(),
            a.flag(), a.flag(), a.int(), a.int(), s),
        _ => return None,
    })
}

#[rustfmt::skip]
fn rows(function: &str, _: &str, a: &Arguments, s: &CudaStream) -> Outcome {
    Some(match function {
        "partial_products_f_g_chunk" => partial_products_f_g_chunk(
            a.slice_mut(), a.slice_mut(), &a.matrix(), &a.matrix(), a.slice(), a.slice(),
            a.scalar(), a.scalar(), a.scalar(), a.scalar(), a.int(), s),
        "partial_products_quotient_terms" => partial_products_quotient_terms(
            &a.matrix(), a.slice(), &a.matrix(), &a.matrix(), a.slice(), a.slice(), a.slice(),
            a.scalar(), a.scalar(), a.scalar(), a.scalar(), a.slice_mut(), a.int(), s),
        "lookup_aggregated_table_values" => lookup_aggregated_table_values(
            &a.matrix(), a.scalar(), a.scalar(), a.slice(), a.slice_mut(), a.int(), s),
        "lookup_subargs_a_and_b" => lookup_subargs_a_and_b(
            &a.matrix(), &mut a.matrix_mut(), &mut a.matrix_mut(), a.scalar(), a.scalar(), a.slice(),
            a.slice(), a.slice(), &a.matrix(), a.int(), s),
        "lookup_quotient_a_and_b" => lookup_quotient_a_and_b(
            &a.matrix(), &a.matrix(), &a.matrix(), &a.matrix(), a.scalar(), a.scalar(), a.slice(),
            a.slice(), a.slice(), &a.matrix(), a.slice_mut(), a.int(), s),
        "deep_quotient_except_public_inputs" => deep_quotient_except_public_inputs(
            &a.matrix(), &a.matrix(), &a.matrix(), &a.matrix(), a.slice(), &a.matrix(), &a.matrix(),
            &a.matrix(), &a.matrix(), &a.matrix(), &a.matrix(), a.slice(), a.slice(), a.slice(),
            a.slice(), a.slice(), a.slice(), a.slice(), a.slice_mut(), s),
        "deep_quotient_public_input" => deep_quotient_public_input(a.slice(), a.value(), a.slice(), a.slice_mut(), s),
        _ => return None,
    })
}

#[rustfmt::skip]
fn tree<H: GpuTreeHasher>(function: &str, a: &Arguments, s: &CudaStream) -> Outcome {
    Some(match function {
        "compute_leaf_hashes" => H::compute_leaf_hashes(a.slice(), a.slice_mut(), a.int(), a.flag(), a.flag(), s),
        "compute_node_hashes" => H::compute_node_hashes(a.slice(), a.slice_mut(), s),
        "build_merkle_tree_nodes" => H::build_merkle_tree_nodes(a.slice(), a.slice_mut(), a.int(), s),
        "build_merkle_tree" => H::build_merkle_tree(a.slice(), a.slice_mut(), a.int(), { a.skip(); s }, a.int()),
        "gather_rows" => H::gather_rows(a.slice(), a.int(), &a.chunk(), &mut a.chunk_mut(), s),
        "gather_merkle_paths" => H::gather_merkle_paths(a.slice(), a.slice(), a.slice_mut(), a.int(), s),
        _ => return None,
    })
}

fn hashes(function: &str, types: &str, a: &Arguments, s: &CudaStream) -> Outcome {
    match function {
        "blake2s_pow" => Some(blake2s_pow(a.slice(), a.int(), a.int(), a.variable(), s)),
        "poseidon2_bn_pow" => Some(poseidon2_bn_pow(a.slice(), a.int(), a.int(), a.variable(), s)),
        _ => with!(types, H in [GLHasher, BNHasher], tree::<H>(function, a, s)),
    }
}

fn evaluate<E: EvalImpl>(a: &Arguments, s: &CudaStream) -> CudaResult<()> {
    let (values, coefficients, _, _) = (a.matrix(), a.slice(), a.skip(), a.skip());
    let (elements, bytes) = get_batch_eval_temp_storage_sizes::<E>(&values)?;
    let first = elements * size_of::<E::X>();
    let (partial, rest) =
        scratch(first.next_multiple_of(256) + bytes).split_at_mut(first.next_multiple_of(256));
    let stride = elements / DeviceMatrixImpl::cols(&values);
    let mut partial = DeviceMatrixMut::new(unsafe { partial[..first].transmute_mut() }, stride);
    batch_eval::<E>(&values, coefficients, &mut partial, rest, a.slice_mut(), s)
}

fn gate(a: &Arguments, s: &CudaStream) -> CudaResult<()> {
    let fields: [u32; 10] = std::array::from_fn(|_| a.int());
    let params: GateEvaluationParams = unsafe { std::mem::transmute(fields) };
    let (v, w, c) = (a.chunk(), a.chunk(), a.chunk());
    evaluate_gate(&params, &v, &w, &c, a.slice(), &mut a.chunk_mut(), a.int(), s).map(drop)
}

#[rustfmt::skip]
fn evaluation(function: &str, types: &str, a: &Arguments, s: &CudaStream) -> Outcome {
    Some(match function {
        "precompute_lagrange_coeffs" => with!(types, P in [PrecomputeAtBase, PrecomputeAtExt],
            precompute_lagrange_coeffs::<P>(a.variable(), a.variable(), a.value(), a.slice_mut(), a.flag(), s)),
        "batch_eval" => with!(types, E in [EvalBaseAtBase, EvalBaseAtExt, EvalExtAtExt], evaluate::<E>(a, s)),
        "evaluate_gate" => gate(a, s),
        _ => return None,
    })
}
