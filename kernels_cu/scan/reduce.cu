// Sums and products of the columns of a matrix. The operation must commute. In and Out are the
// operation's type, or VEF for EF.
//
// A column is dealt out to `parts` teams of 2^log_team threads, row by row, and each team writes
// one result to out[column * parts + part]. With several parts, a second launch reduces those.
#include "field/columns.cuh"
#include "scan/block_scan.cuh"
#include "scan/operations.cuh"

// Without a number of resident blocks, ptxas saves registers by moving the loads of extension
// values between their products, which costs 9% on an H100.
template <class Op, class In, class Out, int THREADS>
__global__ void __launch_bounds__(THREADS, sizeof(typename Op::T) == 16 ? 1024 / THREADS : 0)
    reduce_columns(const In* __restrict__ in, u64 stride, u64 rows, u64 cols, Out* out, u32 parts,
                   u32 log_team) {
  typedef typename Op::T T;
  constexpr int LOADS_IN_FLIGHT = sizeof(T) < 64 ? 64 / sizeof(T) : 1;
  __shared__ SharedArray<T, THREADS> totals;
  const u32 team_size = 1 << log_team, member = threadIdx.x % team_size;
  const u64 team = thread_number() >> log_team, column = team / parts;
  const u64 step = (u64)parts * team_size;

  T total = Op::identity();
  if (column < cols) {
    const Columns<const In> values = columns(in, stride).from(column);
    u64 row = team % parts * team_size + member;
    ROLLED for (; row + (LOADS_IN_FLIGHT - 1) * step < rows; row += LOADS_IN_FLIGHT * step) {
      T loaded[LOADS_IN_FLIGHT];
      UNROLL for (int i = 0; i < LOADS_IN_FLIGHT; i++) loaded[i] = values.get(row + i * step);
      UNROLL for (int i = 0; i < LOADS_IN_FLIGHT; i++) total = Op::combine(total, loaded[i]);
    }
    ROLLED for (; row < rows; row += step) total = Op::combine(total, values.get(row));
  }

  // In each step, the upper half of the active members hands its totals to the lower half. Each
  // slot is written only once, so one barrier a step is enough.
  ROLLED for (u32 half = team_size / 2; half; half /= 2) {
    if (member >= half && member < 2 * half) totals[threadIdx.x] = total;
    __syncthreads();
    if (member < half) total = Op::combine(total, totals[threadIdx.x + half]);
  }
  if (member == 0 && column < cols) columns(out, cols * parts).set(team, 0, Op::finish(total));
}
