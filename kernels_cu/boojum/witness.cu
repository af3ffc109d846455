// What a prover needs of a witness beside its trace: the lookups' multiplicities, and a check that
// two lists of values agree.
//
// The tables' entries are found through an open-addressed hash table of their numbers. It has a
// power of two of slots, at least twice as many as entries, so a search always meets a free one.
#include "field/field.cuh"

constexpr int WITNESS_THREADS = 256;
constexpr u32 FREE = ~0u;

// The entries are rows of `width` columns and then of the table's id, all with one stride.
#define TABLE_PARAMS const BF *tables, u64 stride, u32 width, u32 log_slots

struct Entry {
  const BF *words, *id;

  DEVICE_FN u64 word(u32 column, u32 width, u64 stride) const {
    return canonical(column < width ? words[column * stride] : *id).word;
  }
};

// Visits the slots from the entry's own on, until `visit(slot)` gives a free one or an equal entry.
// Returns that slot's content, and leaves `slot` there.
template <class Visit>
DEVICE_FN u32 search(Entry entry, TABLE_PARAMS, u32& slot, Visit visit) {
  u64 hash = 0;
  ROLLED for (u32 c = 0; c <= width; c++) {
    hash = (hash ^ entry.word(c, width, stride)) * 0x9e3779b97f4a7c15;
    hash ^= hash >> 32;
  }
  ROLLED for (slot = hash * 0x9e3779b97f4a7c15 >> (64 - log_slots);;
              slot = (slot + 1) % (1ull << log_slots)) {
    const u32 found = visit(slot);
    if (found == FREE) return FREE;
    const Entry other = {tables + found, tables + width * stride + found};
    u32 c = 0;
    while (c <= width && entry.word(c, width, stride) == other.word(c, width, stride)) c++;
    if (c > width) return found;
  }
}

// Of equal entries the first keeps the slot, whichever thread comes first.
__global__ void insert_entries(TABLE_PARAMS, u32 entries, u32* slots) {
  if (thread_number() >= entries) return;
  const u32 number = thread_number();
  const Entry entry = {tables + number, tables + width * stride + number};
  auto claim = [&](u32 slot) { return atomicCAS(slots + slot, FREE, number); };
  u32 slot;
  if (search(entry, tables, stride, width, log_slots, slot, claim) != FREE)
    atomicMin(slots + slot, number);
}

// Adds 1 to the count of the entry that each lookup finds. `variables` has `width` columns for each
// of a row's `lookups`. Padding looks one entry up millions of times, so a warp adds equal ones
// once.
__global__ void count_lookups(TABLE_PARAMS, const u32* slots, const BF* variables,
                              const BF* table_ids, u32 lookups, u64* counts) {
  const u64 row = thread_number() % stride, lookup = thread_number() / stride;
  u32 found = FREE, slot;
  if (lookup < lookups) {
    const Entry entry = {variables + lookup * width * stride + row, table_ids + row};
    found = search(entry, tables, stride, width, log_slots, slot, [&](u32 s) { return slots[s]; });
  }
  const u32 alike = __match_any_sync(FULL_WARP, found);
  if (found != FREE && alike % (1ull << threadIdx.x % 32) == 0)
    atomicAdd(counts + found, (u64)__popc(alike));
}

__global__ void widen_counts(u64 count, const u32* counts, BF* column) {
  if (thread_number() < count) column[thread_number()] = {counts[thread_number()]};
}

// Sets *differs to 1 if values[pairs[i]] and values[pairs[count + i]] differ for some i.
__global__ void compare_pairs(u64 count, const u32* pairs, const BF* values, BF* differs) {
  const u64 i = thread_number();
  if (i < count && !(values[pairs[i]] == values[pairs[count + i]])) *differs = {1};
}
