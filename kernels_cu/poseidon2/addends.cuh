// The constants of sponge.cuh, derived from the round constants at compile time.
//
// A round constant would cost an addition before its S-box. So each is moved backwards through the
// linear layer before it, to where it is the free addend of an S-box's last product, or is added to
// the input. On the way it takes up whatever cancels the biases of field/goldilocks/limbs.cuh.
#pragma once

#include "field/goldilocks/limbs.cuh"
#include "poseidon2/parameters.cuh"

namespace poseidon2 {

// In the partial rounds an element grows by its shift each round, and must stay below 2^53. It
// enters below 2^40, and is shrunk in each round whose number is a multiple of its period. A period
// of 0 means never.
//   Shift 0: it only adds, and stays below 2^40 + 22 * 2^33.
//   Shift below STEEP: shrunk before the round. As period * shift <= 18, it stays below 2^52.
//   Otherwise: shrunk after the shift. It alternates between 2^34 and 2^48, which shifts to 2^62.
// Every period divides ROUNDS_PER_LOOP.
constexpr int ROUNDS_PER_LOOP = 6, STEEP = 11;
constexpr PerElement SHRINK_PERIODS = {{0, 2, 2, 2, 0, 3, 6, 2, 2, 3, 6, 2}};

enum class Shrink { NEVER, BEFORE_ROUND, AFTER_SHIFT };

COMPILE_TIME_FN Shrink shrink_of(int element, int round) {
  constexpr PerElement periods = SHRINK_PERIODS, shifts = DIAGONAL_SHIFTS;
  if (!periods.of[element] || round % periods.of[element]) return Shrink::NEVER;
  return shifts.of[element] < STEEP ? Shrink::BEFORE_ROUND : Shrink::AFTER_SHIFT;
}

struct Addends {
  u64 input[WIDTH], full[FULL_ROUNDS][WIDTH], partial[PARTIAL_ROUNDS];
};

// This arithmetic on canonical values is slow, but the compiler can evaluate it.
namespace derive {

COMPILE_TIME_FN u64 sub(u64 a, u64 b) { return a >= b ? a - b : a + (P - b); }
COMPILE_TIME_FN u64 add(u64 a, u64 b) { return sub(a, P - b); }

// Returns a / 2^bits.
COMPILE_TIME_FN u64 unshift(u64 a, int bits) {
  while (bits--) a = a / 2 + (a % 2 ? P / 2 + 1 : 0);
  return a;
}

COMPILE_TIME_FN u64 mul(u64 a, u64 b) {
  u64 product = 0;
  for (; b; b /= 2) {
    if (b % 2) product = add(product, a);
    a = add(a, a);
  }
  return product;
}

// Finds the x that the external matrix takes to y.
COMPILE_TIME_FN void undo_external(const u64* y, u64* x) {
  for (int i = 0; i < WIDTH; i++)
    x[i] = sub(y[i], unshift(add(add(y[i % 4], y[4 + i % 4]), y[8 + i % 4]), 2));
  for (u64* v = x; v < x + WIDTH; v += 4) {  // the steps of multiply_by_m4, backwards
    const u64 t3 = sub(v[0], v[1]), t2 = sub(v[2], v[3]);
    const u64 t0 = unshift(sub(v[1], t2), 2), t1 = unshift(sub(v[3], t3), 2);
    v[1] = unshift(sub(t2, t1), 1);
    v[0] = sub(t0, v[1]);
    v[3] = unshift(sub(t3, t0), 1);
    v[2] = sub(t1, v[3]);
  }
}

// `wanted` is what the state must carry after partial round t, on top of its linear part. This
// turns it into what the state must carry where element 0 leaves its S-box.
COMPILE_TIME_FN void undo_internal(u64* wanted, int t) {
  constexpr PerElement shifts = DIAGONAL_SHIFTS;
  constexpr u64 SUM_FACTOR = 0xd93672f0eb7d69a9;  // 1 / (1 + the sum of 2^-shift)
  u64 sum = 0;
  for (int i = 0; i < WIDTH; i++) {
    // The row sum is shrunk in every round, so each element gets that bias.
    wanted[i] = sub(wanted[i], SHRINK_BIAS * (shrink_of(i, t) == Shrink::AFTER_SHIFT ? 2 : 1));
    sum = add(sum, unshift(wanted[i], shifts.of[i]));
  }
  sum = mul(sum, SUM_FACTOR);
  for (int i = 0; i < WIDTH; i++) {
    wanted[i] = unshift(sub(wanted[i], sum), shifts.of[i]);
    if (shrink_of(i, t) == Shrink::BEFORE_ROUND) wanted[i] = sub(wanted[i], SHRINK_BIAS);
  }
}

COMPILE_TIME_FN Addends addends() {
  constexpr RoundConstants constants = ROUND_CONSTANTS;
  Addends result = {};
  undo_external(constants.full[0], result.input);
  for (int r = 0; r < FULL_ROUNDS - 1; r++) undo_external(constants.full[r + 1], result.full[r]);

  // The last round leaves the rate exact, and the capacity with the next input's addends.
  u64 wanted[WIDTH] = {};
  for (int i = RATE; i < WIDTH; i++) wanted[i] = result.input[i];
  undo_external(wanted, result.full[FULL_ROUNDS - 1]);

  // The constants of the fifth full round pass through all the partial rounds.
  for (int i = 0; i < WIDTH; i++) wanted[i] = constants.full[FULL_ROUNDS / 2][i];
  for (int t = PARTIAL_ROUNDS - 1; t >= 0; t--) {
    undo_internal(wanted, t);
    result.partial[t] = sub(wanted[0], LIMB_PRODUCT_BIAS);
    wanted[0] = constants.partial[t];
  }
  undo_external(wanted, result.full[FULL_ROUNDS / 2 - 1]);

  for (auto& round : result.full)
    for (u64& addend : round) addend = sub(addend, LIMB_PRODUCT_BIAS);
  return result;
}

}  // namespace derive

constexpr Addends ADDENDS = derive::addends();

}  // namespace poseidon2
