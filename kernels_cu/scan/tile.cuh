// Moves a tile between global and shared memory, with coalesced accesses.
//
// A tile waits in shared memory for its look-back, and meanwhile loads nothing. The memory bus
// stays busy only if many tiles are resident, and registers could not hold that many.
//
// In shared memory an extension value is always a whole EF. In global memory it may be a VEF, whose
// coefficients lie `vef_rows` words apart. Other types ignore that argument.
#pragma once

#include "common/primitives.cuh"
#include "field/columns.cuh"
#include "scan/block_scan.cuh"

// A tile's `count` elements lie in runs of `length`, which start `stride` apart.
struct Extent {
  u32 count, length;
  u64 stride;

  DEVICE_FN bool is_dense() const { return count <= length || stride == length; }
  DEVICE_FN u64 offset(u32 i) const { return i / length * stride + i % length; }

  // Returns how many elements, from the first on, can move as aligned vectors of 16 bytes.
  template <class T, class Stored>
  DEVICE_FN u32 vectorizable(const Stored* start) const {
    return IS_SAME<T, Stored> && is_dense() && (u64)start % 16 == 0 ? count / 16 * 16 : 0;
  }

  // Calls visit(index in the tile, offset in global memory) for this thread's share.
  template <int THREADS, class Visit>
  DEVICE_FN void for_each_from(u32 first, Visit visit) const {
    if (is_dense()) {
      UNROLL_BY_4 for (u32 i = first + threadIdx.x; i < count; i += THREADS) visit(i, i);
    } else {
      UNROLL_BY_4 for (u32 i = first + threadIdx.x; i < count; i += THREADS) visit(i, offset(i));
    }
  }
};

// Fills the tile, and ends with a barrier.
template <int THREADS, class T, int SIZE, class In>
DEVICE_FN void load_tile(SharedArray<T, SIZE>& tile, const In* src, Extent extent,
                         u64 vef_rows = 0) {
  const u32 moved = extent.vectorizable<T>(src), vectors = moved * sizeof(T) / 16;
  for (u32 i = threadIdx.x; i < vectors; i += THREADS)
    start_copy<16>((uint4*)tile.bytes + i, (const uint4*)src + i);
  extent.for_each_from<THREADS>(moved, [&](u32 i, u64 offset) {
    if constexpr (IS_SAME<In, VEF>) {
      UNROLL for (int k = 0; k < DEGREE; k++) {
        start_copy<sizeof(BF)>(&tile[i][k], src + offset + k * vef_rows);
      }
    } else if constexpr (IS_SAME<T, In> && alignof(T) >= 4) {
      constexpr int UNIT = alignof(T) < 16 ? alignof(T) : 16;
      for (u32 byte = 0; byte < sizeof(T); byte += UNIT)
        start_copy<UNIT>((char*)&tile[i] + byte, (const char*)(src + offset) + byte);
    } else {
      tile[i] = (T)src[offset];
    }
  });
  finish_copies();
  __syncthreads();
}

// Starts with a barrier, and writes the tile out.
template <int THREADS, class T, int SIZE, class Out>
DEVICE_FN void store_tile(SharedArray<T, SIZE>& tile, Out* dst, Extent extent, u64 vef_rows) {
  __syncthreads();
  const u32 moved = extent.vectorizable<T>(dst), vectors = moved * sizeof(T) / 16;
  UNROLL_BY_4 for (u32 i = threadIdx.x; i < vectors; i += THREADS) {
    ((uint4*)dst)[i] = ((const uint4*)tile.bytes)[i];
  }
  extent.for_each_from<THREADS>(moved, [&](u32 i, u64 offset) {
    if constexpr (IS_SAME<Out, VEF>)
      columns(dst, vef_rows).set(offset, 0, tile[i]);
    else
      dst[offset] = (Out)tile[i];
  });
}
