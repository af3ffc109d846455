// The frame of every gate's kernel. boojum_gpu.gates generates the struct of its terms, whose
// add(sum, weights, row, v, w, c) adds weights[t] * term t of one repetition.
#include "prover/rows.cuh"

// weights[m * terms + i] = challenges[m]^(first + i), with one thread for each.
ROW_KERNEL challenge_powers(In<VEF> challenges, u64 count, u32 first, u64 terms, EF* weights) {
  const u64 m = thread_number() / terms, i = thread_number() % terms;
  if (m < count) weights[thread_number()] = power(columns(challenges, count).get(m), first + i);
}

// What a gate's subroutines take and return.
template <int COUNT>
struct Values {
  BF of[COUNT];
};

// The columns of one kind: where the first repetition starts, and how far each advances.
#define KIND(name) In<BF> name, u64 name##_first, u32 name##_step
#define COLUMNS_OF(name) columns(name, stride).from(name##_first + (u64)j * name##_step)

// One thread for each row and challenge. Neighbouring blocks take the same rows, and share them in
// L2. 128 registers hold the largest gate's state.
template <class Terms>
__global__ void __launch_bounds__(ROW_THREADS, 4)
    evaluate_gate(u64 rows, u64 stride, KIND(variables), KIND(witnesses), KIND(constants),
                  u32 selector_mask, u32 selector_count, u32 repetitions, In<EF> weights,
                  u64 weights_stride, u32 challenges, VEF* quotients, u64 quotients_stride) {
  const u32 m = blockIdx.x % challenges;
  const u64 row = (u64)(blockIdx.x / challenges) * ROW_THREADS + threadIdx.x;
  if (row >= rows) return;
  weights += m * weights_stride;

  ExtensionSum sum({});
  _Pragma("unroll Terms::UNROLLED") for (u32 j = 0; j < repetitions; j++, weights += Terms::COUNT) {
    Terms::add(sum, weights, row, COLUMNS_OF(variables), COLUMNS_OF(witnesses),
               COLUMNS_OF(constants));
  }

  BF selector = {1};
  UNROLL_BY_4 for (u32 k = 0; k < selector_count; k++) {
    const BF bit = columns(constants, stride).get(row, k);
    selector = selector * (selector_mask >> k & 1 ? bit : BF{1} - bit);
  }
  VEF* const quotient = columns(quotients, quotients_stride).from(m).start;
  add_to(quotient, quotients_stride, row, sum.value_of_base_products() * selector);
}
