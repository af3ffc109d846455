// Inverts many values with one exponentiation (Montgomery's trick), at 3 multiplications each.
#pragma once

#include "field/field.cuh"

// Replaces each x by its inverse. None may be 0. `invert` is called once, on their product. A tree
// has a shorter chain of multiplications than a list.
template <int COUNT, class Invert>
DEVICE_FN void invert_together(BF (&x)[COUNT], Invert invert) {
  if constexpr (COUNT == 1) {
    x[0] = invert(x[0]);
  } else {
    BF pairs[(COUNT + 1) / 2];
    UNROLL for (int i = 0; i + 1 < COUNT; i += 2) pairs[i / 2] = x[i] * x[i + 1];
    if constexpr (COUNT % 2) pairs[COUNT / 2] = x[COUNT - 1];
    invert_together(pairs, invert);
    if constexpr (COUNT % 2) x[COUNT - 1] = pairs[COUNT / 2];
    UNROLL for (int i = 0; i + 1 < COUNT; i += 2) {
      const BF first = x[i];
      x[i] = pairs[i / 2] * x[i + 1], x[i + 1] = pairs[i / 2] * first;
    }
  }
}

// Inverts up to 32 values of each of THREADS threads; 0 gives 0. A kernel calls this once.
//
// An exponentiation is a chain of up to 73 multiplications, so one warp does it for all. Blocks
// choose different warps, or one of a multiprocessor's four schedulers would get all the chains.
// The values wait in shared memory, so that enough blocks are resident to keep loading meanwhile.
template <int THREADS, int COUNT>
DEVICE_FN void invert_in_block(BF (&x)[COUNT]) {
  constexpr u32 WARPS = THREADS / 32;
  __shared__ BF products[WARPS][32];
  __shared__ BF waiting[COUNT][THREADS];
  const u32 warp = threadIdx.x / 32, lane = threadIdx.x % 32;
  u32 zeros = 0;
  UNROLL for (int i = 0; i < COUNT; i++) {
    if (is_zero(x[i])) zeros |= 1u << i, x[i] = {1};
    waiting[i][threadIdx.x] = x[i];
  }
  invert_together(x, [&](BF product) {
    products[warp][lane] = product;
    __syncthreads();
    if (warp == __umulhi(blockIdx.x * 0x9e3779b9u, WARPS)) {
      BF of_warps[WARPS];
      UNROLL for (u32 w = 0; w < WARPS; w++) of_warps[w] = products[w][lane];
      invert_together(of_warps, [](BF all) { return inverse(all); });
      UNROLL for (u32 w = 0; w < WARPS; w++) products[w][lane] = of_warps[w];
    }
    __syncthreads();
    UNROLL for (int i = 0; i < COUNT; i++) x[i] = waiting[i][threadIdx.x];
    return products[warp][lane];
  });
  UNROLL for (int i = 0; i < COUNT; i++) x[i] = zeros >> i & 1 ? BF{0} : x[i];
}

template <int THREADS, int COUNT>
DEVICE_FN void invert_in_block(EF (&x)[COUNT]) {
  BF norms[COUNT];
  UNROLL for (int i = 0; i < COUNT; i++) norms[i] = norm(x[i]);
  invert_in_block<THREADS>(norms);
  UNROLL for (int i = 0; i < COUNT; i++) x[i] = conjugate(x[i]) * norms[i];
}
