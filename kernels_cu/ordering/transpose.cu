// dst[c, r] = src[r, c]. Each side holds BF, or extension values in either layout.
//
// A block moves a tile through shared memory, so that both sides' accesses are runs. The tile has
// 2^log_height rows of src, which the host fits to a matrix that is short or narrow.
#include "field/columns.cuh"

constexpr u32 THREADS = 256, LOG_TILE = 11, TILE = 1 << LOG_TILE;

template <class Src, class Dst>
__global__ void __launch_bounds__(THREADS)
    transpose(In<Src> src, u64 src_stride, Dst* dst, u64 dst_stride, u64 rows, u64 cols,
              u32 log_height) {
  __shared__ ValueOf<Src> tile[TILE + TILE / 32];  // padded against bank conflicts
  const u32 log_width = LOG_TILE - log_height, tiles_down = ((rows - 1) >> log_height) + 1;
  const u64 top = (u64)(blockIdx.x % tiles_down) << log_height;
  const u64 leftmost = (u64)(blockIdx.x / tiles_down) << log_width;
  auto slot = [&](u32 r, u32 c) -> auto& {
    const u32 place = c << log_height | r;
    return tile[place + place / 32];
  };

  UNROLL for (u32 k = 0; k < TILE; k += THREADS) {
    const u32 i = k + threadIdx.x, r = i % (1u << log_height), c = i >> log_height;
    // Past the edge the last element stands in, so that no load waits for a branch.
    slot(r, c) = columns(src, src_stride).get(min(top + r, rows - 1), min(leftmost + c, cols - 1));
  }
  __syncthreads();
  UNROLL for (u32 k = 0; k < TILE; k += THREADS) {
    const u32 i = k + threadIdx.x, r = i >> log_width, c = i % (1u << log_width);
    if (top + r < rows && leftmost + c < cols)
      columns(dst, dst_stride).set(leftmost + c, top + r, slot(r, c));
  }
}
