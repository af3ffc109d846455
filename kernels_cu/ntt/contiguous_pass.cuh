// The contiguous pass is the three rounds on the lowest 12 bits of the index: a block transforms
// one tile of 4096 consecutive cells.
//
// Shared memory holds the tile as 256 lines of 16 cells. A thread's number is two of the three
// digits, and its registers run over the third:
//
//   round on digit 2: thread (digit 1, digit 0), with coalesced access to global memory
//   round on digit 1: thread (digit 2, digit 0)
//   round on digit 0: thread (digit 2, digit 1), which owns one line
//
// Only the exchange between the rounds on digits 2 and 1 leaves the warp. A transform smaller than
// a tile has fewer bits in its upper digits, and the rest of them number its columns.
#pragma once

#include "ntt/caching.cuh"
#include "ntt/tables.cuh"

namespace ntt {

// Two cells of padding keep 16-byte accesses to whole lines free of bank conflicts.
constexpr int LINE = 18;

struct __align__(16) SharedTile {
  Cell data[256 * LINE];
  Factor outer[256], inner[256];  // this tile's twiddles, times the shift and the scale
};

// Holds all that a tile is multiplied by.
struct TileFactors {
  const Twiddles* twiddles;
  u32 tile;  // its number in the segment
  const ShiftPowers* shift;
  const Weights* weights;
  Factor scale;  // the same for all its cells; includes a factor f for each finish()

  // Returns the twiddle between the lanes that this thread's line has.
  template <bool SHIFTED>
  DEVICE_FN Factor of_odd_lane() const {
    if (LANES == 1) return {};
    const Factor twiddle = twiddles->tiles[tile].inner[ODD_TWIDDLES + threadIdx.x];
    return SHIFTED ? twiddle * shift->top[ODD_SHIFT] : twiddle;
  }
};

// This kind of tile is one run of a column.
struct WholeTile {
  static constexpr bool IS_SMALL = false;
  static constexpr int log_n = TILE_BITS;
  Cell* start;
  Caching caching;

  // Its low bits tell whether all cells are aligned.
  DEVICE_FN u64 address_bits() const { return (u64)start; }
  DEVICE_FN Cell load(u32 base, u32 step, bool is_aligned) const {
    return caching.load(start + base + step, is_aligned);
  }
  DEVICE_FN void store(u32 base, u32 step, Cell value, bool is_aligned) const {
    caching.store(start + base + (u64)step, value, is_aligned);
  }
};

// This kind of tile gathers several whole columns. The last one may run out of them.
struct SmallColumns {
  static constexpr bool IS_SMALL = true;
  int log_n;
  BF* first_column;
  u64 gap;   // the elements between the end of a column and the next
  u32 size;  // the cells in the columns that exist

  DEVICE_FN u64 address_bits() const { return (u64)first_column | gap * sizeof(BF); }
  DEVICE_FN Cell* at(u32 place) const {
    return (Cell*)&first_column[place * LANES + (place >> log_n) * gap];
  }
  DEVICE_FN Cell load(u32 base, u32 step, bool is_aligned) const {
    if (base + step >= size) return {0};
    return is_aligned ? *at(base + step) : load_lanes(at(base + step));
  }
  DEVICE_FN void store(u32 base, u32 step, Cell value, bool is_aligned) const {
    if (base + step < size) Caching{KEEP, KEEP}.store(at(base + step), value, is_aligned);
  }
};

// Calls visit(place, step, shared cell) for this thread's share of its warp's 32 lines, in an
// order that is coalesced in global memory.
template <class Visit>
DEVICE_FN void for_warps_lines(SharedTile& shared, Visit visit) {
  const u32 place = threadIdx.x / 32 * 512 + threadIdx.x % 32;
  Cell* cell = shared.data + place / 16 * LINE + place % 16;
  UNROLL for (int i = 0; i < 16; i++) visit(place, 32 * i, cell[2 * i * LINE]);
}

// Goes from natural to bit-reversed order, with canonical results. This pass always comes last.
template <class Flow, bool SHIFTED, bool WEIGHTED, class Tile>
DEVICE_FN void contiguous_from_natural(Tile src, Tile dst, TileFactors factors,
                                       SharedTile& shared) {
  const u32 t = threadIdx.x, upper = t / 16, lower = t % 16;
  Cell values[16];
  Factor twiddles[16];
  Factor outer = factors.twiddles->tiles[factors.tile].outer[t];
  Factor inner = factors.twiddles->tiles[factors.tile].inner[t];
  by_alignment(src.address_bits(), [&](bool is_aligned) {
    load_each<Flow>(values, [&](int i) { return src.load(t, 256 * i, is_aligned); });
  });
  if (SHIFTED) {
    outer = outer * factors.shift->outer[t];
    inner = canonical(inner * factors.shift->inner[t / 32 * 2 + t % 2]);
  }
  shared.outer[t] = canonical(outer * factors.scale);
  shared.inner[t] = inner;
  __syncwarp();

  Cell* elements = shared.data + upper * LINE + lower;
  load_pairs<2>(twiddles, shared.outer + 16 * upper);
  round_of<Flow, Tile::IS_SMALL, Twiddled::ALL>(
      src.log_n - 8, values, twiddles, [&](int i, Sum y) { elements[i * 16 * LINE] = reduce(y); });
  load_pairs<512>(twiddles, factors.twiddles->middle + 2 * t);
  __syncthreads();

  elements = shared.data + upper * 16 * LINE + lower;
  load_each<Flow>(values, [&](int i) { return elements[i * LINE]; });
  round_of<Flow, Tile::IS_SMALL, Twiddled::ALL>(
      src.log_n - 4, values, twiddles, [&](int i, Sum y) { elements[i * LINE] = reduce(y); });
  __syncwarp();

  elements = shared.data + t * LINE;
  Cell results[16];
  const Factor of_odd_lane = factors.of_odd_lane<SHIFTED>();
  load_pairs<2>(values, elements);
  load_pairs<32>(twiddles, shared.inner + 2 * lower);
  round_of<Flow, Tile::IS_SMALL, Twiddled::ALL_BUT_FIRST>(
      src.log_n, values, twiddles, [&](int i, Sum y) { results[i] = finish<false>(y); });
  mix_lanes<Flow>(results, of_odd_lane, src.log_n);
  if (WEIGHTED) {
    Weight weights[16];
    load_pairs<512>(weights, factors.weights->places + 2 * t);
    UNROLL for (int i = 0; i < 16; i++) results[i] = canonical(results[i] * weights[i]);
  } else if (LANES > 1) {
    UNROLL for (int i = 0; i < 16; i++) results[i] = canonical(results[i]);
  }
  store_pairs(elements, results);
  __syncwarp();

  by_alignment(dst.address_bits(), [&](bool is_aligned) {
    for_warps_lines(
        shared, [&](u32 place, u32 step, Cell cell) { dst.store(place, step, cell, is_aligned); });
  });
}

// Goes from bit-reversed to natural order. This pass always comes first. Unless IS_ONLY says that
// it is the only one, its results are unreduced, and the strided pass applies their outer twiddles.
template <class Flow, bool SHIFTED, bool WEIGHTED, bool IS_ONLY, class Tile>
DEVICE_FN void contiguous_from_reversed(Tile src, Tile dst, TileFactors factors,
                                        SharedTile& shared) {
  const u32 t = threadIdx.x, upper = t / 16, lower = t % 16;
  Cell values[16];
  Factor twiddles[16];
  Factor inner = factors.twiddles->tiles[factors.tile].inner[t];
  const Factor of_odd_lane = factors.of_odd_lane<SHIFTED>();
  by_alignment(src.address_bits(), [&](bool is_aligned) {
    for_warps_lines(
        shared, [&](u32 place, u32 step, Cell& cell) { cell = src.load(place, step, is_aligned); });
  });
  if (SHIFTED) inner = inner * factors.shift->inner[t / 2 % 16];
  shared.inner[t] = canonical(inner * factors.scale);
  Weight weights[16];
  if (WEIGHTED) load_pairs<512>(weights, factors.weights->places + 2 * t);
  __syncthreads();  // every warp reads all of shared.inner

  Cell* elements = shared.data + t * LINE;
  Cell results[16];
  load_pairs<2>(values, elements);
  auto keep = [&](int i, Sum y) { results[i] = reduce(y); };
  if constexpr (LANES == 1) {  // the weights serve as the round's twiddles
    constexpr Twiddled FIRST = WEIGHTED ? Twiddled::ALL : Twiddled::NONE;
    round_of<Flow, Tile::IS_SMALL, FIRST>(src.log_n, values, weights, keep);
  } else {
    UNROLL for (int i = 0; i < 16; i++) {
      values[i] = WEIGHTED ? values[i] * weights[i] : admit(values[i]);
    }
    mix_lanes<Flow>(values, of_odd_lane, src.log_n);
    round_of<Flow, Tile::IS_SMALL, Twiddled::NONE>(src.log_n, values, twiddles, keep);
  }
  store_pairs(elements, results);
  __syncwarp();

  elements = shared.data + upper * 16 * LINE + lower;
  load_each<Flow>(values, [&](int i) { return elements[i * LINE]; });
  load_pairs<32>(twiddles, shared.inner + 2 * lower);
  round_of<Flow, Tile::IS_SMALL, Twiddled::ALL>(
      src.log_n - 4, values, twiddles, [&](int i, Sum y) { elements[i * LINE] = reduce(y); });
  load_pairs<512>(twiddles, factors.twiddles->middle + 2 * t);
  __syncthreads();

  elements = shared.data + upper * LINE + lower;
  load_each<Flow>(values, [&](int i) { return elements[i * 16 * LINE]; });
  round_of<Flow, Tile::IS_SMALL, Twiddled::ALL_BUT_FIRST>(
      src.log_n - 8, values, twiddles,
      [&](int i, Sum y) { results[i] = IS_ONLY ? finish<!SHIFTED>(y) : reduce(y); });
  const u32 first_power = 16 * upper;
  by_alignment(dst.address_bits(), [&](bool is_aligned) {
    UNROLL for (int i = 0; i < 16; i++) {
      if (IS_ONLY && SHIFTED)
        results[i] = canonical(results[i] * factors.shift->outer[first_power + i]);
      dst.store(t, 256 * i, results[i], is_aligned);
    }
  });
}

}  // namespace ntt
