// Inverts many values with one exponentiation (Montgomery's trick), at 3 multiplications each.
#pragma once

#include "field/extension.cuh"

// Replaces each x by its inverse. None may be 0. `invert` is called once, on their product.
template <int COUNT, class Invert>
DEVICE_FN void invert_together(BF (&x)[COUNT], Invert invert) {
  BF up_to[COUNT];
  up_to[0] = x[0];
  UNROLL for (int i = 1; i < COUNT; i++) up_to[i] = up_to[i - 1] * x[i];
  BF rest = invert(up_to[COUNT - 1]);
  UNROLL for (int i = COUNT - 1; i > 0; i--) {
    const BF own = rest * up_to[i - 1];
    rest = rest * x[i], x[i] = own;
  }
  x[0] = rest;
}

// Inverts the values of all THREADS threads; 0 gives 0. An exponentiation takes 73 multiplications,
// so only warp 0 does one, for the products of all warps. A kernel calls this once.
template <int THREADS, int COUNT>
DEVICE_FN void invert_in_block(BF (&x)[COUNT]) {
  __shared__ BF products[THREADS / 32][32];
  u32 zeros = 0;
  UNROLL for (int i = 0; i < COUNT; i++) {
    if (x[i].word == 0 || x[i].word == P) zeros |= 1u << i, x[i] = {1};
  }
  invert_together(x, [&](BF product) {
    BF& own = products[threadIdx.x / 32][threadIdx.x % 32];
    own = product;
    __syncthreads();
    if (threadIdx.x < 32) {
      BF of_warps[THREADS / 32];
      UNROLL for (int w = 0; w < THREADS / 32; w++) of_warps[w] = products[w][threadIdx.x];
      invert_together(of_warps, [](BF all) { return inverse(all); });
      UNROLL for (int w = 0; w < THREADS / 32; w++) products[w][threadIdx.x] = of_warps[w];
    }
    __syncthreads();
    return own;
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
