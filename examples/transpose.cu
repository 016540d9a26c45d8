// Runs the kernel of transpose.hpp on matrices whose extents are not multiples of the tile size.
#include <numeric>
#include <vector>

#include "requirements.hpp"
#include "transpose.hpp"

namespace cs = cudasafe;

template <class T>
  requires cs::tma::tile_element<T>
bool transposes(cs::stream_ref stream, int rows, int columns) {
  std::vector<T> values(cs::index64{rows} * columns);
  std::iota(values.begin(), values.end(), T{1});
  const auto in = cs::to_device(stream, values);
  cs::device_mdarray<T, cs::dims<2>> out(stream, {columns, rows}, T{0});
  tiled_transpose::transpose<T>(stream, cs::as_mdspan(in, {rows, columns}), out);

  const std::vector<T> result = cs::to_host(stream, out);
  bool right = true;
  for (cs::index64 i = 0; i < out.size(); ++i)
    right = right && result[i] == values[i % rows * columns + i / rows];
  return right;
}

int main() {
  require_gpu(hopper);
  const cs::stream stream;
  return verdict(
      transposes<float>(stream, 1000, 2004) && transposes<std::uint16_t>(stream, 200, 312),
      "both matrices are transposed");
}
