// The Merkle tree kernels with the first Poseidon over Goldilocks (Grassi, Khovratovich,
// Rechberger, Roy and Schofnegger, "Poseidon: A New Hash Function for Zero-Knowledge Proof
// Systems", 2021).
//
// Every round adds its constants to all elements of the state, applies the S-box to all or to
// element 0, and multiplies by a circulant matrix: element i becomes the sum of element i + d times
// 2^MDS_SHIFTS[d]. A row sums to less than 2^17, so on limbs of 32 bits the sums stay below 2^49.
#include "field/goldilocks/limbs.cuh"
#include "merkle/hash.cuh"
#include "poseidon/round_constants.cuh"

namespace poseidon {

constexpr PerElement MDS_SHIFTS = {{0, 0, 1, 0, 3, 5, 1, 8, 12, 3, 16, 10}};

__constant__ PerRound CONSTANTS_FOR_ALL = ALL_CONSTANTS;
// These are in global memory, since constant memory would serve the lanes' words one by one.
__device__ const PerRound CONSTANTS_BY_LANE = ALL_CONSTANTS;

DEVICE_FN bool is_full(int round) {
  return round < FULL_ROUNDS / 2 || round >= ROUNDS - FULL_ROUNDS / 2;
}

// Applies one row of the matrix. further(d) is the element d places after the row's own.
template <class Further>
DEVICE_FN BF mix(Further further) {
  constexpr PerElement shifts = MDS_SHIFTS;
  Limbs sum = split(further(0));
  UNROLL for (int d = 1; d < WIDTH; d++) sum = shift_add(split(further(d)), shifts.of[d], sum);
  return reduce(sum);
}

// This overwrite-mode sponge runs in one thread, and has the members of poseidon2::Sponge.
struct Sponge {
  typedef BF Element;
  static constexpr int BLOCK_WORDS = RATE, CAPACITY = poseidon::CAPACITY;
  static constexpr bool MARKS_THE_END = false;
  BF state[WIDTH];

  DEVICE_FN void set_capacity(int i, BF value) { state[RATE + i] = value; }

  template <class Read>
  DEVICE_FN void absorb(u64 length, Read read) {
    ROLLED for (;; length -= RATE) {
      UNROLL for (int i = 0; i < RATE; i++) state[i] = {0};
      read(state, (int)min(length, (u64)RATE));
      ROLLED for (int round = 0; round < ROUNDS; round++) {
        BF x[WIDTH];
        UNROLL for (int i = 0; i < WIDTH; i++) x[i] = state[i] + BF{CONSTANTS_FOR_ALL.of[round][i]};
        x[0] = sbox(x[0]);
        if (is_full(round)) {
          UNROLL for (int i = 1; i < WIDTH; i++) x[i] = sbox(x[i]);
        }
        UNROLL for (int i = 0; i < WIDTH; i++) {
          state[i] = mix([&](int d) { return x[(i + d) % WIDTH]; });
        }
      }
      if (length <= RATE) return;
    }
  }

  DEVICE_FN BF digest(int i) const { return canonical(state[i]); }
  DEVICE_FN BF capacity(int i) const { return canonical(state[RATE + i]); }
};

// This runs across half a warp. Lane i holds element i, and what the last four hold is never read.
struct CooperativePermutation {
  static constexpr int THREADS = 16;
  const u32 lane = threadIdx.x % THREADS;

  DEVICE_FN BF operator()(BF x) const {
    ROLLED for (int round = 0; round < ROUNDS; round++) {
      x = x + BF{CONSTANTS_BY_LANE.of[round][lane % WIDTH]};
      if (lane == 0 || is_full(round)) x = sbox(x);
      x = mix(
          [&](int d) { return BF{__shfl_sync(FULL_WARP, x.word, (lane + d) % WIDTH, THREADS)}; });
    }
    return x;
  }
};

}  // namespace poseidon
