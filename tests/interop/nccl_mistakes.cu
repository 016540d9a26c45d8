// Mistakes with NCCL. The cases in tests/compile_fail cannot depend on it.
#include <cudasafe/interop/nccl.hpp>

namespace cs = cudasafe;
namespace nccl = cudasafe::nccl;

void exchange(cs::stream_ref stream, const nccl::communicator& ranks,
              cs::device_buffer<float2>& pairs, [[maybe_unused]] const std::vector<float>& on_host,
              [[maybe_unused]] const cs::device_buffer<cs::device_span<int>>& views) {
#ifdef MISTAKE_nccl_type  // expect: NCCL reduces float, double
  nccl::all_reduce(stream, ranks, pairs, pairs);
#else
  nccl::all_reduce(stream, ranks, pairs.view().as<float>(), pairs.view().as<float>());
#endif

#ifdef MISTAKE_nccl_host  // expect: NCCL takes buffers and spans
  nccl::send(stream, ranks, on_host, 1);
#else
  nccl::send(stream, ranks, pairs, 1);
#endif

#ifdef MISTAKE_nccl_views  // expect: a view means nothing to another rank
  nccl::send(stream, ranks, views, 1);
#else
  nccl::receive(stream, ranks, pairs, 1);
#endif
}
