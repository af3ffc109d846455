// A Fiat-Shamir transcript that stays on the device. One warp runs each kernel, and all its lanes
// follow the same path. boojum_gpu/hashes/_transcript.py defines the values.
//
// A Duplex is made from the stored state, in which all zeros are a new transcript. It has
// squeeze(), store(state), and absorb(word) or an absorb_message() of its own. If it TAKES_DIGESTS,
// absorb_digest(words) takes four words as one element of its own field.
#pragma once

#include "field/field.cuh"

constexpr int STATE_WORDS = 20;
// How a message is read: as field elements, as the 32-bit halves of each word, or as digests.
constexpr u32 AS_WORDS = 0, AS_HALVES = 1, AS_DIGESTS = 2;

// Absorbs a message of Goldilocks word by word.
template <class Duplex>
DEVICE_FN void absorb_message(Duplex& duplex, const u64* message, u64 length, u32 form) {
  if constexpr (Duplex::TAKES_DIGESTS) {
    if (form == AS_DIGESTS) {
      ROLLED for (u64 i = 0; i < length; i += 4) duplex.absorb_digest(message + i);
      length = 0;
    }
  }
  const u32 halved = form == AS_HALVES;
  u64 ahead = 0;  // each lane loads one of the next 32 words, which spares 31 waits for memory
  ROLLED for (u64 i = 0; i < length << halved; i++) {
    const u64 place = i >> halved;
    if (i % (32 << halved) == 0) ahead = message[min(place + threadIdx.x, length - 1)];
    const u64 word = __shfl_sync(FULL_WARP, ahead, place % 32);
    duplex.absorb(canonical(BF{Word(halved ? i % 2 ? high(word) : low(word) : word)}));
  }
}

template <class Duplex>
__global__ void __launch_bounds__(32, 1)
    absorb(Word* state, const Word* message, u64 length, u32 form) {
  Duplex duplex(state);
  absorb_message(duplex, message, length, form);
  duplex.store(state);
}

template <class Duplex>
__global__ void squeeze(Word* state, BF* words, u64 count) {
  Duplex duplex(state);
  ROLLED for (u64 i = 0; i < count; i++) {
    const BF word = duplex.squeeze();
    if (threadIdx.x == 0) words[i] = word;
  }
  duplex.store(state);
}
