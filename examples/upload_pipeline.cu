// Shows double buffering with pinned memory and two streams that order themselves, so that the
// host's work, the upload and the kernel all overlap.
#include <cudasafe/launch.hpp>
#include <cudasafe/memory.hpp>
#include <cudasafe/ordering.hpp>
#include <random>

#include "requirements.hpp"

namespace cs = cudasafe;

constexpr cs::index64 chunk_size = 1 << 20;

struct slot {
  explicit slot(cs::stream_ref stream) : staging(chunk_size), chunk(stream, chunk_size) {}

  cs::pinned_buffer<unsigned> staging;
  cs::device_buffer<unsigned> chunk;
};

__global__ void accumulate(cs::device_span<const unsigned> chunk,
                           cs::device_ptr<unsigned long long> total) {
  unsigned long long sum = 0;
  for (const cs::index64 i : cs::grid_stride(chunk.size())) sum += chunk[i];
  atomicAdd(total.get(), sum);
}

int main() {
  require_gpu();
  const cs::stream upload(cs::auto_order);
  const cs::stream compute(cs::auto_order);
  slot slots[] = {slot(upload), slot(upload)};
  cs::device_object<unsigned long long> total(compute, 0);

  std::minstd_rand random(1);
  unsigned long long expected = 0;
  for (int i = 0; i < 32; ++i) {
    slot& next = slots[i % 2];
    // The host waits for the upload of two chunks ago.
    next.staging.with_host([&](std::span<unsigned> values) {
      for (unsigned& value : values) expected += value = cs::narrow<unsigned>(random());
    });
    // The copy waits for the kernel of two chunks ago, and the kernel waits for this copy.
    cs::copy(upload, next.staging, next.chunk);
    cs::launch(compute, cs::occupy(), accumulate, next.chunk, total);
  }
  return verdict(cs::to_host(compute, total) == expected,
                 "the sum of 32 chunks agrees with the host");
}
