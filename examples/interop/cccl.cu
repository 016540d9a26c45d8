// Shows how to launch a kernel that takes libcu++'s span and mdspan, on a cuda::stream_ref.
#include <cuda/stream_ref>
#include <cudasafe/interop/cccl.hpp>
#include <cudasafe/launch.hpp>
#include <cudasafe/layout.hpp>
#include <numeric>

#include "../requirements.hpp"

namespace cs = cudasafe;

__global__ void sum_rows(cuda::std::mdspan<const int, cuda::std::dextents<std::size_t, 2>> matrix,
                         cuda::std::span<int> sums) {
  const std::size_t row = cs::thread_index();
  if (row >= sums.size()) return;
  sums[row] = 0;
  for (std::size_t column = 0; column < matrix.extent(1); ++column)
    sums[row] += matrix(row, column);
}

int main() {
  require_gpu();
  constexpr int rows = 1000;
  constexpr int columns = 37;
  std::vector<int> values(cs::index64{rows} * columns);
  std::iota(values.begin(), values.end(), 0);
  const cs::stream stream;
  const auto matrix = cs::to_device(stream, values);
  cs::device_buffer<int> sums(stream, rows, -1);

  const cuda::stream_ref theirs(stream.native());
  cs::launch(theirs, cs::cover(rows), sum_rows, cs::as_mdspan(matrix, {rows, columns}), sums);

  bool right = true;
  auto row = values.begin();
  for (const int sum : cs::to_host(theirs, sums)) {
    right = right && sum == std::reduce(row, row + columns);
    row += columns;
  }
  return verdict(right, "every row's sum");
}
