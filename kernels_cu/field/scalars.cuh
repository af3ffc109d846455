// Scalar parameters, which the host gives either as a variable on the device or by value.
#pragma once

#include "field/field.cuh"

// The scalar is the BF or EF at name_variable, or if that is null the one in the other two's bytes.
#define SCALAR_PARAMS(name) const void *name##_variable, u64 name##_first, u64 name##_second
#define SCALAR(Field, name) read_scalar<Field>(name##_variable, name##_first, name##_second)

template <class Field>
DEVICE_FN Field read_scalar(const void* variable, u64 first, u64 second) {
  const Field value = from_bytes<Field>(first, second);
  return variable ? *(const Field*)variable : value;
}
