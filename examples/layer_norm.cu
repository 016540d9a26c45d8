// Shows two block reductions in a row, with no scratch memory or barrier to manage.
#include <cmath>

#include "layer_norm.hpp"
#include "random_values.hpp"
#include "requirements.hpp"

namespace cs = cudasafe;

int main() {
  require_gpu();
  constexpr cs::index64 rows = 100;
  constexpr int columns = 777;
  const std::vector<float> values = random_values(rows * columns, 1, 5);
  const std::vector<float> gain = random_values(columns, 2);
  const std::vector<float> bias = random_values(columns, 3);

  const cs::stream stream;
  const auto in = cs::to_device(stream, values);
  cs::device_buffer<float> out(stream, in.size(), NAN);
  cs::launch(stream, cs::blocks{rows}, rowwise::layer_norm, columns, in,
             cs::to_device(stream, gain), cs::to_device(stream, bias), out);

  const std::vector<float> result = cs::to_host(stream, out);
  bool right = true;
  for (cs::index64 first = 0; first < values.size(); first += columns) {
    double mean = 0;
    double mean_square = 0;
    for (cs::index64 j = 0; j < columns; ++j) {
      const double value = values[first + j];
      mean += value / columns;
      mean_square += value * value / columns;
    }
    const double deviation = std::sqrt(mean_square - mean * mean + rowwise::epsilon);
    for (cs::index64 j = 0; j < columns; ++j) {
      const double expected = (values[first + j] - mean) / deviation * gain[j] + bias[j];
      right = right && std::abs(result[first + j] - expected) < 1e-5;
    }
  }
  return verdict(right, "100 rows match a layer norm in double precision");
}
