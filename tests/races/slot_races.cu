// Races in shared memory, in which the barriers are right but threads use the same slot.
#include <cuda/atomic>
#include <cudasafe/kernel.hpp>

#include "programs.hpp"

namespace races {
namespace {

__global__ void sum_mirrored_chunks(cs::shared_span<int> storage, cs::device_span<const int> in,
                                    cs::device_span<int> out, bool mended) {
  const auto stages = cs::as_mdspan(storage, {2, 128});
  const cs::index64 own = cs::thread_index_in_block();
  const cs::index64 chunks = in.size() / 128;
  stages(0, own) = in[own];
  stages(1, own) = 0;
  __syncthreads();
  int sum = 0;
  for (cs::index64 chunk = 0; chunk < chunks; ++chunk) {
    const cs::index64 next = chunk + 1;
    if (next < chunks) stages((mended ? next : chunk) % 2, own) = in[next * 128 + own];
    sum += stages(chunk % 2, 127 - own);
    __syncthreads();
  }
  out[own] = sum;
}

// A double-buffered loop prefetches into the stage that it is reading.
void wrong_stage(bool mended) {
  cs::stream stream;
  const auto in = cs::to_device(stream, samples(6 * 128));
  cs::device_buffer<int> out(stream, 128, 0);
  cs::launch(stream, {cs::blocks{1}, cs::threads{128}}, sum_mirrored_chunks,
             cs::shared<int>(2 * 128), in, out, mended);
  const auto result = cs::to_host(stream, out);
  if (!mended) return;
  require_each(result, [](int i) {
    return sum_over(0, 6, [i](int chunk) { return sample(chunk * 128 + 127 - i); });
  });
}
const registered wrong_stage_entry("shared/wrong_stage", wrong_stage);

__global__ void pool_pairs(cs::block_of<128> block, cs::shared_array<int, 64> pooled,
                           cs::device_span<const int> in, cs::device_span<int> out, bool mended) {
  const int rank = block.thread_rank();
  const int own = in[cs::thread_index()];
  pooled.fill(0);
  if (mended) {
    pooled.accumulate([&](auto slots) { slots[rank % 64] += own; });
  } else {
    pooled.write([&](auto slots) { slots[rank % 64] = own; });
  }
  if (rank < 64) out[cs::thread_index()] = pooled[rank];
}

// Two threads write each slot in one phase of a shared_array.
void one_slot_in_a_phase(bool mended) {
  cs::stream stream;
  const auto in = cs::to_device(stream, samples(128));
  cs::device_buffer<int> out(stream, 64, 0);
  cs::launch(stream, cs::blocks{1}, pool_pairs, in, out, mended);
  const auto result = cs::to_host(stream, out);
  if (mended) require_each(result, [](int i) { return sample(i) + sample(i + 64); });
}
const registered one_slot_in_a_phase_entry("shared/one_slot_in_a_phase", one_slot_in_a_phase);

__global__ void count_large(cs::device_span<const int> values, cs::device_span<int> counts,
                            bool mended) {
  __shared__ int storage[1];
  const cs::shared_span<int> count(storage);
  if (threadIdx.x == 0) count[0] = 0;
  __syncthreads();
  if (values[cs::thread_index()] > 90) {
    if (mended) {
      const cuda::atomic_ref<int, cuda::thread_scope_block> counter(count[0]);
      ++counter;
    } else {
      ++count[0];
    }
  }
  __syncthreads();
  if (threadIdx.x == 0) counts[cs::block_index()] = count[0];
}

// The few threads that find a match increment their block's counter without an atomic.
void plain_counter(bool mended) {
  cs::stream stream;
  const auto values = cs::to_device(stream, samples(512));
  cs::device_buffer<int> counts(stream, 2, 0);
  cs::launch(stream, cs::cover(512), count_large, values, counts, mended);
  const auto result = cs::to_host(stream, counts);
  if (!mended) return;
  require_each(result, [](int b) {
    return sum_over(b * 256, b * 256 + 256, [](int i) { return sample(i) > 90 ? 1 : 0; });
  });
}
const registered plain_counter_entry("shared/plain_counter", plain_counter);

__global__ void weigh_mirrored(cs::shared_span<unsigned char> bytes, cs::device_span<int> values,
                               bool mended) {
  const cs::index64 count = blockDim.x;
  const cs::index64 size = count * sizeof(int);
  const auto items = bytes.first(size).as<int>();
  const auto weights = bytes.subspan(mended ? size : count, size).as<int>();
  items[threadIdx.x] = values[cs::thread_index()];
  weights[threadIdx.x] = static_cast<int>(threadIdx.x);
  __syncthreads();
  values[cs::thread_index()] = items[count - 1 - threadIdx.x] * weights[count - 1 - threadIdx.x];
}

// The second of two arrays in dynamic shared memory starts at a count of elements, not of bytes.
void overlapping_partitions(bool mended) {
  cs::stream stream;
  auto values = cs::to_device(stream, samples(256));
  cs::launch(stream, cs::cover(256), weigh_mirrored, cs::shared<unsigned char>(2048), values,
             mended);
  const auto result = cs::to_host(stream, values);
  if (mended) require_each(result, [](int i) { return sample(255 - i) * (255 - i); });
}
const registered overlapping_partitions_entry("shared/overlapping_partitions",
                                              overlapping_partitions);

}  // namespace
}  // namespace races
