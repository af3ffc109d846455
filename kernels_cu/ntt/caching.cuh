// Moves cells between registers and global memory.
#pragma once

#include "ntt/round.cuh"

namespace ntt {

// A column of a 31-bit field may start at an odd word, and its cells then move lane by lane.
DEVICE_FN bool is_cell_aligned(u64 address) { return LANES == 1 || address % sizeof(Cell) == 0; }

// Calls access(is_aligned) with a constant, so that one branch serves all of a thread's accesses.
template <class Access>
DEVICE_FN void by_alignment(u64 address, Access access) {
  if (is_cell_aligned(address))
    access(true);
  else
    access(false);
}

DEVICE_FN Cell load_lanes(const Cell* address) {
  return {join(__ldcg((const u32*)address), __ldcg((const u32*)address + 1))};
}

DEVICE_FN void store_lanes(Cell* address, Cell value) {
  ((u32*)address)[0] = low(value.word);
  ((u32*)address)[1] = high(value.word);
}

// Says what becomes of a line in L2. Those that nothing will read soon are dropped, which means
// evicted first, so that they do not push out unfinished tiles. One that is held is evicted last,
// until an access lets it go.
enum Lines { DROP, KEEP, HOLD, LET_GO };

// Says that of a pass's input, which it never holds, and of its output.
struct Caching {
  Lines input, output;

  DEVICE_FN Cell load(const Cell* address, bool is_aligned) const {
    if (!is_aligned) return load_lanes(address);
    if (input == LET_GO) return {load_letting_go(&address->word)};
    return {input == KEEP ? __ldcg(&address->word) : __ldcs(&address->word)};
  }

  DEVICE_FN void store(Cell* address, Cell value, bool is_aligned) const {
    if (!is_aligned)
      store_lanes(address, value);
    else if (output == HOLD)
      store_holding(&address->word, value.word);
    else if (output == LET_GO)
      store_letting_go(&address->word, value.word);
    else if (output == KEEP)
      *address = value;
    else
      __stcs(&address->word, value.word);
  }

  // Loads values[i] from address(i).
  template <class Flow, class Address>
  DEVICE_FN void load_all(Cell (&values)[16], Address address) const {
    by_alignment((u64)address(0), [&](bool is_aligned) {
      load_each<Flow>(values, [&](int i) { return load(address(i), is_aligned); });
    });
  }
};

// Stores result i at address(i): at once if that needs no branch, and otherwise in finish().
template <class Address>
struct Results {
  const Caching caching;
  const Address address;
  Cell held[16];

  DEVICE_FN Results(Caching caching, Address address) : caching(caching), address(address) {}

  DEVICE_FN void put(int i, Cell value) {
    if constexpr (LANES == 1)
      caching.store(address(i), value, true);
    else
      held[i] = value;
  }

  DEVICE_FN void finish() const {
    if constexpr (LANES > 1) {
      by_alignment((u64)address(0), [&](bool is_aligned) {
        UNROLL for (int i = 0; i < 16; i++) caching.store(address(i), held[i], is_aligned);
      });
    }
  }
};

}  // namespace ntt
