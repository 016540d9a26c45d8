// Shows that graphs keep alive what they use. A parent graph has an empty child and a captured one.
// The parent, the child, the exec and the buffer are destroyed in each of the 24 possible orders.
#include <algorithm>
#include <array>
#include <cudasafe/graph.hpp>
#include <cudasafe/memory.hpp>
#include <optional>

#include "requirements.hpp"

namespace cs = cudasafe;

__global__ void count_runs(cs::device_span<int> counter, cs::device_span<int> report) {
  report[0] = ++counter[0];
}

bool survives(cs::stream_ref stream, const std::array<int, 4>& order) {
  cs::pinned_buffer<int> report(1, 0);
  std::optional<cs::device_buffer<int>> counter(std::in_place, stream, 1, 0);
  std::optional<cs::graph> child = cs::capture(stream, [&](cs::recorder& rec) {
    cs::launch(rec, {cs::blocks{1}, cs::threads{1}}, count_runs, *counter, report);
  });

  std::optional<cs::graph> parent(std::in_place);
  const cs::child_node nothing = parent->add_child({}, cs::graph());
  parent->add_child({nothing}, *child);
  std::optional<cs::graph_exec> exec = parent->instantiate();

  int launches = 0;
  for (const int victim : order) {
    if (exec) {
      exec->launch(stream);
      ++launches;
    }
    if (victim == 0) counter.reset();
    if (victim == 1) child.reset();
    if (victim == 2) parent.reset();
    if (victim == 3) exec.reset();
    // If the counter had been freed too early, this buffer would reuse and overwrite its memory.
    const cs::device_buffer<int> intruder(stream, 1, -1000);
  }
  return report.on_host()[0] == launches;
}

int main() {
  require_gpu();
  const cs::stream stream;
  std::array<int, 4> order = {0, 1, 2, 3};
  int survived = 0;
  do {
    survived += survives(stream, order) ? 1 : 0;
  } while (std::ranges::next_permutation(order).found);
  return verdict(survived == 24, "the graph ran in all 24 orders of destruction");
}
