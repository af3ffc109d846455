// Writes caps and openings as a proof has them, for indexes that lie on the device.
#include "bn254/field.cuh"
#include "field/field.cuh"

constexpr int OPEN_THREADS = 128, DIGEST_WORDS = 32 / sizeof(BF);

// Writes digest i of a list of `count` as plain words.
DEVICE_FN void write_digest(const BF* list, u64 count, u64 i, BF* words) {
  UNROLL for (int e = 0; e < DIGEST_WORDS; e++) words[e] = list[e * count + i];
}
DEVICE_FN void write_digest(const Fr* list, u64, u64 i, BF* words) {
  *(Fr*)words = from_montgomery(list[i]);
}

template <class Element>
__global__ void write_digests(const Element* list, u64 count, BF* words) {
  if (thread_number() < count)
    write_digest(list, count, thread_number(), words + DIGEST_WORDS * thread_number());
}

// Query q asks for the leaf indexes[q] >> shift. If there is a subtree of 2^own_bits leaves for
// each query, that leaf lies in subtree q. Otherwise own_bits is NO_SUBTREES.
constexpr u32 NO_SUBTREES = 64;
#define QUERY_PARAMS const u32 *indexes, u64 count, u32 shift, u32 own_bits
DEVICE_FN u64 leaf_of(u64 q, const u32* indexes, u32 shift, u32 own_bits) {
  const u64 leaf = (u64)indexes[q] >> shift;
  return own_bits == NO_SUBTREES ? leaf : q << own_bits | leaf % (1ull << own_bits);
}

// Writes the `width` words of each query's leaf, at results + q * pitch. A leaf is 2^log_rows rows,
// column by column. The leaves are stored with their low `run_bits` bits reversed.
__global__ void write_leaves(QUERY_PARAMS, const BF* values, u64 stride, u32 log_rows, u32 run_bits,
                             u64 width, BF* results, u64 pitch) {
  const u64 q = thread_number() / width, word = thread_number() % width;
  if (q >= count) return;
  const u64 leaf = leaf_of(q, indexes, shift, own_bits);
  const u64 place = leaf >> run_bits << run_bits | reverse_bits(leaf, run_bits);
  const u64 row = (place << log_rows | word % (1u << log_rows)) % stride;
  results[q * pitch + word] = canonical(values[(word >> log_rows) * stride + row]);
}

// Writes the siblings in the lowest `layers` layers for each query, at results + q * pitch.
template <class Element>
__global__ void write_paths(QUERY_PARAMS, const Element* tree, u64 leaves, u32 layers, BF* results,
                            u64 pitch) {
  const u64 q = thread_number() / layers, layer = thread_number() % layers;
  if (q >= count) return;
  const u64 digests = leaves >> layer, leaf = leaf_of(q, indexes, shift, own_bits) % leaves;
  const Element* list = tree + 32 / sizeof(Element) * 2 * (leaves - digests);
  write_digest(list, digests, (leaf >> layer) ^ 1, results + q * pitch + DIGEST_WORDS * layer);
}

// Sets *differs to 1 unless each query's own root is the stored one. `capacity` counts the runs of
// words in a list of digests.
__global__ void compare_roots(QUERY_PARAMS, const Word* own, u64 own_count, const Word* stored,
                              u64 stored_count, u32 capacity, BF* differs) {
  const u64 q = thread_number() / DIGEST_WORDS, word = thread_number() % DIGEST_WORDS;
  if (q >= count) return;
  auto at = [&](u64 i, u64 digests) {
    return capacity == 1 ? DIGEST_WORDS * i + word : word * digests + i;
  };
  const u64 root = leaf_of(q, indexes, shift, own_bits) % stored_count;
  if (own[at(q, own_count)] != stored[at(root, stored_count)]) *differs = {1};
}
