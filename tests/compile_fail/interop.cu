// Other libraries' types.
#include <cudasafe/interop/cccl.hpp>
#include <cudasafe/launch/launch.hpp>

namespace cs = cudasafe;

__global__ void clear(cuda::std::span<float> /*values*/) {}

void mistakes(cs::stream_ref stream, cs::device_buffer<float>& x, cuda::std::span<float> theirs) {
#ifdef MISTAKE_cccl_span_argument  // expect: cannot look inside the type
  cs::launch(stream, cs::cover(1), clear, theirs);
#else
  cs::launch(stream, cs::cover(1), clear, cs::borrow(theirs));
#endif

#ifdef MISTAKE_cccl_span_on_host  // expect: host code cannot access device memory
  cs::to_cccl(x.view())[0] = 1;
#else
  cs::launch(stream, cs::cover(1), clear, x);
#endif
}
