// Races in global memory, in which one thread reads or resets what another writes.
#include <cooperative_groups.h>

#include <cuda/atomic>
#include <cudasafe/kernel.hpp>

#include "programs.hpp"

namespace races {
namespace {

int three_point_sum(int i, int size) {
  return i == 0 || i == size - 1 ? sample(i) : sum_over(i - 1, i + 2, sample);
}

__global__ void smooth_in_one_block(cs::device_span<int> values, bool mended) {
  const cs::index64 i = cs::thread_index();
  const bool inner = i > 0 && i < values.size() - 1;
  const int sum = inner ? values[i - 1] + values[i] + values[i + 1] : values[i];
  if (mended) __syncthreads();
  values[i] = sum;
}

// A stencil overwrites the elements that its neighbours are still reading.
void stencil_in_place(bool mended) {
  cs::stream stream;
  auto values = cs::to_device(stream, samples(256));
  cs::launch(stream, {cs::blocks{1}, cs::threads{256}}, smooth_in_one_block, values, mended);
  const auto result = cs::to_host(stream, values);
  if (mended) require_each(result, [](int i) { return three_point_sum(i, 256); });
}
const registered stencil_in_place_entry("global/stencil_in_place", stencil_in_place);

__global__ void smooth_into(cs::device_span<const int> in, cs::device_span<int> out) {
  for (const cs::index64 i : cs::grid_stride(in.size()))
    out[i] = i > 0 && i < in.size() - 1 ? in[i - 1] + in[i] + in[i + 1] : in[i];
}

// A correct stencil is given the same buffer as its input and its output.
void stencil_aliased(bool mended) {
  cs::stream stream;
  auto values = cs::to_device(stream, samples(2048));
  cs::device_buffer<int> other(stream, values.size(), 0);
  auto& out = mended ? other : values;
  cs::launch(stream, cs::cover(values.size()), smooth_into, values, out);
  const auto result = cs::to_host(stream, out);
  if (mended) require_each(result, [](int i) { return three_point_sum(i, 2048); });
}
const registered stencil_aliased_entry("global/stencil_aliased", stencil_aliased);

__global__ void swap_across_diagonal(cs::device_mdspan<int, cs::dims<2>> matrix, bool mended) {
  for (const auto [x, y] : cs::grid_stride(matrix.extent(1), matrix.extent(0))) {
    if (mended && x <= y) continue;
    const int own = matrix(y, x);
    matrix(y, x) = matrix(x, y);
    matrix(x, y) = own;
  }
}

// An in-place transpose swaps each pair from both sides of the diagonal.
void transpose_in_place(bool mended) {
  cs::stream stream;
  auto values = cs::to_device(stream, samples(32 * 32));
  cs::launch(stream, cs::cover(32, 32, cs::threads{16, 16}), swap_across_diagonal,
             cs::as_mdspan(values, {32, 32}), mended);
  const auto result = cs::to_host(stream, values);
  if (mended) require_each(result, [](int i) { return sample(i % 32 * 32 + i / 32); });
}
const registered transpose_in_place_entry("global/transpose_in_place", transpose_in_place);

__device__ float pull_on(cs::device_span<const float4> bodies, cs::index64 i) {
  const float4 own = bodies[i];
  float pull = 0;
  for (cs::index64 j = 0; j < bodies.size(); ++j) {
    const float4 other = bodies[j];
    pull += other.w * (other.x - own.x);
  }
  return pull;
}

__device__ void move_body(cs::device_span<float4> bodies, cs::index64 i, float pull) {
  float4 body = bodies[i];
  body.x += pull;
  bodies[i] = body;
}

__global__ void pull_and_move(cs::device_span<float4> bodies) {
  move_body(bodies, cs::thread_index(), pull_on(bodies, cs::thread_index()));
}

__global__ void find_pulls(cs::device_span<const float4> bodies, cs::device_span<float> pulls) {
  pulls[cs::thread_index()] = pull_on(bodies, cs::thread_index());
}

__global__ void move_bodies(cs::device_span<float4> bodies, cs::device_span<const float> pulls) {
  move_body(bodies, cs::thread_index(), pulls[cs::thread_index()]);
}

// An n-body step moves each float4 body in the kernel that still computes forces from it.
void bodies_moved_early(bool mended) {
  constexpr int count = 128;
  const auto body = [](int i) { return float4{static_cast<float>(sample(i)), 0, 0, 1}; };
  cs::stream stream;
  auto bodies = cs::to_device(stream, tabulate(count, body));
  cs::device_buffer<float> pulls(stream, count, 0.0f);
  const cs::config grid{cs::blocks{2}, cs::threads{count / 2}};
  if (mended) {
    cs::launch(stream, grid, find_pulls, bodies, pulls);
    cs::launch(stream, grid, move_bodies, bodies, pulls);
  } else {
    cs::launch(stream, grid, pull_and_move, bodies);
  }
  const auto result = cs::to_host(stream, bodies);
  if (!mended) return;
  const int total = sum_over(0, count, sample);
  int i = 0;
  for (const float4& moved : result)
    require(moved.x == static_cast<float>(total - (count - 1) * sample(i++)), "a position");
}
const registered bodies_moved_early_entry("global/bodies_moved_early", bodies_moved_early);

// atomicInc wraps this to 0 at the last block, which readies it for the next launch.
__device__ unsigned finished_blocks = 0;

__global__ void sum_in_one_pass(cs::block_of<128> block, cs::device_span<const int> values,
                                cs::device_span<int> partials, cs::device_ptr<int> total,
                                bool mended) {
  const int own = block.sum(values[cs::thread_index()]);
  if (block.thread_rank() != 0) return;
  partials[cs::block_index()] = own;
  if (mended) {
    __threadfence();
    if (atomicInc(&finished_blocks, gridDim.x - 1) != gridDim.x - 1) return;
    __threadfence();
  } else if (blockIdx.x != gridDim.x - 1) {
    return;
  }
  int sum = 0;
  for (cs::index64 i = 0; i < partials.size(); ++i) sum += partials[i];
  *total = sum;
}

// The block with the last index adds up the partial sums, as if it were the last to finish.
void last_block_sums(bool mended) {
  cs::stream stream;
  const auto values = cs::to_device(stream, samples(8 * 128));
  cs::device_buffer<int> partials(stream, 8, 0);
  cs::device_object<int> total(stream, 0);
  cs::launch(stream, cs::blocks{8}, sum_in_one_pass, values, partials, total, mended);
  const int result = cs::to_host(stream, total);
  if (mended) require(result == sum_over(0, 8 * 128, sample), "the total");
}
const registered last_block_sums_entry("global/last_block_sums", last_block_sums);

__global__ void reset_and_count(cs::device_span<const int> values, cs::device_span<int> count,
                                bool mended) {
  if (cs::thread_index() == 0) count[0] = 0;
  if (mended) {
    cooperative_groups::this_grid().sync();
  } else {
    __syncthreads();
  }
  if (values[cs::thread_index()] > 50) atomicAdd(&count[0], 1);
}

// Block 0 zeroes a counter that all blocks add to, with only a block's barrier in between.
void counter_zeroed_by_block_0(bool mended) {
  cs::stream stream;
  const auto values = cs::to_device(stream, samples(4 * 128));
  cs::device_buffer<int> count(stream, 1, 999);
  const cs::config grid{cs::blocks{4}, cs::threads{128}};
  cs::launch(stream, mended ? grid.with(cs::cooperative) : grid, reset_and_count, values, count,
             mended);
  const auto result = cs::to_host(stream, count);
  if (!mended) return;
  require(result[0] == sum_over(0, 4 * 128, [](int i) { return sample(i) > 50 ? 1 : 0; }),
          "the count");
}
const registered counter_zeroed_by_block_0_entry("global/counter_zeroed_by_block_0",
                                                 counter_zeroed_by_block_0);

__global__ void scan_assuming_order(cs::block_of<128> block, cs::device_span<int> values,
                                    cs::device_span<int> totals) {
  const cs::index64 number = cs::block_index();
  const auto sums = block.prefix_sum(values[cs::thread_index()]);
  int before = 0;
  if (block.thread_rank() == 0) {
    if (number > 0) before = totals[number - 1];
    totals[number] = before + sums.total;
  }
  values[cs::thread_index()] = block.broadcast(before) + sums.inclusive;
}

__global__ void scan_with_handover(cs::block_of<128> block, cs::device_span<int> values,
                                   cs::device_span<cs::published<int>> totals,
                                   cs::atomic_span<int> started) {
  const cs::index64 number = block.broadcast(block.thread_rank() == 0 ? started[0]++ : 0);
  const cs::index64 i = number * block.size() + block.thread_rank();
  const auto sums = block.prefix_sum(values[i]);
  int before = 0;
  if (block.thread_rank() == 0) {
    if (number > 0) before = totals[number - 1].acquire();
    totals[number].publish(before + sums.total);
  }
  values[i] = block.broadcast(before) + sums.inclusive;
}

// Each block of a chained scan reads the previous block's total without waiting for it.
void chained_scan(bool mended) {
  cs::stream stream;
  auto values = cs::to_device(stream, samples(6 * 128));
  if (mended) {
    cs::device_buffer<cs::published<int>> totals(stream, 6, cs::published<int>{});
    cs::device_buffer<int> started(stream, 1, 0);
    cs::launch(stream, cs::blocks{6}, scan_with_handover, values, totals, started);
  } else {
    cs::device_buffer<int> totals(stream, 6, 0);
    cs::launch(stream, cs::blocks{6}, scan_assuming_order, values, totals);
  }
  const auto result = cs::to_host(stream, values);
  if (mended) require_each(result, [sum = 0](int i) mutable { return sum += sample(i); });
}
const registered chained_scan_entry("global/chained_scan", chained_scan);

__global__ void send_message(cs::device_span<const int> in, cs::device_span<int> message,
                             cs::device_span<int> ready, cs::device_span<int> out, bool mended) {
  if (blockIdx.x == 0) {
    for (const cs::index64 i : cs::block_stride(in.size())) message[i] = 2 * in[i];
    if (mended) __syncthreads();
    if (threadIdx.x == 0) {
      __threadfence();
      atomicExch(&ready[0], 1);
    }
  } else {
    if (threadIdx.x == 0) {
      while (atomicAdd(&ready[0], 0) == 0) {
      }
      __threadfence();
    }
    __syncthreads();
    for (const cs::index64 i : cs::block_stride(out.size())) out[i] = message[i] + 1;
  }
}

// Thread 0 raises the flag after its own part of a message, and does not wait for its block's.
void flag_raised_early(bool mended) {
  cs::stream stream;
  const auto in = cs::to_device(stream, samples(1024));
  cs::device_buffer<int> message(stream, in.size(), 0);
  cs::device_buffer<int> ready(stream, 1, 0);
  cs::device_buffer<int> out(stream, in.size(), 0);
  // Both blocks of a cooperative launch run at once, so the wait for the flag always ends.
  cs::launch(stream, {cs::blocks{2}, cs::threads{256}, cs::cooperative}, send_message, in, message,
             ready, out, mended);
  const auto result = cs::to_host(stream, out);
  if (mended) require_each(result, [](int i) { return 2 * sample(i) + 1; });
}
const registered flag_raised_early_entry("global/flag_raised_early", flag_raised_early);

}  // namespace
}  // namespace races
