// Views for the printers of gdb and cuda-gdb. Those on the host lie in host memory, which gdb can
// read.
#include <cudasafe/launch.hpp>
#include <cudasafe/layout.hpp>
#include <numeric>

namespace cs = cudasafe;

__global__ void stop_on_device(cs::device_span<int> span,
                               cs::device_mdspan<int, cs::dims<2>, cs::strided> turned) {
  span[0] = turned(0, 0);
}

void stop_on_host() {}

int main(int argc, char** /*argv*/) {
  std::vector<int> values(6);
  std::iota(values.begin(), values.end(), 10);
  if (argc > 1) {
    const cs::stream stream;
    auto buffer = cs::to_device(stream, values);
    cs::launch(stream, {cs::blocks{1}, cs::threads{1}}, stop_on_device, buffer,
               cs::permute<1, 0>(cs::as_mdspan(buffer, {2, 3})));
    stream.synchronize();
    return 0;
  }
  const cs::index64 index = 7;
  const cs::device_span<int> span = cs::unsafe::span_at(values.data(), 6);
  const cs::device_span32<int> moved = cs::device_span32<int>(span) + 4;
  const cs::noalias_span<const int> noalias = span.first(2);
  const auto matrix = cs::as_mdspan(span, {2, 3});
  const auto turned = cs::permute<1, 0>(matrix);
  const cs::device_mdspan<int, cs::dims<2>, cs::pitched> pitched = matrix;
  const auto by_column = cs::as_mdspan<cs::column_major>(span, {3, 2});
  // NOLINTNEXTLINE(performance-no-int-to-ptr): it stands for device memory, which gdb cannot read
  const auto unreadable = cs::unsafe::span_at(reinterpret_cast<int*>(256), 5);
  stop_on_host();
  return index + moved.size() + noalias.size() + turned.size() + pitched.size() + by_column.size() +
                     unreadable.size() >
                 0
             ? 0
             : 1;
}
