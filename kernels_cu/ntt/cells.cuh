// The NTT works on cells of 8 bytes. A cell is one Goldilocks element, or two neighbours of a
// 31-bit field, which are its lanes. So all fields have the same tiles, accesses and tables, and
// sizes and indexes in these files count cells.
//
// The two lanes hold the even and the odd coefficients of a(x) = e(x^2) + x o(x^2). The transforms
// of e and o have the same twiddles, and one more butterfly between the lanes joins them.
//
// A field's header defines the arithmetic:
//
//   LANE_BITS, ROOT_BITS   log2 of the lanes, and of the order of the largest root of unity
//   Cell, Factor, Weight   the data, what multiplies all its lanes, and what multiplies each by a
//                          value of its own; to_factor(x) and to_weight(value of lane) make them
//   *, canonical           for a cell and a factor or a weight, and for two factors
//   admit(cell)            a cell of any words, in the range that the rounds leave theirs in
//   Sum                    a cell inside a round, from widen(cell) or lazy_product(cell, factor)
//   dft                    a transform of up to 16 sums
//   mix_lanes              the butterflies between the lanes of 16 cells
//   reduce(sum)            a cell for the next round
//   finish<CANONICAL>(sum) a cell that is divided by f, which is 2^32 in Goldilocks and otherwise 1
#pragma once

#include "field/field.cuh"

namespace ntt {

// Does as reverse_bits at compile time, for up to 4 bits of a constant.
COMPILE_TIME_FN int reverse_digit(int k, int bits) {
  return ((k & 1) << 3 | (k & 2) << 1 | (k & 4) >> 1 | (k & 8) >> 3) >> (4 - bits);
}

}  // namespace ntt

#ifdef FIELD_ORDER
#include "ntt/small.cuh"
#else
#include "ntt/goldilocks.cuh"
#endif

namespace ntt {

constexpr int LANES = 1 << LANE_BITS;

}  // namespace ntt
