// Tests the example GEMMs and the convolution, with each tiling and each split of K.
#include "matmul/checks.hpp"
#include "matmul/conv.hpp"
#include "matmul/gemm.hpp"
#include "matmul/minimal_gemm.hpp"
#include "matmul/persistent_gemm.hpp"
#include "matmul/pipelined_gemm.hpp"
#include "support/gpu.hpp"

namespace {

using cs::index64;
using matmul::bf16;

constexpr cs::wgmma::k_split splits[] = {{}, cs::wgmma::split_k(3), cs::wgmma::stream_k(10)};

template <class... Tilings>
void check_gemms(matmul::tiling_list<Tilings...> /*all*/, index64 m, index64 n, index64 k) {
  const cs::stream stream;
  const matmul::gemm_problem<cs::pitched> problem(stream, m, n, k);
  const auto check = [&]<class Tiling>(Tiling /*tiling*/) {
    for (const cs::wgmma::k_split split : splits) {
      INFO(m, " rows, tiles of ", Tiling::rows, "x", Tiling::columns, ", parts ", split.parts);
      CHECK(problem.is_solved_by([&](const auto& a, const auto& b, auto& c) {
        matmul::gemm_with<Tiling>(stream, a, b, c, {}, split);
      }));
    }
  };
  (check(Tilings{}), ...);
}

template <class... Tilings>
void check_convs(matmul::tiling_list<Tilings...> /*all*/, const cs::coords<4>& shape,
                 index64 filters, const cs::tma::window<2>& window) {
  const cs::stream stream;
  const matmul::conv_problem problem(stream, shape, filters, window);
  for (const auto convolve : {matmul::conv_with<Tilings>...}) {
    for (const cs::wgmma::k_split split : splits) {
      CHECK(problem.is_solved_by([&](const auto& images, const auto& weights, auto& result) {
        convolve(stream, images, weights, result, window, {}, split);
      }));
    }
  }
}

// Recomputes the product in fp32. The inputs are small integers, so both results are exact.
__global__ void count_wrong(matmul::const_matrix a, matmul::const_matrix b, matmul::const_matrix c,
                            cs::device_ptr<unsigned long long> wrong) {
  for (const auto [j, i] : cs::grid_stride(c.extent(1), c.extent(0))) {
    float sum = 0;
    for (int k = 0; k < a.extent(1); ++k)
      sum += static_cast<float>(a(i, k)) * static_cast<float>(b(j, k));
    if (static_cast<float>(c(i, j)) != sum) atomicAdd(wrong.get(), 1ULL);
  }
}

}  // namespace

TEST_CASE("GEMM on ragged, tiny and empty shapes, with each tiling") {
  check_gemms(matmul::gemm_tilings{}, 301, 523, 203);
  check_gemms(matmul::gemm_tilings{}, 1, 1, 1);
  check_gemms(matmul::gemm_tilings{}, 5, 9, 0);
  check_gemms(matmul::gemm_tilings{}, 0, 9, 5);
}

TEST_CASE("the three steps toward the tuned GEMM") {
  const cs::stream stream;
  for (const auto [m, n, k] :
       {cs::coords{65, 72, 136}, cs::coords{1, 8, 8}, cs::coords{391, 520, 328}}) {
    const matmul::gemm_problem<cs::row_major> problem(stream, m, n, k);
    for (const auto multiply : {minimal::gemm, pipelined::gemm, persistent::gemm})
      CHECK(problem.is_solved_by(
          [&](const auto& a, const auto& b, auto& c) { multiply(stream, a, b, c); }));
  }
}

TEST_CASE("GEMM with the tiling that the model chooses") {
  const cs::stream stream;
  for (const auto [m, n, k] :
       {cs::coords{3, 700, 4100}, cs::coords{70, 130, 9000}, cs::coords{0, 0, 0}}) {
    CHECK(matmul::gemm_problem<cs::pitched>(stream, m, n, k)
              .is_solved_by(
                  [&](const auto& a, const auto& b, auto& c) { matmul::gemm(stream, a, b, c); }));
  }
}

TEST_CASE("GEMM over several tiles a block" * UNSANITIZED) {
  check_gemms(matmul::gemm_tilings{}, 4001, 2503, 70);
}

TEST_CASE("a GEMM whose output passes 2^31 elements" * UNSANITIZED) {
  const cs::stream stream;
  constexpr index64 side = 47'000;
  std::vector<bf16> values = matmul::random_values(2 * side * 16, 1);
  for (bf16& value : values) value = std::round(3 * static_cast<float>(value));
  const auto both = cs::to_device(stream, values);
  const auto a = cs::as_mdspan(both.subspan(0, side * 16), {side, 16});
  const auto b = cs::as_mdspan(both.subspan(side * 16, side * 16), {side, 16});
  cs::device_mdarray<bf16, cs::dims<2>> c(stream, {side, side}, NAN);
  matmul::gemm(stream, a, b, c);
  cs::device_object<unsigned long long> wrong(stream, 0);
  cs::launch(stream, cs::cover(side, 64, cs::threads{32, 8}), count_wrong, a, b, c, wrong);
  CHECK(cs::to_host(stream, wrong) == 0);
}

TEST_CASE("GEMM says why it cannot take a shape") {
  const cs::stream stream;
  cs::device_mdarray<bf16, cs::dims<2>> odd(stream, {7, 7});
  cs::device_mdarray<bf16, cs::dims<2>> even(stream, {8, 8});
  CHECK_SAYS(message_of<cs::usage_error>([&] { matmul::gemm(stream, odd, odd, odd); }),
             "use a pitched array");
  CHECK_THROWS_AS(matmul::gemm(stream, even, odd, even), std::invalid_argument);
}

TEST_CASE("convolution with padding, stride and dilation, with each tiling") {
  check_convs(matmul::conv_tilings{}, {3, 13, 17, 72}, 264, {.filter = {3, 3}, .padding = {1, 1}});
  check_convs(matmul::conv_tilings{}, {2, 31, 20, 8}, 24,
              {.filter = {5, 2}, .padding = {3, 0}, .stride = {2, 3}, .dilation = {2, 3}});
}
