// Builds a trace and its copy permutation from variable indexes.
#include "field/field.cuh"

// An index with this bit stands for no variable.
constexpr u32 PLACEHOLDER = 1u << 31;

__global__ void pack_variable_indexes(u64 count, const u64* src, u32* dst) {
  const u64 i = thread_number();
  if (i < count) dst[i] = (low(src[i]) & ~PLACEHOLDER) | (high(src[i]) & PLACEHOLDER);
}

constexpr int SELECT_COLUMNS = 4;  // of each thread

// A circuit makes its variables row by row. So neighbouring warps take the same 32 rows, and find
// the values of their columns in the cache.
__global__ void select_values(u64 rows, u32 columns, In<u32> indexes, In<u64> src, u64 src_length,
                              u64* dst) {
  const u32 groups = (columns + SELECT_COLUMNS - 1) / SELECT_COLUMNS;
  const u64 warp = thread_number() / 32, row = warp / groups * 32 + threadIdx.x % 32;
  const u32 first = warp % groups * SELECT_COLUMNS;
  if (row >= rows) return;
  u32 wanted[SELECT_COLUMNS];
  u64 values[SELECT_COLUMNS];
  UNROLL for (u32 c = 0; c < SELECT_COLUMNS; c++) {
    wanted[c] = first + c < columns ? indexes[(first + c) * rows + row] : PLACEHOLDER;
  }
  UNROLL for (u32 c = 0; c < SELECT_COLUMNS; c++) {
    values[c] = wanted[c] < min(src_length, (u64)PLACEHOLDER) ? src[wanted[c]] : 0;
  }
  UNROLL for (u32 c = 0; c < SELECT_COLUMNS; c++) {
    if (first + c < columns) dst[(first + c) * rows + row] = values[c];
  }
}

__global__ void unpack_bits(u64 count, const u32* packed, u64* result) {
  const u64 i = thread_number();
  if (i < count) result[i] = packed[i / 32] >> i % 32 & 1;
}

// Thread k marks the end of the run before run k, and thread 0 that of the last run.
__global__ void mark_ends_of_runs(u64 count, const u32* runs, const u32* offsets, u32* result) {
  const u64 k = thread_number();
  if (k >= count || k >= *runs) return;
  const u64 end = (k ? offsets[k] : count) - 1;
  if (end < count) result[end] = 1;
}

__global__ void number_cells(u64 count, u32* cells) {
  if (thread_number() < count) cells[thread_number()] = thread_number();
}

// Finds the last position with the same variable as `position`. Runs are mostly short, so the
// search first doubles its step and then halves it.
DEVICE_FN u32 end_of_run(const u32* variables, u32 count, u32 position) {
  const u32 variable = variables[position];
  auto is_in_run = [&](u32 step) {
    return step < count - position && variables[position + step] == variable;
  };
  u32 step = 1;
  for (; is_in_run(step); step *= 2) position += step;
  while (step /= 2) position += is_in_run(step) ? step : 0;
  return position;
}

// The label of row r of column c is scalars[c] * w^r, and w^r is
// fine[r % 2^log_fine] * coarse[r >> log_fine].
DEVICE_FN BF label(u32 cell, const BF* scalars, u32 log_rows, const BF* fine, const BF* coarse,
                   u32 log_fine) {
  const u32 row = cell % (1u << log_rows);
  const BF point = fine[row % (1u << log_fine)] * coarse[row >> log_fine];
  return canonical(scalars[cell >> log_rows] * point);
}

// `cells` is sorted by variable, and within one variable by cell. They count from `first_cell`.
// Each gets the label of the one before it in its run, and the first that of the last.
//
// If the matrix comes in several groups, `last_cells` has each variable's last cell so far, or a
// placeholder. A variable's very first cell then gets the word P + variable, which is no label,
// until close_cycles knows the very last.
__global__ void link_cells(u64 count, const u32* __restrict__ variables, const u32* cells,
                           u32 first_cell, u32* last_cells, const BF* scalars, u32 log_rows,
                           const BF* fine, const BF* coarse, u32 log_fine, BF* result) {
  if (thread_number() >= count) return;
  const u32 i = thread_number(), variable = variables[i];
  const bool is_first = !(variable & PLACEHOLDER) && !(i && variables[i - 1] == variable);
  const u32 place = is_first ? end_of_run(variables, count, i) : i - !(variable & PLACEHOLDER);
  u32 linked = first_cell + cells[place];
  if (is_first && last_cells) {
    const u32 earlier = last_cells[variable];
    last_cells[variable] = linked, linked = earlier;
  }
  result[cells[i]] = linked & PLACEHOLDER
                         ? BF{P + variable}
                         : label(linked, scalars, log_rows, fine, coarse, log_fine);
}

__global__ void close_cycles(u64 count, const u32* last_cells, const BF* scalars, u32 log_rows,
                             const BF* fine, const BF* coarse, u32 log_fine, BF* result) {
  const u64 i = thread_number();
  if (i < count && result[i].word >= P)
    result[i] = label(last_cells[result[i].word - P], scalars, log_rows, fine, coarse, log_fine);
}
