// Shows shared arrays that are written in phases, in the classic tiled matrix product.
#include <cmath>

#include "random_values.hpp"
#include "requirements.hpp"
#include "tiled_product.hpp"

namespace cs = cudasafe;

int main() {
  require_gpu();
  // No extent is a multiple of the tile's.
  constexpr cs::index64 m = 101;
  constexpr cs::index64 n = 75;
  constexpr cs::index64 k = 203;
  const std::vector<float> a = random_values(m * k, 1);
  const std::vector<float> b = random_values(k * n, 2);

  const cs::stream stream;
  const auto device_a = cs::to_device(stream, a);
  const auto device_b = cs::to_device(stream, b);
  cs::device_mdarray<float, cs::dims<2>> c(stream, {m, n}, NAN);
  tiled::multiply(stream, cs::as_mdspan(device_a, {m, k}), cs::as_mdspan(device_b, {k, n}), c);

  const std::vector<float> result = cs::to_host(stream, c);
  bool right = true;
  for (cs::index64 i = 0; i < m * n; ++i) {
    double expected = 0;
    for (cs::index64 j = 0; j < k; ++j) expected += double{a[i / n * k + j]} * b[j * n + i % n];
    right = right && std::abs(result[i] - expected) < 1e-4;
  }
  return verdict(right, "the product matches one in double precision");
}
