// result = Op(x, y, z), element by element. A block takes a tile of MAP_THREADS * ITEMS results,
// and a thread loads all its inputs before it stores. An input may be exactly the result.
#include "elementwise/operations.cuh"
#include "field/columns.cuh"

struct Place {
  u64 row, column;
  bool exists;
};

// An operand of map_vectors, which is as long as the result.
template <class T>
struct Whole {
  Columns<T> matrix;

  DEVICE_FN auto get(Place place) const { return matrix.get(place.row, place.column); }
  template <class Value>
  DEVICE_FN void set(Place place, Value value) const {
    matrix.set(place.row, place.column, value);
  }
};

// An operand of map_matrices. If T is VEF and is_interleaved, the elements are really EF. In both
// layouts a column starts DEGREE * stride words after the one before.
template <class T>
struct Strided {
  static constexpr bool IS_EXTENSION = Columns<T>::IS_VECTORIZED;
  Columns<T> matrix;
  bool is_interleaved;

  // Returns a column whose first element is the one at this place.
  DEVICE_FN Columns<T> at(u64 row, u64 column) const {
    T* start = matrix.from(column).start;
    if constexpr (IS_EXTENSION)
      return {start + (row << DEGREE / 2 * is_interleaved), is_interleaved ? 1 : matrix.stride};
    else
      return {start + row, 0};
  }
  template <class Value>
  DEVICE_FN void set(Place place, Value value) const {
    at(place.row, place.column).set(0, 0, value);
  }
};

// A 64-bit division is long and rarely needed, so it stays out of line.
__device__ __noinline__ u64 remainder_of(u64 index, u64 period) { return index % period; }

// An input that repeats to fill the result. A field's input with no address is `constant`.
template <class T>
struct Repeating {
  Strided<T> operand;
  u64 rows, cols;
  Param constant;

  DEVICE_FN static u64 wrap(u64 index, u64 period) {
    if ((period & (period - 1)) == 0) return index & (period - 1);
    return index < period ? index : remainder_of(index, period);
  }
  DEVICE_FN ValueOf<T> get(Place place) const {
    if constexpr (IS_SAME<T, const BF> || IS_SAME<T, const VEF>) {
      if (!operand.matrix.start) return unpack<ValueOf<T>>(constant);
    }
    return operand.at(wrap(place.row, rows), wrap(place.column, cols)).get(0);
  }
};

// Beyond the result's edge the values are zeros, which only prepare() sees.
template <class Input, class Value, int ITEMS>
DEVICE_FN void load_all(Value (&values)[ITEMS], Input input, const Place (&places)[ITEMS]) {
  if constexpr (!IS_SAME<Value, Nothing>) {
    UNROLL for (int i = 0; i < ITEMS; i++) {
      values[i] = places[i].exists ? input.get(places[i]) : Value{};
    }
  }
}

template <class Op, int ITEMS, class Out, template <class> class Input, class X, class Y, class Z>
DEVICE_FN void map_tile(const Place (&places)[ITEMS], Out result, Input<X> x, Input<Y> y,
                        Input<Z> z, Param param) {
  ValueOf<X> xs[ITEMS] = {};
  ValueOf<Y> ys[ITEMS] = {};
  ValueOf<Z> zs[ITEMS] = {};
  load_all(xs, x, places);
  load_all(ys, y, places);
  load_all(zs, z, places);
  Op::prepare(xs, param);
  UNROLL for (int i = 0; i < ITEMS; i++) {
    if (places[i].exists) result.set(places[i], Op::apply(xs[i], ys[i], zs[i], param));
  }
}

// All operands are vectors of one length. Thread t has the places t, t + MAP_THREADS, ... of its
// tile.
template <class Op, int ITEMS, class Out, class X, class Y, class Z>
__global__ void __launch_bounds__(MAP_THREADS, Op::MIN_BLOCKS)
    map_vectors(u64 length, u64 first, u64 second, Out* result, const X* x, const Y* y,
                const Z* z) {
  const u64 start = (u64)blockIdx.x * MAP_THREADS * ITEMS;
  const u32 left = min(length - start, (u64)MAP_THREADS * ITEMS);
  Place places[ITEMS];
  UNROLL for (u32 i = 0; i < ITEMS; i++) {
    places[i] = {start + threadIdx.x + i * MAP_THREADS, 0, threadIdx.x + i * MAP_THREADS < left};
  }
  map_tile<Op>(places, Whole<Out>{{result, length}}, Whole<const X>{{x, length}},
               Whole<const Y>{{y, length}}, Whole<const Z>{{z, length}}, {first, second});
}

#define MATRIX_PARAMS(T, m) \
  T *m, u64 m##_stride, u64 m##_rows, u64 m##_cols, bool m##_is_interleaved
#define INPUT_PARAMS(T, m) MATRIX_PARAMS(const T, m), u64 m##_first, u64 m##_second
#define STRIDED(T, m) \
  Strided<T> { {m, m##_stride}, m##_is_interleaved }
#define REPEATING(T, m)                                                \
  Repeating<const T> {                                                 \
    STRIDED(const T, m), m##_rows, m##_cols, { m##_first, m##_second } \
  }

// A tile has 2^log_height rows, so that short columns fill it too. Tiles are numbered downwards.
template <class Op, int ITEMS, class Out, class X, class Y, class Z>
__global__ void __launch_bounds__(MAP_THREADS, Op::MIN_BLOCKS)
    map_matrices(u32 log_height, u64 first, u64 second, MATRIX_PARAMS(Out, result),
                 INPUT_PARAMS(X, x), INPUT_PARAMS(Y, y), INPUT_PARAMS(Z, z)) {
  const u32 tiles_down = ((result_rows - 1) >> log_height) + 1;
  const u64 top = (u64)(blockIdx.x % tiles_down) << log_height;
  const u64 leftmost = (u64)(blockIdx.x / tiles_down) * (MAP_THREADS * ITEMS >> log_height);
  Place places[ITEMS];
  UNROLL for (u32 i = 0; i < ITEMS; i++) {
    const u32 number = threadIdx.x + i * MAP_THREADS;
    const u64 row = top + number % (1u << log_height), column = leftmost + (number >> log_height);
    places[i] = {row, column, row < result_rows && column < result_cols};
  }
  map_tile<Op>(places, STRIDED(Out, result), REPEATING(X, x), REPEATING(Y, y), REPEATING(Z, z),
               {first, second});
}
