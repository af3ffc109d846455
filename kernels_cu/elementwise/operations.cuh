// The element-wise operations. Each has apply(x, y, z, param), which gives the word that is stored.
// An operand that it does not take is a Nothing.
//
// An operation that gains from seeing all of a thread's values also has prepare(x, param), which
// changes them in place.
#pragma once

#include "field/batch_inverse.cuh"
#include "field/traits.cuh"

constexpr int MAP_THREADS = 256;

struct Nothing {};

// The 16 bytes of a host value, or in `first` the u32 of a parametrized operation.
struct Param {
  u64 first, second;
};

struct ValueByValue {
  static constexpr int MIN_BLOCKS = 1;  // resident on a multiprocessor

  template <class X, int ITEMS>
  DEVICE_FN static void prepare(X (&)[ITEMS], Param) {}
};

#define OPERATION(Name, Base, result)                                          \
  struct Name : Base {                                                         \
    template <class X, class Y, class Z>                                       \
    DEVICE_FN static auto apply(X x, Y y, Z z, [[maybe_unused]] Param param) { \
      return result;                                                           \
    }                                                                          \
  }

template <class Value>
DEVICE_FN Value unpack(Param param) {
  if constexpr (IS_SAME<Value, BF> || IS_SAME<Value, EF>)
    return from_bytes<Value>(param.first, param.second);
  else
    return (Value)param.first;
}

// These shift the raw words, and are no field operations.
DEVICE_FN BF operator<<(BF x, u32 bits) { return {bits < 8 * sizeof(x) ? x.word << bits : 0}; }
DEVICE_FN BF operator>>(BF x, u32 bits) { return {bits < 8 * sizeof(x) ? x.word >> bits : 0}; }
DEVICE_FN EF operator<<(EF x, u32 bits) {
  return from_coefficients([&](int i) { return x[i] << bits; });
}
DEVICE_FN EF operator>>(EF x, u32 bits) {
  return from_coefficients([&](int i) { return x[i] >> bits; });
}

struct InvertAll {
  static constexpr int MIN_BLOCKS = 4;

  template <class X, int ITEMS>
  DEVICE_FN static void prepare(X (&x)[ITEMS], Param) {
    if constexpr (IS_SAME<X, BF> || IS_SAME<X, EF>) {
      invert_in_block<MAP_THREADS>(x);
    } else {
      UNROLL for (X& value : x) value = inverse(value);
    }
  }
};

// Takes two bits of the exponent at a time, from the top. All threads take the same branches.
struct RaiseAll : ValueByValue {
  template <class X, int ITEMS>
  DEVICE_FN static void prepare(X (&x)[ITEMS], Param param) {
    const u32 exponent = param.first;
    X first[ITEMS], second[ITEMS], third[ITEMS];
    UNROLL for (int i = 0; i < ITEMS; i++) {
      first[i] = x[i];
      second[i] = x[i] * x[i];
      third[i] = second[i] * x[i];
    }
    int bit = (31 - __clz(exponent | 1)) / 2 * 2;
    u32 digit = exponent >> bit;
    UNROLL for (int i = 0; i < ITEMS; i++) {
      x[i] = digit == 3 ? third[i] : digit == 2 ? second[i] : digit ? x[i] : zero_or_one<X>(true);
    }
    auto multiply = [&](const X(&by)[ITEMS]) {
      UNROLL for (int i = 0; i < ITEMS; i++) x[i] = x[i] * by[i];
    };
    ROLLED for (bit -= 2; bit >= 0; bit -= 2) {
      multiply(x);
      multiply(x);
      digit = exponent >> bit & 3;
      if (digit == 1) multiply(first);
      if (digit == 2) multiply(second);
      if (digit == 3) multiply(third);
    }
  }
};

// clang-format off
template <class Value>
OPERATION(SetByVal, ValueByValue, unpack<Value>(param));
OPERATION(SetByRef, ValueByValue, x);
OPERATION(Dbl, ValueByValue, canonical(x + x));
OPERATION(Inv, InvertAll, canonical(x));
OPERATION(Neg, ValueByValue, canonical(-x));
OPERATION(Sqr, ValueByValue, canonical(x * x));
OPERATION(Pow, RaiseAll, canonical(x));
OPERATION(Shl, ValueByValue, x << (u32)param.first);
OPERATION(Shr, ValueByValue, x >> (u32)param.first);
OPERATION(Add, ValueByValue, canonical(x + y));
OPERATION(Mul, ValueByValue, canonical(x * y));
OPERATION(Sub, ValueByValue, canonical(x - y));
OPERATION(MulAdd, ValueByValue, canonical(x * y + z));
OPERATION(MulSub, ValueByValue, canonical(x * y - z));
// clang-format on
