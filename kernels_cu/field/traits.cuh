// What generic kernels need of an element type beyond its operators. A user's type has the static
// members zero() and one(), and may overload canonical().
#pragma once

#include "field/field.cuh"

template <class T>
DEVICE_FN T zero_or_one(bool is_one) {
  if constexpr (IS_SAME<T, BF> || IS_SAME<T, EF>)
    return lift<T>({is_one});
  else if constexpr (IS_SAME<T, u32> || IS_SAME<T, u64>)
    return is_one;
  else
    return is_one ? T::one() : T::zero();
}

template <class T>
DEVICE_FN T canonical(T x) {
  return x;
}
