// Plonky3's duplex challenger over a 31-bit field. Lanes i and 16 + i hold element i of the state.
#include "poseidon2/small/cooperative.cuh"
#include "transcript/kernels.cuh"
#include "transcript/padding.cuh"

struct Duplex {
  static constexpr u32 RATE = poseidon2_small::RATE, WIDTH = poseidon2_small::WIDTH;
  const poseidon2_small::CooperativePermutation permute;
  BF x;
  u32 filled, unread;  // elements of the rate that the message has overwritten, or that are left

  DEVICE_FN explicit Duplex(const u32* state)
      : permute(), x({state[permute.lane]}), filled(state[WIDTH]), unread(state[WIDTH + 1]) {}

  DEVICE_FN void store(u32* state) const {
    __syncwarp();
    if (threadIdx.x < WIDTH) state[threadIdx.x] = x.word;
    if (threadIdx.x == 0) state[WIDTH] = filled, state[WIDTH + 1] = unread;
  }

  DEVICE_FN void end_block() {
    x = permute(filled ? padded(x, permute.lane, filled) : x);
    filled = 0, unread = RATE;
  }

  DEVICE_FN BF squeeze() {
    if (!unread) end_block();
    return canonical(BF{__shfl_sync(FULL_WARP, x.word, --unread)});
  }
};

// Each lane loads its word of a block while the block before it is permuted.
DEVICE_FN void absorb_message(Duplex& duplex, const u32* message, u64 length, u32) {
  if (!length) return;
  const u32 lane = duplex.permute.lane;
  const u64 end = duplex.filled + length;
  auto is_given = [&](u64 place) { return lane < Duplex::RATE && place < length; };
  u64 place = (u64)lane - duplex.filled;  // wraps for the elements that are filled already
  u32 ahead = is_given(place) ? message[place] : 0;
  ROLLED for (u64 blocks = end / Duplex::RATE;; blocks--) {
    if (is_given(place)) duplex.x = {ahead};
    if (!blocks) break;
    if (is_given(place += Duplex::RATE)) ahead = message[place];
    duplex.filled = Duplex::RATE;
    duplex.end_block();
  }
  if ((duplex.filled = end % Duplex::RATE)) duplex.unread = 0;
}
