// Finds the smallest nonce below `limit` that is_hit() accepts. *smallest is 2^64 - 1 at the
// launch.
//
// The grid just fills the GPU, and its threads take the nonces in turn. A thread stops at a hit,
// or once it has passed another's. So all smaller nonces get tried, in whatever order threads run.
#pragma once

#include "common/base.cuh"

constexpr int SEARCH_THREADS = 128;

// A thread looks at the others' hits after every TRIES of its own.
template <int TRIES, class IsHit>
DEVICE_FN void search(u64 limit, u64* smallest, IsHit is_hit) {
  const u32 step = gridDim.x * SEARCH_THREADS;
  for (u64 nonce = thread_number(); nonce < min(limit, *(volatile u64*)smallest);) {
    ROLLED for (int i = 0; i < TRIES; i++, nonce += step) {
      if (!is_hit(nonce)) continue;
      if (nonce < limit) atomicMin(smallest, nonce);
      return;
    }
  }
}
