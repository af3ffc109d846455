// The layouts of the NTT's tables. tables.cu fills them.
//
// With natural input, the rounds work from the top digit of the index down. Each splits every
// block of the column into 16, and first multiplies cell j of block b by R(b)^j, where
// R(b) = w^rev(b) for the root w of order 16 * blocks. R(b) does not depend on the size of the
// transform, and R(a + b) = R(a) R(b) if a and b share no bit. So the twiddles of the last three
// rounds factor into 512 for each tile of 4096 cells and 4096 that all tiles share.
//
// With bit-reversed input the same graph is run backwards, with the same twiddles. Only the layouts
// differ, so that a thread still finds its 16 twiddles in 8 aligned pairs.
//
// In a tile, a cell's digits are (j2, j1, j0) on the natural side and (k2, k1, k0) on the
// other.
#pragma once

#include "ntt/cells.cuh"

namespace ntt {

constexpr int THREADS = 256, TILE_BITS = 12, TILE = 1 << TILE_BITS;
constexpr int MAX_TILES = 256;          // in a segment
constexpr int SHORT_SEGMENT_BITS = 16;  // the longest segment whose strided pass is one round

// Where the entries that two lanes add to Twiddles::tiles[].inner and ShiftPowers::top start.
constexpr int ODD_TWIDDLES = 256 * (LANES - 1), ODD_SHIFT = 16 * (LANES - 1);

// The twiddles depend only on the flow, and for sizes below a tile on the size.
struct Twiddles {
  // R(k)^j, between the two rounds of a strided pass. Natural input: [k][j]. Reversed: [j][k].
  Factor between_rows[256];
  // R(16 k2)^(16 j1 + j0). Natural: [j1 / 2][k2][j0][j1 % 2]. Reversed: [k2 / 2][j1][j0][k2 % 2].
  Factor middle[TILE];
  struct {
    // R(16 tile)^(16 j2 + j1). Natural: tiles[tile].outer[j1][j2].
    // Reversed, where the strided pass applies them: tiles[16 j2 + j1].outer[tile].
    Factor outer[256];
    // R(256 tile + k1)^j0. Natural: [j0 / 2][k1][j0 % 2]. Reversed: [k1 / 2][j0][k1 % 2].
    // Two lanes add the square root of R(256 tile + 16 k2 + k1), as [k2][k1].
    Factor inner[256 * LANES];
  } tiles[MAX_TILES];  // only the first, for sizes below a tile
};

// A shifted transform multiplies the cell with index i on its natural side by s^i. These are the
// factors of that power, digit by digit. They are made for each call, so cosets need no cache.
struct ShiftPowers {
  Factor inner[16];        // s^j0
  Factor outer[256];       // s^(256 j2 + 16 j1), as [j1][j2]
  Factor row[16];          // for the low digit of a strided pass's row
  Factor top[15 + LANES];  // for the top digit; two lanes add the square root of s
};

// A weighted transform multiplies the cell with index k on its bit-reversed side by s^k. That
// is the product of a factor for its place in the tile and one for the tile.
struct Weights {
  Weight places[TILE];                  // [k0 / 2][k2][k1][k0 % 2]
  Factor tiles[1 << (30 - TILE_BITS)];  // only as many as a column has; they include the scale
};

// A launch that runs several passes counts its progress here, starting from zero.
struct Progress {
  u32 tickets;
  u32 padding[31];              // so that the tickets have a cache line to themselves
  u32 finished_tiles[1 << 28];  // only as many as there are segments, and then columns
};

// The host allocates the tables by these numbers of entries.
constexpr int SHARED_TWIDDLES = 256 + TILE, TWIDDLES_PER_TILE = 256, TWIDDLES_PER_LANE = 256;
constexpr int SHIFT_POWERS_PER_CELL = 303, SHIFT_POWERS = SHIFT_POWERS_PER_CELL + LANES;
constexpr int PROGRESS_HEADER = 32;
static_assert(sizeof(Twiddles) / sizeof(Factor) ==
              SHARED_TWIDDLES + MAX_TILES * (TWIDDLES_PER_TILE + LANES * TWIDDLES_PER_LANE));
static_assert(sizeof(ShiftPowers) == sizeof(Factor) * SHIFT_POWERS);
static_assert(sizeof(Progress) == sizeof(u32) * PROGRESS_HEADER + sizeof(Progress::finished_tiles));

}  // namespace ntt
