// The Poseidon2 sponge in one thread, for throughput.
//
// The S-boxes run on the integer units and the linear layers on limbs. One copy of the full round
// serves all eight, and the partial rounds are a loop, to keep the code near 32 KB: on an H100,
// 56 KB already stall on instruction fetch.
#pragma once

#include "poseidon2/addends.cuh"
#include "poseidon2/sbox.cuh"

namespace poseidon2 {

__constant__ Addends ROUND_ADDENDS = ADDENDS;

// FP64 cannot take these limbs as immediates, and building each in registers takes two moves.
struct InputLimbs {
  u64 of[WIDTH][2];
};

COMPILE_TIME_FN InputLimbs input_limbs() {
  constexpr Addends addends = ADDENDS;
  InputLimbs limbs = {};
  for (int i = 0; i < WIDTH; i++)
    limbs.of[i][0] = addends.input[i] % F, limbs.of[i][1] = addends.input[i] / F;
  return limbs;
}

__constant__ InputLimbs INPUT_LIMBS = input_limbs();

// M4 has the rows (5 7 1 3), (4 6 1 1), (1 3 5 7) and (1 1 4 6).
DEVICE_FN void multiply_by_m4(Limbs* x) {
  const Limbs t0 = x[0] + x[1], t1 = x[2] + x[3];
  const Limbs t2 = shift_add(x[1], 1, t1), t3 = shift_add(x[3], 1, t0);
  x[1] = shift_add(t0, 2, t2);
  x[3] = shift_add(t1, 2, t3);
  x[0] = t3 + x[1];
  x[2] = t2 + x[3];
}

// A row sums to at most 64, so limbs grow by 2^6: to 2^40, and to 2^46 where the capacity passes
// two layers between permutations. With M4 last, a block of outputs that is unused costs nothing.
DEVICE_FN void external_layer(Limbs (&state)[WIDTH]) {
  UNROLL for (int i = 0; i < 4; i++) {
    const Limbs sum = state[i] + state[4 + i] + state[8 + i];
    UNROLL for (int j = i; j < WIDTH; j += 4) state[j] = state[j] + sum;
  }
  UNROLL for (int block = 0; block < WIDTH; block += 4) multiply_by_m4(state + block);
}

DEVICE_FN void partial_rounds(Limbs (&state)[WIDTH]) {
  constexpr PerElement shifts = DIAGONAL_SHIFTS;
  ROLLED for (int first = 0;; first += ROUNDS_PER_LOOP) {
    UNROLL for (int r = 0; r < ROUNDS_PER_LOOP; r++) {
      if (r == PARTIAL_ROUNDS % ROUNDS_PER_LOOP && first + r == PARTIAL_ROUNDS) return;
      UNROLL for (int i = 1; i < WIDTH; i++) {
        if (shrink_of(i, r) == Shrink::BEFORE_ROUND) state[i] = shrink(state[i]);
      }
      state[0] = sbox(state[0], ROUND_ADDENDS.partial[first + r]);
      Limbs sum = state[WIDTH - 1];  // below 2^53; the S-box's result is needed last
      UNROLL for (int i = WIDTH - 2; i >= 0; i--) sum = sum + state[i];
      sum = shrink(sum);
      UNROLL for (int i = 0; i < WIDTH; i++) {
        state[i] = shrink_of(i, r) == Shrink::AFTER_SHIFT
                       ? shift_add_shrink(state[i], shifts.of[i], sum)
                       : shift_add(state[i], shifts.of[i], sum);
      }
    }
  }
}

// The sponge works in overwrite mode. Its capacity stays in limbs from one permutation to the next.
struct Sponge {
  typedef BF Element;
  static constexpr int BLOCK_WORDS = RATE, CAPACITY = poseidon::CAPACITY;
  static constexpr bool MARKS_THE_END = false;
  Limbs state[WIDTH];

  DEVICE_FN static BF input_addend(int element) {
    constexpr Addends addends = ADDENDS;
    return {addends.input[element]};
  }

  DEVICE_FN void set_capacity(int i, BF value) { set_element(RATE + i, value); }

  DEVICE_FN void set_element(int element, BF value) {
    const u64* limbs = INPUT_LIMBS.of[element];
    state[element] = split(value) + (HAS_FAST_FP64 ? Limbs{to_limb(limbs[0]), to_limb(limbs[1])}
                                                   : split(input_addend(element)));
  }

  // Absorbs `length` > 0 words, and zeros up to a multiple of RATE. read(block, n) puts the next n
  // words into a block of zeros.
  template <class Read>
  DEVICE_FN void absorb(u64 length, Read read) {
    ROLLED for (;; length -= RATE) {
      BF block[RATE] = {};
      read(block, (int)min(length, (u64)RATE));
      UNROLL for (int i = 0; i < RATE; i++) set_element(i, block[i]);
      ROLLED for (int r = 0; r < FULL_ROUNDS; r++) {
        external_layer(state);
        if (r == FULL_ROUNDS / 2) partial_rounds(state);
        UNROLL for (int i = 0; i < WIDTH; i++) state[i] = sbox(state[i], ROUND_ADDENDS.full[r][i]);
      }
      // The last layer stands here twice, so that the copy in the loop yields the capacity only.
      if (length <= RATE) break;
      external_layer(state);
    }
    external_layer(state);
  }

  DEVICE_FN BF digest(int i) const { return canonical(reduce(state[i])); }
  DEVICE_FN BF capacity(int i) const {
    return canonical(reduce(state[RATE + i]) - input_addend(RATE + i));
  }
};

}  // namespace poseidon2
