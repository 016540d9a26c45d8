// Shows how to call NCCL through `enqueue`, for an all-reduce over every GPU of the machine. With
// ncclCommInitRank, the same call works across machines.
#include <nccl.h>

#include <cudasafe/launch.hpp>
#include <cudasafe/memory.hpp>
#include <future>
#include <random>
#include <string>

#include "../requirements.hpp"

namespace cs = cudasafe;

void all_reduce(cs::stream_ref stream, ncclComm_t ranks, cs::device_span<const int> mine,
                cs::device_span<int> sums) {
  cs::enqueue(
      stream,
      [&](cudaStream_t on, const int* from, int* to, std::size_t count) {
        return ncclAllReduce(from, to, count, ncclInt, ncclSum, ranks, on);
      },
      mine, sums.subspan(0, mine.size()), mine.size());
}

struct rank {
  cs::stream stream;
  cs::device_buffer<int> mine;
  cs::device_buffer<int> sums;
};

int main() {
  require_gpu();
  const int gpus = cs::device::count();
  std::vector<ncclComm_t> communicators(cs::index64{gpus});
  cs::check(ncclCommInitAll(communicators.data(), gpus, nullptr));

  std::mt19937 random(1);
  std::vector<int> expected(1 << 20);
  std::vector<rank> ranks;
  for (const cs::device gpu : cs::device::all()) {
    std::vector<int> values(expected.size());
    for (std::size_t i = 0; i < values.size(); ++i)
      expected[i] += values[i] = static_cast<int>(random() % 1000);
    rank& next = ranks.emplace_back(rank{cs::stream(gpu), {}, {}});
    next.mine = cs::to_device(next.stream, values);
    next.sums = {next.stream, values.size(), -1};
  }

  // Use a thread for each GPU rather than an NCCL group. A group launches its work in ncclGroupEnd,
  // after enqueue has returned, which is too late for the buffers to be tracked.
  std::vector<std::future<bool>> results;
  results.reserve(ranks.size());
  for (std::size_t i = 0; i < ranks.size(); ++i) {
    results.push_back(std::async(std::launch::async, [&, i] {
      all_reduce(ranks[i].stream, communicators[i], ranks[i].mine, ranks[i].sums);
      return cs::to_host(ranks[i].stream, ranks[i].sums) == expected;
    }));
  }
  bool right = true;
  for (std::future<bool>& result : results) right = result.get() && right;
  for (ncclComm_t communicator : communicators) cs::check(ncclCommDestroy(communicator));
  return verdict(right, ("the sums on " + std::to_string(gpus) + " GPU(s)").c_str());
}
