// The extension F_p[u] / (u^4 - W) of a 31-bit field. Like a BF, each coefficient may be any word.
#pragma once

#include "field/small/base.cuh"

constexpr int DEGREE = 4;
constexpr u32 NON_RESIDUE = FIELD_NON_RESIDUE;  // W

// The value is c0 + c1 u + c2 u^2 + c3 u^3. It needs 4-byte alignment only.
struct EF {
  BF c0, c1, c2, c3;

  DEVICE_FN BF& operator[](int i) { return i == 0 ? c0 : i == 1 ? c1 : i == 2 ? c2 : c3; }
};

DEVICE_FN EF canonical(EF x) {
  return {canonical(x.c0), canonical(x.c1), canonical(x.c2), canonical(x.c3)};
}
DEVICE_FN bool operator==(EF a, EF b) {
  return a.c0 == b.c0 && a.c1 == b.c1 && a.c2 == b.c2 && a.c3 == b.c3;
}

DEVICE_FN EF operator+(EF a, EF b) { return {a.c0 + b.c0, a.c1 + b.c1, a.c2 + b.c2, a.c3 + b.c3}; }
DEVICE_FN EF operator+(EF a, BF b) { return {a.c0 + b, a.c1, a.c2, a.c3}; }
DEVICE_FN EF operator+(BF a, EF b) { return b + a; }

DEVICE_FN EF operator-(EF a, EF b) { return {a.c0 - b.c0, a.c1 - b.c1, a.c2 - b.c2, a.c3 - b.c3}; }
DEVICE_FN EF operator-(EF a, BF b) { return {a.c0 - b, a.c1, a.c2, a.c3}; }
DEVICE_FN EF operator-(BF a, EF b) { return {a - b.c0, -b.c1, -b.c2, -b.c3}; }
DEVICE_FN EF operator-(EF a) { return {-a.c0, -a.c1, -a.c2, -a.c3}; }

DEVICE_FN BF times_non_residue(BF x) { return x * BF{NON_RESIDUE}; }

// With one factor below p and the other below 2^32 - p, a product is below 2^62. So each
// coefficient's four are summed in 64 bits, and reduced once.
DEVICE_FN EF operator*(EF a, EF b) {
  a = canonical(a);
  auto coefficient = [&](int k) {
    u64 sum = 0;
    UNROLL for (int i = 0; i < 4; i++) {
      const BF factor = i <= k ? b[k - i] : times_non_residue(b[4 + k - i]);
      sum += (u64)a[i].word * lowered(factor.word);
    }
    return reduce(sum);
  };
  return {coefficient(0), coefficient(1), coefficient(2), coefficient(3)};
}
DEVICE_FN EF operator*(EF a, BF b) { return {a.c0 * b, a.c1 * b, a.c2 * b, a.c3 * b}; }
DEVICE_FN EF operator*(BF a, EF b) { return b * a; }

// These return a b + c.
DEVICE_FN EF multiply_add(EF a, BF b, EF c) {
  return {multiply_add(a.c0, b, c.c0), multiply_add(a.c1, b, c.c1), multiply_add(a.c2, b, c.c2),
          multiply_add(a.c3, b, c.c3)};
}
DEVICE_FN EF multiply_add(EF a, BF b, BF c) {
  return {multiply_add(a.c0, b, c), a.c1 * b, a.c2 * b, a.c3 * b};
}
DEVICE_FN EF multiply_add(BF a, BF b, EF c) { return {multiply_add(a, b, c.c0), c.c1, c.c2, c.c3}; }

// x(u) x(-u) = c0 + c2 u^2 lies in the subfield of degree 2, whose own conjugate is c0 - c2 u^2.
struct HalfNorm {
  BF c0, c2;
};

DEVICE_FN HalfNorm half_norm(EF x) {
  const BF wrapped = multiply_add(x.c2, x.c2, x.c1 * -(x.c3 + x.c3));
  return {multiply_add(x.c0, x.c0, times_non_residue(wrapped)),
          x.c0 * (x.c2 + x.c2) - multiply_add(x.c1, x.c1, times_non_residue(x.c3 * x.c3))};
}

// Returns the product of x's three conjugates: x(-u) (c0 - c2 u^2).
DEVICE_FN EF conjugate(EF x) {
  const HalfNorm y = half_norm(x);
  const BF wrapping = times_non_residue(y.c2), minus_c0 = -y.c0;
  return {multiply_add(x.c0, y.c0, -x.c2 * wrapping), multiply_add(x.c1, minus_c0, x.c3 * wrapping),
          multiply_add(x.c2, y.c0, -x.c0 * y.c2), multiply_add(x.c3, minus_c0, x.c1 * y.c2)};
}

// It is 0 only for 0.
DEVICE_FN BF norm(EF x) {
  const HalfNorm y = half_norm(x);
  return multiply_add(y.c0, y.c0, -y.c2 * times_non_residue(y.c2));
}

// Sums products with one reduction, as ProductSum does. Those of the weights u^4 to u^6 are kept
// apart until the end.
struct ExtensionSum {
  ProductSum c0, c1, c2, c3, c4, c5, c6;

  DEVICE_FN explicit ExtensionSum(EF start)
      : c0(start.c0), c1(start.c1), c2(start.c2), c3(start.c3), c4(BF{0}), c5(BF{0}), c6(BF{0}) {}

  DEVICE_FN void add(EF a, BF b) { add_to(c0, c1, c2, c3, a, b); }
  DEVICE_FN void add(EF a, EF b) {
    add_to(c0, c1, c2, c3, a, b.c0);
    add_to(c1, c2, c3, c4, a, b.c1);
    add_to(c2, c3, c4, c5, a, b.c2);
    add_to(c3, c4, c5, c6, a, b.c3);
  }

  // This is cheaper than value(), and right if all the second factors were BF.
  DEVICE_FN EF value_of_base_products() const {
    return {c0.value(), c1.value(), c2.value(), c3.value()};
  }

  DEVICE_FN EF value() const {
    return {joined(c0, c4), joined(c1, c5), joined(c2, c6), c3.value()};
  }

 private:
  typedef ProductSum Sum;
  DEVICE_FN static void add_to(Sum& s0, Sum& s1, Sum& s2, Sum& s3, EF a, BF b) {
    s0.add(a.c0, b), s1.add(a.c1, b), s2.add(a.c2, b), s3.add(a.c3, b);
  }
  DEVICE_FN static BF joined(Sum lower, Sum upper) {
    lower.add(upper.value(), {NON_RESIDUE});
    return lower.value();
  }
};
