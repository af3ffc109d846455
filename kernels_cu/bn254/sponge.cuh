// Poseidon2 over BN254: 3 elements, the S-box x^5, and 56 partial rounds between two sets of 4 full
// ones. Both linear layers add the sum of the elements to each element, and the internal one first
// doubles element 2's own share.
#pragma once

#include "bn254/round_constants.cuh"
#include "field/field.cuh"

namespace bn254 {

// This overwrite-mode sponge runs in one thread, and has the members that merkle/hash.cuh needs.
struct Sponge {
  typedef Fr Element;
  static constexpr int BLOCK_WORDS = 6, CAPACITY = 1;
  static constexpr bool MARKS_THE_END = true;
  Fr state[3];  // each below 1.3 q

  DEVICE_FN static Fr sbox(Fr x) { return square(square(x)) * x; }

  // This is below 3.9 q, which fits. Element 0 comes last, since its S-box is still running.
  DEVICE_FN Fr sum() const { return unreduced_sum(unreduced_sum(state[1], state[2]), state[0]); }

  // A linear layer is finished by the next round, which adds its constants in the same sums.
  DEVICE_FN void permute() {
    const Fr* constant = ROUND_CONSTANTS;
    ROLLED for (int round = 0; round < 8; round++) {
      Fr all = sum();
      if (round == 4) {
        UNROLL for (int i = 1; i < 3; i++) state[i] = reduced_sum(state[i], all);
        ROLLED for (int left = 56;;) {
          state[0] = sbox(reduced_sum(state[0], all, *constant++));
          all = sum();
          if (--left == 0) break;
          state[1] = reduced_sum(state[1], all);
          state[2] = reduced_sum(state[2], state[2], all);
        }
        state[2] = reduced_sum(state[2], state[2]);
      }
      // The state rotates three times past one S-box, so that its code stands here once.
      ROLLED for (int turn = 0; turn < 3; turn++) {
        const Fr done = sbox(reduced_sum(state[0], all, *constant++));
        state[0] = state[1];
        state[1] = state[2];
        state[2] = done;
      }
    }
    const Fr all = sum();
    UNROLL for (Fr& element : state) element = reduced_sum(element, all);
  }

  DEVICE_FN void set_capacity(int, Fr value) { state[2] = reduced_sum(value); }

  // Takes three words, reduced, as the digits of one element.
  DEVICE_FN static Fr pack_words(const BF* words) {
    Fr plain = {};
    UNROLL for (int i = 0; i < 3; i++) {
      const u64 word = canonical(words[i]).word;
      plain.limbs[2 * i] = low(word);
      plain.limbs[2 * i + 1] = high(word);
    }
    return to_montgomery(plain);
  }

  // Absorbs `length` > 0 words, and zeros up to a multiple of BLOCK_WORDS. read(block, n) puts the
  // next n words into a block of zeros.
  template <class Read>
  DEVICE_FN void absorb(u64 length, Read read) {
    ROLLED for (;; length -= BLOCK_WORDS) {
      BF block[BLOCK_WORDS] = {};
      read(block, (int)min(length, (u64)BLOCK_WORDS));
      state[0] = pack_words(block);
      state[1] = pack_words(block + 3);
      permute();
      if (length <= BLOCK_WORDS) return;
    }
  }

  template <class Read>
  DEVICE_FN void absorb_elements(Read read) {
    read(state, 2);
    UNROLL for (int i = 0; i < 2; i++) state[i] = reduced_sum(state[i]);
    permute();
  }

  DEVICE_FN Fr digest(int) const { return canonical(state[0]); }
  DEVICE_FN Fr capacity(int) const { return canonical(state[2]); }
};

}  // namespace bn254
