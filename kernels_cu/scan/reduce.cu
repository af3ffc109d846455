// Sums and products of the columns of a matrix. The operation must commute.
//
// A column is dealt out to `parts` teams of 2^log_team threads, row by row, and each team writes
// one result to out[column * parts + part]. With several parts, a second launch reduces those.
#include "scan/block_scan.cuh"
#include "scan/operations.cuh"

template <class Op, int THREADS, class T = typename Op::T>
__global__ void __launch_bounds__(THREADS)
    reduce_columns(const T* __restrict__ in, u64 stride, u64 rows, u64 columns, T* out, u32 parts,
                   u32 log_team) {
  constexpr int LOADS = sizeof(T) < 64 ? 64 / sizeof(T) : 1;  // that a thread has in flight
  __shared__ Room<T, THREADS> totals;
  const u32 team_size = 1 << log_team, member = threadIdx.x % team_size;
  const u64 team = thread_number() >> log_team, column = team / parts;
  const u64 step = (u64)parts * team_size;

  T total = Op::identity();
  if (column < columns) {
    in += column * stride;
    u64 row = team % parts * team_size + member;
    ROLLED for (; row + (LOADS - 1) * step < rows; row += LOADS * step) {
      T loaded[LOADS];
      UNROLL for (int i = 0; i < LOADS; i++) loaded[i] = in[row + i * step];
      UNROLL for (int i = 0; i < LOADS; i++) total = Op::combine(total, loaded[i]);
    }
    ROLLED for (; row < rows; row += step) total = Op::combine(total, in[row]);
  }

  // In each step the upper half of those who are left hands over, to a place that is written once.
  ROLLED for (u32 half = team_size / 2; half; half /= 2) {
    if (member >= half && member < 2 * half) totals[threadIdx.x] = total;
    __syncthreads();
    if (member < half) total = Op::combine(total, totals[threadIdx.x + half]);
  }
  if (member == 0 && column < columns) out[team] = Op::finish(total);
}
