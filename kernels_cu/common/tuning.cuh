// Choices that depend on the architecture. None of them changes a result.
#pragma once

// Data-centre cards run FP64 at half the rate of FP32, and consumer cards at a 64th. On an H100,
// moving Poseidon2's linear layers to that otherwise idle unit gains a fifth.
#if __CUDA_ARCH__ == 800 || __CUDA_ARCH__ == 900 || __CUDA_ARCH__ == 1000
#define HAS_FAST_FP64 1
#else
#define HAS_FAST_FP64 0
#endif
