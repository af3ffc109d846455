// The contiguous pass is the three rounds on the lowest 12 bits of the index: a block transforms
// one tile of 4096 consecutive elements.
//
// Shared memory holds the tile as 256 lines of 16 elements. A thread's number is two of the three
// digits, and its registers run over the third:
//
//   round on digit 2: thread (digit 1, digit 0), with coalesced access to global memory
//   round on digit 1: thread (digit 2, digit 0)
//   round on digit 0: thread (digit 2, digit 1), which owns one line
//
// Only the exchange between the rounds on digits 2 and 1 leaves the warp. A transform smaller than
// a tile has fewer bits in its upper digits, and the rest of them number its columns.
#pragma once

#include "ntt/round.cuh"
#include "ntt/tables.cuh"

namespace ntt {

// Two words of padding keep 16-byte accesses to whole lines free of bank conflicts.
constexpr int LINE = 18;

struct __align__(16) SharedTile {
  BF data[256 * LINE];
  BF outer[256], inner[256];  // this tile's twiddles, with the shift and the scale multiplied in
};

// Says what a pass leaves in L2. Lines that nothing will read soon are the first to be evicted, so
// that they do not push out unfinished tiles.
struct Caching {
  bool keeps_input, keeps_output;

  DEVICE_FN BF load(const BF* address) const {
    return keeps_input ? load_past_l1(address) : BF{__ldcs(&address->word)};
  }
  DEVICE_FN void store(BF* address, BF value) const {
    if (keeps_output)
      *address = value;
    else
      store_evict_first(address, value);
  }
};

// Holds all that a tile is multiplied by.
struct TileFactors {
  const Twiddles* twiddles;
  u32 tile;  // its number in the segment
  const ShiftPowers* shift;
  const Weights* weights;
  BF scale;  // the same for all its elements; includes a factor f for each divide_by_f
};

// This kind of tile is one run of a column.
struct WholeTile {
  static constexpr bool IS_SMALL = false;
  static constexpr int log_n = TILE_BITS;
  BF* start;
  Caching caching;

  DEVICE_FN BF load(u32 base, u32 step) const { return caching.load(start + base + step); }
  DEVICE_FN void store(u32 base, u32 step, BF value) const {
    caching.store(start + base + (u64)step, value);
  }
};

// This kind of tile gathers several whole columns. The last one may run out of them.
struct SmallColumns {
  static constexpr bool IS_SMALL = true;
  int log_n;
  BF* first_column;
  u64 gap;   // between the end of a column and the next
  u32 size;  // the elements in the columns that exist

  DEVICE_FN BF& at(u32 place) const { return first_column[place + (place >> log_n) * gap]; }
  DEVICE_FN BF load(u32 base, u32 step) const {
    return base + step < size ? at(base + step) : BF{0};
  }
  DEVICE_FN void store(u32 base, u32 step, BF value) const {
    if (base + step < size) at(base + step) = value;
  }
};

// Calls visit(place, step, shared word) for this thread's share of its warp's 32 lines, in an
// order that is coalesced in global memory.
template <class Visit>
DEVICE_FN void for_warps_lines(SharedTile& shared, Visit visit) {
  const u32 place = threadIdx.x / 32 * 512 + threadIdx.x % 32;
  BF* word = shared.data + place / 16 * LINE + place % 16;
  UNROLL for (int i = 0; i < 16; i++) visit(place, 32 * i, word[2 * i * LINE]);
}

// Goes from natural to bit-reversed order, with canonical results. This pass always comes last.
template <class Flow, bool SHIFTED, bool WEIGHTED, class Tile>
DEVICE_FN void contiguous_from_natural(Tile src, Tile dst, TileFactors factors,
                                       SharedTile& shared) {
  const u32 t = threadIdx.x, upper = t / 16, lower = t % 16;
  BF values[16], twiddles[16];
  BF outer = factors.twiddles->tiles[factors.tile].outer[t];
  BF inner = factors.twiddles->tiles[factors.tile].inner[t];
  load_each<Flow>(values, [&](int i) { return src.load(t, 256 * i); });
  if (SHIFTED) {
    outer = outer * factors.shift->outer[t];
    inner = canonical(inner * factors.shift->inner[t / 32 * 2 + t % 2]);
  }
  shared.outer[t] = canonical(outer * factors.scale);
  shared.inner[t] = inner;
  __syncwarp();

  BF* elements = shared.data + upper * LINE + lower;
  load_pairs<2>(twiddles, shared.outer + 16 * upper);
  round_of<Flow, Tile::IS_SMALL, Twiddled::ALL>(
      src.log_n - 8, values, twiddles,
      [&](int i, Int96 y) { elements[i * 16 * LINE] = reduce(y); });
  load_pairs<512>(twiddles, factors.twiddles->middle + 2 * t);
  __syncthreads();

  elements = shared.data + upper * 16 * LINE + lower;
  load_each<Flow>(values, [&](int i) { return elements[i * LINE]; });
  round_of<Flow, Tile::IS_SMALL, Twiddled::ALL>(
      src.log_n - 4, values, twiddles, [&](int i, Int96 y) { elements[i * LINE] = reduce(y); });
  __syncwarp();

  elements = shared.data + t * LINE;
  BF results[16];
  load_pairs<2>(values, elements);
  load_pairs<32>(twiddles, shared.inner + 2 * lower);
  round_of<Flow, Tile::IS_SMALL, Twiddled::ALL_BUT_FIRST>(
      src.log_n, values, twiddles, [&](int i, Int96 y) { results[i] = divide_by_f(y); });
  if (WEIGHTED) {
    load_pairs<512>(twiddles, factors.weights->places + 2 * t);
    UNROLL for (int i = 0; i < 16; i++) results[i] = canonical(results[i] * twiddles[i]);
  }
  store_pairs(elements, results);
  __syncwarp();

  for_warps_lines(shared, [&](u32 place, u32 step, BF word) { dst.store(place, step, word); });
}

// Goes from bit-reversed to natural order. This pass always comes first. Unless IS_ONLY says that
// it is the only one, its results are unreduced, and the strided pass applies their outer twiddles.
template <class Flow, bool SHIFTED, bool WEIGHTED, bool IS_ONLY, class Tile>
DEVICE_FN void contiguous_from_reversed(Tile src, Tile dst, TileFactors factors,
                                        SharedTile& shared) {
  const u32 t = threadIdx.x, upper = t / 16, lower = t % 16;
  BF values[16], twiddles[16];
  BF inner = factors.twiddles->tiles[factors.tile].inner[t];
  for_warps_lines(shared, [&](u32 place, u32 step, BF& word) { word = src.load(place, step); });
  if (SHIFTED) inner = inner * factors.shift->inner[t / 2 % 16];
  shared.inner[t] = canonical(inner * factors.scale);
  if (WEIGHTED) load_pairs<512>(twiddles, factors.weights->places + 2 * t);
  __syncthreads();  // every warp reads all of shared.inner

  BF* elements = shared.data + t * LINE;
  BF results[16];
  load_pairs<2>(values, elements);
  round_of<Flow, Tile::IS_SMALL, WEIGHTED ? Twiddled::ALL : Twiddled::NONE>(
      src.log_n, values, twiddles, [&](int i, Int96 y) { results[i] = reduce(y); });
  store_pairs(elements, results);
  __syncwarp();

  elements = shared.data + upper * 16 * LINE + lower;
  load_each<Flow>(values, [&](int i) { return elements[i * LINE]; });
  load_pairs<32>(twiddles, shared.inner + 2 * lower);
  round_of<Flow, Tile::IS_SMALL, Twiddled::ALL>(
      src.log_n - 4, values, twiddles, [&](int i, Int96 y) { elements[i * LINE] = reduce(y); });
  load_pairs<512>(twiddles, factors.twiddles->middle + 2 * t);
  __syncthreads();

  elements = shared.data + upper * LINE + lower;
  load_each<Flow>(values, [&](int i) { return elements[i * 16 * LINE]; });
  round_of<Flow, Tile::IS_SMALL, Twiddled::ALL_BUT_FIRST>(
      src.log_n - 8, values, twiddles,
      [&](int i, Int96 y) { results[i] = IS_ONLY ? divide_by_f(y) : reduce(y); });
  UNROLL for (int i = 0; i < 16; i++) {
    if (IS_ONLY && SHIFTED)
      results[i] = canonical(results[i] * factors.shift->outer[16 * upper + i]);
    dst.store(t, 256 * i, results[i]);
  }
}

}  // namespace ntt
