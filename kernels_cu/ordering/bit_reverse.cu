// dst[r, c] = src[rev(r), c], on columns of 2^log_rows elements, which are words, EF or Fr. src may
// be dst: whoever writes an element has read it first, together with its mirror image.
#include "bn254/field.cuh"
#include "field/field.cuh"

constexpr u32 THREADS = 256, SQUARE = 32 * 32;

// Each element has a thread.
template <class T>
__global__ void bit_reverse_short(const T* src, u64 src_stride, T* dst, u64 dst_stride,
                                  u32 log_rows, u64 columns) {
  const u64 column = thread_number() >> log_rows;
  const u32 row = thread_number() - (column << log_rows), mirror = reverse_bits(row, log_rows);
  if (column >= columns || row > mirror) return;
  src += column * src_stride;
  dst += column * dst_stride;
  const T at_row = src[row], at_mirror = src[mirror];
  dst[row] = at_mirror;
  dst[mirror] = at_row;
}

// A column has at least SQUARE rows, and a block for each SQUARE of them.
//
// Cut a row's number into (5 bits, middle, 5 bits). The 32 x 32 elements with one middle go,
// transposed, to those with the reversed middle. The block of the lower middle swaps the two
// squares through shared memory, so that all accesses are runs of 32 elements.
template <class T>
__global__ void __launch_bounds__(THREADS)
    bit_reverse_long(const T* src, u64 src_stride, T* dst, u64 dst_stride, u32 log_rows,
                     u64 columns) {
  __shared__ T squares[2][32][33];  // padded against bank conflicts
  const u32 middle_bits = log_rows - 10, column = blockIdx.x >> middle_bits;
  const u32 middle = blockIdx.x - (column << middle_bits);
  const u32 middles[2] = {middle, reverse_bits(middle, middle_bits)};
  if (middles[0] > middles[1]) return;
  const u32 x = threadIdx.x % 32, first_y = threadIdx.x / 32;
  auto row = [&](int side, u32 y) { return ((u64)y << (log_rows - 5)) + 32 * middles[side] + x; };
  src += column * src_stride;
  dst += column * dst_stride;

  T loaded[2][4];
  UNROLL for (int i = 0; i < 8; i++) loaded[i / 4][i % 4] = src[row(i / 4, first_y + i % 4 * 8)];
  UNROLL for (int i = 0; i < 8; i++) {
    squares[i / 4][reverse_bits(first_y + i % 4 * 8, 5)][x] = loaded[i / 4][i % 4];
  }
  __syncthreads();
  UNROLL for (int i = 0; i < 8; i++) {
    const u32 side = i / 4, y = first_y + i % 4 * 8;
    dst[row(side, y)] = squares[1 - side][x][reverse_bits(y, 5)];
  }
}
