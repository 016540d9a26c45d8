// A transform of 1 GiB, against copying as many bytes.
#include <cudasafe/kernel/transform.hpp>

#include "data.hpp"

namespace bench::elementwise_cases {
namespace {

struct add_one {
  template <cs::element T>
  __device__ T operator()(T value) const {
    return static_cast<T>(value + T{1});
  }
};

template <cs::element T>
__global__ void add_one_plainly(cs::device_span<const T> in, cs::device_span<T> out) {
  for (const cs::index64 i : cs::grid_stride(out.size())) out[i] = add_one{}(in[i]);
}

// The views start `in_at` and `out_at` elements past their buffers' alignment.
template <cs::element T>
void run_case(cs::stream_ref stream, const std::string& name, cs::index64 in_at,
              cs::index64 out_at) {
  const auto in = random_buffer<T>(stream, (1 << 30) / sizeof(T));
  cs::device_buffer<T> out(stream, in.size());
  cs::device_buffer<T> expected(stream, in.size(), T{77});
  const cs::index64 count = in.size() - cs::max(in_at, out_at);
  cs::launch(stream, cs::occupy(), add_one_plainly<T>, in.subspan(in_at, count),
             expected.subspan(out_at, count));
  const auto ours = [&] {
    cs::transform(stream, out.subspan(out_at, count), add_one{}, in.subspan(in_at, count));
  };
  compare(stream, {"elementwise/" + name, "cudaMemcpy", "GB/s", traffic(in), clock::gpu, 2, 31,
                   ours, raw_memcpy(stream, in, out), produces(stream, ours, out, expected)});
}

const registered group([](cs::stream_ref stream) {
  if (!wanted("elementwise/")) return;
  run_case<float>(stream, "float", 0, 0);
  run_case<float>(stream, "float_misaligned", 1, 3);
  run_case<unsigned char>(stream, "byte", 0, 0);
  run_case<unsigned char>(stream, "byte_misaligned", 5, 2);
});

}  // namespace
}  // namespace bench::elementwise_cases
