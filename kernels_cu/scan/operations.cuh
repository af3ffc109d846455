// The operations that scans and reductions combine with.
//
// An operation has a type T, an associative combine(), and finish(), which is applied to each
// result. Those that serve exclusive scans and reductions also have an identity.
#pragma once

#include "field/traits.cuh"

template <class T_>
struct Sum {
  typedef T_ T;
  DEVICE_FN static T identity() { return zero_or_one<T>(false); }
  DEVICE_FN static T combine(T earlier, T later) { return earlier + later; }
  DEVICE_FN static T finish(T x) { return canonical(x); }
};

template <class T_>
struct Product {
  typedef T_ T;
  DEVICE_FN static T identity() { return zero_or_one<T>(true); }
  DEVICE_FN static T combine(T earlier, T later) { return earlier * later; }
  DEVICE_FN static T finish(T x) { return canonical(x); }
};
