// CUB's algorithms.
#include <cudasafe/interop/cub/reduce.hpp>

namespace cs = cudasafe;

void mistakes(cs::stream_ref stream, cs::device_span<const int> in, cs::device_span<int> out,
              [[maybe_unused]] int limit) {
#ifdef MISTAKE_capturing_functor  // expect: captures cannot be checked or kept alive
  cs::reduce(stream, in, out, 0, [=] __device__(int a, int b) { return (a + b) % limit; });
#else
  cs::reduce(stream, in, out, 0, [] __host__ __device__(int a, int b) { return a + b; });
#endif
}
