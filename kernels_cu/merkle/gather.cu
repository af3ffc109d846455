// Collects what a Merkle opening consists of. Words are moved as they are, one by each thread. The
// indexes come from device memory, so one that is out of range gives zeros.
#include "bn254/field.cuh"
#include "field/field.cuh"

// Sets result[(i << log_rows) + j, c] to values[(indexes[i] << log_rows) + j, c].
__global__ void gather_rows(const u32* indexes, u32 log_rows, const Word* values, u64 values_stride,
                            u64 values_rows, Word* result, u64 result_stride, u64 result_rows,
                            u64 columns) {
  const u64 column = thread_number() / result_rows, row = thread_number() % result_rows;
  if (column >= columns) return;
  const u64 source = ((u64)indexes[row >> log_rows] << log_rows) + row % (1ull << log_rows);
  result[column * result_stride + row] =
      source < values_rows ? values[column * values_stride + source] : 0;
}

// Writes a list of the `count` siblings on the paths for each of `layers` layers, from the leaves
// up. A digest has `capacity` elements.
template <class Element>
__global__ void gather_paths(const u32* indexes, u64 count, const Element* tree, u64 leaves,
                             u32 capacity, Element* results, u32 layers) {
  const u64 list_row = thread_number() / count, layer = list_row / capacity;
  if (layer >= layers) return;
  const u64 leaf = indexes[thread_number() % count], digests = leaves >> layer;
  const Element* row = tree + capacity * 2 * (leaves - digests) + list_row % capacity * digests;
  results[thread_number()] = leaf < leaves ? row[(leaf >> layer) ^ 1] : Element{};
}
