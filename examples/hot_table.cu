// Shows the tuning tools. It assembles a table with one batch of copies, keeps it in L2 while a
// kernel looks values up in it, and prints that kernel's occupancy.
#include <cudasafe/memory.hpp>
#include <cudasafe/tuning.hpp>

#include "random_values.hpp"
#include "requirements.hpp"

namespace cs = cudasafe;

__global__ void look_up(cs::device_span<const float> table, cs::device_span<float> out) {
  for (const cs::index64 i : cs::grid_stride(out.size())) out[i] = table[i * 7919 % table.size()];
}

int main() {
  require_gpu({.capability = 80});
  const cs::stream stream;
  constexpr cs::index64 page = 1024;
  constexpr cs::index64 size = 256 * page;
  constexpr cs::index64 count = 1 << 22;
  const std::vector<float> values = random_values(size, 1);
  const auto pages = cs::to_device(stream, values);
  cs::device_buffer<float> table(stream, size);
  cs::device_buffer<float> out(stream, count);

  cs::copy_batch gather;
  for (cs::index64 at = 0; at < size; at += page)
    gather.add(pages.subspan(size - page - at, page), table.subspan(at, page));
  gather.enqueue(stream);

  cs::set_limit(stream.device(), cs::limit::persisting_l2, table.size_bytes());
  const cs::l2_persistence hot(stream, table);
  cs::launch(stream, cs::cover(count), look_up, table, out);

  const cs::occupancy filled = cs::occupancy_of(stream, cs::cover(count), look_up, table, out);
  std::printf("%d blocks on each multiprocessor, %.0f%% of its warps\n",
              filled.blocks_per_multiprocessor, 100 * filled.fraction);

  const std::vector<float> result = cs::to_host(stream, out);
  bool right = true;
  for (cs::index64 i = 0; i < count; ++i) {
    const cs::index64 at = i * 7919 % size;
    right = right && result[i] == values[size - page - at / page * page + at % page];
  }
  return verdict(right, "every value that was looked up");
}
