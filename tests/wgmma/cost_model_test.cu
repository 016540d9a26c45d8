// Tests the example GEMM's choice of tiling, which is host logic and needs no GPU.
#include <doctest/doctest.h>

#include <cmath>
#include <random>

#include "matmul/conv.hpp"
#include "matmul/gemm.hpp"

namespace {

using cudasafe::index64;

struct choice {
  int consumers = 0;
  int cluster_size = 0;
  cudasafe::wgmma::k_split split;
  double microseconds = 0;
};

choice choose(auto tilings, const matmul::problem& size) {
  choice chosen;
  matmul::with_best_tiling(tilings, size, [&]<class Tiling>(Tiling, auto split) {
    chosen = {Tiling::consumers, Tiling::cluster_size, split,
              matmul::tiled_problem<Tiling>(size).microseconds(split)};
  });
  return chosen;
}

matmul::problem product_of(index64 m, index64 n, index64 k, int multiprocessors = 132) {
  return {m, n, k, 1, m * k, false, k % 64 == 0, multiprocessors};
}

}  // namespace

TEST_CASE("the model keeps clusters of small tiles from a middling shape") {
  for (const index64 n : {896, 960}) {
    const choice chosen = choose(matmul::gemm_tilings{}, product_of(1024, n, 3008));
    CHECK((chosen.consumers > 1 || chosen.cluster_size == 1));
  }
}

TEST_CASE("the model splits a long K only where the result leaves the GPU idle") {
  CHECK(choose(matmul::gemm_tilings{}, product_of(256, 256, 32768)).split.parts != 1);
  CHECK(choose(matmul::gemm_tilings{}, product_of(16384, 4096, 256)).split.parts == 1);
}

TEST_CASE("the model finds a usable tiling for any shape, on any share of a GPU") {
  std::mt19937 random(1);
  const auto draw = [&] {
    return index64{std::lround(std::exp2(std::uniform_real_distribution<>(0, 18)(random)))};
  };
  // MIG and MPS give a process fewer multiprocessors than the chip has.
  for (const int multiprocessors : {132, 114, 78, 16, 6, 4, 2}) {
    for (int trial = 0; trial < 2000; ++trial) {
      const matmul::problem product = product_of(draw(), draw(), draw(), multiprocessors);
      matmul::problem layer = product;
      layer.taps = 9;
      layer.gathered = true;
      INFO(product.rows.value(), "x", product.columns.value(), "x", product.depth.value(), " on ",
           multiprocessors);
      for (const choice chosen :
           {choose(matmul::gemm_tilings{}, product), choose(matmul::conv_tilings{}, layer)}) {
        REQUIRE(std::isfinite(chosen.microseconds));
        REQUIRE(chosen.cluster_size <= multiprocessors);
        REQUIRE(chosen.split.wave <= multiprocessors);
      }
    }
  }
}
