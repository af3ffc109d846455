// The NTT's arithmetic in Goldilocks, as cells.cuh lists it. Factors and weights must be canonical.
//
// The 16th root of unity is a power of two, so those transforms need only shifts and 96-bit sums.
// Bounds, in units of 2^64: inputs and reduced shifts lie in (-2, 1), and the first transforms of
// size 4 give at most 4. Shifts by 12 and 24 stay unreduced; only one by 12 is shifted again, at
// 3 * 2^12 + 1 where 1.5 * 2^14 is allowed. No output reaches 2^27 in size.
#pragma once

#include "field/goldilocks/lazy.cuh"

namespace ntt {

constexpr int LANE_BITS = 0, ROOT_BITS = 32;
typedef BF Cell, Factor, Weight;
typedef Int96 Sum;

DEVICE_FN Factor to_factor(BF x) { return x; }

template <class ValueOfLane>
DEVICE_FN Weight to_weight(ValueOfLane value) {
  return canonical(value(0));
}

DEVICE_FN Cell admit(Cell x) { return x; }

// The result is canonical at no cost.
template <bool CANONICAL>
DEVICE_FN Cell finish(Sum x) {
  return divide_by_f(x);
}

DEVICE_FN void butterfly(Int96& x, Int96& y) {
  const Int96 difference = x - y;
  x = x + y;
  y = difference;
}

// Holds the outputs of a transform of size 4, in natural order.
struct Four {
  Int96 y[4];
};

// Transforms four values with the root 2^48.
DEVICE_FN Four dft4(Int96 a, Int96 b, Int96 c, Int96 d) {
  butterfly(a, c);
  butterfly(b, d);
  d = shift_past_word<16>(d);
  butterfly(a, b);
  butterfly(c, d);
  return {{a, c, b, d}};
}

// dft4_after<N>(a, b, c, d) is dft4(a, b w, c w^2, d w^3) for w = 2^(12 N).
template <int N>
DEVICE_FN Four dft4_after(Int96 a, Int96 b, Int96 c, Int96 d) {
  if (N == 0) return dft4(a, b, c, d);
  if (N == 1) return dft4(a, b << 12, c << 24, shift_past_word<4>(d));
  if (N == 2) {
    // The factor 2^24 of b and d moves behind the first butterflies.
    c = shift_past_word<16>(c);
    d = shift_past_word<16>(d);
    butterfly(a, c);
    butterfly(b, d);
    b = b << 24;
    d = negated_shift_past_two_words<8>(d);
    butterfly(a, b);
    butterfly(c, d);
    return {{a, d, b, c}};
  }
  // 2^108 = -2^12. So c and d both come out negated, which swaps their sums and differences.
  b = shift_past_word<4>(b);
  c = negated_shift_past_two_words<8>(c);
  d = d << 12;
  butterfly(a, c);
  butterfly(b, d);
  b = shift_past_word<16>(b);
  butterfly(c, d);
  butterfly(a, b);
  return {{c, a, d, b}};
}

// Runs the transform of size 2^BITS with the root 2^(192 >> BITS). It reads input(j), and calls
// output(m, value) with values in (0, 2^29).
template <int BITS, class Input, class Output>
DEVICE_FN void dft_by_shifts(Input input, Output output) {
  // Input 0 is never shifted and reaches every output, so this makes them all positive.
  auto x = [&](int j) { return j ? input(j) : input(0) + multiple_of_p(1 << 28); };
  auto output_four = [&](int first, Four four) {
    UNROLL for (int m = 0; m < 4; m++) output(first + (m << BITS) / 4, four.y[m]);
  };
  if constexpr (BITS == 0) {
    output(0, x(0));
  } else if constexpr (BITS == 1) {
    Int96 a = x(0), b = x(1);
    butterfly(a, b);
    output(0, a);
    output(1, b);
  } else if constexpr (BITS == 2) {
    output_four(0, dft4(x(0), x(1), x(2), x(3)));
  } else if constexpr (BITS == 3) {
    Int96 s[4], d[4];
    UNROLL for (int j = 0; j < 4; j++) {
      s[j] = x(j);
      d[j] = x(j + 4);
      butterfly(s[j], d[j]);
    }
    output_four(0, dft4_after<0>(s[0], s[1], s[2], s[3]));
    output_four(1, dft4_after<2>(d[0], d[1], d[2], d[3]));
  } else {
    Four q[4];
    UNROLL for (int j = 0; j < 4; j++) q[j] = dft4(x(j), x(j + 4), x(j + 8), x(j + 12));
    output_four(0, dft4_after<0>(q[0].y[0], q[1].y[0], q[2].y[0], q[3].y[0]));
    output_four(2, dft4_after<2>(q[0].y[2], q[1].y[2], q[2].y[2], q[3].y[2]));
    output_four(1, dft4_after<1>(q[0].y[1], q[1].y[1], q[2].y[1], q[3].y[1]));
    output_four(3, dft4_after<3>(q[0].y[3], q[1].y[3], q[2].y[3], q[3].y[3]));
  }
}

// Runs the transform of size 2^BITS. It reads input(j), and calls output(frequency, value).
template <bool INVERSE, int BITS, class Input, class Output>
DEVICE_FN void dft(Input input, Output output) {
  // The field's 16th root is (2^12)^13, so output m has the frequency m / 13, or -m / 13.
  constexpr int FREQUENCY_STEP = INVERSE ? 11 : 5;
  dft_by_shifts<BITS>(input, [&](int m, Int96 y) { output(FREQUENCY_STEP * m % (1 << BITS), y); });
}

// There is only one lane.
template <class Flow>
DEVICE_FN void mix_lanes(Cell (&)[16], Factor, int) {}

}  // namespace ntt
