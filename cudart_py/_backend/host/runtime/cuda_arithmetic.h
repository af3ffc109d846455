// The built-in functions that one CUDA thread computes alone.
#pragma once

extern "C" {
int printf(const char* format, ...);
void* malloc(size_t bytes);
void free(void* address);
void* memcpy(void* dst, const void* src, size_t bytes);
void* memset(void* dst, int value, size_t bytes);
}

// As in CUDA, mixed types meet by the usual conversions, and a NaN loses to a number.
template <class A, class B>
constexpr auto min(A a, B b) {
  return b < a || a != a ? b : a;
}
template <class A, class B>
constexpr auto max(A a, B b) {
  return a < b || a != a ? b : a;
}
template <class T>
constexpr T abs(T x) {
  return x <= 0 ? 0 - x : x;
}

inline int __popc(unsigned x) { return __builtin_popcount(x); }
inline int __popcll(unsigned long long x) { return __builtin_popcountll(x); }
inline int __ffs(int x) { return __builtin_ffs(x); }
inline int __ffsll(long long x) { return __builtin_ffsll(x); }
inline int __clz(int x) { return x ? __builtin_clz(x) : 32; }
inline int __clzll(long long x) { return x ? __builtin_clzll(x) : 64; }

inline unsigned long long __brevll(unsigned long long x) {
  x = (x >> 1 & 0x5555555555555555) | (x & 0x5555555555555555) << 1;
  x = (x >> 2 & 0x3333333333333333) | (x & 0x3333333333333333) << 2;
  x = (x >> 4 & 0x0f0f0f0f0f0f0f0f) | (x & 0x0f0f0f0f0f0f0f0f) << 4;
  return __builtin_bswap64(x);
}
inline unsigned __brev(unsigned x) { return __brevll(x) >> 32; }

inline int __mulhi(int a, int b) { return (long long)a * b >> 32; }
inline unsigned __umulhi(unsigned a, unsigned b) { return (unsigned long long)a * b >> 32; }
inline long long __mul64hi(long long a, long long b) { return (__int128)a * b >> 64; }
inline unsigned long long __umul64hi(unsigned long long a, unsigned long long b) {
  return (unsigned __int128)a * b >> 64;
}

inline unsigned __funnelshift_l(unsigned low, unsigned high, unsigned shift) {
  return ((unsigned long long)high << 32 | low) << shift % 32 >> 32;
}
inline unsigned __funnelshift_r(unsigned low, unsigned high, unsigned shift) {
  return ((unsigned long long)high << 32 | low) >> shift % 32;
}
inline unsigned __byte_perm(unsigned low, unsigned high, unsigned selector) {
  const unsigned long long bytes = (unsigned long long)high << 32 | low;
  unsigned result = 0;
  for (int i = 0; i < 4; i++) result |= (bytes >> 8 * (selector >> 4 * i & 7) & 0xff) << 8 * i;
  return result;
}
inline unsigned __dp2a_lo(unsigned halves, unsigned bytes, unsigned addend) {
  return addend + (halves & 0xffff) * (bytes & 0xff) + (halves >> 16) * (bytes >> 8 & 0xff);
}

#define CUDART_HOST_BIT_CAST(name, From, To) \
  inline To name(From x) { return cudart_host::unpack<To>(&x); }
CUDART_HOST_BIT_CAST(__float_as_int, float, int)
CUDART_HOST_BIT_CAST(__float_as_uint, float, unsigned)
CUDART_HOST_BIT_CAST(__int_as_float, int, float)
CUDART_HOST_BIT_CAST(__uint_as_float, unsigned, float)
CUDART_HOST_BIT_CAST(__double_as_longlong, double, long long)
CUDART_HOST_BIT_CAST(__longlong_as_double, long long, double)

// The C library's mathematics, whose last bits may differ from the GPU's.
#define CUDART_HOST_MATH(name, PARAMS)    \
  extern "C" double name(PARAMS(double)); \
  extern "C" float name##f(PARAMS(float));
#define CUDART_HOST_ONE(T) T
#define CUDART_HOST_TWO(T) T, T
#define CUDART_HOST_THREE(T) T, T, T
CUDART_HOST_MATH(acos, CUDART_HOST_ONE)
CUDART_HOST_MATH(asin, CUDART_HOST_ONE)
CUDART_HOST_MATH(atan, CUDART_HOST_ONE)
CUDART_HOST_MATH(cbrt, CUDART_HOST_ONE)
CUDART_HOST_MATH(ceil, CUDART_HOST_ONE)
CUDART_HOST_MATH(cos, CUDART_HOST_ONE)
CUDART_HOST_MATH(cosh, CUDART_HOST_ONE)
CUDART_HOST_MATH(erf, CUDART_HOST_ONE)
CUDART_HOST_MATH(exp, CUDART_HOST_ONE)
CUDART_HOST_MATH(exp2, CUDART_HOST_ONE)
CUDART_HOST_MATH(expm1, CUDART_HOST_ONE)
CUDART_HOST_MATH(fabs, CUDART_HOST_ONE)
CUDART_HOST_MATH(floor, CUDART_HOST_ONE)
CUDART_HOST_MATH(log, CUDART_HOST_ONE)
CUDART_HOST_MATH(log10, CUDART_HOST_ONE)
CUDART_HOST_MATH(log1p, CUDART_HOST_ONE)
CUDART_HOST_MATH(log2, CUDART_HOST_ONE)
CUDART_HOST_MATH(rint, CUDART_HOST_ONE)
CUDART_HOST_MATH(round, CUDART_HOST_ONE)
CUDART_HOST_MATH(sin, CUDART_HOST_ONE)
CUDART_HOST_MATH(sinh, CUDART_HOST_ONE)
CUDART_HOST_MATH(sqrt, CUDART_HOST_ONE)
CUDART_HOST_MATH(tan, CUDART_HOST_ONE)
CUDART_HOST_MATH(tanh, CUDART_HOST_ONE)
CUDART_HOST_MATH(trunc, CUDART_HOST_ONE)
CUDART_HOST_MATH(atan2, CUDART_HOST_TWO)
CUDART_HOST_MATH(copysign, CUDART_HOST_TWO)
CUDART_HOST_MATH(fmax, CUDART_HOST_TWO)
CUDART_HOST_MATH(fmin, CUDART_HOST_TWO)
CUDART_HOST_MATH(fmod, CUDART_HOST_TWO)
CUDART_HOST_MATH(hypot, CUDART_HOST_TWO)
CUDART_HOST_MATH(pow, CUDART_HOST_TWO)
CUDART_HOST_MATH(fma, CUDART_HOST_THREE)

inline double rsqrt(double x) { return 1 / sqrt(x); }
inline float rsqrtf(float x) { return 1 / sqrtf(x); }
inline bool isnan(double x) { return __builtin_isnan(x); }
inline bool isinf(double x) { return __builtin_isinf(x); }
inline bool isfinite(double x) { return __builtin_isfinite(x); }
inline float __fadd_rn(float a, float b) { return a + b; }
inline float __fmul_rn(float a, float b) { return a * b; }
inline float __fmaf_rn(float a, float b, float c) { return fmaf(a, b, c); }
inline double __dadd_rn(double a, double b) { return a + b; }
inline double __dmul_rn(double a, double b) { return a * b; }
inline double __fma_rn(double a, double b, double c) { return fma(a, b, c); }
