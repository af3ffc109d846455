// Scans one value of each thread across a block. It needs no identity and keeps the order of the
// operands, so the operation need not commute.
#pragma once

#include "common/base.cuh"

template <class T>
struct Maybe {
  T value;
  bool exists;
};

// Room for COUNT values. No constructor runs, which `__shared__` forbids.
template <class T, int COUNT>
struct __align__(16) Room {
  // Aligned as its size allows, so that it moves with the widest accesses.
  struct __align__(sizeof(T) % 16 ? sizeof(T) & -sizeof(T) : 16) Slot {
    T value;
  };
  unsigned char bytes[COUNT * sizeof(T)];

  DEVICE_FN T& operator[](u32 i) { return ((Slot*)bytes)[i].value; }
};

// A value of any type as 32-bit words. A loop over many would take minutes to compile if unrolled.
#define UNROLL_WORDS _Pragma("unroll (Words<T>::COUNT <= 16 ? 16 : 1)")
template <class T>
struct Words {
  static constexpr int COUNT = (sizeof(T) + 3) / 4;
  u32 of[COUNT];

  DEVICE_FN static Words from(T value) {
    Words words = {};
    memcpy(words.of, &value, sizeof(T));
    return words;
  }
  DEVICE_FN T value() const {
    T value;
    memcpy(&value, of, sizeof(T));
    return value;
  }
};

// The value of lane `source`, modulo 32. The whole warp must call it.
template <class T>
DEVICE_FN T from_lane(T value, u32 source) {
  Words<T> words = Words<T>::from(value);
  UNROLL_WORDS for (u32& word : words.of) word = __shfl_sync(FULL_WARP, word, source);
  return words.value();
}

// The sum of all lanes' x, in every lane.
template <class T>
DEVICE_FN T warp_sum(T x) {
  ROLLED for (u32 distance = 1; distance < 32; distance *= 2) {
    x = x + from_lane(x, threadIdx.x ^ distance);
  }
  return x;
}

// Combines x with those of the `reach` lanes before it, for reach <= lane and reach < LIMIT.
template <class Op, u32 LIMIT = 32, class T>
DEVICE_FN T warp_scan(T x, u32 reach) {
  ROLLED for (u32 distance = 1; distance < LIMIT; distance *= 2) {
    const T earlier = from_lane(x, threadIdx.x - distance);
    if (distance <= reach) x = Op::combine(earlier, x);
  }
  return x;
}

// A reach that takes in all earlier threads, and what lies before the block.
constexpr u32 WHOLE_REACH = 1 << 20;

// Thread t's result is `own` combined with those of the `reach` threads before it. So a reach that
// falls back to 0 starts a new segment. Each thread gets the result of the one before it, and
// thread 0 gets what before_block gave.
//
// Warp 0 calls before_block(total), where total is the last thread's result within the block. If
// that returns a value, it comes first in all results with WHOLE_REACH. A kernel calls this once.
template <class Op, int THREADS, class T, class BeforeBlock>
DEVICE_FN Maybe<T> block_scan(T own, u32 reach, BeforeBlock before_block) {
  constexpr u32 WARPS = THREADS / 32;
  __shared__ Room<T, WARPS> of_warps;  // their totals, and then what comes before each
  __shared__ u32 warp_reaches[WARPS];
  __shared__ bool has_prefix;
  const u32 lane = threadIdx.x % 32, warp = threadIdx.x / 32;

  own = warp_scan<Op>(own, min(reach, lane));
  if (lane == 31) of_warps[warp] = own, warp_reaches[warp] = reach / 32;
  __syncthreads();

  if (warp == 0) {
    const u32 warp_reach = lane < WARPS ? warp_reaches[lane] : 0;
    T total = warp_scan<Op, WARPS>(of_warps[lane % WARPS], min(warp_reach, lane));
    const Maybe<T> prefix = before_block(from_lane(total, WARPS - 1));
    if (prefix.exists && warp_reach > lane) total = Op::combine(prefix.value, total);
    __syncwarp();
    if (lane + 1 < WARPS) of_warps[lane + 1] = total;
    if (lane == 0) of_warps[0] = prefix.value, has_prefix = prefix.exists;
  }
  __syncthreads();

  const Maybe<T> before_warp = {of_warps[warp], warp > 0 || has_prefix};
  if (before_warp.exists && reach > lane) own = Op::combine(before_warp.value, own);
  own = from_lane(own, lane - 1);
  return lane ? Maybe<T>{own, true} : before_warp;
}
