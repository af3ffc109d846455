// The duplex sponge of Poseidon2 over BN254. Every lane has the whole state.
#include "bn254/cooperative.cuh"
#include "bn254/sponge.cuh"
#include "transcript/kernels.cuh"

constexpr u32 RATE = 2, ELEMENT_WORDS = 3;

struct Stored {
  Fr state[3];
  BF words[ELEMENT_WORDS];  // the first `waiting` of the next element, and then zeros
  u32 waiting;
  u32 filled, unread;  // elements of the rate that the message has overwritten; words that are left
  bool is_absorbing;
};

static_assert(sizeof(Stored) <= 8 * STATE_WORDS);

// The kernels permute in several places, and the code is long.
__device__ __noinline__ void permute(Stored& sponge, bool is_first) {
  __shared__ bn254::CooperativePermutation::Shared shared;
  const bn254::CooperativePermutation permutation(shared, is_first);
  permutation(sponge.state);
}

struct Duplex : Stored {
  static constexpr bool TAKES_DIGESTS = true;
  bool has_permuted = false;

  DEVICE_FN explicit Duplex(const u64* stored) : Stored(*(const Stored*)stored) {}

  DEVICE_FN void store(u64* stored) const {
    __syncwarp();
    if (threadIdx.x == 0) *(Stored*)stored = *this;
  }

  DEVICE_FN void end_block() { permute(*this, !has_permuted), filled = 0, has_permuted = true; }

  DEVICE_FN void absorb_element(Fr element) {
    state[filled] = element;
    if (++filled == RATE) end_block();
  }

  DEVICE_FN void end_element() {
    if (waiting) absorb_element(bn254::Sponge::pack_words(words));
    for (; waiting; waiting--) words[waiting - 1] = {0};
  }

  DEVICE_FN void absorb(BF word) {
    words[waiting++] = word, is_absorbing = true;
    if (waiting == ELEMENT_WORDS) end_element();
  }

  DEVICE_FN void absorb_digest(const u64* digest) {
    end_element();
    absorb_element(to_montgomery(*(const Fr*)digest)), is_absorbing = true;
  }

  DEVICE_FN BF squeeze() {
    if (is_absorbing) {
      end_element();
      absorb({1});
      end_element();
      if (filled) absorb_element(Fr{});
    } else if (!unread) {
      end_block();
    }
    if (is_absorbing || !unread) unread = RATE * ELEMENT_WORDS, is_absorbing = false;
    const u32 place = RATE * ELEMENT_WORDS - unread--, limb = 2 * (place % ELEMENT_WORDS);
    const Fr plain = from_montgomery(state[place / ELEMENT_WORDS]);
    return canonical(BF{join(plain.limbs[limb], plain.limbs[limb + 1])});
  }
};
