// Integers that never carry, for linear maps with small coefficients.
//
// A limb is an integer n below 2^53. Its bits, read as a double, are the subnormal n * 2^-1074. So
// where FP64 is fast, that unit shifts and adds limbs exactly, in one instruction and with no
// conversion, beside the integer units that multiply.
#pragma once

#include "common/base.cuh"
#include "common/tuning.cuh"

#if HAS_FAST_FP64
typedef double Limb;
DEVICE_FN Limb to_limb(u64 n) { return __longlong_as_double(n); }
DEVICE_FN u64 to_integer(Limb x) { return __double_as_longlong(x); }
DEVICE_FN Limb shift_add(Limb a, int bits, Limb b) {
  return bits ? __fma_rn(a, 1 << bits, b) : __dadd_rn(a, b);
}
#else
typedef u64 Limb;
DEVICE_FN Limb to_limb(u64 n) { return n; }
DEVICE_FN u64 to_integer(Limb x) { return x; }
DEVICE_FN Limb shift_add(Limb a, int bits, Limb b) {
#ifdef CUDART_PY_HOST
  assert(a >> (53 - bits) == 0 && ((a << bits) + b) >> 53 == 0);  // what FP64 relies on
#endif
  return (a << bits) + b;
}
#endif
