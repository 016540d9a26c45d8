// Shows double buffering with pinned memory, two streams and events, so that the host's work, the
// upload and the kernel all overlap.
#include <cudasafe/launch.hpp>
#include <cudasafe/memory.hpp>
#include <random>

#include "requirements.hpp"

namespace cs = cudasafe;

constexpr cs::index64 chunk_size = 1 << 20;

struct slot {
  explicit slot(cs::stream_ref stream) : staging(chunk_size), chunk(stream, chunk_size) {}

  cs::pinned_buffer<unsigned> staging;
  cs::device_buffer<unsigned> chunk;
  cs::event consumed;
};

__global__ void accumulate(cs::device_span<const unsigned> chunk,
                           cs::device_ptr<unsigned long long> total) {
  unsigned long long sum = 0;
  for (const cs::index64 i : cs::grid_stride(chunk.size())) sum += chunk[i];
  atomicAdd(total.get(), sum);
}

int main() {
  require_gpu();
  const cs::stream upload;
  const cs::stream compute;
  slot slots[] = {slot(upload), slot(upload)};
  cs::device_object<unsigned long long> total(compute, 0);

  std::minstd_rand random(1);
  unsigned long long expected = 0;
  for (int i = 0; i < 32; ++i) {
    slot& next = slots[i % 2];
    // This waits only for the upload of two chunks ago.
    for (unsigned& value : next.staging.on_host())
      expected += value = cs::narrow<unsigned>(random());
    upload.wait(next.consumed);
    cs::copy(upload, next.staging, next.chunk);
    compute.wait(upload);
    cs::launch(compute, cs::occupy(), accumulate, next.chunk, total);
    compute.record(next.consumed);
  }
  return verdict(cs::to_host(compute, total) == expected,
                 "the sum of 32 chunks agrees with the host");
}
