// Shows CUB and Thrust on buffers. It selects the readings above a limit, sorts them and sums them,
// and then counts the distinct readings.
#include <thrust/sort.h>
#include <thrust/unique.h>

#include <algorithm>
#include <cudasafe/interop/cub.hpp>
#include <cudasafe/interop/thrust.hpp>
#include <cudasafe/memory.hpp>
#include <functional>
#include <numeric>
#include <random>
#include <set>

#include "../requirements.hpp"

namespace cs = cudasafe;

struct above {
  int limit;
  __host__ __device__ bool operator()(int reading) const { return reading > limit; }
};

int main() {
  require_gpu();
  std::vector<int> values(1 << 22);
  std::ranges::generate(values, [random = std::mt19937(1)]() mutable {
    return std::uniform_int_distribution<int>(0, 999'999)(random);
  });
  const cs::stream stream;
  auto readings = cs::to_device(stream, values);

  cs::device_buffer<int> chosen(stream, readings.size());
  cs::device_object<cs::index64> count(stream, 0);
  cs::select_if(stream, readings, chosen, count, above{500'000});
  const cs::device_span<int> warm = chosen.subspan(0, cs::to_host(stream, count));
  cs::sort(stream, warm);
  cs::device_object<std::int64_t> sum(stream, 0);
  cs::reduce(stream, warm, sum);  // adds in 64 bits, the result's type

  const cs::index64 distinct = cs::with_thrust(
      stream,
      [](cs::thrust_policy policy, cs::thrust_range<int> all) {
        thrust::sort(policy, all.begin(), all.end());
        return thrust::unique(policy, all.begin(), all.end()) - all.begin();
      },
      readings);

  const std::set<int> different(values.begin(), values.end());
  std::erase_if(values, std::not_fn(above{500'000}));
  std::ranges::sort(values);
  return verdict(cs::to_host(stream, warm) == values && distinct == different.size() &&
                     cs::to_host(stream, sum) == std::reduce(values.begin(), values.end(), 0LL),
                 "select, sort, reduce and unique agree with the host");
}
