// Races in shared memory, in which a barrier is missing, misplaced or too narrow.
#include <cooperative_groups.h>

#include <algorithm>
#include <cudasafe/kernel.hpp>

#include "programs.hpp"

namespace races {
namespace {

__global__ void reverse_segments(cs::shared_span<int> staging, cs::device_span<int> values,
                                 bool mended) {
  staging[threadIdx.x] = values[cs::thread_index()];
  if (mended) __syncthreads();
  values[cs::thread_index()] = staging[blockDim.x - 1 - threadIdx.x];
}

// No barrier separates loading a segment from reading it backwards.
void read_after_load(bool mended) {
  cs::stream stream;
  auto values = cs::to_device(stream, samples(512));
  cs::launch(stream, cs::cover(512), reverse_segments, cs::shared<int>(256), values, mended);
  const auto result = cs::to_host(stream, values);
  if (mended) require_each(result, [](int i) { return sample(i / 256 * 256 + 255 - i % 256); });
}
const registered read_after_load_entry("shared/read_after_load", read_after_load);

__global__ void sum_then_count(cs::device_span<const int> values, cs::device_span<int> out,
                               bool mended) {
  __shared__ int storage[8];
  const cs::shared_span<int> partials(storage);
  const auto block = cooperative_groups::this_thread_block();
  const auto block_sum = [&](int value) {
    for (int offset = 16; offset > 0; offset /= 2) value += __shfl_down_sync(~0U, value, offset);
    if (threadIdx.x % 32 == 0) partials[threadIdx.x / 32] = value;
    block.sync();
    int sum = 0;
    for (int warp = 0; warp < 8; ++warp) sum += partials[warp];
    return sum;
  };
  const int own = values[cs::thread_index()];
  const int sum = block_sum(own);
  if (mended) block.sync();
  out[cs::thread_index()] = sum - block_sum(own % 2);
}

// A second block-wide sum reuses the scratch that slower warps still read for the first.
void scratch_reused(bool mended) {
  cs::stream stream;
  const auto values = cs::to_device(stream, samples(256));
  cs::device_buffer<int> out(stream, 256, 0);
  cs::launch(stream, cs::cover(256), sum_then_count, values, out, mended);
  const auto result = cs::to_host(stream, out);
  const int expected = sum_over(0, 256, [](int i) { return sample(i) - sample(i) % 2; });
  if (mended) require_each(result, [expected](int) { return expected; });
}
const registered scratch_reused_entry("shared/scratch_reused", scratch_reused);

__global__ void sum_by_tree(cs::shared_span<int> sums, cs::device_span<const int> values,
                            cs::device_span<int> totals, bool mended) {
  sums[threadIdx.x] = values[cs::thread_index()];
  __syncthreads();
  for (unsigned half = blockDim.x / 2; half > 0; half /= 2) {
    if (threadIdx.x < half) sums[threadIdx.x] += sums[threadIdx.x + half];
    if (mended) __syncthreads();
  }
  if (threadIdx.x == 0) totals[cs::block_index()] = sums[0];
}

// A tree reduction has no barrier between its levels.
void tree_reduction(bool mended) {
  cs::stream stream;
  const auto values = cs::to_device(stream, samples(1024));
  cs::device_buffer<int> totals(stream, 4, 0);
  cs::launch(stream, cs::cover(1024), sum_by_tree, cs::shared<int>(256), values, totals, mended);
  const auto result = cs::to_host(stream, totals);
  if (mended) require_each(result, [](int b) { return sum_over(b * 256, b * 256 + 256, sample); });
}
const registered tree_reduction_entry("shared/tree_reduction", tree_reduction);

__global__ void scan_by_doubling(cs::block_of<256> block, cs::shared_span<int> sums,
                                 cs::device_span<int> values, bool mended) {
  const int rank = block.thread_rank();
  sums[rank] = values[cs::thread_index()];
  block.sync();
  for (int offset = 1; offset < block.size(); offset *= 2) {
    const int earlier = rank >= offset ? sums[rank - offset] : 0;
    if (mended) block.sync();
    sums[rank] += earlier;
    block.sync();
  }
  values[cs::thread_index()] = sums[rank];
}

// Each step of a scan reads and writes one array, with a barrier only after both.
void scan_step(bool mended) {
  cs::stream stream;
  auto values = cs::to_device(stream, samples(256));
  cs::launch(stream, cs::blocks{1}, scan_by_doubling, cs::shared<int>(256), values, mended);
  const auto result = cs::to_host(stream, values);
  if (mended) require_each(result, [sum = 0](int i) mutable { return sum += sample(i); });
}
const registered scan_step_entry("shared/scan_step", scan_step);

__global__ void multiply_by_tiles(cs::device_mdspan<const int, cs::dims<2>> a,
                                  cs::device_mdspan<const int, cs::dims<2>> b,
                                  cs::device_mdspan<int, cs::dims<2>> c, bool mended) {
  __shared__ int a_storage[16][16];
  __shared__ int b_storage[16][16];
  const auto a_tile = cs::as_mdspan(a_storage);
  const auto b_tile = cs::as_mdspan(b_storage);
  const cs::index64 row = cs::thread_index(cs::axis::y);
  const cs::index64 column = cs::thread_index(cs::axis::x);
  int sum = 0;
  for (cs::index64 first = 0; first < a.extent(1); first += 16) {
    a_tile(threadIdx.y, threadIdx.x) = a(row, first + threadIdx.x);
    b_tile(threadIdx.y, threadIdx.x) = b(first + threadIdx.y, column);
    __syncthreads();
    for (int k = 0; k < 16; ++k) sum += a_tile(threadIdx.y, k) * b_tile(k, threadIdx.x);
    if (mended) __syncthreads();
  }
  c(row, column) = sum;
}

// A tiled product loads the next tiles while other warps still multiply the current ones.
void tiled_product(bool mended) {
  cs::stream stream;
  const auto values = cs::to_device(stream, samples(32 * 64));
  cs::device_mdarray<int, cs::dims<2>> c(stream, {32, 32}, 0);
  cs::launch(stream, cs::cover(32, 32, cs::threads{16, 16}), multiply_by_tiles,
             cs::as_mdspan(values, {32, 64}), cs::as_mdspan(values, {64, 32}), c, mended);
  const auto result = cs::to_host(stream, c);
  if (!mended) return;
  require_each(result, [](int i) {
    return sum_over(0, 64,
                    [i](int k) { return sample(i / 32 * 64 + k) * sample(k * 32 + i % 32); });
  });
}
const registered tiled_product_entry("shared/tiled_product", tiled_product);

__device__ void order_pair(int& low, int& high) {
  if (low > high) cuda::std::swap(low, high);
}

__global__ void sort_bitonic(cs::shared_span<int> keys, cs::device_span<int> values, bool mended) {
  const unsigned own = threadIdx.x;
  keys[own] = values[cs::thread_index()];
  __syncthreads();
  for (unsigned run = 2; run <= blockDim.x; run *= 2) {
    for (unsigned distance = run / 2; distance > 0; distance /= 2) {
      const unsigned other = own ^ distance;
      if (other > own && (own & run) == 0) order_pair(keys[own], keys[other]);
      if (other > own && (own & run) != 0) order_pair(keys[other], keys[own]);
      if (mended || distance == 1) __syncthreads();
    }
  }
  values[cs::thread_index()] = keys[own];
}

// A bitonic sort has a barrier after each merge, but not between the steps of a merge.
void bitonic_step(bool mended) {
  cs::stream stream;
  std::vector<int> keys = samples(256);
  auto values = cs::to_device(stream, keys);
  cs::launch(stream, cs::cover(256), sort_bitonic, cs::shared<int>(256), values, mended);
  const auto result = cs::to_host(stream, values);
  std::sort(keys.begin(), keys.end());
  if (mended) require(result == keys, "the order");
}
const registered bitonic_step_entry("shared/bitonic_step", bitonic_step);

__global__ void add_row_bias(cs::shared_ref<int> bias, cs::device_span<const int> biases,
                             cs::device_span<int> values, bool mended) {
  if (threadIdx.x == 0) *bias = biases[cs::block_index()];
  if (mended) __syncthreads();
  values[cs::thread_index()] += *bias;
}

// Thread 0 loads a value for its block, and the others read it without a barrier.
void broadcast_by_thread_0(bool mended) {
  cs::stream stream;
  const auto biases = cs::to_device(stream, samples(4));
  cs::device_buffer<int> values(stream, 1024, 1);
  cs::launch(stream, cs::cover(1024), add_row_bias, cs::shared<int>(), biases, values, mended);
  const auto result = cs::to_host(stream, values);
  if (mended) require_each(result, [](int i) { return 1 + sample(i / 256); });
}
const registered broadcast_by_thread_0_entry("shared/broadcast_by_thread_0", broadcast_by_thread_0);

__host__ __device__ unsigned stretch_key(unsigned key) {
  for (unsigned round = 0; round < 4000; ++round) key = (key ^ (key >> 15)) * 2654435761U + round;
  return key;
}

__global__ void salt_keys(cs::shared_span<unsigned> salts, cs::device_span<unsigned> keys,
                          bool mended) {
  const unsigned key = keys[cs::thread_index()];
  salts[threadIdx.x] = key;
  const unsigned stretched = stretch_key(key);
  if (mended) __syncthreads();
  keys[cs::thread_index()] = stretched ^ salts[(threadIdx.x + 64) % blockDim.x];
}

// A barrier is missing, but a long computation before the read nearly always hides that.
void late_reader(bool mended) {
  const auto key = [](int i) { return static_cast<unsigned>(i % 128); };
  cs::stream stream;
  auto keys = cs::to_device(stream, tabulate(128, key));
  cs::launch(stream, {cs::blocks{1}, cs::threads{128}}, salt_keys, cs::shared<unsigned>(128), keys,
             mended);
  const auto result = cs::to_host(stream, keys);
  if (mended) require_each(result, [key](int i) { return stretch_key(key(i)) ^ key(i + 64); });
}
const registered late_reader_entry("shared/late_reader", late_reader);

__global__ void count_in_block(cs::shared_span<int> counts, cs::device_span<const int> values,
                               cs::device_span<int> bins, bool mended) {
  for (const cs::index64 bin : cs::block_stride(counts.size())) counts[bin] = 0;
  if (mended) __syncthreads();
  for (const cs::index64 i : cs::grid_stride(values.size())) atomicAdd(&counts[values[i] % 32], 1);
  __syncthreads();
  for (const cs::index64 bin : cs::block_stride(counts.size())) atomicAdd(&bins[bin], counts[bin]);
}

// No barrier separates zeroing a block's histogram from the atomics on it.
void histogram_zeroed_late(bool mended) {
  cs::stream stream;
  const auto values = cs::to_device(stream, samples(2048));
  cs::device_buffer<int> bins(stream, 32, 0);
  cs::launch(stream, {cs::blocks{4}, cs::threads{256}}, count_in_block, cs::shared<int>(32), values,
             bins, mended);
  const auto result = cs::to_host(stream, bins);
  if (!mended) return;
  require_each(result, [](int bin) {
    return sum_over(0, 2048, [bin](int i) { return sample(i) % 32 == bin ? 1 : 0; });
  });
}
const registered histogram_zeroed_late_entry("shared/histogram_zeroed_late", histogram_zeroed_late);

// `in` has two more elements than `out` at each end.
__global__ void blur_with_halo(cs::device_span<const int> in, cs::device_span<int> out,
                               bool mended) {
  __shared__ int storage[128 + 4];
  const cs::shared_span<int> window(storage);
  const cs::index64 i = cs::thread_index();
  window[threadIdx.x + 2] = in[i + 2];
  if (!mended) __syncthreads();
  if (threadIdx.x < 2) {
    window[threadIdx.x] = in[i];
    window[threadIdx.x + 130] = in[i + 130];
  }
  if (mended) __syncthreads();
  int sum = 0;
  for (unsigned k = 0; k < 5; ++k) sum += window[threadIdx.x + k];
  out[i] = sum;
}

// The barrier comes after loading a stencil's interior, but before loading its halo.
void halo_after_barrier(bool mended) {
  cs::stream stream;
  const auto in = cs::to_device(stream, samples(512 + 4));
  cs::device_buffer<int> out(stream, 512, 0);
  cs::launch(stream, cs::cover(512, cs::threads{128}), blur_with_halo, in, out, mended);
  const auto result = cs::to_host(stream, out);
  if (mended) require_each(result, [](int i) { return sum_over(i, i + 5, sample); });
}
const registered halo_after_barrier_entry("shared/halo_after_barrier", halo_after_barrier);

__global__ void transpose_tile(cs::device_mdspan<int, cs::dims<2>> matrix, bool mended) {
  __shared__ int padded[32][33];
  const auto staged = cs::slice(cs::as_mdspan(padded), cs::full_extent, cs::range{0, 32});
  for (unsigned y = threadIdx.y; y < 32; y += 8) staged(y, threadIdx.x) = matrix(y, threadIdx.x);
  if (mended) {
    __syncthreads();
  } else {
    __syncwarp();
  }
  for (unsigned y = threadIdx.y; y < 32; y += 8) matrix(y, threadIdx.x) = staged(threadIdx.x, y);
}

// A transpose synchronizes only each warp, although a column comes from all of them.
void barrier_too_narrow(bool mended) {
  cs::stream stream;
  auto values = cs::to_device(stream, samples(32 * 32));
  cs::launch(stream, {cs::blocks{1}, cs::threads{32, 8}}, transpose_tile,
             cs::as_mdspan(values, {32, 32}), mended);
  const auto result = cs::to_host(stream, values);
  if (mended) require_each(result, [](int i) { return sample(i % 32 * 32 + i / 32); });
}
const registered barrier_too_narrow_entry("shared/barrier_too_narrow", barrier_too_narrow);

__global__ void finish_in_warp(cs::shared_span<int> sums, cs::device_span<const int> values,
                               cs::device_span<int> totals, bool mended) {
  sums[threadIdx.x] = values[cs::thread_index()];
  __syncthreads();
  if (threadIdx.x >= 32) return;
  for (unsigned half = 32; half > 0; half /= 2) {
    if (threadIdx.x < half) sums[threadIdx.x] += sums[threadIdx.x + half];
    if (mended) __syncwarp();
  }
  if (threadIdx.x == 0) totals[cs::block_index()] = sums[0];
}

// The last warp of a reduction relies on its lanes running in lockstep.
void warp_in_lockstep(bool mended) {
  cs::stream stream;
  const auto values = cs::to_device(stream, samples(2 * 64));
  cs::device_buffer<int> totals(stream, 2, 0);
  cs::launch(stream, {cs::blocks{2}, cs::threads{64}}, finish_in_warp, cs::shared<int>(64), values,
             totals, mended);
  const auto result = cs::to_host(stream, totals);
  if (mended) require_each(result, [](int b) { return sum_over(b * 64, b * 64 + 64, sample); });
}
const registered warp_in_lockstep_entry("shared/warp_in_lockstep", warp_in_lockstep);

__global__ void rotate_in_groups(cs::shared_span<int> slots, cs::device_span<int> values,
                                 bool mended) {
  const auto group =
      cooperative_groups::tiled_partition<8>(cooperative_groups::this_thread_block());
  const cs::shared_span<int> own = slots.subspan(cs::index64{group.meta_group_rank()} * 8, 8);
  own[group.thread_rank()] = values[cs::thread_index()];
  if (mended) group.sync();
  values[cs::thread_index()] = own[(group.thread_rank() + 1) % 8];
}

// Groups of eight lanes exchange values without synchronizing.
void lanes_exchange(bool mended) {
  cs::stream stream;
  auto values = cs::to_device(stream, samples(256));
  cs::launch(stream, cs::cover(256), rotate_in_groups, cs::shared<int>(256), values, mended);
  const auto result = cs::to_host(stream, values);
  if (mended) require_each(result, [](int i) { return sample(i / 8 * 8 + (i + 1) % 8); });
}
const registered lanes_exchange_entry("shared/lanes_exchange", lanes_exchange);

}  // namespace
}  // namespace races
