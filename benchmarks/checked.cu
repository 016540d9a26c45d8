// Kernels with device checks, against the same kernels without.
#include "checked_kernels.hpp"
#include "data.hpp"

namespace bench::checked_cases {
namespace {

template <cs::element T, std::size_t Rank, class Start>
  requires std::is_member_object_pointer_v<Start>
void run_case(cs::stream_ref stream, const std::string& name, Start start,
              const cs::index64 (&shape)[Rank]) {
  cs::index64 count = 1;
  for (const cs::index64 extent : shape) count *= extent;
  const auto in = random_buffer<T>(stream, count);
  cs::device_buffer<T> out(stream, count);
  cs::device_buffer<T> expected(stream, count, static_cast<T>(77.0f));
  const auto run = [&](bool checked, cs::device_buffer<T>& to) {
    (kernel_sets[checked ? 1 : 0].*start)(stream, cs::as_mdspan(in, shape),
                                          cs::as_mdspan(to, shape));
  };
  run(false, expected);
  const auto ours = [&] { run(true, out); };
  compare(stream, {"checked/" + name, "no checks", "us", 0, clock::gpu, 4, 31, ours,
                   [&] { run(false, out); }, produces(stream, ours, out, expected, 1e-5f)});
}

const registered group([](cs::stream_ref stream) {
  if (!wanted("checked/")) return;
  using bf16 = kernel_set::bf16;
  run_case<float>(stream, "saxpy", &kernel_set::saxpy, {1 << 14, 1 << 13});
  run_case<float>(stream, "softmax", &kernel_set::softmax, {1 << 14, 4096});
  run_case<float>(stream, "tiled_product", &kernel_set::product, {2048, 2048});
  run_case<bf16>(stream, "gemm", &kernel_set::gemm, {4096, 4096});
  run_case<bf16>(stream, "attention", &kernel_set::attend, {2, 4096, 16, 128});
});

}  // namespace
}  // namespace bench::checked_cases
