// Multi-dimensional views.
#include <cudasafe/layout/narrow_view.hpp>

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
