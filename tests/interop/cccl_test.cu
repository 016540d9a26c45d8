// Conversions to and from libcu++'s views and streams, and its types as kernel arguments.
#include <cuda/std/array>
#include <cuda/std/complex>
#include <cuda/stream_ref>
#include <cudasafe/interop/cccl.hpp>
#include <cudasafe/layout.hpp>

#include "support/gpu.hpp"

namespace {

namespace ccl = cuda::std;
using any_matrix = ccl::mdspan<const int, cs::dims<2>, ccl::layout_stride>;

__device__ void flatten_on_device(any_matrix in, ccl::span<int> out) {
  for (const cs::index64 i : cs::grid_stride(out.size()))
    out[i] = in((i / in.extent(1)).value(), (i % in.extent(1)).value());
}

__global__ void flatten(any_matrix in, ccl::span<int> out) { flatten_on_device(in, out); }

__global__ void convert_and_flatten(cs::device_mdspan<const int, cs::dims<2>, cs::strided> in,
                                    cs::device_span<int> out) {
  flatten_on_device(cs::to_cccl(in), cs::to_cccl(out));
}

__global__ void gather(ccl::tuple<int, ccl::pair<float, cs::device_span<const int>>> nested,
                       ccl::optional<cs::device_span<int>> out, ccl::array<int, 2> two,
                       ccl::complex<float> number, ccl::chrono::seconds time) {
  (*out)[0] = ccl::get<0>(nested) + ccl::get<1>(nested).second[0] + two[1] +
              static_cast<int>(number.imag()) + static_cast<int>(time.count());
}

}  // namespace

TEST_CASE("cudasafe's views convert to libcu++'s, in a launch and in a kernel") {
  const cs::stream stream;
  const std::vector<int> v = random_vector<int>(6);
  const auto values = cs::to_device(stream, v);
  const auto turned = cs::permute<1, 0>(cs::as_mdspan(values, {2, 3}));
  const std::vector<int> expected{v[0], v[3], v[1], v[4], v[2], v[5]};
  cs::device_buffer<int> out(stream, 6, -1);
  cs::launch(stream, one_thread, flatten, turned, out);
  CHECK(cs::to_host(stream, out) == expected);
  cs::fill(stream, out, -1);
  cs::launch(stream, one_thread, convert_and_flatten, turned, out);
  CHECK(cs::to_host(stream, out) == expected);

  CHECK_REFUSED(
      "cannot describe a broadcast",
      cs::launch(stream, one_thread, flatten, cs::as_mdspan(values, {2, 3}, {0, 1}), out));
  const cs::device_span<int> stale = out;
  out = {};
  CHECK_REFUSED("owner has been destroyed", cs::launch(stream, one_thread, flatten, turned, stale));
}

TEST_CASE("libcu++'s views and stream_ref convert to cudasafe's") {
  const cs::stream own;
  const cuda::stream_ref stream(own.native());
  CHECK(cs::stream_ref(stream).native() == own.native());
  const std::vector<int> v = random_vector<int>(6);
  auto values = cs::to_device(stream, v);
  int* const address = cs::unsafe::raw_pointer(values);
  CHECK(cs::to_host(stream, cs::borrow(ccl::span<int>(address, 6))) == v);

  using small = ccl::dextents<int, 2>;
  const cs::device_mdspan<int, cs::dims<2>, cs::column_major> columns =
      cs::borrow(ccl::mdspan<int, small, ccl::layout_left>(address, 3, 2));
  CHECK(cs::to_host(stream, columns) == std::vector{v[0], v[3], v[1], v[4], v[2], v[5]});
  const ccl::layout_stride::mapping<small> corners(small(2, 2), ccl::array{3, 2});
  CHECK(cs::to_host(stream, cs::borrow(ccl::mdspan(address, corners))) ==
        std::vector{v[0], v[2], v[3], v[5]});
}

TEST_CASE("libcu++'s views of host memory cannot be borrowed" * UNSANITIZED) {
  int host[6] = {};
  CHECK_REFUSED("not device memory", cs::borrow(ccl::span<int>(host)));
  CHECK_REFUSED("not device memory", cs::borrow(ccl::mdspan(&host[0], 2, 3)));
}

TEST_CASE("libcu++'s value types are arguments, and the views in them are tracked") {
  const cs::stream stream;
  cs::device_buffer<int> in(stream, 1, 20);
  cs::device_buffer<int> out(stream, 1, -1);
  const ccl::tuple<int, ccl::pair<float, cs::device_span<const int>>> nested{1, {0.0f, in.view()}};
  const auto run = [&](cs::device_span<int> target) {
    cs::launch(stream, one_thread, gather, nested, ccl::optional(target), ccl::array{0, 300},
               ccl::complex<float>(0, 4000), ccl::chrono::seconds(50000));
  };
  run(out);
  CHECK(cs::to_host(stream, out) == std::vector{54321});
  const cs::device_span<int> stale = out;
  out = {stream, 1};
  CHECK_REFUSED("owner has been destroyed", run(stale));
  in = {};
  CHECK_REFUSED("owner has been destroyed", run(out));
}
