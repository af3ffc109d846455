// Shows that a device runs our field arithmetic on memory that the host has filled.
#include "field/field.cuh"

// Each thread has three words: a, b, and the canonical a * b. A wrong product fails the launch.
__global__ void check_products(const BF* words) {
  const BF* triple = words + 3 * thread_number();
  if (canonical(triple[0] * triple[1]).word != triple[2].word) __trap();
}
