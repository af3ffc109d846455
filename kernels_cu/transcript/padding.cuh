// How Plonky3's duplex challenger ends a block. Its stored state is the 16 elements, the number of
// those that a message has overwritten, and the number of those that are left to hand out.
#pragma once

#include "poseidon2/small/parameters.cuh"

// Returns element i after a block of `filled` > 0 words. The rest of the rate is cleared, and the
// block's length is added to the first element of the capacity.
DEVICE_FN BF padded(BF x, u32 i, u32 filled) {
  using poseidon2_small::RATE;
  return {i == RATE ? lowered(x.word) + filled : i >= filled && i < RATE ? 0 : x.word};
}
