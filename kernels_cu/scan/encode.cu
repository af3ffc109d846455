// Run-length encoding in one pass. A run is written by the tile in which it ends.
//
// Thread t marks the ends among the tile's ITEMS <= 32 elements from t * ITEMS on. A scan numbers
// them, they are listed in shared memory, and from that list the block writes coalesced.
#include "scan/look_back.cuh"
#include "scan/tile.cuh"

struct CountEnds {
  struct T {
    u32 runs;     // that have ended
    u32 covered;  // the elements in those runs: the position after the last end, or 0
  };
  DEVICE_FN static T combine(T a, T b) { return {a.runs + b.runs, max(a.covered, b.covered)}; }
};

template <class Word, int THREADS, int ITEMS>
__global__ void __launch_bounds__(THREADS)
    encode_runs(const Word* in, u32 length, Word* unique, u32* counts, u32* runs, Board* board) {
  typedef CountEnds::T Ends;
  constexpr u32 TILE = THREADS * ITEMS;
  __shared__ Room<Word, TILE + 1> tile;  // with the element that follows it
  __shared__ unsigned short ends[TILE];
  __shared__ Ends before_tile;
  __shared__ u32 own_runs;

  const u32 ticket = draw_ticket(&board->tickets), start = ticket * TILE, left = length - start;
  const bool is_last = left <= TILE;
  load_tile<THREADS>(tile, in + start, {min(left, TILE + 1), TILE + 1, TILE + 1});

  const u32 first = threadIdx.x * ITEMS;
  u32 marks = 0;
  if (!is_last) {
    UNROLL for (u32 i = 0; i < ITEMS; i++) {
      marks |= (u32)(tile[first + i] != tile[first + i + 1]) << i;
    }
  } else {
    ROLLED for (u32 i = first; i < min(first + ITEMS, left); i++) {
      marks |= (u32)(i + 1 == left || tile[i] != tile[i + 1]) << (i - first);
    }
  }

  const Ends own = {(u32)__popc(marks), marks ? start + first + 32 - __clz(marks) : 0};
  const Maybe<Ends> before = block_scan<CountEnds, THREADS>(own, WHOLE_REACH, [&](Ends total) {
    const Maybe<Ends> found = look_back<CountEnds>(board, ticket, ticket, is_last, total);
    const Ends prefix = found.exists ? found.value : Ends{0, 0};
    if (threadIdx.x == 0) before_tile = prefix, own_runs = total.runs;
    if (threadIdx.x == 0 && is_last) *runs = prefix.runs + total.runs;
    return Maybe<Ends>{prefix, true};
  });
  const Ends prefix = before_tile;
  for (u32 k = before.value.runs - prefix.runs; marks; marks &= marks - 1)
    ends[k++] = first + __ffs(marks) - 1;
  __syncthreads();

  const u32 count = own_runs;
  unique += prefix.runs, counts += prefix.runs;
  UNROLL_BY_4 for (u32 k = threadIdx.x; k < count; k += THREADS) {
    unique[k] = tile[ends[k]];
    counts[k] = k ? ends[k] - ends[k - 1] : start + ends[k] + 1 - prefix.covered;
  }
}
