// The frame of the gates' kernels. boojum_gpu.gates generates a struct for each gate's terms, whose
// add(sum, weights, row, v, w, c) adds weights[t] * term t of one repetition.
#include "boojum/rows.cuh"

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

// Where a gate lies, for the variables, the witnesses and the constants in turn: the column that
// its first repetition starts at, and how far each advances.
struct Placement {
  struct {
    u64 first, step;
  } kinds[3];
  u64 selector_mask, selector_count, repetitions, first_weight;
  u64 target;  // the column of the quotients that it is added to, from its challenge's on
};

constexpr int PLACEMENT_WORDS = 11;
static_assert(sizeof(Placement) == 8 * PLACEMENT_WORDS);

constexpr int MAX_GATES = 12;  // in one launch
struct Placements {
  Placement of[MAX_GATES];
};

// The selector times the weighted terms of part `part` of the repetitions.
template <int PARTS, class Terms>
DEVICE_FN EF share_of_gate(const Placement& place, u32 part, const Columns<const BF> (&inputs)[3],
                           u64 row, const EF* weights) {
  const u32 first = place.repetitions * part / PARTS, end = place.repetitions * (part + 1) / PARTS;
  if (first == end) return {};
  weights += place.first_weight + (u64)first * Terms::COUNT;
  ExtensionSum sum({});
  _Pragma("unroll Terms::UNROLLED") for (u32 j = first; j < end; j++, weights += Terms::COUNT) {
    auto of_kind = [&](int kind) {
      return inputs[kind].from(place.kinds[kind].first + (u64)j * (u32)place.kinds[kind].step);
    };
    Terms::add(sum, weights, row, of_kind(0), of_kind(1), of_kind(2));
  }

  BF selector = {1};
  UNROLL_BY_4 for (u32 k = 0; k < (u32)place.selector_count; k++) {
    const BF bit = inputs[2].get(row, k);
    selector = selector * ((u32)place.selector_mask >> k & 1 ? bit : BF{1} - bit);
  }
  return sum.value_of_base_products() * selector;
}

template <int PARTS_, class... Terms>
struct List {
  static constexpr int PARTS = PARTS_;

  // Calls add(target, share) once for each run of gates with the same target.
  template <class Add>
  DEVICE_FN static void share(const Placement* place, u32 part,
                              const Columns<const BF> (&inputs)[3], u64 row, const EF* weights,
                              Add add) {
    const Placement* last = place + sizeof...(Terms) - 1;
    EF total = {};
    auto take = [&](EF share) {
      total = total + share;
      if (place == last || place[1].target != place->target)
        add(place->target, total), total = EF{};
      place++;
    };
    (take(share_of_gate<PARTS, Terms>(*place, part, inputs, row, weights)), ...);
  }
};

// PARTS threads, in different warps, for each row and challenge. Each takes the same part of every
// gate's repetitions, and so reads about the same columns again and again. With enough parts those
// stay in L1, and several gates cost one trip through memory.
//
// Neighbouring blocks take the same rows for other challenges, and share them in L2. 128 registers
// hold the largest gate's state.
template <class Gates>
__global__ void __launch_bounds__(ROW_THREADS, 4)
    evaluate_gates(u64 rows, u64 stride, In<BF> variables, In<BF> witnesses, In<BF> constants,
                   const Placements places, In<EF> weights, u64 weights_stride, u32 challenges,
                   VEF* quotients, u64 quotients_stride) {
  constexpr u32 PARTS = Gates::PARTS, ROWS = ROW_THREADS / PARTS;
  const u32 m = blockIdx.x % challenges, part = PARTS > 1 ? threadIdx.x / ROWS : 0;
  const u64 row = (u64)(blockIdx.x / challenges) * ROWS + threadIdx.x % ROWS;
  const Columns<const BF> inputs[] = {
      {variables, stride}, {witnesses, stride}, {constants, stride}};
  weights += m * weights_stride;

  // Two halves take turns, so one barrier for each target is enough.
  __shared__ EF shares[2][PARTS > 1 ? ROW_THREADS : 1];
  u32 turn = 0;
  auto add = [&](u64 target, EF total) {
    if constexpr (PARTS > 1) {
      EF* half = shares[turn % 2];
      half[threadIdx.x] = total;
      __syncthreads();
      if (part != turn++ % PARTS) return;
      total = half[threadIdx.x % ROWS];
      UNROLL for (u32 p = 1; p < PARTS; p++) total = total + half[p * ROWS + threadIdx.x % ROWS];
    }
    if (row < rows)
      add_to(columns(quotients, quotients_stride).from(m + target).start, quotients_stride, row,
             total);
  };
  Gates::share(places.of, part, inputs, min(row, rows - 1), weights, add);
}
