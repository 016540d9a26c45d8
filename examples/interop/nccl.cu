// Shows an all-reduce over every GPU of the machine, from one thread. Across machines, each process
// constructs its communicator from one `nccl::unique_id()` instead.
#include <cudasafe/interop/nccl.hpp>
#include <random>
#include <string>

#include "../requirements.hpp"

namespace cs = cudasafe;
namespace nccl = cudasafe::nccl;

int main() {
  require_gpu();
  std::mt19937 random(1);
  std::vector<int> expected(1 << 20);
  std::vector<cs::stream> streams;
  std::vector<cs::device_buffer<int>> values;
  for (const cs::device gpu : cs::device::all()) {
    std::vector<int> own(expected.size());
    for (std::size_t i = 0; i < own.size(); ++i)
      expected[i] += own[i] = static_cast<int>(random() % 1000);
    values.push_back(cs::to_device(streams.emplace_back(gpu), own));
  }

  const std::vector<nccl::communicator> ranks = nccl::communicator::for_all(streams);
  nccl::group([&] {
    for (std::size_t i = 0; i < ranks.size(); ++i)
      nccl::all_reduce(streams[i], ranks[i], values[i], values[i]);
  });

  bool right = true;
  for (std::size_t i = 0; i < ranks.size(); ++i)
    right = right && cs::to_host(streams[i], values[i]) == expected;
  return verdict(right, ("the sums on " + std::to_string(ranks.size()) + " GPU(s)").c_str());
}
