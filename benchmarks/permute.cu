// A 5-D permutation of about 1 GiB: as a user's kernel over an index_space, and as cudasafe::copy.
#include <cudasafe/layout.hpp>

#include "data.hpp"

namespace bench::permute_cases {
namespace {

using source_view = cs::device_mdspan<const float, cs::dims<5>, cs::strided>;

struct int_layout {
  int extent[5];
  int stride[5];
};

__global__ void permute_with_int(const float* __restrict__ in, float* __restrict__ out,
                                 int_layout layout, int count) {
  const int i = static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x);
  if (i >= count) return;
  int rest = i;
  int offset = 0;
  for (int axis = 4; axis > 0; rest /= layout.extent[axis--])
    offset += rest % layout.extent[axis] * layout.stride[axis];
  out[i] = in[offset + rest * layout.stride[0]];
}

__global__ void permute_with_walk(cs::index_space<5> space, source_view in,
                                  cs::device_mdspan<float, cs::dims<5>> out) {
  for (const cs::coords<5> position : cs::grid_stride(space)) out(position) = in(position);
}

void run_case(cs::stream_ref stream, const std::string& name, const cs::device_buffer<float>& input,
              source_view in, bool walks) {
  cs::device_buffer<float> output(stream, input.size());
  cs::device_buffer<float> expected(stream, input.size());
  const auto out =
      cs::as_mdspan(output, {in.extent(0), in.extent(1), in.extent(2), in.extent(3), in.extent(4)});
  int_layout layout{};
  for (std::size_t axis = 0; axis < 5; ++axis) {
    layout.extent[axis] = cs::narrow<int>(in.extent(axis));
    layout.stride[axis] = cs::narrow<int>(in.stride(axis));
  }
  const auto usual = [&] {
    cs::launch(stream, cs::cover(in.size()), permute_with_int, input, expected, layout,
               cs::narrow<int>(in.size()));
  };
  usual();
  const auto add_case = [&](const std::string& way, const std::function<void()>& ours) {
    const auto check = produces(stream, ours, output, expected);
    compare(stream, {"permute/" + way + name, "int division", "GB/s", traffic(input), clock::gpu, 2,
                     15, ours, usual, check});
    compare(stream, {"permute_share/" + way + name, "cudaMemcpy", "GB/s", traffic(input),
                     clock::gpu, 2, 15, ours, raw_memcpy(stream, input, output), check});
  };
  const cs::index_space<5> space(in.shape());
  if (walks)
    add_case("walk_", [&] {
      cs::launch(stream, cs::cover(in.size() / 8), permute_with_walk, space, in, out);
    });
  add_case("copy_", [&] { cs::copy(stream, in, out); });
}

void run_shape(cs::stream_ref stream, const std::string& name, const cs::index64 (&shape)[5]) {
  const auto input =
      random_buffer<float>(stream, shape[0] * shape[1] * shape[2] * shape[3] * shape[4]);
  const auto view = cs::as_mdspan(input, shape);
  run_case(stream, name, input, cs::permute<0, 3, 2, 1, 4>(view), true);
  // Moving the last axis needs tiles, which a walk by itself does not give.
  run_case(stream, name + "_last_axis", input, cs::permute<0, 4, 2, 3, 1>(view), false);
}

const registered group([](cs::stream_ref stream) {
  if (!wanted("permute")) return;
  run_shape(stream, "pow2", {16, 64, 32, 64, 128});
  run_shape(stream, "odd", {17, 61, 31, 67, 125});
});

}  // namespace
}  // namespace bench::permute_cases
