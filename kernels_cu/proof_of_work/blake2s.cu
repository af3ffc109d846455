// The digest is Blake2s-256 (RFC 7693) of 32 bytes of seed and the nonce, which fit one block.
//
// The compiler takes out of the loop what depends on the seed alone, which is nearly the whole
// first round, and drops what the digest's first word does not need.
#include "proof_of_work/search.cuh"

// Hidden from the compiler, so that additions run on the multiplier. The other integer unit is the
// limit, and has all the rotations and exclusive ors.
__constant__ u32 ONE = 1;

DEVICE_FN u32 plus(u32 a, u32 b) { return a * ONE + b; }
DEVICE_FN u32 rotate(u32 x, u32 bits) { return __funnelshift_r(x, x, bits); }

struct Message {
  u32 words[10];  // the rest of the block is zeros
};

// The digest's first 8 bytes.
DEVICE_FN u64 blake2s(const Message& message) {
  constexpr u32 IV[8] = {0x6a09e667, 0xbb67ae85, 0x3c6ef372, 0xa54ff53a,
                         0x510e527f, 0x9b05688c, 0x1f83d9ab, 0x5be0cd19};
  // The order in which each round takes the message's words, first digit first.
  constexpr u64 ORDERS[10] = {0x0123456789abcdef, 0xea489fd61c02b753, 0xb8c052fdae367194,
                              0x7931dcbe265a40f8, 0x905724afe1bc683d, 0x2c6a0b834d75fe19,
                              0xc51fed4a0763928b, 0xdb7ec13950f4862a, 0x6fe9b308c2d714a5,
                              0xa2847615fb9e3cd0};
  constexpr u32 PARAMETERS = 0x01010020;  // no key, no tree, 32 bytes of digest
  u32 v[16];
  UNROLL for (int i = 0; i < 16; i++) v[i] = IV[i % 8];
  v[0] ^= PARAMETERS, v[12] ^= sizeof(Message), v[14] = ~v[14];

  UNROLL for (int round = 0; round < 10; round++) {
    UNROLL for (int step = 0; step < 16; step++) {
      // Two steps for each of the 4 columns, and then for each of the 4 diagonals.
      const int first = step / 2 % 4, slope = step / 8,
                word = ORDERS[round] >> (60 - 4 * step) & 15;
      u32 &a = v[first], &b = v[4 + (first + slope) % 4];
      u32 &c = v[8 + (first + 2 * slope) % 4], &d = v[12 + (first + 3 * slope) % 4];
      a = plus(word < 10 ? plus(a, message.words[word]) : a, b);
      d = rotate(d ^ a, step % 2 ? 8 : 16);
      c = plus(c, d);
      b = rotate(b ^ c, step % 2 ? 7 : 12);
    }
  }
  return join(IV[0] ^ PARAMETERS ^ v[0] ^ v[8], IV[1] ^ v[1] ^ v[9]);
}

// Out of line, so that the loop computes the first word only.
__device__ __noinline__ u32 second_word(Message message) { return high(blake2s(message)); }

__global__ void __launch_bounds__(SEARCH_THREADS)
    search_blake2s(const unsigned char* seed, u64 mask, u64 limit, u64* smallest) {
  Message message = {};
  UNROLL for (int i = 0; i < 32; i++) message.words[i / 4] |= (u32)seed[i] << i % 4 * 8;
  search<8>(limit, smallest, [&](u64 nonce) {
    message.words[8] = low(nonce), message.words[9] = high(nonce);
    return (low(blake2s(message)) & low(mask)) == 0 && (second_word(message) & high(mask)) == 0;
  });
}
