// Hashes the leaves and nodes of Merkle trees, with any sponge. A leaf's message is words of
// the field, of which a sponge takes BLOCK_WORDS at a time, and a digest is CAPACITY Elements.
//
// A list of n digests is a matrix of stride n: element e of digest i lies at e * n + i. So
// neighbouring threads read and write neighbouring elements.
#pragma once

#include "field/field.cuh"

constexpr int HASH_THREADS = 128;
// A thread takes up to 128 registers. On an H100 a cap of 80 costs 2%, and one of 64 costs 10%.
template <class Sponge>
constexpr int HASH_RESIDENT_BLOCKS = 4;
// A cooperative permutation takes half a warp.
constexpr int COOPERATIVE_NODES = HASH_THREADS / 16;

// A matrix that has `words` > 0 words of each leaf's message.
struct Part {
  const BF* values;
  u64 words;
};

// Hashes one of `count` leaves. `values` has columns of count << log_rows rows, and a leaf's
// message is its 2^log_rows rows, column by column: `length` words in all. If it is IN_PARTS, the
// columns are those of `parts`, one after another.
template <class Sponge, bool IN_PARTS, class Element>
DEVICE_FN void hash_leaf(const BF* values, const Part* parts, Element* results, u64 count,
                         u64 length, u32 log_rows, bool load_intermediate,
                         bool store_intermediate) {
  const u64 leaf = thread_number();
  if (leaf >= count) return;
  Sponge sponge;
  const bool is_marked = Sponge::MARKS_THE_END && !store_intermediate;
  UNROLL for (int e = 0; e < Sponge::CAPACITY; e++) {
    const Element kept = load_intermediate ? results[e * count + leaf] : Element{};
    sponge.set_capacity(e, kept);
    if (length + is_marked == 0) results[e * count + leaf] = canonical(kept);
  }
  if (length + is_marked == 0) return;

  const u32 last_row = (1u << log_rows) - 1;
  const u64 to_next_column = (count << log_rows) - last_row;
  const BF* next = values + (leaf << log_rows);
  u32 taken = 0;
  u64 left = length, left_in_part = 0;
  sponge.absorb(length + is_marked, [&](BF* block, int words) {
    const bool has_mark = is_marked && left < Sponge::BLOCK_WORDS;
    words -= has_mark;
    left -= words;
    // The usual case needs no tests between its loads.
    if (log_rows == 0 && words == Sponge::BLOCK_WORDS &&
        (!IN_PARTS || left_in_part >= Sponge::BLOCK_WORDS)) {
      left_in_part -= Sponge::BLOCK_WORDS;
      UNROLL for (int i = 0; i < Sponge::BLOCK_WORDS; i++, next += count) block[i] = *next;
      return;
    }
    UNROLL for (int i = 0; i < Sponge::BLOCK_WORDS; i++) {
      if (IN_PARTS && i < words && left_in_part-- == 0) {
        next = parts->values + (leaf << log_rows);
        left_in_part = parts++->words - 1;
      }
      if (i < words) block[i] = *next;
      if (i == words && has_mark) block[i] = {1};
      next += (++taken & last_row) ? 1 : to_next_column;
    }
  });
  UNROLL for (int e = 0; e < Sponge::CAPACITY; e++) {
    results[e * count + leaf] = store_intermediate ? sponge.capacity(e) : sponge.digest(e);
  }
}

// Each thread hashes one leaf.
template <class Sponge, class Element = typename Sponge::Element>
__global__ void __launch_bounds__(HASH_THREADS, HASH_RESIDENT_BLOCKS<Sponge>)
    hash_leaves(const BF* values, Element* results, u64 count, u64 length, u32 log_rows,
                bool load_intermediate, bool store_intermediate) {
  hash_leaf<Sponge, false>(values, nullptr, results, count, length, log_rows, load_intermediate,
                           store_intermediate);
}

// Each part has parameters of its own, since a recording cannot follow the pointers in a struct.
constexpr int MAX_PARTS = 16;
#define PART_PARAMS(n) const BF *values_##n, u64 words_##n
#define FOUR_PARTS_PARAMS(n) \
  PART_PARAMS(n##0), PART_PARAMS(n##1), PART_PARAMS(n##2), PART_PARAMS(n##3)
#define PART(n) *part++ = {values_##n, words_##n}
#define FOUR_PARTS(n) PART(n##0), PART(n##1), PART(n##2), PART(n##3)

// Does the same for the columns of several matrices.
template <class Sponge, class Element = typename Sponge::Element>
__global__ void __launch_bounds__(HASH_THREADS, HASH_RESIDENT_BLOCKS<Sponge>)
    hash_leaves_of_parts(FOUR_PARTS_PARAMS(0), FOUR_PARTS_PARAMS(1), FOUR_PARTS_PARAMS(2),
                         FOUR_PARTS_PARAMS(3), Element* results, u64 count, u64 length,
                         u32 log_rows, bool load_intermediate, bool store_intermediate) {
  __shared__ Part parts[MAX_PARTS];
  Part* part = parts;
  if (threadIdx.x == 0) FOUR_PARTS(0), FOUR_PARTS(1), FOUR_PARTS(2), FOUR_PARTS(3);
  __syncthreads();
  hash_leaf<Sponge, true>(values_00, parts, results, count, length, log_rows, load_intermediate,
                          store_intermediate);
}

// Returns element w of the two children of `node`, in a list of 2 * count digests.
template <int CAPACITY, class Element>
DEVICE_FN Element child_element(const Element* children, u64 count, u64 node, u32 w) {
  return children[w % CAPACITY * 2 * count + 2 * node + w / CAPACITY];
}

// Each thread hashes one of `count` nodes. If it JOINS, the left child is what `results` holds for
// that node, and `children` is a list of the right ones.
template <class Sponge, bool JOINS, class Element = typename Sponge::Element>
__global__ void __launch_bounds__(HASH_THREADS, HASH_RESIDENT_BLOCKS<Sponge>)
    hash_nodes(const Element* children, Element* results, u64 count) {
  constexpr int CAPACITY = Sponge::CAPACITY;
  const u64 node = thread_number();
  if (node >= count) return;
  Sponge sponge;
  UNROLL for (int e = 0; e < CAPACITY; e++) sponge.set_capacity(e, {});
  auto read = [&](Element* block, int) {
    UNROLL for (int w = 0; w < 2 * CAPACITY; w++) {
      const Element* list = w < CAPACITY ? results : children;
      block[w] = JOINS ? list[w % CAPACITY * count + node]
                       : child_element<CAPACITY>(children, count, node, w);
    }
  };
  if constexpr (IS_SAME<Element, BF> && Sponge::BLOCK_WORDS == 2 * CAPACITY)
    sponge.absorb(Sponge::BLOCK_WORDS, read);
  else
    sponge.absorb_elements(read);
  UNROLL for (int e = 0; e < CAPACITY; e++) results[e * count + node] = sponge.digest(e);
}

// Hashes up to 4 layers of count, count / 2, ... nodes, and writes them one after another. Half a
// warp takes each node. A block hashes a subtree of 8, 4, 2 and 1 nodes, and passes each layer to
// the next in shared memory. With more than one layer, `count` is a power of two.
template <class Permutation, int CAPACITY>
__global__ void __launch_bounds__(HASH_THREADS)
    hash_node_layers(const BF* children, BF* results, u64 count, u32 layers) {
  constexpr int NODES = COOPERATIVE_NODES;
  static_assert(NODES * Permutation::THREADS == HASH_THREADS);
  __shared__ BF digests[2][NODES * CAPACITY];  // alternating, so one barrier a layer is enough
  const Permutation permute;
  const u32 slot = threadIdx.x / Permutation::THREADS, lane = permute.lane;
  ROLLED for (u32 layer = 0; layer < layers; layer++, results += CAPACITY * count, count /= 2) {
    const u32 nodes = NODES >> layer;
    const u64 node = (u64)blockIdx.x * nodes + slot;
    const bool has_node = slot < nodes && node < count;
    if (__any_sync(FULL_WARP, has_node)) {
      BF x = {0};
      if (has_node && lane < 2 * CAPACITY)
        x = layer ? digests[(layer - 1) % 2][2 * CAPACITY * slot + lane]
                  : child_element<CAPACITY>(children, count, node, lane);
      x = canonical(permute(x));
      if (has_node && lane < CAPACITY)
        results[lane * count + node] = digests[layer % 2][CAPACITY * slot + lane] = x;
    }
    __syncthreads();
  }
}
