// One radix-16 Cooley-Tukey round of the NTT, in the registers of one thread: 16 cells are each
// multiplied by a twiddle, and then go through transforms of size 16, 8, 4 or 2.
#pragma once

#include "ntt/cells.cuh"

namespace ntt {

// A flow is the direction of a transform, and which of its sides is in bit-reversed order.
template <bool INVERSE_, bool REVERSED_INPUT_>
struct Flow {
  static constexpr bool INVERSE = INVERSE_, REVERSED_INPUT = REVERSED_INPUT_;
};

// Says which of the 16 cells have a twiddle other than 1.
enum class Twiddled { NONE, ALL_BUT_FIRST, ALL };

// Transforms each run of 2^BITS products values[i] * twiddles[i], from natural to bit-reversed
// order or back, and calls store(position, result). Twiddles must be canonical. A value without one
// must come from a round, a product or admit().
template <class Flow, int BITS, Twiddled TWIDDLED, class Twiddle, class Store>
DEVICE_FN void round(const Cell (&values)[16], const Twiddle (&twiddles)[16], Store store) {
  UNROLL for (int run = 0; run < 16; run += 1 << BITS) {
    auto input = [&](int j) {
      const int i = run + (Flow::REVERSED_INPUT ? reverse_digit(j, BITS) : j);
      const bool is_twiddled = TWIDDLED == Twiddled::ALL || (TWIDDLED != Twiddled::NONE && i > 0);
      return is_twiddled ? lazy_product(values[i], twiddles[i]) : widen(values[i]);
    };
    dft<Flow::INVERSE, BITS>(input, [&](int k, Sum result) {
      store(run + (Flow::REVERSED_INPUT ? k : reverse_digit(k, BITS)), result);
    });
  }
}

// Runs a round of 0 to 4 `bits` if VARIABLE, and otherwise of 4. One kernel so serves all the
// sizes below a tile.
template <class Flow, bool VARIABLE, Twiddled TWIDDLED, class Twiddle, class Store>
DEVICE_FN void round_of(int bits, const Cell (&values)[16], const Twiddle (&twiddles)[16],
                        Store store) {
  if constexpr (VARIABLE) {
    if (bits <= 0) return round<Flow, 0, TWIDDLED>(values, twiddles, store);
    if (bits == 1) return round<Flow, 1, TWIDDLED>(values, twiddles, store);
    if (bits == 2) return round<Flow, 2, TWIDDLED>(values, twiddles, store);
    if (bits == 3) return round<Flow, 3, TWIDDLED>(values, twiddles, store);
  }
  round<Flow, 4, TWIDDLED>(values, twiddles, store);
}

// values[2 j] and values[2 j + 1] come from the 16-byte aligned pairs[j * STEP].
template <int STEP, class T>
DEVICE_FN void load_pairs(T (&values)[16], const T* pairs) {
  UNROLL for (int j = 0; j < 8; j++) {
    const ulonglong2 pair = *(const ulonglong2*)(pairs + j * STEP);
    values[2 * j].word = pair.x;
    values[2 * j + 1].word = pair.y;
  }
}

// Stores to 16 consecutive cells, which are 16-byte aligned.
DEVICE_FN void store_pairs(Cell* line, const Cell (&values)[16]) {
  UNROLL for (int i = 0; i < 16; i += 2) {
    *(ulonglong2*)(line + i) = {values[i].word, values[i + 1].word};
  }
}

// Sets values[i] = load(i), and requests them in the order in which a round of 16 needs them.
template <class Flow, class Load>
DEVICE_FN void load_each(Cell (&values)[16], Load load) {
  UNROLL for (int n = 0; n < 16; n++) {
    const int j = n / 4 + n % 4 * 4, i = Flow::REVERSED_INPUT ? reverse_digit(j, 4) : j;
    values[i] = load(i);
  }
}

}  // namespace ntt
