// Poseidon2 over a 31-bit field in one thread, for throughput, with Plonky3's sponge and
// compression. One copy of the full round serves all eight, to fit the instruction cache.
#pragma once

#include "poseidon2/small/partial_rounds.cuh"

namespace poseidon2_small {

DEVICE_FN void multiply_by_m4(Limb* x) {
  const Limb left = plus(x[0], x[1]), right = plus(x[2], x[3]), all = plus(left, right);
  const Limb upper = plus(all, x[1]), lower = plus(all, x[3]);
  x[1] = shift_add(x[2], 1, upper);
  x[3] = shift_add(x[0], 1, lower);
  x[0] = plus(upper, left);
  x[2] = plus(lower, right);
}

// A row sums to 35, so the results are below 35 * 2^32. The first sums are in integers, whose
// carries make the high words of the limbs. With M4 last, a block of outputs that is unused costs
// nothing.
DEVICE_FN void external_layer(const u32 (&words)[WIDTH], Limb (&x)[WIDTH]) {
  UNROLL for (int i = 0; i < 4; i++) {
    const u64 sum = (u64)words[i] + words[4 + i] + words[8 + i] + words[12 + i];
    UNROLL for (int j = i; j < WIDTH; j += 4) x[j] = to_limb(sum + words[j]);
  }
  UNROLL for (int block = 0; block < WIDTH; block += 4) multiply_by_m4(x + block);
}

// The sponge overwrites the rate, and a short last block keeps the rest of it.
struct Sponge {
  typedef BF Element;
  static constexpr int BLOCK_WORDS = RATE, CAPACITY = WIDTH - RATE;
  static constexpr bool MARKS_THE_END = false;
  BF input[WIDTH] = {};  // of the next permutation
  u32 words[WIDTH];      // the last one's result before its last layer, which output() applies

  DEVICE_FN void set_capacity(int i, BF value) { input[RATE + i] = value; }

  DEVICE_FN void permute() {
    UNROLL for (int i = 0; i < WIDTH; i++) {
      words[i] = lowered(input[i].word) + ROUND_ADDENDS.input[i];
    }
    ROLLED for (int r = 0; r < FULL_ROUNDS; r++) {
      Limb x[WIDTH];
      external_layer(words, x);
      if (r == FULL_ROUNDS / 2) partial_rounds(x);
      UNROLL for (int i = 0; i < WIDTH; i++) words[i] = sbox(x[i], ROUND_ADDENDS.full[r][i]);
    }
  }

  // Returns an element of the permuted state, nearly reduced.
  DEVICE_FN BF output(int i) const {
    Limb x[WIDTH];
    external_layer(words, x);
    return to_output(x[i]);
  }

  // Absorbs `length` > 0 words. read(block, n) overwrites the first n words of a block.
  template <class Read>
  DEVICE_FN void absorb(u64 length, Read read) {
    ROLLED for (;;) {
      read(input, (int)min(length, (u64)RATE));
      permute();
      if (length <= RATE) return;
      length -= RATE;
      // Clearing the rate frees its registers during the permutation.
      UNROLL for (int i = 0; i < WIDTH; i++) input[i] = i < RATE ? BF{0} : output(i);
      if (length < RATE) {
        UNROLL for (int i = 1; i < RATE; i++) input[i] = output(i);
      }
    }
  }

  // Permutes the whole state that read(state, WIDTH) gives.
  template <class Read>
  DEVICE_FN void absorb_elements(Read read) {
    read(input, WIDTH);
    permute();
  }

  DEVICE_FN BF digest(int i) const { return {lowered(output(i).word)}; }
  DEVICE_FN BF capacity(int i) const { return digest(RATE + i); }
};

}  // namespace poseidon2_small
