// The duplex sponge of Poseidon2 over BN254. Every lane has the whole state.
#include "bn254/sponge.cuh"
#include "transcript/kernels.cuh"

// The kernels permute in several places, and the code is long.
__device__ __noinline__ bn254::Sponge permuted(bn254::Sponge sponge) {
  sponge.permute();
  return sponge;
}

struct Duplex {
  static constexpr bool TAKES_DIGESTS = true;
  static constexpr u32 RATE = 2, ELEMENT_WORDS = 3;
  bn254::Sponge sponge;
  BF words[ELEMENT_WORDS];  // the first `waiting` of the next element, and then zeros
  u32 waiting;
  u32 filled, unread;  // elements of the rate that the message has overwritten; words that are left
  bool is_absorbing;

  DEVICE_FN explicit Duplex(const u64* state) { *this = *(const Duplex*)state; }

  DEVICE_FN void store(u64* state) const {
    __syncwarp();
    if (threadIdx.x == 0) *(Duplex*)state = *this;
  }

  DEVICE_FN void absorb_element(Fr element) {
    sponge.state[filled] = element;
    if (++filled == RATE) sponge = permuted(sponge), filled = 0;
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
      if (filled) absorb_element({});
    } else if (!unread) {
      sponge = permuted(sponge);
    }
    if (is_absorbing || !unread) unread = RATE * ELEMENT_WORDS, is_absorbing = false;
    const u32 place = RATE * ELEMENT_WORDS - unread--, limb = 2 * (place % ELEMENT_WORDS);
    const Fr plain = from_montgomery(sponge.state[place / ELEMENT_WORDS]);
    return canonical(BF{join(plain.limbs[limb], plain.limbs[limb + 1])});
  }
};

static_assert(sizeof(Duplex) <= 8 * STATE_WORDS);
