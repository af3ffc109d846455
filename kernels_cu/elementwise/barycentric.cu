// Evaluates polynomials at a point from their values on a coset, by the barycentric formula.
#include "field/batch_inverse.cuh"
#include "field/columns.cuh"
#include "field/powers.cuh"
#include "field/scalars.cuh"
#include "scan/block_scan.cuh"

constexpr int WEIGHTS_PER_THREAD = 4;

// weights[i] = K w / (x - coset w), where w is the power of `root` for i and
// K = scale (x^count - coset_power). Where the denominator is 0, so is K, and the weight is 1.
// K is also stored at common_factor, unless that is null.
//
// Each thread has the weights that field/powers.cuh deals it, and a block inverts all of its
// denominators together.
template <class Stored, class Field = ValueOf<Stored>>
__global__ void __launch_bounds__(POWER_THREADS)
    lagrange_weights(EXPONENT_PARAMS, BF root, BF coset, BF coset_power, BF scale, SCALAR_PARAMS(x),
                     Field* common_factor, Stored* weights) {
  __shared__ Field factor;
  if (threadIdx.x == 32) {  // not thread 0, which has the squares of the root to make
    factor = canonical((power(SCALAR(Field, x), count) - coset_power) * scale);
    if (blockIdx.x == 0 && common_factor) *common_factor = factor;
  }
  const Powers<BF> powers = prepare_powers(root, EXPONENTS);
  const Field x = SCALAR(Field, x);
  BF w[WEIGHTS_PER_THREAD];
  Field inverses[WEIGHTS_PER_THREAD];
  UNROLL for (int j = 0; j < WEIGHTS_PER_THREAD; j++) {
    w[j] = powers.start * powers.steps[j];
    inverses[j] = x - coset * w[j];
  }
  invert_in_block<POWER_THREADS>(inverses);
  UNROLL for (int j = 0; j < WEIGHTS_PER_THREAD; j++) {
    const Field value = inverses[j] == Field{} ? lift<Field>({1}) : factor * w[j] * inverses[j];
    if (powers.position(j) < count)
      columns(weights, count).set(powers.position(j), 0, canonical(value));
  }
}

constexpr int DOT_THREADS = 256;

// The values are read once, so they leave L1 to the weights.
DEVICE_FN BF read_once(const BF* at, u64) { return load_past_l1(at); }
DEVICE_FN EF read_once(const EF* at, u64) {
  return from_coefficients([&](int i) { return load_past_l1(&at->c0 + i); });
}
DEVICE_FN EF read_once(const VEF* at, u64 stride) {
  return from_coefficients([&](int i) { return load_past_l1(&at[i * stride].coefficient); });
}

// sums[column * parts + part] is the sum of weight * value over one part of a column's rows,
// by one warp. The warps of a block take the same part of neighbouring columns.
template <class Y, class X, class Field = ValueOf<X>>
__global__ void __launch_bounds__(DOT_THREADS)
    weighted_sums(const Y* values, u64 stride, const X* __restrict__ weights, u64 rows, u64 cols,
                  u64 part_rows, u32 parts, Field* sums) {
  constexpr int LOADS = 4;
  const u64 warp = thread_number() / 32, column = warp % cols, part = warp / cols;
  if (part >= parts) return;
  values = columns(values, stride).from(column).start;
  const u64 end = min((part + 1) * part_rows, rows);
  ExtensionSum sum(lift<EF>({0}));
  auto add = [&](Field weight, ValueOf<Y> value) {
    if constexpr (IS_SAME<Field, BF>)
      sum.c0.add(weight, value);
    else
      sum.add(weight, value);
  };

  u64 row = part * part_rows + threadIdx.x % 32;
  ROLLED for (; row + 32 * (LOADS - 1) < end; row += 32 * LOADS) {
    ValueOf<Y> loaded[LOADS];
    UNROLL for (int i = 0; i < LOADS; i++) loaded[i] = read_once(values + row + 32 * i, stride);
    UNROLL for (int i = 0; i < LOADS; i++) {
      add(columns(weights, rows).get(row + 32 * i), loaded[i]);
    }
  }
  ROLLED for (; row < end; row += 32) {
    add(columns(weights, rows).get(row), read_once(values + row, stride));
  }

  Field total;
  if constexpr (IS_SAME<Field, BF>)
    total = warp_sum(sum.c0.value());
  else
    total = warp_sum(sum.value());
  if (threadIdx.x % 32 == 0) sums[column * parts + part] = total;
}
