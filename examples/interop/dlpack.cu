// Shows how to import and export tensors through DLPack without copying them, so that any framework
// can call a function.
#include <cudasafe/interop/dlpack.hpp>
#include <cudasafe/launch.hpp>
#include <cudasafe/layout.hpp>
#include <numeric>

#include "../requirements.hpp"

namespace cs = cudasafe;

// Takes a float matrix with any strides, and returns a dense copy.
DLManagedTensorVersioned* packed(cs::stream_ref stream, DLManagedTensorVersioned* given) {
  const cs::dlpack_array<const float, cs::dims<2>, cs::strided> in(given);
  cs::device_mdarray<float, cs::dims<2>> out(stream, in.shape());
  cs::copy(stream, in, out);
  return cs::to_dlpack(stream, out);
}  // The producer's deleter is called only once the copy has run.

int main() {
  require_gpu();
  constexpr int rows = 300;
  constexpr int columns = 70;
  std::vector<float> values(cs::index64{rows} * columns);
  std::iota(values.begin(), values.end(), 0.0f);
  const cs::stream stream;

  // Here cudasafe also stands in for the framework that makes the call.
  const auto matrix = cs::to_device(stream, values);
  DLManagedTensorVersioned* turned =
      cs::to_dlpack(stream, cs::permute<1, 0>(cs::as_mdspan(matrix, {rows, columns})));
  const cs::dlpack_array<float, cs::dims<2>> result(packed(stream, turned));

  const std::vector<float> seen = cs::to_host(stream, result);
  bool right = seen.size() == values.size();
  for (cs::index64 i = 0; i < seen.size(); ++i)
    right = right && seen[i] == values[i % rows * columns + i / rows];
  return verdict(right, "the packed copy of a transposed tensor");
}
