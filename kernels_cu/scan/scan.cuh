// The single-pass scan behind all the scan kernels.
//
// A block takes one tile of up to THREADS * ITEMS elements into shared memory. Thread t owns the
// ITEMS elements from t * ITEMS on, in the direction of the scan; an odd ITEMS avoids bank
// conflicts. It walks them twice: for their total, and with its prefix for the results.
//
// A tile is either several whole segments, or a piece of one segment that looks back for the
// earlier pieces. Only the second kind uses the board. `out` may be `in`.
#pragma once

#include "scan/look_back.cuh"
#include "scan/tile.cuh"

// `count` segments of `length` > 0 elements, which start `stride` apart.
struct Segments {
  u64 count, length, stride;
};

struct TilePlace {
  u64 start;
  Extent extent;
  u32 ticket, predecessors;
  bool is_last;  // of its segment
};

template <u32 TILE>
DEVICE_FN TilePlace find_tile(Segments segments, bool reverse, Board* board) {
  if (segments.length <= TILE) {
    const u32 length = segments.length;
    const u64 most = TILE / length, first = blockIdx.x * most;
    const u32 count = min(most, segments.count - first) * length;
    return {first * segments.stride, {count, length, segments.stride}, 0, 0, true};
  }
  const u32 ticket = draw_ticket(&board->tickets), tiles = (segments.length + TILE - 1) / TILE;
  const u32 number = ticket % tiles;
  const u64 done = (u64)number * TILE, left = segments.length - done;
  const u32 count = min(left, (u64)TILE);
  const u64 start = ticket / tiles * segments.stride + (reverse ? left - count : done);
  return {start, {count, TILE, TILE}, ticket, number, left <= TILE};
}

// `init` comes first in each segment. An exclusive scan must have one.
template <class Op, int THREADS, int ITEMS, class In, class Out, class T>
DEVICE_FN void scan_tile(const In* in, Out* out, Segments segments, bool inclusive, bool reverse,
                         Maybe<T> init, Board* board) {
  __shared__ Room<T, THREADS * ITEMS> tile;
  const TilePlace place = find_tile<THREADS * ITEMS>(segments, reverse, board);
  load_tile<THREADS>(tile, in + place.start, place.extent);

  // Segments start at the multiples of `period`, but not at 0 if the tile has predecessors.
  const u32 count = place.extent.count, period = place.extent.length;
  const u32 first = threadIdx.x * ITEMS, end = min(first + ITEMS, count);
  const u32 first_head = place.predecessors ? period : (first + period - 1) / period * period;
  auto walk = [&](Maybe<T> carry, bool writes) {
    u32 index = reverse ? count - 1 - first : first, head = first_head;
    UNROLL_BY_4 for (u32 i = first; i < end; i++, index += reverse ? -1 : 1) {
      if (i == head) carry = init, head += period;
      const T before = carry.value, x = tile[index];
      carry = {carry.exists ? Op::combine(before, x) : x, true};
      if (writes) tile[index] = Op::finish(inclusive ? carry.value : before);
    }
    return carry.value;
  };

  const T total = walk({init.value, false}, false);
  const u32 last_head = (end - 1) / period * period;
  const u32 reach = first >= end         ? 0
                    : place.predecessors ? WHOLE_REACH
                                         : threadIdx.x - last_head / ITEMS;
  const Maybe<T> prefix = block_scan<Op, THREADS>(total, reach, [&](T of_tile) {
    return look_back<Op>(board, place.ticket, place.predecessors, place.is_last, of_tile);
  });
  walk(prefix, true);
  store_tile<THREADS>(tile, out + place.start, place.extent);
}
