// Sums and products over the segments of a vector. One block for each tile of scan.cuh.
#include "scan/operations.cuh"
#include "scan/scan.cuh"

template <class Op, int THREADS, int ITEMS, class T = typename Op::T>
__global__ void __launch_bounds__(THREADS)
    scan_segments(const T* in, T* out, u64 count, u64 length, u64 stride, bool inclusive,
                  bool reverse, Board* board) {
  const Maybe<T> init = {Op::identity(), true};
  scan_tile<Op, THREADS, ITEMS>(in, out, {count, length, stride}, inclusive, reverse, init, board);
}
