// Multi-dimensional views.
#include <cudasafe/layout.hpp>

namespace cs = cudasafe;
using matrix = cs::device_mdspan<float, cs::dims<2>>;

__global__ void kernel(matrix m, int i) {
#ifdef MISTAKE_rank  // expect: the number of coordinates is not the view's rank
  m(i) = 0;
#else
  m(i, threadIdx.x) = 0;
#endif

#ifdef MISTAKE_flat  // expect: takes coordinates
  m[i] = 0;
#else
  m.flat()[cs::index64{i}] = 0;
#endif
}

cs::index64 on_host(matrix m) {
#ifdef MISTAKE_host_element  // expect: host code cannot access device memory
  m(0, 0) = 1;
#else
  m = cs::slice(m, cs::range{0, 1}, cs::full_extent);
#endif

#ifdef MISTAKE_static_overflow  // expect: the static extents overflow the index type
  const auto rank = cs::device_mdspan<short, cuda::std::extents<int, 4, 31, 12, 52384, 32>>::rank();
#else
  const auto rank = cs::device_mdspan<short, cs::extents<4, 31, 12, 52384, 32>>::rank();
#endif

#ifdef MISTAKE_unchecked_narrowing  // expect: 32-bit offsets could overflow
  const cs::device_mdspan<float, cs::dims32<2>> narrow = m;
#else
  const cs::device_mdspan<float, cs::dims32<2>> narrow = cs::narrow_view(m);
#endif
  return rank + narrow.size();
}

void types() {
#ifdef MISTAKE_const_array  // expect: an array's elements must be writable
  static_assert(alignof(cs::device_mdarray<const float, cs::dims<2>>) >= 8);
#else
  static_assert(alignof(const cs::device_mdarray<float, cs::dims<2>>) >= 8);
#endif

#ifdef MISTAKE_strided_array  // expect: an array is row_major, column_major or pitched
  static_assert(alignof(cs::device_mdarray<float, cs::dims<2>, cs::strided>) >= 8);
#else
  static_assert(alignof(cs::device_mdarray<float, cs::dims<2>, cs::pitched>) >= 8);
#endif

#ifdef MISTAKE_no_axes  // expect: an index space needs at least one axis
  static_assert(alignof(cs::index_space<0>) >= 8);
#else
  static_assert(alignof(cs::index_space<1>) >= 8);
#endif
}

void views(cs::stream_ref stream, matrix m) {
#ifdef MISTAKE_missing_selector  // expect: one selector for each axis
  (void)cs::slice(m, 0);
#else
  (void)cs::slice(m, 0, cs::full_extent);
#endif

#ifdef MISTAKE_repeated_axis  // expect: list each of the view's axes once
  (void)cs::permute<1, 1>(m);
#else
  (void)cs::permute<1, 0>(m);
#endif

#ifdef MISTAKE_broadcast_to_fewer_axes  // expect: a broadcast cannot drop axes
  (void)cs::broadcast(m, cs::coords{4});
#else
  (void)cs::broadcast(m, cs::coords{2, 4, 4});
#endif

#ifdef MISTAKE_flat_with_gaps  // expect: only a row_major or column_major view is one run
  (void)cs::slice(m, cs::full_extent, cs::range{0, 2}).flat();
#else
  (void)cs::slice(m, cs::range{0, 2}, cs::full_extent).flat();
#endif

#ifdef MISTAKE_shaped_temporary  // expect: a view of a temporary owner
  (void)cs::as_mdspan(cs::device_buffer<float>(stream, 4), cs::coords{2, 2});
#else
  cs::device_buffer<float> named(stream, 4);
  (void)cs::as_mdspan(named, cs::coords{2, 2});
#endif
}

// Elements of 16 bytes need the fewest copy kernels, so the twins compile fastest.
void copies(cs::stream_ref stream, cs::device_mdspan<float4, cs::dims<2>> square,
            cs::device_mdspan<float4, cs::dims<1>> line,
            cuda::std::mdspan<float4, cs::dims<2>> host) {
#ifdef MISTAKE_copy_rank  // expect: the same rank at both ends
  cs::copy(stream, square, line);
#else
  cs::copy(stream, square, cs::reshape(line, square.shape()));
#endif

#ifdef MISTAKE_host_arrays  // expect: both ends of the copy are on the host
  cs::copy(stream, std::vector<float4>(4), host);
#else
  cs::copy(stream, square, host);
#endif
}
