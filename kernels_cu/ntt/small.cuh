// The NTT's arithmetic in a 31-bit field, as cells.cuh lists it. Values stay plain.
//
// A word has room for one addition, so sums and products lie below 2 p, and a butterfly first
// lowers both its inputs below p. Products are Shoup's, which take any word and have one high
// multiplication where Montgomery's have two. A butterfly with a twiddle is 7 instructions.
#pragma once

#include "field/small/constants.cuh"
#include "field/small/montgomery.cuh"

namespace ntt {

constexpr int LANE_BITS = 1;

struct Cell {
  u64 word;
};

// The low half is a value w below p, and the high half is w 2^32 / p, rounded down.
struct Factor {
  u64 word;
};

// The halves are in Montgomery form. As factors they would take twice the room in L1.
struct Weight {
  u64 word;
};

struct Sum {
  u32 even, odd;
};

// w 2^32 = quotient * p + montgomery, which gives both halves from the Montgomery form.
COMPILE_TIME_FN Factor factor_from_montgomery(u32 montgomery) {
  const u64 quotient = montgomery * -P_INVERSE;
  return {quotient << 32 | (quotient * P + montgomery) >> 32};
}

// Returns x w below 2 p, for any x: the quotient's estimate is short by less than 2.
DEVICE_FN u32 shoup_product(u32 x, Factor w) {
  return x * low(w.word) + __umulhi(x, high(w.word)) * -P;
}

DEVICE_FN Factor to_factor(BF x) {
  constexpr Factor R = factor_from_montgomery(to_montgomery(to_montgomery(1)));
  return factor_from_montgomery(lowered(shoup_product(x.word, R)));
}

template <class ValueOfLane>
DEVICE_FN Weight to_weight(ValueOfLane value) {
  return {join(to_montgomery(value(0).word), to_montgomery(value(1).word))};
}

DEVICE_FN Factor operator*(Factor a, Factor b) {
  return factor_from_montgomery(lowered(shoup_product(high(a.word) * -P, b)));
}
DEVICE_FN Factor canonical(Factor x) { return x; }

DEVICE_FN Sum widen(Cell x) { return {low(x.word), high(x.word)}; }
DEVICE_FN Cell reduce(Sum x) { return {join(x.even, x.odd)}; }

// Takes lanes below 2 p, as all are that a round or a product has made.
DEVICE_FN Cell canonical(Cell x) { return {join(lowered(low(x.word)), lowered(high(x.word)))}; }
DEVICE_FN Cell admit(Cell x) { return canonical(x); }

template <bool CANONICAL>
DEVICE_FN Cell finish(Sum x) {
  return CANONICAL ? canonical(reduce(x)) : reduce(x);
}

DEVICE_FN Sum lazy_product(Cell x, Factor w) {
  return {shoup_product(low(x.word), w), shoup_product(high(x.word), w)};
}
DEVICE_FN Cell operator*(Cell x, Factor w) { return reduce(lazy_product(x, w)); }

DEVICE_FN Cell operator*(Cell x, Weight w) {
  // Both terms of the sum are below 2^32 p.
  auto product = [](u32 a, u32 b) {
    const u64 wide = mul_wide(a, b);
    return high(mul_add(low(wide) * -P_INVERSE, P, wide));
  };
  return {join(product(low(x.word), low(w.word)), product(high(x.word), high(w.word)))};
}

DEVICE_FN void butterfly(u32& x, u32& y) {
  const u32 a = lowered(x), b = lowered(y);
  x = a + b;
  y = a - b + P;
}

COMPILE_TIME_FN int trailing_zeros(u32 x) { return x & 1 ? 0 : 1 + trailing_zeros(x / 2); }
constexpr int ROOT_BITS = trailing_zeros(P - 1);

// A layer of butterflies multiplies the upper half of its block b by of_block[b], whatever the
// number of blocks. These are the powers of the 32nd root, in bit-reversed order.
struct Roots {
  Factor of_block[16];
};

COMPILE_TIME_FN Roots make_roots(bool inverse) {
  const u32 root = constants::power_of(FIELD_GENERATOR, (P - 1) / 32 * (inverse ? 31 : 1));
  Roots roots = {};
  for (int b = 0; b < 16; b++) {
    const u32 value = constants::power_of(root, reverse_digit(b, 4));
    roots.of_block[b] = factor_from_montgomery(to_montgomery(value));
  }
  return roots;
}

// Runs the transform of size 2^BITS. It reads input(j), and calls output(frequency, value).
template <bool INVERSE, int BITS, class Input, class Output>
DEVICE_FN void dft(Input input, Output output) {
  constexpr Roots ROOTS = make_roots(INVERSE);
  constexpr int SIZE = 1 << BITS;
  Sum x[SIZE];
  UNROLL for (int j = 0; j < SIZE; j++) x[j] = input(j);
  UNROLL for (int layer = 0; layer < BITS; layer++) {
    UNROLL for (int pair = 0; pair < SIZE / 2; pair++) {
      const int half = SIZE / 2 >> layer, block = pair / half, i = pair + block * half;
      if (block) x[i + half] = lazy_product(reduce(x[i + half]), ROOTS.of_block[block]);
      butterfly(x[i].even, x[i + half].even);
      butterfly(x[i].odd, x[i + half].odd);
    }
  }
  UNROLL for (int i = 0; i < SIZE; i++) output(reverse_digit(i, BITS), x[i]);
}

// Runs the butterflies between the lanes of one line, which holds runs of 2^bits cells or is part
// of one. They come last with natural input, and otherwise first. The twiddle of a cell is that of
// the line, times a root for its place in the run. Takes and returns lanes below 2 p.
template <class Flow>
DEVICE_FN void mix_lanes(Cell (&line)[16], Factor of_line, int bits) {
  constexpr Roots ROOTS = make_roots(Flow::INVERSE);
  UNROLL for (int i = 0; i < 16; i++) {
    Factor root = ROOTS.of_block[i];
    UNROLL for (int b = 3; b >= 0; b--) {
      if (bits <= b) root = ROOTS.of_block[i % (1 << b)];
    }
    Sum x = widen(line[i]);
    if (Flow::REVERSED_INPUT) butterfly(x.even, x.odd);
    x.odd = shoup_product(i ? shoup_product(x.odd, root) : x.odd, of_line);
    if (!Flow::REVERSED_INPUT) butterfly(x.even, x.odd);
    line[i] = reduce(x);
  }
}

}  // namespace ntt
