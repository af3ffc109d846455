// CUB's scans of one vector. boojum_gpu.ops_cub.generic_scan generates the types and the operation.
#include "field/traits.cuh"
#include "scan/elements.cuh"
#include "scan/scan.cuh"

// One block for each tile of scan.cuh. The initial value is *init_variable, or `init` if that is
// null.
template <class Op, class In, class Out, class Init, int THREADS, int ITEMS>
__global__ void __launch_bounds__(THREADS)
    scan_vector(const In* in, Out* out, u64 length, bool inclusive, bool has_init, Init init,
                const Init* init_variable, Board* board) {
  typedef typename Op::T T;
  const Maybe<T> first = {(T)(init_variable ? *init_variable : init), has_init};
  scan_tile<Op, THREADS, ITEMS>(in, out, {1, length, length}, inclusive, false, first, board);
}
