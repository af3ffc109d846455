// Kernels that need a power for each element. field/powers.cuh says how they share the work.
#include "field/columns.cuh"
#include "field/powers.cuh"

// The base is *base_variable, or c0 + c1 u if that is null.
template <class Stored, class Field = ValueOf<Stored>>
__global__ void __launch_bounds__(POWER_THREADS)
    write_powers(EXPONENT_PARAMS, BF c0, BF c1, const Field* base_variable, u32 addend,
                 Stored* result) {
  Field base = lift<Field>(c0);
  if constexpr (IS_SAME<Field, EF>) base.c1 = c1;
  const Powers<Field> powers =
      prepare_powers(base_variable ? *base_variable : base, EXPONENTS, addend);
  UNROLL_BY_4 for (u32 j = 0; j < per_thread; j++) {
    const u64 i = powers.position(j);
    if (i < count) columns(result, count).set(i, 0, canonical(powers.steps[j] * powers.own));
  }
}

// A thread loads this many elements before it uses the first. per_thread is a multiple of it.
constexpr u32 LOADS = 4;

// src may be dst.
__global__ void __launch_bounds__(POWER_THREADS)
    multiply_by_powers(EXPONENT_PARAMS, BF base, const BF* src, BF* dst) {
  const Powers<BF> powers = prepare_powers(base, EXPONENTS);
  ROLLED for (u32 done = 0; done < per_thread; done += LOADS) {
    BF values[LOADS];
    UNROLL for (u32 j = 0; j < LOADS; j++) {
      const u64 i = powers.position(done + j);
      values[j] = i < count ? src[i] : BF{0};
    }
    UNROLL for (u32 j = 0; j < LOADS; j++) {
      const u64 i = powers.position(done + j);
      if (i < count) dst[i] = canonical(values[j] * powers.own * powers.steps[done + j]);
    }
  }
}

// One step of FRI: dst[i] = (a + b) + (a - b) * challenge * coset_inverse * the power of i, where a
// and b are src[2 i] and src[2 i + 1].
__global__ void __launch_bounds__(POWER_THREADS)
    fold(EXPONENT_PARAMS, BF base, BF coset_inverse, const EF* challenge,
         const VEF* __restrict__ src, u64 src_stride, VEF* dst, u64 dst_stride) {
  const Powers<BF> powers = prepare_powers(base, EXPONENTS);
  const EF factor = *challenge * (coset_inverse * powers.own);
  constexpr u32 PAIRS = LOADS / 2;
  ROLLED for (u32 done = 0; done < per_thread; done += PAIRS) {
    EF a[PAIRS], b[PAIRS];
    UNROLL for (u32 j = 0; j < PAIRS; j++) {
      const u64 i = min(powers.position(done + j), count - 1);
      a[j] = columns(src, src_stride).get(2 * i), b[j] = columns(src, src_stride).get(2 * i + 1);
    }
    UNROLL for (u32 j = 0; j < PAIRS; j++) {
      const u64 i = powers.position(done + j);
      const EF folded = a[j] + b[j] + (a[j] - b[j]) * powers.steps[done + j] * factor;
      if (i < count) columns(dst, dst_stride).set(i, 0, canonical(folded));
    }
  }
}
