// The quadratic extension F_p[u] / (u^2 - 7). Like a BF, each coefficient may be any word.
#pragma once

#include "field/goldilocks.cuh"

// c0 + c1 u. It needs 8-byte alignment only.
struct EF {
  BF c0, c1;
};

template <>
DEVICE_FN EF lift<EF>(BF x) {
  return {x, {0}};
}

DEVICE_FN EF canonical(EF x) { return {canonical(x.c0), canonical(x.c1)}; }
DEVICE_FN bool operator==(EF a, EF b) { return a.c0 == b.c0 && a.c1 == b.c1; }

DEVICE_FN EF operator+(EF a, EF b) { return {a.c0 + b.c0, a.c1 + b.c1}; }
DEVICE_FN EF operator+(EF a, BF b) { return {a.c0 + b, a.c1}; }
DEVICE_FN EF operator+(BF a, EF b) { return b + a; }

DEVICE_FN EF operator-(EF a, EF b) { return {a.c0 - b.c0, a.c1 - b.c1}; }
DEVICE_FN EF operator-(EF a, BF b) { return {a.c0 - b, a.c1}; }
DEVICE_FN EF operator-(BF a, EF b) { return {a - b.c0, -b.c1}; }
DEVICE_FN EF operator-(EF a) { return {-a.c0, -a.c1}; }

// a + 7 b. The sum is below 2^67, so it is reduced once.
DEVICE_FN BF plus_seven_times(BF a, BF b) { return reduce(widen(a) + (widen(b) << 3) - widen(b)); }

DEVICE_FN EF operator*(EF a, EF b) {
  return {plus_seven_times(a.c0 * b.c0, a.c1 * b.c1), a.c0 * b.c1 + a.c1 * b.c0};
}
DEVICE_FN EF operator*(EF a, BF b) { return {a.c0 * b, a.c1 * b}; }
DEVICE_FN EF operator*(BF a, EF b) { return b * a; }

// The conjugate over the norm c0^2 - 7 c1^2. It is 0 for 0.
DEVICE_FN EF inverse(EF x) {
  const EF conjugate = {x.c0, -x.c1};
  return conjugate * inverse(plus_seven_times(x.c0 * x.c0, x.c1 * conjugate.c1));
}
