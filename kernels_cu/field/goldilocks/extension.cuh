// The quadratic extension F_p[u] / (u^2 - 7). Like a BF, each coefficient may be any word.
#pragma once

#include "field/goldilocks/product_sum.cuh"

constexpr int DEGREE = 2;

// The value is c0 + c1 u. It needs 8-byte alignment only.
struct EF {
  BF c0, c1;

  DEVICE_FN BF& operator[](int i) { return i ? c1 : c0; }
};

DEVICE_FN EF canonical(EF x) { return {canonical(x.c0), canonical(x.c1)}; }
DEVICE_FN bool operator==(EF a, EF b) { return a.c0 == b.c0 && a.c1 == b.c1; }

DEVICE_FN EF operator+(EF a, EF b) { return {a.c0 + b.c0, a.c1 + b.c1}; }
DEVICE_FN EF operator+(EF a, BF b) { return {a.c0 + b, a.c1}; }
DEVICE_FN EF operator+(BF a, EF b) { return b + a; }

DEVICE_FN EF operator-(EF a, EF b) { return {a.c0 - b.c0, a.c1 - b.c1}; }
DEVICE_FN EF operator-(EF a, BF b) { return {a.c0 - b, a.c1}; }
DEVICE_FN EF operator-(BF a, EF b) { return {a - b.c0, -b.c1}; }
DEVICE_FN EF operator-(EF a) { return {-a.c0, -a.c1}; }

// Before its reduction, the product is below 2^67.
DEVICE_FN BF times_seven(BF x) {
  const u64 bottom = mul_wide(low(x.word), 7), top = mul_add(high(x.word), 7, high(bottom));
  return reduce(Int96{low(bottom), low(top), high(top)});
}

DEVICE_FN EF operator*(EF a, EF b) {
  return {two_products(a.c0, b.c0, a.c1, times_seven(b.c1)), two_products(a.c0, b.c1, a.c1, b.c0)};
}
DEVICE_FN EF operator*(EF a, BF b) { return {a.c0 * b, a.c1 * b}; }
DEVICE_FN EF operator*(BF a, EF b) { return b * a; }

// These return a b + c.
DEVICE_FN EF multiply_add(EF a, BF b, EF c) {
  return {multiply_add(a.c0, b, c.c0), multiply_add(a.c1, b, c.c1)};
}
DEVICE_FN EF multiply_add(EF a, BF b, BF c) { return {multiply_add(a.c0, b, c), a.c1 * b}; }
DEVICE_FN EF multiply_add(BF a, BF b, EF c) { return {multiply_add(a, b, c.c0), c.c1}; }

DEVICE_FN EF conjugate(EF x) { return {x.c0, -x.c1}; }

// Returns x times its conjugate, c0^2 - 7 c1^2. It is 0 only for 0.
DEVICE_FN BF norm(EF x) { return two_products(x.c0, x.c0, -x.c1, times_seven(x.c1)); }

// Sums products with one reduction, as ProductSum does. Those that u^2 multiplies by 7 are kept
// apart until the end.
struct ExtensionSum {
  ProductSum c0, c1, sevenfold;

  DEVICE_FN explicit ExtensionSum(EF start) : c0(start.c0), c1(start.c1), sevenfold(BF{0}) {}

  DEVICE_FN void add(EF a, BF b) {
    c0.add(a.c0, b);
    c1.add(a.c1, b);
  }
  DEVICE_FN void add(EF a, EF b) {
    add(a, b.c0);
    c1.add(a.c0, b.c1);
    sevenfold.add(a.c1, b.c1);
  }

  // This is cheaper than value(), and right if all the second factors were BF.
  DEVICE_FN EF value_of_base_products() const { return {c0.value(), c1.value()}; }

  DEVICE_FN EF value() const {
    ProductSum whole = c0;
    whole.add(sevenfold.value(), {7});
    return {whole.value(), c1.value()};
  }
};
