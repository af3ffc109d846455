// The strided pass is one or two rounds on the top BITS bits of a segment's index. Seen as 2^BITS
// rows, the segment is transformed down each of its columns, and a block takes 4096 >> BITS
// adjacent ones. That is at least one 128-byte line of each row.
//
// Up to 4 bits are one round, without shared memory: a thread holds whole columns.
// More are two rounds, the short one on the top digit:
//
//   round on the top digit: thread (low digit, column)
//   round on the low digit: thread (top digit, column)
//
// Where the top digit has fewer than 4 bits, the rest of it chooses among groups of columns.
#pragma once

#include "ntt/contiguous_pass.cuh"

namespace ntt {

template <int BITS>
struct Rows {
  static constexpr bool HAS_LOW_DIGIT = BITS > 4;
  static constexpr int TOP_BITS = HAS_LOW_DIGIT ? BITS - 4 : BITS, TOP_MASK = (1 << TOP_BITS) - 1;
  static constexpr int GROUP = HAS_LOW_DIGIT ? 16 : THREADS;  // columns
  u64 stride;

  // These give the offsets of a cell's parts in the block's piece of the segment. They add up.
  DEVICE_FN u32 first_column(u32 top) const { return (top >> TOP_BITS) * GROUP; }
  DEVICE_FN u64 of_top(u32 top) const {
    return ((top & TOP_MASK) << (BITS - TOP_BITS)) * stride + first_column(top);
  }
  DEVICE_FN u64 of_low(u32 digit) const { return digit * stride; }
  // Returns where a thread's cells start in the round on the top digit.
  DEVICE_FN u64 of_thread() const { return of_low(threadIdx.x / GROUP) + threadIdx.x % GROUP; }
};

// Returns the factors of the 16 threads of this half warp, by way of 256 in shared memory.
DEVICE_FN const Factor* share_in_half_warp(Factor* slots, Factor own) {
  slots[threadIdx.x] = own;
  __syncwarp();
  return slots + threadIdx.x / 16 * 16;
}

// Goes from natural order to bit-reversed rows, with unreduced results.
template <class Flow, int BITS, bool SHIFTED>
DEVICE_FN void strided_from_natural(const Cell* src, Cell* dst, u64 row_stride, TileFactors factors,
                                    Caching caching, SharedTile& shared) {
  const Rows<BITS> rows = {row_stride};
  const u32 t = threadIdx.x, upper = t / 16, lower = t % 16;
  constexpr Twiddled FIRST = SHIFTED ? Twiddled::ALL_BUT_FIRST : Twiddled::NONE;
  Cell values[16];
  Factor twiddles[16];
  // These twiddles come through shared memory, after the data. Otherwise they take the registers
  // of half the data, which then has to wait for a second trip to memory.
  auto load_values_and_twiddles = [&] {
    const Factor top = SHIFTED ? factors.shift->top[lower] : Factor{0};
    caching.load_all<Flow>(values, [&](int i) { return src + rows.of_top(i); });
    if (SHIFTED) load_pairs<2>(twiddles, share_in_half_warp(shared.outer, top));
    UNROLL for (int i = 0; i < (SHIFTED ? 1 : 16); i++) values[i] = admit(values[i]);
  };
  src += factors.tile * (TILE >> BITS) + rows.of_thread();
  dst += factors.tile * (TILE >> BITS);

  if constexpr (!rows.HAS_LOW_DIGIT) {
    load_values_and_twiddles();
    auto address = [&](int i) { return dst + t + rows.of_top(i); };
    Results results(caching, address);
    round<Flow, BITS, FIRST>(values, twiddles, [&](int i, Sum y) { results.put(i, reduce(y)); });
    results.finish();
  } else {
    const Factor between = factors.twiddles->between_rows[16 * (upper & rows.TOP_MASK) + lower];
    load_values_and_twiddles();
    shared.inner[t] = SHIFTED ? canonical(between * factors.shift->row[lower]) : between;
    round<Flow, rows.TOP_BITS, FIRST>(values, twiddles,
                                      [&](int i, Sum y) { shared.data[256 * i + t] = reduce(y); });
    __syncthreads();

    load_each<Flow>(values, [&](int i) { return shared.data[256 * upper + 16 * i + lower]; });
    load_pairs<2>(twiddles, shared.inner + 16 * upper);
    dst += rows.of_top(upper) + lower;
    Cell results[16];
    round<Flow, 4, Twiddled::ALL_BUT_FIRST>(values, twiddles,
                                            [&](int i, Sum y) { results[i] = reduce(y); });
    // One branch serves all the stores, since the choice may be made at run time. Two rounds never
    // hold their output.
    if (!is_cell_aligned((u64)dst)) {
      UNROLL for (int i = 0; i < 16; i++) store_lanes(dst + rows.of_low(i), results[i]);
    } else if (caching.output == KEEP) {
      UNROLL for (int i = 0; i < 16; i++) dst[rows.of_low(i)] = results[i];
    } else {
      UNROLL for (int i = 0; i < 16; i++) __stcs(&dst[rows.of_low(i)].word, results[i].word);
    }
  }
}

// Goes from bit-reversed rows to natural order, with results that are divided by f, and canonical
// if it IS_LAST. If it FOLLOWS_TILES, the rows are the tiles of the contiguous pass, and it applies
// their outer twiddles.
template <class Flow, int BITS, bool SHIFTED, bool FOLLOWS_TILES, bool IS_LAST>
DEVICE_FN void strided_from_reversed(Cell* data, u64 row_stride, TileFactors factors,
                                     Caching caching, SharedTile& shared) {
  const Rows<BITS> rows = {row_stride};
  const u32 t = threadIdx.x, upper = t / 16, lower = t % 16;
  const u32 first_column = factors.tile * (TILE >> BITS);
  data += first_column;

  // Each half warp works on one line of 16 columns, or on several, and needs 16 outer twiddles.
  Cell values[16];
  Factor twiddles[16], outer;
  if (FOLLOWS_TILES) {
    const u32 top = rows.HAS_LOW_DIGIT ? upper : lower, row = top & rows.TOP_MASK;
    const u32 line =
        (first_column + rows.first_column(top)) / 16 + (rows.HAS_LOW_DIGIT ? 0 : upper);
    outer = factors.twiddles->tiles[line].outer[rows.HAS_LOW_DIGIT ? 16 * row + lower : row];
    if (SHIFTED) outer = canonical(outer * factors.shift->outer[line % 16 * 16 + line / 16]);
  }
  auto load_outer_twiddles = [&] {
    if (FOLLOWS_TILES) load_pairs<2>(twiddles, share_in_half_warp(shared.outer, outer));
  };
  constexpr Twiddled FIRST = FOLLOWS_TILES ? Twiddled::ALL : Twiddled::NONE;

  Cell* elements = data + rows.of_thread();
  auto address = [&](int i) { return elements + rows.of_top(i); };
  const Factor* last_factors = factors.shift->top;
  auto result = [&](int i, Sum y) {
    if (!SHIFTED || !(i & rows.TOP_MASK)) return finish<IS_LAST>(y);
    const Cell product = finish<false>(y) * last_factors[i];
    return IS_LAST ? canonical(product) : product;
  };
  if constexpr (!rows.HAS_LOW_DIGIT) {
    caching.load_all<Flow>(values, address);
    // From global memory, each of these would be waited for in turn.
    if (SHIFTED) last_factors = share_in_half_warp(shared.inner, last_factors[lower]);
    load_outer_twiddles();
    Results results(caching, address);
    round<Flow, BITS, FIRST>(values, twiddles, [&](int i, Sum y) { results.put(i, result(i, y)); });
    results.finish();
  } else {
    const Factor between = factors.twiddles->between_rows[16 * upper + (lower & rows.TOP_MASK)];
    const Cell* src = data + rows.of_top(upper) + lower;
    caching.load_all<Flow>(values, [&](int i) { return src + rows.of_low(i); });
    shared.inner[t] = SHIFTED ? canonical(between * factors.shift->row[upper]) : between;
    load_outer_twiddles();
    round<Flow, 4, FIRST>(values, twiddles, [&](int i, Sum y) {
      shared.data[256 * upper + 16 * i + lower] = reduce(y);
    });
    __syncthreads();

    load_each<Flow>(values, [&](int i) { return shared.data[256 * i + t]; });
    load_pairs<2>(twiddles, shared.inner + 16 * upper);
    constexpr Twiddled SECOND = SHIFTED ? Twiddled::ALL : Twiddled::ALL_BUT_FIRST;
    Results results(caching, address);
    round<Flow, Rows<BITS>::TOP_BITS, SECOND>(values, twiddles,
                                              [&](int i, Sum y) { results.put(i, result(i, y)); });
    results.finish();
  }
}

}  // namespace ntt
