// Turns a transcript's words into the indexes of queries.
#include "field/field.cuh"

// Cuts `count` indexes of `bits` <= 32 bits from the low `usable` bits of each of the words.
__global__ void cut_indexes(const BF* words, u32 usable, u32 bits, u32* indexes, u64 count) {
  if (thread_number() >= count) return;
  u32 index = 0;
  ROLLED for (u64 bit = 0, place = thread_number() * bits; bit < bits; bit++, place++) {
    index |= (words[place / usable].word >> place % usable & 1) << bit;
  }
  indexes[thread_number()] = index;
}
