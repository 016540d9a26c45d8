// Tests the example fp8 and grouped GEMMs against fp64.
#include "matmul/checks.hpp"
#include "matmul/fp8_gemm.hpp"
#include "matmul/grouped_gemm.hpp"
#include "support/gpu.hpp"

namespace {

using block_scaled::bf16;
using block_scaled::fp8;
using cs::index64;

template <class T>
struct rounded_matrix {
  rounded_matrix(cs::stream_ref stream, index64 rows, index64 columns, unsigned seed)
      : on_device(stream, {rows, columns}) {
    std::vector<T> values;
    for (const bf16 value : matmul::random_values(rows * columns, seed)) {
      values.emplace_back(static_cast<float>(value));
      on_host.emplace_back(static_cast<float>(values.back()));
    }
    cs::copy(stream, values, on_device);
  }

  cs::device_mdarray<T, cs::dims<2>, cs::pitched> on_device;
  std::vector<bf16> on_host;
};

void check_fp8(index64 m, index64 n, index64 k) {
  CAPTURE(k.value());
  const cs::stream stream;
  const index64 steps = cs::ceil_div(k, 128);
  const rounded_matrix<fp8> a(stream, m, k, 1);
  const rounded_matrix<fp8> b(stream, n, k, 2);
  const rounded_matrix<float> a_scales(stream, steps, m, 3);
  const rounded_matrix<float> b_scales(stream, cs::ceil_div(n, 128), steps, 4);
  cs::device_mdarray<bf16, cs::dims<2>, cs::pitched> c(stream, {m, n}, NAN);
  block_scaled::gemm(stream, a.on_device, b.on_device, a_scales.on_device, b_scales.on_device, c);
  const auto exact = [&](index64 i) {
    double sum = 0;
    for (index64 step = 0; step < steps; ++step) {
      sum += matmul::dot(a.on_host, i / n * k + 128 * step, b.on_host, i % n * k + 128 * step,
                         cs::min(k - 128 * step, 128)) *
             matmul::dot(a_scales.on_host, step * m + i / n, b_scales.on_host,
                         i % n / 128 * steps + step, 1);
    }
    return sum;
  };
  // Each stage's sum has only 14 bits.
  CHECK(matmul::agrees(cs::to_host(stream, c), exact, 1e-2 * steps));
}

void check_grouped(const std::vector<int>& ends, index64 m, index64 n, index64 k) {
  CAPTURE(m.value());
  const cs::stream stream;
  const matmul::random_array<2, cs::pitched> a(stream, {m, k}, 1);
  const matmul::random_array<3, cs::pitched> b(stream, {ends.size(), n, k}, 2);
  const auto device_ends = cs::to_device(stream, ends);
  constexpr float untouched = 512;
  cs::device_mdarray<bf16, cs::dims<2>, cs::pitched> c(stream, {m, n}, untouched);
  grouped::gemm(stream, a.on_device, b.on_device, device_ends, c);
  CHECK(matmul::agrees(cs::to_host(stream, c), [&](index64 i) -> double {
    const index64 group = std::ranges::upper_bound(ends, (i / n).value()) - ends.begin();
    if (group == ends.size()) return untouched;
    return matmul::dot(a.on_host, i / n * k, b.on_host, (group * n + i % n) * k, k);
  }));
}

}  // namespace

TEST_CASE("fp8 GEMM with block scales, for odd and even numbers of steps") {
  for (const int k : {0, 1, 256, 300, 500, 1100}) check_fp8(131, 203, k);
  check_fp8(300, 1, 384);
}

TEST_CASE("grouped GEMM with empty, tiny and ragged groups") {
  check_grouped({0, 1, 1, 64, 129, 400, 400, 528, 590}, 600, 301, 75);
  check_grouped({0, 0}, 5, 8, 8);
  check_grouped({3}, 3, 1, 1);
}

TEST_CASE("fp8 and grouped GEMM over several tiles a block" * UNSANITIZED) {
  check_fp8(2100, 1300, 130);
  check_grouped({2300, 2301, 5000}, 5000, 1100, 24);
}
