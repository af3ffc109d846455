// The header for your own kernels: a field as BF and EF, and Matrix. docs/kernels.md describes it.
//
// The types wrap those of field/, whose results are any word of the right residue. Here every
// assignment makes its value canonical, so that no store can forget to, while temporaries and
// initialised variables stay unreduced. Do not include the other headers beside this one.
#pragma once

namespace boojum_internal {
#include "field/field.cuh"

// These aliases exist only for an integer type, and for an EF.
template <class Number>
using IfInteger = decltype(Number() % 1);
template <class Value>
using IfExtension = decltype(Value::c1);

// For an unsigned type, n < 0 would draw a warning.
template <class Integer>
DEVICE_FN constexpr bool is_negative(Integer n) {
  static_assert(sizeof(n) <= 8, "an integer in the field can have at most 64 bits");
  return !(n > Integer() || n == Integer());
}

// A negative integer wraps to 2^64 + n, and adding a large multiple of p wraps that back.
template <class Integer>
DEVICE_FN constexpr Word residue(Integer n) {
  const u64 positive = is_negative(n) ? (u64)n + ~0ull / P * P : (u64)n;
  return positive > (Word)~0ull ? positive % P : positive;
}

template <class Left, class Right>
DEVICE_FN auto operator/(Left a, Right b) -> decltype(a * inverse(b)) {
  return a * inverse(b);
}

template <class Field, class Integer>
DEVICE_FN Field signed_power(Field x, Integer n) {
  return is_negative(n) ? power(inverse(x), 0 - (u64)n) : power(x, (u64)n);
}

}  // namespace boojum_internal

typedef unsigned int u32;
typedef unsigned long long u64;
using boojum_internal::reverse_bits;
using boojum_internal::thread_number;

// This keeps its text only where the extension has the coefficients c2 and c3.
#ifdef FIELD_ORDER
#define BOOJUM_QUARTIC(...) __VA_ARGS__
#else
#define BOOJUM_QUARTIC(...)
#endif
#define BOOJUM_COEFFICIENTS(F, x) F(x.c0), F(x.c1) BOOJUM_QUARTIC(, F(x.c2), F(x.c3))
#define BOOJUM_EACH_OPERATOR(DEFINE) DEFINE(+) DEFINE(-) DEFINE(*) DEFINE(/)

// An element of the base field. Any integer converts to its residue.
class BF {
 public:
  BF() = default;
  BF(const BF&) = default;
  template <class Integer, class = boojum_internal::IfInteger<Integer>>
  DEVICE_FN constexpr BF(Integer n) : unreduced{boojum_internal::residue(n)} {}
  DEVICE_FN explicit BF(boojum_internal::BF x) : unreduced(x) {}

  // The & refuses an assignment to a temporary, which would store nothing.
  DEVICE_FN BF& operator=(const BF& x) & {
    unreduced = canonical(x.unreduced);
    return *this;
  }

  // Returns the integer below p.
  DEVICE_FN u64 to_u64() const { return canonical(unreduced).word; }

  friend DEVICE_FN boojum_internal::BF unwrap(BF x);

 private:
  boojum_internal::BF unreduced;
};

// The extension value c0 + c1 u + ... A BF or an integer converts to one.
struct EF {
  BF c0, c1 BOOJUM_QUARTIC(, c2, c3);

  EF() = default;
  EF(const EF&) = default;
  DEVICE_FN constexpr EF(BF first, BF second = 0 BOOJUM_QUARTIC(, BF third = 0, BF fourth = 0))
      : c0(first), c1(second) BOOJUM_QUARTIC(, c2(third), c3(fourth)) {}
  template <class Integer, class = boojum_internal::IfInteger<Integer>>
  DEVICE_FN constexpr EF(Integer n) : EF(BF(n)) {}
  DEVICE_FN explicit EF(boojum_internal::EF x) : EF(BOOJUM_COEFFICIENTS(BF, x)) {}

  EF& operator=(const EF&) & = default;
};

DEVICE_FN boojum_internal::BF unwrap(BF x) { return x.unreduced; }
DEVICE_FN boojum_internal::EF unwrap(EF x) { return {BOOJUM_COEFFICIENTS(unwrap, x)}; }
template <class Integer, class = boojum_internal::IfInteger<Integer>>
DEVICE_FN boojum_internal::BF unwrap(Integer n) {
  return unwrap(BF(n));
}

// An operator on two base values, and one for any mix with an extension value. A base operand
// stays one, since lifting it would multiply the work of a product.
#define BOOJUM_IF_MIXED              \
  template <class Left, class Right, \
            class = boojum_internal::IfExtension<decltype(unwrap(Left()) + unwrap(Right()))>>
#define BOOJUM_OPERATOR(op)                                                                        \
  DEVICE_FN BF operator op(BF a, BF b) { return BF(unwrap(a) op unwrap(b)); }                      \
  BOOJUM_IF_MIXED DEVICE_FN EF operator op(Left a, Right b) { return EF(unwrap(a) op unwrap(b)); } \
  DEVICE_FN BF& operator op## = (BF & a, BF b) { return a = a op b; }                              \
  template <class Right>                                                                           \
  DEVICE_FN EF& operator op## = (EF & a, Right b) {                                                \
    return a = a op b;                                                                             \
  }
BOOJUM_EACH_OPERATOR(BOOJUM_OPERATOR)

DEVICE_FN BF operator-(BF x) { return BF(-unwrap(x)); }
DEVICE_FN EF operator-(EF x) { return EF(-unwrap(x)); }

DEVICE_FN bool operator==(BF a, BF b) { return unwrap(a) == unwrap(b); }
DEVICE_FN bool operator!=(BF a, BF b) { return !(a == b); }
BOOJUM_IF_MIXED DEVICE_FN bool operator==(Left a, Right b) {
  return unwrap(EF(a)) == unwrap(EF(b));
}
BOOJUM_IF_MIXED DEVICE_FN bool operator!=(Left a, Right b) { return !(a == b); }

DEVICE_FN BF canonical(BF x) { return x.to_u64(); }
DEVICE_FN EF canonical(EF x) { return {BOOJUM_COEFFICIENTS(canonical, x)}; }

// The inverse of 0 is 0. It takes about 75 multiplications, and so does a division.
DEVICE_FN BF inverse(BF x) { return BF(inverse(unwrap(x))); }
DEVICE_FN EF inverse(EF x) { return EF(inverse(unwrap(x))); }

// A negative power is one of the inverse, and 0 to the 0 is 1.
template <class Integer, class = boojum_internal::IfInteger<Integer>>
DEVICE_FN BF pow(BF x, Integer n) {
  return BF(signed_power(unwrap(x), n));
}
template <class Integer, class = boojum_internal::IfInteger<Integer>>
DEVICE_FN EF pow(EF x, Integer n) {
  return EF(signed_power(unwrap(x), n));
}

// A Matrix<VEF> holds extension values, and each of its columns is all c0, all c1 and so on. The
// type is incomplete, since a pointer alone cannot find an element's words.
struct VEF;

namespace boojum_internal {

DEVICE_FN ::EF read_vectorized(const ::BF* c0, u64 stride) {
  return {c0[0], c0[stride] BOOJUM_QUARTIC(, c0[2 * stride], c0[3 * stride])};
}

// An element of a Matrix<VEF>. It is a copy of the value, so a variable made from it keeps that
// value. Only an assignment to the expression matrix(row, column) itself stores.
struct VectorizedElement : ::EF {
  ::BF* place;
  u64 stride;

  VectorizedElement() = default;
  VectorizedElement(const VectorizedElement&) = default;
  DEVICE_FN VectorizedElement(::BF* c0, u64 step)
      : ::EF(read_vectorized(c0, step)), place(c0), stride(step) {}

  DEVICE_FN ::EF operator=(::EF x) && {
    return {place[0] = x.c0, place[stride] = x.c1 BOOJUM_QUARTIC(, place[2 * stride] = x.c2,
                                                                 place[3 * stride] = x.c3)};
  }
  DEVICE_FN ::EF operator=(const VectorizedElement& x) && {
    return static_cast<VectorizedElement&&>(*this) = ::EF(x);
  }
#define BOOJUM_COMPOUND(op)                                                         \
  template <class Right>                                                            \
  DEVICE_FN ::EF operator op## = (Right b) && {                                     \
    return static_cast<VectorizedElement&&>(*this) = ::operator op(::EF(*this), b); \
  }
  BOOJUM_EACH_OPERATOR(BOOJUM_COMPOUND)
};

}  // namespace boojum_internal

// A DeviceMatrix, a chunk or a slice, as one parameter. Element is const if the kernel only reads.
template <class Element>
struct Matrix {
  void* start;
  u64 stride, rows, cols;

  DEVICE_FN decltype(auto) operator()(u64 row, u64 column) const {
#ifdef CUDART_PY_HOST
    assert(row < rows && column < cols);
#endif
    if constexpr (boojum_internal::IS_SAME<const Element, const VEF>) {
      BF* c0 = (BF*)start + boojum_internal::DEGREE * column * stride + row;
      if constexpr (boojum_internal::IS_SAME<Element, VEF>)
        return boojum_internal::VectorizedElement(c0, stride);
      else
        return boojum_internal::read_vectorized(c0, stride);
    } else {
      return ((Element*)start)[column * stride + row];
    }
  }

  DEVICE_FN decltype(auto) operator[](u64 row) const { return (*this)(row, 0); }
};

#undef BOOJUM_COEFFICIENTS
#undef BOOJUM_COMPOUND
#undef BOOJUM_EACH_OPERATOR
#undef BOOJUM_IF_MIXED
#undef BOOJUM_OPERATOR
#undef BOOJUM_QUARTIC
