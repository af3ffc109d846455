// Computes the rows of the subtrees that queries fall in, for polynomials of 2^log_size
// coefficients. Query q asks for subtree indexes[q] >> shift, and gets the 2^height rows from
// q << height on. The codeword's points are in bit-reversed order.
#include "field/field.cuh"
#include "scan/block_scan.cuh"

constexpr int ROWS_THREADS = 256;
#define SUBTREE_PARAMS const u32 *indexes, u64 count, u32 shift, u32 height, u32 log_size

// Copies the rows of those subtrees that lie in one coset, whose `values` are in natural order.
__global__ void copy_from_coset(SUBTREE_PARAMS, u32 coset, u32 cosets, const BF* values,
                                u64 columns, BF* rows, u64 stride) {
  const u64 row = thread_number() % (count << height), column = thread_number() / (count << height);
  if (column >= columns) return;
  const u64 leaf = (u64)indexes[row >> height] >> shift << height | row % (1u << height);
  if ((leaf >> log_size) % cosets == coset)
    rows[column * stride + row] = values[column << log_size | reverse_bits(leaf, log_size)];
}

// A subtree's points are s ω^j, for the root ω of order m = 2^height. There x^m is s^m, so
//
//   f(s ω^j) = Σ_k r_k ω^(j k),    r_k = s^k Σ_i (s^m)^i c_(i m + k)
//
// In bit-reversed order the coefficients of r_k are one run of 2^log_size / m.

// Writes for each query the (s^m)^i in bit-reversed order, and then the s^k. The codeword has the
// 2^log_points points first_point * root^j.
__global__ void write_subtree_powers(SUBTREE_PARAMS, u32 log_points, BF first_point, BF root,
                                     BF* powers) {
  const u64 run = 1ull << (log_size - height), length = run + (1u << height);
  const u64 q = thread_number() / length, i = thread_number() % length;
  if (q >= count) return;
  const u32 leaf = (u64)indexes[q] >> shift << height;
  const BF s = first_point * power(root, reverse_bits(leaf, log_points));
  const u64 exponent = i < run ? (u64)reverse_bits(i, log_size - height) << height : i - run;
  powers[thread_number()] = power(s, exponent);
}

// A warp writes one r_k. Neighbouring warps take the same coefficients, for other queries.
__global__ void __launch_bounds__(ROWS_THREADS)
    reduce_to_subtrees(u64 count, u32 height, u32 log_size, In<BF> powers, In<BF> coefficients,
                       u64 columns, BF* rows, u64 stride) {
  const u64 warp = thread_number() / 32, q = warp % count, number = warp / count;
  const u32 run = 1u << (log_size - height), k = reverse_bits(number, height);
  if (number >> height >= columns) return;
  powers += q * (run + (1u << height)), coefficients += number * run;
  ProductSum sum(BF{0});
  UNROLL_BY_4 for (u32 i = threadIdx.x % 32; i < run; i += 32) sum.add(powers[i], coefficients[i]);
  const BF total = warp_sum(sum.value()) * powers[run + k];
  if (threadIdx.x % 32 == 0) rows[(number >> height) * stride + (q << height) + k] = total;
}
