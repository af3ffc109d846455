// What the kernels that boojum_gpu.expr.fuse generates call.
//
// A block takes THREADS * ROWS consecutive rows, and thread t those that are t modulo THREADS. A
// thread past the end computes the last row again and stores nothing. So no load waits for a
// branch, and the whole block reaches its inversion.
#pragma once

#include "field/batch_inverse.cuh"

// The host's scalars, which come by value, and after them a word for each rotation.
template <int WORDS>
struct Scalars {
  u64 words[WORDS];

  DEVICE_FN BF base(int word) const { return from_bytes<BF>(words[word], 0); }
  DEVICE_FN EF extension(int word) const { return from_bytes<EF>(words[word], words[word + 1]); }
};

template <int THREADS, int ROWS>
DEVICE_FN u64 unbounded_row(int i) {
  return ((u64)blockIdx.x * ROWS + i) * THREADS + threadIdx.x;
}

template <int THREADS, int ROWS>
DEVICE_FN bool has_row(int i, u64 rows) {
  return unbounded_row<THREADS, ROWS>(i) < rows;
}

template <int THREADS, int ROWS>
DEVICE_FN u64 row_of_thread(int i, u64 rows) {
  return min(unbounded_row<THREADS, ROWS>(i), rows - 1);
}

// For an offset below `rows`.
DEVICE_FN u64 rotate_plain(u64 row, u64 rows, u64 offset) {
  return row + offset < rows ? row + offset : row + offset - rows;
}

// A polynomial's rows rotate within aligned runs of 2^bits <= 2^30 rows. The word has the offset in
// its low half, then `bits`, and in its top bit whether the runs are in bit-reversed order.
DEVICE_FN u32 rotate_polynomial(u32 row, u64, u64 rotation) {
  const u32 bits = high(rotation) % 32, offset = low(rotation), within = (1u << bits) - 1;
  const u32 place =
      rotation >> 63 ? reverse_bits(reverse_bits(row, bits) + offset, bits) : row + offset;
  return (row & ~within) | (place & within);
}

template <class T>
DEVICE_FN T load(const T* data, u64 stride, u32 column, u64 row) {
  return (data + column * stride)[row];
}

template <class T>
DEVICE_FN void store(T* data, u64 stride, u32 column, u64 row, T value) {
  (data + column * stride)[row] = value;
}

// For an extension value that lies in neighbouring columns.
DEVICE_FN EF load_vectorized(const BF* data, u64 stride, u32 column, u64 row) {
  return from_coefficients([&](int i) { return load(data, stride, column + i, row); });
}

DEVICE_FN void store_vectorized(BF* data, u64 stride, u32 column, u64 row, EF value) {
  UNROLL for (int i = 0; i < DEGREE; i++) store(data, stride, column + i, row, value[i]);
}
