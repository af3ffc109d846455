// Poseidon2 over BN254 across a warp, for latency. It serves where there are too few hashes to fill
// the GPU. A block is one warp.
//
// A plain value has ten limbs of weight 2^(29 j), limb j in lane j, and the other lanes hold 0. A
// limb is at most 2^30 + 2^6, and a value below 2^290. Lane k sums column k of a product, with no
// carry: ten terms are below 2^64. The high limbs are then folded back by their weights modulo q,
// which leaves less than 2^287.1. So a product takes two short sums, where one thread needs a chain
// of over a hundred multiplications.
#pragma once

#include "bn254/round_constants.cuh"

namespace bn254 {

constexpr int LIMB_BITS = 29, LIMBS = 10, LOW_LIMBS = 9, HIGH_LIMBS = 11;
constexpr u32 LIMB_MASK = (1u << LIMB_BITS) - 1;

// clang-format off
// The weights of the limbs 9 to 19 modulo q, and then 1 / R.
__device__ const u32 LIMB_CONSTANTS[HIGH_LIMBS + 1][LOW_LIMBS] = {
    {0x0fffff57,0x1ea70ab4,0x052c068b,0x17504f49,0x0aa8075b,0x1d4240ce,0x11d54c07,0x052ac7a8,0x000dc836},
    {0x16e2e768,0x1cf10ca2,0x1ea15493,0x19213582,0x0e0e45b7,0x0e866055,0x06e1271b,0x1f763611,0x001af00d},
    {0x1e2fdac3,0x131bb7e5,0x1d7277d6,0x0c8d50bf,0x1f077b84,0x0779013d,0x10cd3ffa,0x0ac9a392,0x0010ad81},
    {0x14f8b5a8,0x1609e8ee,0x080ba577,0x1742744e,0x126c9c1c,0x1646d1e0,0x1c3bc40a,0x166f92a6,0x0013aa1b},
    {0x12ff19fe,0x08420f68,0x141282eb,0x195a5b99,0x06e82a39,0x07caa264,0x186f8288,0x10ecef70,0x001adf4e},
    {0x0e3aedec,0x1d64e687,0x1bb1fb68,0x179db747,0x0bf2c5f5,0x0385f763,0x154f6586,0x042c3314,0x001839a5},
    {0x0ffb0bc0,0x0f49c00b,0x12f2ed2c,0x0269d760,0x0b8ebc56,0x0da557b2,0x14a9a18d,0x10b8be0f,0x00107b5a},
    {0x1519df90,0x113e95f7,0x17fb96f4,0x185f12af,0x1b31fdc6,0x0fb5cee2,0x1d1b9c3f,0x0ca1944c,0x000b0b1e},
    {0x08b283c5,0x0c6654cd,0x1d44d377,0x03568d8a,0x08608e96,0x00a3ade9,0x0bf08813,0x019388e7,0x0027c07c},
    {0x05b69bd4,0x06170a5a,0x020cddce,0x1db6310b,0x0e54d0ff,0x1cf855e3,0x1c15e103,0x07d09161,0x000a054a},
    {0x195fa764,0x142296a1,0x0106d4da,0x0047c672,0x1a4e9d91,0x16026bd1,0x0aa14df6,0x162a2ae3,0x001f662d},
    {0x0db1194e,0x02dd002b,0x047b21f7,0x1deb53c2,0x05d5d090,0x06f2575c,0x14732098,0x0a3058aa,0x0015ebf9},
};
// 2^232 R^2 modulo q
constexpr Fr R_SQUARED_AT_LIMB_8 =
    {{0xa763e5b5,0x81cec6c0,0xb572b543,0xf0edd117,0x823a9bb0,0xfc277028,0x0fea2cdd,0x0c496bdf}};
// clang-format on

struct CooperativePermutation {
  static constexpr int WIDTH = 3, ROUND_CONSTANT_COUNT = 80;

  // The two lists of limbs take turns, so one barrier for each exchange is enough.
  struct __align__(16) Shared {
    // Each list starts at a place that lets the broadcast limbs be read four at a time.
    static constexpr int FACTOR = 12, COLUMN = 3;
    u32 factors[WIDTH][FACTOR + 32];  // after zeros, which stand for the limbs below 0
    u32 columns[WIDTH][COLUMN + 33];
    Fr constants[ROUND_CONSTANT_COUNT];  // plain
    Fr state[WIDTH];
  };

  Shared& shared;
  const u32 lane = threadIdx.x;
  u32 weights[HIGH_LIMBS], inverse_of_r;  // this lane's limb of each

  // Only the first for some memory has to fill that.
  DEVICE_FN CooperativePermutation(Shared& memory, bool is_first) : shared(memory) {
    auto own_limb = [&](int k) { return lane < LOW_LIMBS ? LIMB_CONSTANTS[k][lane] : 0; };
    UNROLL for (int k = 0; k < HIGH_LIMBS; k++) weights[k] = own_limb(k);
    inverse_of_r = own_limb(HIGH_LIMBS);
    if (!is_first) return;
    UNROLL for (int n = 0; n < WIDTH; n++) shared.factors[n][lane] = 0;
    ROLLED for (u32 i = lane; i < ROUND_CONSTANT_COUNT; i += 32) {
      shared.constants[i] = from_montgomery(ROUND_CONSTANTS[i]);
    }
    __syncwarp();
  }

  DEVICE_FN u32 limb_of(const Fr& x) const {
    const u32 bit = min(lane, (u32)LOW_LIMBS - 1) * LIMB_BITS, word = bit / 32;
    const u64 pair = join(x.limbs[word], word < 7 ? x.limbs[word + 1] : 0);
    return lane < LOW_LIMBS ? pair >> bit % 32 & LIMB_MASK : 0;
  }

  // Passes each column's upper bits on to the next two lanes. The last two lanes have none.
  DEVICE_FN u32 carried(u64 column) const {
    const u32 middle = __shfl_sync(FULL_WARP, low(column >> LIMB_BITS) & LIMB_MASK, lane + 31);
    const u32 top = __shfl_sync(FULL_WARP, low(column >> 2 * LIMB_BITS), lane + 30);
    return (low(column) & LIMB_MASK) + middle + top;
  }

  // Takes the columns of a value below 2^290, so the last is below 2^29. Returns less than 2^283.
  DEVICE_FN u32 shrunk(u64 column) const {
    const u32 top = __shfl_sync(FULL_WARP, low(column), LOW_LIMBS);
    return carried(mul_add(top, weights[0], lane < LOW_LIMBS ? column : 0));
  }

  template <int COUNT>
  DEVICE_FN void publish(const u32* values) const {
    UNROLL for (int n = 0; n < COUNT; n++) shared.factors[n][Shared::FACTOR + lane] = values[n];
    __syncwarp();
  }

  // Reads the limbs of a published value that this lane's column needs.
  DEVICE_FN void read_shifted(int n, u32 (&limbs)[LIMBS]) const {
    UNROLL for (int i = 0; i < LIMBS; i++) limbs[i] = shared.factors[n][Shared::FACTOR + lane - i];
  }

  // Multiplies each published value by the one whose shifted limbs are given.
  template <int COUNT>
  DEVICE_FN void multiply(u32* results, const u32 (*shifted)[LIMBS]) const {
    UNROLL for (int n = 0; n < COUNT; n++) {
      u64 sums[2] = {};  // two chains halve the latency
      UNROLL for (int i = 0; i < LIMBS; i++) {
        sums[i % 2] = mul_add(shared.factors[n][Shared::FACTOR + i], shifted[n][i], sums[i % 2]);
      }
      results[n] = carried(sums[0] + sums[1]);
    }
    UNROLL for (int n = 0; n < COUNT; n++) shared.columns[n][Shared::COLUMN + lane] = results[n];
    __syncwarp();
    UNROLL for (int n = 0; n < COUNT; n++) {
      const u32* high_limbs = shared.columns[n] + Shared::COLUMN + LOW_LIMBS;
      u64 sums[2] = {0, lane < LOW_LIMBS ? results[n] : 0};
      UNROLL for (int k = 0; k < HIGH_LIMBS; k++) {
        sums[k % 2] = mul_add(high_limbs[k], weights[k], sums[k % 2]);
      }
      results[n] = carried(sums[0] + sums[1]);
    }
  }

  // Raises the first COUNT values to the fifth power.
  template <int COUNT>
  DEVICE_FN void sboxes(u32* x) const {
    u32 first[COUNT][LIMBS], squares[COUNT][LIMBS];
    publish<COUNT>(x);
    UNROLL for (int n = 0; n < COUNT; n++) read_shifted(n, first[n]);
    multiply<COUNT>(x, first);
    publish<COUNT>(x);
    UNROLL for (int n = 0; n < COUNT; n++) read_shifted(n, squares[n]);
    multiply<COUNT>(x, squares);
    publish<COUNT>(x);
    multiply<COUNT>(x, first);
  }

  // Every lane gives the same state, in Montgomery form and of any size, and gets it back below 2
  // q.
  DEVICE_FN void operator()(Fr (&state)[WIDTH]) const {
    u32 x[WIDTH], factors[WIDTH][LIMBS];
    UNROLL for (int n = 0; n < WIDTH; n++) {
      if (lane == 0) shared.state[n] = state[n];
    }
    publish<1>(&inverse_of_r);
    UNROLL for (int n = 0; n < WIDTH; n++) read_shifted(0, factors[n]),
        x[n] = limb_of(shared.state[n]);
    __syncwarp();
    publish<WIDTH>(x);
    multiply<WIDTH>(x, factors);

    // Each turn starts with the linear layer of the round before, whose sums are below 2^289.2.
    const Fr* constant = shared.constants;
    ROLLED for (int round = 0;; round++) {
      const bool is_full = round < 4 || round >= 60, follows_partial = round > 4 && round <= 60;
      const u64 sum = (u64)x[0] + x[1] + x[2];
      auto added = [&](int n) { return round < 64 && (is_full || !n) ? limb_of(*constant++) : 0; };
      x[0] = carried(sum + x[0] + added(0));
      x[1] = shrunk(sum + x[1] + added(1));
      x[2] = shrunk(sum + ((u64)x[2] << follows_partial) + added(2));
      if (round == 64) break;
      is_full ? sboxes<WIDTH>(x) : sboxes<1>(x);
    }

    publish<WIDTH>(x);
    const Fr own = packed(shared.factors[lane % WIDTH] + Shared::FACTOR);
    if (lane < WIDTH) shared.state[lane] = own;
    __syncwarp();
    UNROLL for (int n = 0; n < WIDTH; n++) state[n] = shared.state[n];
    __syncwarp();
  }

  // Returns the value of ten limbs in Montgomery form.
  DEVICE_FN static Fr packed(const u32* limbs) {
    Fr lower = {}, upper = {};
    u64 carry = 0;
    UNROLL for (int j = 0, word = 0; j < 8; j++) {
      carry += (u64)limbs[j] << (j * LIMB_BITS - 32 * word);
      if ((j + 1) * LIMB_BITS >= 32 * (word + 1)) lower.limbs[word++] = low(carry), carry >>= 32;
    }
    lower.limbs[7] = low(carry);
    const u64 top = limbs[8] + ((u64)limbs[9] << LIMB_BITS);
    upper.limbs[0] = low(top), upper.limbs[1] = high(top);
    constexpr Fr weight = R_SQUARED_AT_LIMB_8;
    return unreduced_sum(canonical(to_montgomery(lower)), canonical(weight * upper));
  }
};

}  // namespace bn254
