// CUDA C++ for the host's compiler: keywords, built-in types and variables. It is included before
// every source. `__shared__` is no macro, because compiler.py rewrites those declarations.
#pragma once

#include "scheduler.h"

#define CUDART_PY_HOST 1

#define __global__
#define __device__
#define __host__
#define __constant__
#define __grid_constant__
#define __forceinline__ inline
#define __noinline__ __attribute__((noinline))
#define __launch_bounds__(...)
#define __maxnreg__(count)
#define __align__(bytes) __attribute__((aligned(bytes)))
#define NULL __null

typedef __SIZE_TYPE__ size_t;
typedef __PTRDIFF_TYPE__ ptrdiff_t;

// The vector types of one scalar type. CUDA aligns those of 2 and 4 to their size, up to 16.
#define CUDART_HOST_VECTORS(name, T)                                              \
  struct name##1 { T x; };                                                        \
  struct __align__(2 * sizeof(T)) name##2 { T x, y; };                            \
  struct __align__(sizeof(T) < 4 ? 4 * sizeof(T) : 16) name##4 { T x, y, z, w; }; \
  inline name##1 make_##name##1(T x) { return {x}; }                              \
  inline name##2 make_##name##2(T x, T y) { return {x, y}; }                      \
  inline name##3 make_##name##3(T x, T y, T z) { return {x, y, z}; }              \
  inline name##4 make_##name##4(T x, T y, T z, T w) { return {x, y, z, w}; }
#define CUDART_HOST_ALL_VECTORS(name, T) \
  struct name##3 { T x, y, z; };         \
  CUDART_HOST_VECTORS(name, T)

CUDART_HOST_VECTORS(uint, unsigned)  // scheduler.h has uint3
CUDART_HOST_ALL_VECTORS(char, signed char)
CUDART_HOST_ALL_VECTORS(uchar, unsigned char)
CUDART_HOST_ALL_VECTORS(short, short)
CUDART_HOST_ALL_VECTORS(ushort, unsigned short)
CUDART_HOST_ALL_VECTORS(int, int)
CUDART_HOST_ALL_VECTORS(long, long)
CUDART_HOST_ALL_VECTORS(ulong, unsigned long)
CUDART_HOST_ALL_VECTORS(longlong, long long)
CUDART_HOST_ALL_VECTORS(ulonglong, unsigned long long)
CUDART_HOST_ALL_VECTORS(float, float)
CUDART_HOST_ALL_VECTORS(double, double)

struct dim3 : uint3 {
  constexpr dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : uint3{x, y, z} {}
  constexpr dim3(uint3 extent) : uint3(extent) {}
};

constexpr int warpSize = 32;
static const uint3& threadIdx = cudart_host::cudart_host_position.thread;
static const uint3& blockIdx = cudart_host::cudart_host_position.block;
static const uint3& blockDim = cudart_host::cudart_host_position.block_dim;
static const uint3& gridDim = cudart_host::cudart_host_position.grid_dim;

namespace cudart_host {

// Each `__shared__` declaration becomes a struct of its own, and so gets a key of its own.
template <class Declaration>
Declaration& shared() {
  static char key;
  return *(Declaration*)cudart_host_shared(&key, sizeof(Declaration));
}

template <int... I>
struct Indexes {};
template <int N, int... I>
struct IndexesBelow : IndexesBelow<N - 1, N - 1, I...> {};
template <int... I>
struct IndexesBelow<0, I...> : Indexes<I...> {};

// The packed arguments are not aligned.
template <class T>
T unpack(const void* packed) {
  alignas(T) char bytes[sizeof(T)];
  __builtin_memcpy(bytes, packed, sizeof(T));
  return *(T*)bytes;
}

template <auto FUNCTION, class... Params, int... I>
void call(void** arguments, Indexes<I...>) {
  FUNCTION(unpack<Params>(arguments[I])...);
}

// The compiler deduces a kernel's parameters, so nothing has to parse its signature.
template <auto FUNCTION, class... Params>
constexpr Kernel describe(void (*)(Params...)) {
  auto run = [](void** arguments) {
    call<FUNCTION, Params...>(arguments, IndexesBelow<sizeof...(Params)>{});
  };
  return {run, sizeof...(Params), {sizeof(Params)...}};
}

}  // namespace cudart_host

#define CUDART_HOST_EXPORT extern "C" __attribute__((visibility("default"))) const
#define CUDART_HOST_KERNEL(exported, ...)           \
  CUDART_HOST_EXPORT cudart_host::Kernel exported = \
      cudart_host::describe<&__VA_ARGS__>(&__VA_ARGS__);
#define CUDART_HOST_VARIABLE(exported, ...) \
  CUDART_HOST_EXPORT cudart_host::Variable exported = {&__VA_ARGS__, sizeof(__VA_ARGS__)};

#include "cuda_arithmetic.h"
#include "cuda_cooperation.h"
