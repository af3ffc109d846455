// Decoupled look-back (Merrill and Garland, 2016): how a tile learns the total of all tiles before
// it, in the same launch. Each tile posts its own total at once, then combines its predecessors'
// totals back to the nearest one that has posted a whole prefix, and posts its own prefix.
//
// Tiles are numbered by tickets that blocks draw as they start. So a block waits only for blocks
// that are running, in whatever order the GPU starts them.
//
// Every 64-bit word that is posted holds 32 bits of the value and a tag that says what it is. A
// reader that finds the same tag on all words has a whole value, so no fence is needed.
#pragma once

#include "scan/block_scan.cuh"

// The ticket counter and the words must be zero at the launch.
struct Board {
  u32 tickets;
  u32 own_sector[7];
  u64 words[1ull << 32];  // only as many as the tiles need
};

enum Tag : u32 { NOTHING_YET, OWN_TOTAL, WHOLE_PREFIX };

// For a whole block. It is also a barrier.
DEVICE_FN u32 draw_ticket(u32* counter) {
  __shared__ u32 ticket;
  if (threadIdx.x == 0) ticket = atomicAdd(counter, 1u);
  __syncthreads();
  return ticket;
}

DEVICE_FN void post_word(u64* word, u32 tag, u32 bits) { *(volatile u64*)word = join(bits, tag); }
DEVICE_FN u64 read_word(const u64* word) { return *(const volatile u64*)word; }

// A tile's words fill whole 32-byte sectors, so that its neighbours' posts do not disturb it.
template <class T>
constexpr u64 WORDS_PER_TILE = (Words<T>::COUNT + 3) / 4 * 4;

template <class T>
DEVICE_FN void post(Board* board, u32 tile, Tag tag, T value) {
  const Words<T> words = Words<T>::from(value);
  if (threadIdx.x > 0) return;
  UNROLL_WORDS for (int i = 0; i < words.COUNT; i++) {
    post_word(board->words + tile * WORDS_PER_TILE<T> + i, tag, words.of[i]);
  }
}

template <class T>
DEVICE_FN u32 read(const Board* board, u32 tile, T& value) {
  Words<T> words;
  u32 tag = OWN_TOTAL | WHOLE_PREFIX;  // a mix of the two has no bit in common
  UNROLL_WORDS for (int i = 0; i < words.COUNT; i++) {
    const u64 word = read_word(board->words + tile * WORDS_PER_TILE<T> + i);
    words.of[i] = low(word), tag &= high(word);
  }
  value = words.value();
  return tag;
}

// Posts `total` for `tile`, and returns the combination of the `predecessors` tiles before it.
// Warp 0 calls it. A tile that nothing follows posts nothing, so its total may be meaningless.
template <class Op, class T>
DEVICE_FN Maybe<T> look_back(Board* board, u32 tile, u32 predecessors, bool is_last, T total) {
  if (!is_last) post(board, tile, predecessors ? OWN_TOTAL : WHOLE_PREFIX, total);
  Maybe<T> prefix = {total, false};
  if (!predecessors) return prefix;

  // Lane 31 reads the nearest tile of each window. The first predecessor posts only a prefix, so
  // lanes before it are never needed.
  const u32 lane = threadIdx.x;
  for (u32 distance = 32 - lane;; distance += 32) {
    T value = total;
    u32 tag = NOTHING_YET, prefixes, first_needed;
    for (;; __nanosleep(40)) {
      if (tag == NOTHING_YET && distance <= predecessors) tag = read(board, tile - distance, value);
      prefixes = __ballot_sync(FULL_WARP, tag == WHOLE_PREFIX);
      first_needed = 31 - __clz(prefixes | 1);
      if (__ballot_sync(FULL_WARP, tag == NOTHING_YET) >> first_needed == 0) break;
    }
    value = from_lane(warp_scan<Op>(value, lane > first_needed ? lane - first_needed : 0), 31);
    prefix = {prefix.exists ? Op::combine(value, prefix.value) : value, true};
    if (prefixes) break;
  }
  if (!is_last) post(board, tile, WHOLE_PREFIX, Op::combine(prefix.value, total));
  return prefix;
}
