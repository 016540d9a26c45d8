// Operators for torch_test.py, which try each kind of parameter, and the library under the flags of
// PyTorch's extension builder.
#include <ATen/Dispatch.h>

#include <cudasafe/interop/cub/reduce.hpp>
#include <cudasafe/interop/cub/scan.hpp>
#include <cudasafe/interop/torch_operator.hpp>
#include <cudasafe/kernel.hpp>

namespace cs = cudasafe;

namespace {

template <class T>
__global__ void twice(cs::device_span<const T> in, cs::device_span<T> out) {
  for (const cs::index64 i : cs::grid_stride(out.size())) out[i] = in[i] + in[i];
}

at::Tensor dispatched(const at::Tensor& in) {
  at::Tensor out = at::empty(in.sizes(), in.options());
  AT_DISPATCH_FLOATING_TYPES_AND2(at::kHalf, at::kBFloat16, in.scalar_type(), "dispatched", [&] {
    cs::launch(cs::torch_stream(in), cs::cover(in.numel()), twice<scalar_t>,
               cs::borrow<const scalar_t>(in), cs::borrow<scalar_t>(out));
  });
  return out;
}

template <class T>
__global__ void block_results(cs::block_of<64> block, cs::device_span<const T> in,
                              cs::device_span<T> out) {
  const cs::index64 rank = block.thread_rank();
  const T own = in[rank];
  const T all[] = {block.sum(own), block.min(own), block.max(own), block.prefix_sum(own).total};
  if (rank < 4) out[rank] = all[rank];
}

template <class T>
void sums(cs::stream_ref stream, cs::device_span<const T> in, cs::device_span<T> total,
          cs::device_span<float> wide, cs::device_span<T> running, cs::device_span<T> in_block) {
  cs::reduce(stream, in, total);
  cs::reduce(stream, in, wide);
  cs::inclusive_scan(stream, in, running);
  cs::launch(stream, cs::blocks{1}, block_results<T>, in, in_block);
}

__global__ void shift_kernel(cs::device_span32<const float> in, cs::noalias_span<const float> bias,
                             int count, float step, cs::device_span32<float> out) {
  const int i = static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x);
  if (i < count) out[i] = in[i] + step + (bias.size() > 0 ? bias[0] : 0);
}

void shift(cs::stream_ref stream, cs::device_span32<const float> in, int count,
           std::optional<cs::noalias_span<const float>> bias, double step, bool negate,
           cs::device_span32<float> out) {
  TORCH_CHECK(count <= in.size(), "count exceeds the size");
  cs::launch(stream, cs::cover(count), shift_kernel, in,
             bias.value_or(cs::noalias_span<const float>()), count,
             static_cast<float>(negate ? -step : step), out);
}

void staged(cs::stream_ref stream, cs::device_mdspan<const float, cs::dims<2>, cs::strided> in,
            cs::device_mdspan<float, cs::dims<2>> out) {
  cs::device_buffer<float> temporary(stream, in.size());
  cs::copy(stream, in, temporary);
  cs::copy(stream, temporary, out);
}

__global__ void late_copy(cs::device_span<const float> in, cs::device_span<float> out) {
  for (const long long start = clock64(); clock64() - start < 400'000'000;) {
  }
  for (const cs::index64 i : cs::grid_stride(out.size())) out[i] = in[i];
}

const cs::stream& side_stream() {
  static const auto* const side = new cs::stream;
  return *side;
}

void copy_aside(const cs::stream_ref& stream, cs::device_span<const float> in,
                cs::device_span<float> out) {
  side_stream().wait(stream);
  cs::launch(side_stream(), {cs::blocks{1}, cs::threads{256}}, late_copy, in, out);
}

__global__ void between_kernel(cs::device_span<const float> in, float low, float high,
                               cs::device_span<bool> out) {
  for (const cs::index64 i : cs::grid_stride(out.size())) out[i] = low <= in[i] && in[i] < high;
}

void between(cs::stream_ref stream, cs::device_span<const float> in, float low, float high,
             cs::device_span<bool> out) {
  cs::launch(stream, cs::cover(out.size()), between_kernel, in, low, high, out);
}

__global__ void take_kernel(cs::device_span<const float> table, cs::index_span<int> ids,
                            cs::device_span<float> out) {
  for (const cs::index64 i : cs::grid_stride(out.size())) out[i] = table[ids[i]];
}

void take(cs::stream_ref stream, cs::device_span<const float> table, cs::index_span<int> ids,
          cs::device_span<float> out) {
  cs::launch(stream, cs::cover(out.size()), take_kernel, table, ids, out);
}

}  // namespace

TORCH_LIBRARY(cudasafe_cases, library) {
  library.def("dispatched", dispatched);
  library.def("wait_aside", [] { side_stream().synchronize(); });
  cs::define_operator<"sums(x[64]) -> (total[], wide[], running[64], in_block[4])">(
      library, sums<__half>, sums<__nv_bfloat16>, sums<at::Half>);
  cs::define_operator<"shift(x, count, bias[1]=None, step=0.5, negate=False) -> y[count]">(library,
                                                                                           shift);
  cs::define_operator<"staged(x[..., n]) -> y[..., n]">(library, staged);
  cs::define_operator<"copy_aside(x[n], y[n])">(library, copy_aside);
  cs::define_operator<"between(in[...], from=-.5, to=+5E-1) -> out[...]">(library, between);
  cs::define_operator<"take(table[n], ids[...]) -> out[...]">(library, take);
}
