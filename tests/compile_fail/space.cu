// Host code that touches device memory.
// twin flags: --expt-relaxed-constexpr
#include <algorithm>
#include <cudasafe/memory/device_rows.hpp>

namespace cs = cudasafe;

template <class Span>
__host__ __device__ float first(Span s) {
#ifdef MISTAKE_in_template  // expect: host code cannot access device memory
  return s[0];              // flags: --expt-relaxed-constexpr
#else
  return static_cast<float>(s.size());
#endif
}

__global__ void in_kernel(cs::device_span<float> s, cs::device_ptr<float2> p,
                          cs::device_rows<float> rows) {
  for (float& value : s) value = s[0] + p->x + rows[0][0];
}

float on_host(cs::device_span<float> s, [[maybe_unused]] cs::device_ptr<float2> p,
              cs::device_rows<float> rows) {
#ifdef MISTAKE_slice  // expect: host code cannot access device memory
  s.subspan(1, 2)[0] = 1;
#else
  s = s.subspan(1, 2);
#endif

#ifdef MISTAKE_iterator  // expect: host code cannot access device memory
  for (float& value : s) value = 0;
#else
  s = s.subspan(0, s.end() - s.begin());
#endif

#ifdef MISTAKE_algorithm                // expect: host code cannot access device memory
  std::fill(s.begin(), s.end(), 0.0f);  // flags: -O2 -Xcompiler -g1
#else
  s = s.subspan(0, std::distance(s.begin(), s.end()));
#endif

#ifdef MISTAKE_member  // expect: host code cannot access device memory
  p->x = 1;
#else
  ++p;
#endif

#ifdef MISTAKE_row  // expect: host code cannot access device memory
  s = rows[0];
#else
  s = s.subspan(rows.size());
#endif
  return first(s);
}
