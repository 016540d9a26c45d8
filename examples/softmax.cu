// Shows block reductions, and a block size that the kernel's signature supplies.
#include "random_values.hpp"
#include "requirements.hpp"
#include "softmax.hpp"

namespace cs = cudasafe;

int main() {
  require_gpu();
  constexpr cs::index64 rows = 100;
  constexpr int columns = 1001;
  // Without subtracting each row's maximum, values this large would overflow.
  const std::vector<float> values = random_values(rows * columns, 1, 100);

  const cs::stream stream;
  const auto in = cs::to_device(stream, values);
  cs::device_buffer<float> out(stream, in.size(), NAN);
  cs::launch(stream, cs::blocks{rows}, rowwise::softmax, columns, in, out);

  const std::vector<float> result = cs::to_host(stream, out);
  bool right = true;
  for (cs::index64 first = 0; first < values.size(); first += columns) {
    double sum = 0;
    for (cs::index64 i = first; i < first + columns; ++i) sum += std::exp(double{values[i]});
    for (cs::index64 i = first; i < first + columns; ++i)
      right = right && std::abs(result[i] - std::exp(double{values[i]}) / sum) < 1e-6;
  }
  return verdict(right, "100 rows match a softmax in double precision");
}
