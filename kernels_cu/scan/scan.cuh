// The single-pass scan behind all the scan kernels.
//
// A block takes one tile of up to THREADS * ITEMS elements into shared memory. Thread t owns the
// ITEMS elements from t * ITEMS on, in the direction of the scan; an odd ITEMS avoids bank
// conflicts. It walks them twice: for their aggregate, and with its prefix for the results.
//
// A tile is either several whole segments, or a piece of one segment that looks back for the
// earlier pieces. Only the second kind uses the TileState. The output may be the input.
#pragma once

#include "scan/look_back.cuh"
#include "scan/tile.cuh"

// There are `count` segments of `length` > 0 elements, which start `stride` elements apart.
struct Segments {
  u64 count, length, stride;
};

// The input or the output of a scan. A VEF side has columns of `vef_rows` rows: either each segment
// is a column, or all segments lie in one column.
template <class T>
struct ScanSide {
  T* start;
  u64 vef_rows;

  // Returns the distance between segments in memory, where a VEF column takes DEGREE of words.
  DEVICE_FN u64 pitch(Segments segments) const {
    const bool are_columns = IS_SAME<const T, const VEF> && vef_rows == segments.stride;
    return are_columns ? DEGREE * segments.stride : segments.stride;
  }
};

// Where a tile lies on one side.
struct Span {
  u64 start;
  Extent extent;
};

struct TilePlace {
  Span in, out;
  u32 id, predecessors;
  bool is_last;  // tells that no piece of the same segment follows
};

template <u32 TILE>
DEVICE_FN TilePlace find_tile(Segments segments, u64 in_pitch, u64 out_pitch, bool reverse,
                              TileState* state) {
  if (segments.length <= TILE) {
    const u32 length = segments.length;
    const u64 per_tile = TILE / length, first = blockIdx.x * per_tile;
    const u32 count = min(per_tile, segments.count - first) * length;
    auto span = [&](u64 pitch) { return Span{first * pitch, {count, length, pitch}}; };
    return {span(in_pitch), span(out_pitch), 0, 0, true};
  }
  const u32 id = take_tile(&state->tile_counter), pieces = (segments.length + TILE - 1) / TILE;
  const u32 piece = id % pieces;
  const u64 done = (u64)piece * TILE, left = segments.length - done;
  const u32 count = min(left, (u64)TILE);
  auto span = [&](u64 pitch) {
    return Span{id / pieces * pitch + (reverse ? left - count : done), {count, TILE, TILE}};
  };
  return {span(in_pitch), span(out_pitch), id, piece, left <= TILE};
}

// Scans the block's tile. `init` comes first in each segment, and an exclusive scan must have one.
template <class Op, int THREADS, int ITEMS, class In, class Out, class T>
DEVICE_FN void scan_tile(ScanSide<const In> in, ScanSide<Out> out, Segments segments,
                         bool inclusive, bool reverse, Optional<T> init, TileState* state) {
  __shared__ SharedArray<T, THREADS * ITEMS> tile;
  const TilePlace place =
      find_tile<THREADS * ITEMS>(segments, in.pitch(segments), out.pitch(segments), reverse, state);
  load_tile<THREADS>(tile, in.start + place.in.start, place.in.extent, in.vef_rows);

  // Segments have their heads at the multiples of `period`, but not if the tile has predecessors.
  const u32 count = place.in.extent.count, period = place.in.extent.length;
  const u32 first = threadIdx.x * ITEMS, end = min(first + ITEMS, count);
  const u32 first_head = place.predecessors ? period : (first + period - 1) / period * period;
  auto walk = [&](Optional<T> carry, bool writes) {
    u32 index = reverse ? count - 1 - first : first, head = first_head;
    UNROLL_BY_4 for (u32 i = first; i < end; i++, index += reverse ? -1 : 1) {
      if (i == head) {
        carry = init;
        head += period;
      }
      const T before = carry.value, x = tile[index];
      carry = {carry.exists ? Op::combine(before, x) : x, true};
      if (writes) tile[index] = Op::finish(inclusive ? carry.value : before);
    }
    return carry.value;
  };

  const T aggregate = walk({init.value, false}, false);
  const u32 last_head = (end - 1) / period * period;
  const u32 reach = first >= end         ? 0
                    : place.predecessors ? UNLIMITED_REACH
                                         : threadIdx.x - last_head / ITEMS;
  const Optional<T> prefix = block_scan<Op, THREADS>(aggregate, reach, [&](T tile_aggregate) {
    return look_back<Op>(state, place.id, place.predecessors, place.is_last, tile_aggregate);
  });
  walk(prefix, true);
  // Whole elements lie alike on both sides. Saying so saves the registers of a second span.
  const Span written = IS_SAME<In, VEF> || IS_SAME<Out, VEF> ? place.out : place.in;
  store_tile<THREADS>(tile, out.start + written.start, written.extent, out.vef_rows);
}
