// Fills the tables that tables.cuh describes.
#include "ntt/tables.cuh"

using namespace ntt;

// Launch one block of 256 threads for each entry of Twiddles::tiles. `root` has the order
// 2^ROOT_BITS. A tile of a smaller transform holds several columns, whose numbers `index_mask`
// takes out.
__global__ void fill_twiddles(Twiddles* twiddles, BF root, u32 index_mask, bool reversed_input) {
  auto root_to_the = [&](u32 exponent) { return to_factor(canonical(power(root, exponent))); };
  auto twiddle = [&](u32 block, u32 j) {
    return root_to_the(reverse_bits(block, ROOT_BITS - 4) * j);
  };
  const u32 tile = blockIdx.x, t = threadIdx.x, upper = t / 16, lower = t % 16;
  // Where a thread's 16 twiddles lie in pairs: `slot` numbers them, and `owner` the threads.
  const u32 slot = t / 32 * 2 + t % 2, owner = t / 2 % 16;
  const u32 k1 = (reversed_input ? slot : owner) & index_mask >> 4;
  const u32 j0 = reversed_input ? owner : slot;
  twiddles->tiles[tile].inner[t] = twiddle(256 * tile + k1, j0);
  if (LANES > 1) {
    const u32 line = 256 * tile + (t & index_mask >> 4);
    twiddles->tiles[tile].inner[ODD_TWIDDLES + t] = root_to_the(reverse_bits(line, ROOT_BITS - 5));
  }
  twiddles->tiles[tile].outer[t] =
      reversed_input ? twiddle(16 * t, tile) : twiddle(16 * tile, 16 * lower + upper);
  if (tile == 0)
    twiddles->between_rows[t] = reversed_input ? twiddle(lower, upper) : twiddle(upper, lower);
  for (u32 i = tile; i < 16; i += gridDim.x) {
    const u32 k2 = (reversed_input ? i : upper) & index_mask >> 8;
    const u32 j = reversed_input ? t : 16 * i + lower;
    twiddles->middle[i / 2 * 512 + 2 * t + i % 2] = twiddle(16 * k2, j);
  }
}

// Makes all that one launch needs beyond the twiddles, with one thread for each entry of the
// longest table. A null pointer leaves that table out.
//
// A column of 2^log_n cells consists of segments of 2^log_segment, whose strided pass handles
// `row_bits` bits. Segment b is a transform shifted by shift * root^rev(b), where the order of
// `root` is the column's number of elements. These and `weight` are the steps from an element to
// the next, not from cell to cell.
__global__ void prepare_launch(u32 log_n, u32 log_segment, u32 row_bits, ShiftPowers* shifts,
                               BF shift, BF root, Weights* weights, BF weight, BF scale,
                               Progress* progress, u32 progress_words) {
  const u64 i = thread_number();
  if (i < progress_words) ((u32*)progress)[i] = 0;

  if (shifts && i / SHIFT_POWERS >> (log_n - log_segment) == 0) {
    const u32 segment = i / SHIFT_POWERS, word = i % SHIFT_POWERS, j = word % 16;
    const u32 top_bits = row_bits > 4 ? row_bits - 4 : row_bits;
    constexpr u32 OUTER = 16, ROW = OUTER + 256, TOP = ROW + 16;  // where these members start
    const u32 exponent = word < OUTER ? j
                         : word < ROW ? 256 * j + (word - OUTER) / 16 * 16
                         : word < TOP ? j << (log_segment - row_bits)
                                      : j << (log_segment - top_bits);
    const BF segment_shift = shift * power(root, reverse_bits(segment, log_n - log_segment));
    // Where a thread holds several short transforms, the upper bits of a digit number them.
    const u32 steps = word < TOP + 16 ? exponent % (1u << log_segment) * LANES : 1;
    ((Factor*)shifts)[i] = to_factor(canonical(power(segment_shift, steps)));
  }

  if (weights && i < TILE) {
    const u32 place = i / 2 % 256 * 16 + i / 512 * 2 + i % 2;
    weights->places[i] = to_weight([&](u32 lane) {
      return power(weight, reverse_bits(place * LANES + lane, log_n + LANE_BITS));
    });
  } else if (weights && (i - TILE) * TILE >> log_n == 0) {
    weights->tiles[i - TILE] =
        to_factor(scale * power(weight, reverse_bits((i - TILE) * TILE, log_n)));
  }
}
