// The duplex sponge of Poseidon2 over Goldilocks. Lane i holds element i of the state.
#include "poseidon2/cooperative.cuh"
#include "transcript/kernels.cuh"

struct Duplex {
  static constexpr bool TAKES_DIGESTS = false;
  static constexpr u32 RATE = poseidon::RATE, WIDTH = poseidon::WIDTH;
  const poseidon2::CooperativePermutation permute;
  BF x;
  u32 filled, unread;  // elements of the rate that the message has overwritten, or that are left
  bool is_absorbing;

  DEVICE_FN explicit Duplex(const u64* state)
      : permute(),
        x({threadIdx.x < WIDTH ? state[threadIdx.x] : 0}),
        filled(state[WIDTH]),
        unread(state[WIDTH + 1]),
        is_absorbing(state[WIDTH + 2]) {}

  DEVICE_FN void store(u64* state) const {
    __syncwarp();
    if (threadIdx.x < WIDTH) state[threadIdx.x] = x.word;
    if (threadIdx.x) return;
    state[WIDTH] = filled, state[WIDTH + 1] = unread, state[WIDTH + 2] = is_absorbing;
  }

  DEVICE_FN void absorb(BF word) {
    if (threadIdx.x == filled) x = word;
    if (++filled == RATE) x = permute(x), filled = 0;
    is_absorbing = true;
  }

  DEVICE_FN BF squeeze() {
    if (is_absorbing && threadIdx.x >= filled && threadIdx.x < RATE) x = {threadIdx.x == filled};
    if (is_absorbing || !unread) x = permute(x), filled = 0, unread = RATE, is_absorbing = false;
    return canonical(BF{__shfl_sync(FULL_WARP, x.word, RATE - unread--)});
  }
};
