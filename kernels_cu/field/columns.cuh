// Access to matrices, which are stored column by column.
#pragma once

#include "field/field.cuh"

// A pointer to this type addresses vectorized extension values: a column of c0, and one stride
// further on the column of c1, and so on.
struct VEF {
  BF coefficient;
};

// Reads and writes the elements of a matrix, in either layout. T may be const.
template <class T>
struct Columns {
  static constexpr bool IS_VECTORIZED = IS_SAME<const T, const VEF>;
  T* start;
  u64 stride;

  DEVICE_FN Columns from(u64 column) const {
    return {start + column * stride * (IS_VECTORIZED ? DEGREE : 1), stride};
  }

  DEVICE_FN auto get(u64 row, u64 column = 0) const {
    const T* at = from(column).start + row;
    if constexpr (IS_VECTORIZED)
      return from_coefficients([&](int i) { return at[i * stride].coefficient; });
    else
      return *at;
  }

  // The words are stored as they are.
  template <class Value>
  DEVICE_FN void set(u64 row, u64 column, Value value) const {
    T* at = from(column).start + row;
    if constexpr (IS_VECTORIZED) {
      UNROLL for (int i = 0; i < DEGREE; i++) at[i * stride] = {value[i]};
    } else {
      *at = value;
    }
  }
};

template <class T>
DEVICE_FN Columns<T> columns(T* start, u64 stride) {
  return {start, stride};
}

// The type of an element's value is EF for VEF, and otherwise T.
template <class T>
using ValueOf = decltype(Columns<T>().get(0));
