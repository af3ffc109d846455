// Uniform field elements from ChaCha20 (RFC 8439), by rejection.
//
// Thread t of T owns the elements t, T + t, and so on: one for each word of a block. Its block has
// t as the 64-bit counter, and then the attempt and the draw as the nonce. An element is its word,
// cut to as many bits as p has, in the first attempt in which that is below p.
#include "field/field.cuh"

constexpr int RANDOM_THREADS = 128, BLOCK_BYTES = 64;
constexpr int BLOCK_WORDS = BLOCK_BYTES / sizeof(Word);

DEVICE_FN void mix(u32& sum, u32 addend, u32& rotated, u32 bits) {
  sum += addend;
  rotated ^= sum;
  rotated = __funnelshift_r(rotated, rotated, 32 - bits);
}

DEVICE_FN void chacha20(const u32 (&input)[16], u32 (&x)[16]) {
  UNROLL for (int i = 0; i < 16; i++) x[i] = input[i];
  ROLLED for (int double_round = 0; double_round < 10; double_round++) {
    UNROLL for (int quarter = 0; quarter < 8; quarter++) {  // four columns, then four diagonals
      const int top = quarter % 4, slope = quarter / 4;
      u32 &a = x[top], &b = x[4 + (top + slope) % 4];
      u32 &c = x[8 + (top + 2 * slope) % 4], &d = x[12 + (top + 3 * slope) % 4];
      mix(a, b, d, 16), mix(c, d, b, 12), mix(a, b, d, 8), mix(c, d, b, 7);
    }
  }
  UNROLL for (int i = 0; i < 16; i++) x[i] += input[i];
}

__global__ void __launch_bounds__(RANDOM_THREADS)
    draw_elements(const u32* key, u32 draw, u64 threads, BF* elements, u64 count) {
  const u64 thread = thread_number();
  if (thread >= threads) return;
  u32 input[16] = {0x61707865, 0x3320646e, 0x79622d32, 0x6b206574}, block[16];
  UNROLL for (int i = 0; i < 8; i++) input[4 + i] = key[i];
  input[12] = low(thread), input[13] = high(thread), input[15] = draw;

  Word words[BLOCK_WORDS];
  UNROLL for (int i = 0; i < BLOCK_WORDS; i++) words[i] = P;
  ROLLED for (bool is_done = false; !is_done; input[14]++) {
    chacha20(input, block);
    is_done = true;
    UNROLL for (int i = 0; i < BLOCK_WORDS; i++) {
      const Word candidate =
          sizeof(Word) == 8 ? join(block[2 * i % 16], block[2 * i % 16 + 1]) : block[i] << 1 >> 1;
      if (words[i] >= P) words[i] = candidate;
      is_done &= words[i] < P;
    }
  }
  UNROLL for (int i = 0; i < BLOCK_WORDS; i++) {
    if (i * threads + thread < count) elements[i * threads + thread] = {words[i]};
  }
}
