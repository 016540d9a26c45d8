// Races in global memory, in which several threads update one element.
#include <cuda_fp16.h>

#include <algorithm>
#include <cuda/atomic>
#include <cudasafe/kernel.hpp>

#include "programs.hpp"

namespace races {
namespace {

__global__ void scatter_highest(cs::index_span<int> keys, cs::device_span<int> last, bool mended) {
  for (const cs::index64 i : cs::grid_stride(keys.size())) {
    if (mended) {
      atomicMax(&last[keys[i]], cs::narrow<int>(i));
    } else {
      last[keys[i]] = cs::narrow<int>(i);
    }
  }
}

// A scatter expects the last of several equal indices to win, as it does in a serial loop.
void scatter_duplicates(bool mended) {
  cs::stream stream;
  const auto keys = cs::to_device(stream, tabulate(1024, [](int i) { return i % 256; }));
  cs::device_buffer<int> last(stream, 256, -1);
  cs::launch(stream, cs::cover(keys.size()), scatter_highest, keys, last, mended);
  const auto result = cs::to_host(stream, last);
  if (mended) require_each(result, [](int key) { return 768 + key; });
}
const registered scatter_duplicates_entry("global/scatter_duplicates", scatter_duplicates);

// The bins may be a device_span or an atomic_span.
template <class Bins>
__global__ void count_into_bins(cs::index_span<int> values, Bins bins) {
  for (const cs::index64 i : cs::grid_stride(values.size())) ++bins[values[i] % bins.size()];
}

// A histogram increments its bins without atomics.
void plain_histogram(bool mended) {
  cs::stream stream;
  const auto values = cs::to_device(stream, samples(4096));
  cs::device_buffer<int> bins(stream, 16, 0);
  const cs::config grid{cs::blocks{4}, cs::threads{128}};
  if (mended) {
    cs::launch(stream, grid, count_into_bins<cs::atomic_span<int>>, values, bins);
  } else {
    cs::launch(stream, grid, count_into_bins<cs::device_span<int>>, values, bins);
  }
  const auto result = cs::to_host(stream, bins);
  if (!mended) return;
  require_each(result, [](int bin) {
    return sum_over(0, 4096, [bin](int i) { return sample(i) % 16 == bin ? 1 : 0; });
  });
}
const registered plain_histogram_entry("global/plain_histogram", plain_histogram);

__global__ void add_block_sums(cs::block_of<256> block, cs::device_span<const int> values,
                               cs::device_ptr<int> total, bool mended) {
  const int sum = block.sum(values[cs::thread_index()]);
  if (block.thread_rank() != 0) return;
  if (mended) {
    atomicAdd(total.get(), sum);
  } else {
    *total += sum;
  }
}

// One thread of each block adds the block's sum to the total without an atomic.
void plain_total(bool mended) {
  cs::stream stream;
  const auto values = cs::to_device(stream, samples(1024));
  cs::device_object<int> total(stream, 0);
  cs::launch(stream, cs::blocks{4}, add_block_sums, values, total, mended);
  const int result = cs::to_host(stream, total);
  if (mended) require(result == sum_over(0, 1024, sample), "the total");
}
const registered plain_total_entry("global/plain_total", plain_total);

__global__ void add_gradients(cs::index_span<int> tokens, cs::device_span<float> table,
                              bool mended) {
  const cs::index64 token = tokens[cs::thread_index()];
  if (mended) {
    const cuda::atomic_ref<float, cuda::thread_scope_device> entry(table[token]);
    entry.fetch_add(0.5f, cuda::memory_order_relaxed);
  } else {
    table[token] += 0.5f;
  }
}

// An embedding's gradient assumes distinct tokens, and exactly one of 512 is repeated.
void one_collision_in_512(bool mended) {
  cs::stream stream;
  const auto tokens = cs::to_device(stream, tabulate(512, [](int i) { return i == 401 ? 77 : i; }));
  cs::device_buffer<float> table(stream, 512, 0.0f);
  cs::launch(stream, cs::cover(512), add_gradients, tokens, table, mended);
  const auto result = cs::to_host(stream, table);
  if (mended) require_each(result, [](int i) { return i == 77 ? 1.0f : i == 401 ? 0.0f : 0.5f; });
}
const registered one_collision_in_512_entry("global/one_collision_in_512", one_collision_in_512);

__global__ void write_ring(cs::device_span<int> ring, cs::index64 head, cs::index64 period) {
  const cs::index64 i = cs::thread_index();
  ring[(head + i) % period] = cs::narrow<int>(i);
}

// A ring wraps one element too early, so only the first and last of 2^20 threads collide.
void one_collision_in_a_million(bool mended) {
  constexpr int size = 1 << 20;
  constexpr int head = 12345;
  cs::stream stream;
  cs::device_buffer<int> ring(stream, size, -1);
  cs::launch(stream, cs::cover(size), write_ring, ring, head, mended ? size : size - 1);
  const auto result = cs::to_host(stream, ring);
  if (mended) require_each(result, [](int i) { return (i + size - head) % size; });
}
const registered one_collision_in_a_million_entry("global/one_collision_in_a_million",
                                                  one_collision_in_a_million);

__global__ void increment_once(cs::device_span<int> values, bool mended) {
  if (mended) {
    for (const cs::index64 i : cs::flat_grid_stride(values.size())) values[i] += 1;
  } else {
    for (const cs::index64 i : cs::grid_stride(values.size())) values[i] += 1;
  }
}

// A kernel that indexes by x alone gets 16 by 16 blocks, so each row of threads repeats the work.
void launch_ignores_y(bool mended) {
  cs::stream stream;
  auto values = cs::to_device(stream, samples(1024));
  cs::launch(stream, {cs::blocks{4}, cs::threads{16, 16}}, increment_once, values, mended);
  const auto result = cs::to_host(stream, values);
  if (mended) require_each(result, [](int i) { return sample(i) + 1; });
}
const registered launch_ignores_y_entry("global/launch_ignores_y", launch_ignores_y);

__global__ void triple_strided(cs::device_span32<int> values, int n, bool mended) {
  const int first = static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x);
  const int step = static_cast<int>(mended ? gridDim.x * blockDim.x : blockDim.x);
  for (int i = first; i < n; i += step) values[i] *= 3;
}

// A grid-stride loop steps by the block's size, so each block runs into the next one's elements.
void stride_of_one_block(bool mended) {
  cs::stream stream;
  auto values = cs::to_device(stream, samples(2000));
  cs::launch(stream, {cs::blocks{2}, cs::threads{128}}, triple_strided, values, 2000, mended);
  const auto result = cs::to_host(stream, values);
  if (mended) require_each(result, [](int i) { return 3 * sample(i); });
}
const registered stride_of_one_block_entry("global/stride_of_one_block", stride_of_one_block);

__global__ void update_layers(cs::device_rows<int> layers, bool mended) {
  const int step = static_cast<int>(blockIdx.x) + 1;
  if (mended) {
    atomicAdd(&layers(blockIdx.x, threadIdx.x), step);
  } else {
    layers(blockIdx.x, threadIdx.x) += step;
  }
}

// Each block updates one layer's weights, but the first and last layers share a buffer.
void tied_rows(bool mended) {
  cs::stream stream;
  auto tied = cs::to_device(stream, samples(128));
  auto middle = cs::to_device(stream, samples(128));
  cs::device_ptr_array<int> layers(stream, {tied, middle, tied});
  cs::launch(stream, {cs::blocks{3}, cs::threads{128}}, update_layers, layers, mended);
  const auto result = cs::to_host(stream, tied);
  if (mended) require_each(result, [](int i) { return sample(i) + 1 + 3; });
}
const registered tied_rows_entry("global/tied_rows", tied_rows);

struct account {
  int credits;
  int debits;
};

__global__ void post_entries(cs::device_span<account> accounts, bool mended) {
  const cs::index64 i = cs::thread_index_in_block();
  if (!mended) {
    account copy = accounts[i];
    (blockIdx.x == 0 ? copy.credits : copy.debits) += 5;
    accounts[i] = copy;
  } else if (blockIdx.x == 0) {
    accounts[i].credits += 5;
  } else {
    accounts[i].debits += 5;
  }
}

// Two blocks each own one member of a struct, but load and store the whole struct.
void whole_struct_stored(bool mended) {
  cs::stream stream;
  cs::device_buffer<account> accounts(stream, 128, account{10, 20});
  cs::launch(stream, {cs::blocks{2}, cs::threads{128}}, post_entries, accounts, mended);
  const auto result = cs::to_host(stream, accounts.view().as<int>());
  if (mended) require_each(result, [](int i) { return i % 2 == 0 ? 15 : 25; });
}
const registered whole_struct_stored_entry("global/whole_struct_stored", whole_struct_stored);

__global__ void pack_nibbles(cs::device_span<const int> values,
                             cs::device_span<unsigned char> packed, bool mended) {
  const cs::index64 i = cs::thread_index();
  if (!mended) {
    packed[i / 2] |= static_cast<unsigned char>(values[i] % 16 * (i % 2 == 0 ? 1 : 16));
  } else if (i < packed.size()) {
    packed[i] = static_cast<unsigned char>(values[2 * i] % 16 + values[2 * i + 1] % 16 * 16);
  }
}

// Two neighbouring threads each set one half of a byte.
void nibbles_of_one_byte(bool mended) {
  cs::stream stream;
  const auto values = cs::to_device(stream, samples(512));
  cs::device_buffer<unsigned char> packed(stream, 256, 0);
  cs::launch(stream, cs::cover(512), pack_nibbles, values, packed, mended);
  const auto result = cs::to_host(stream, packed);
  if (!mended) return;
  require_each(result, [](int i) { return sample(2 * i) % 16 + sample(2 * i + 1) % 16 * 16; });
}
const registered nibbles_of_one_byte_entry("global/nibbles_of_one_byte", nibbles_of_one_byte);

__global__ void add_splits(cs::device_span<const int> splits, cs::device_span<__half> out,
                           bool mended) {
  const cs::index64 column = cs::thread_index_in_block();
  const __half part = __int2half_rn(splits[cs::thread_index()]);
  if (mended) {
    atomicAdd(&out[column], part);
  } else {
    out[column] = __hadd(out[column], part);
  }
}

// The blocks of a split-K product add their parts to the same __half outputs without atomics.
void split_k_halves(bool mended) {
  cs::stream stream;
  const auto splits = cs::to_device(stream, samples(4 * 64));
  cs::device_buffer<__half> out(stream, 64, __float2half(0.0f));
  cs::launch(stream, {cs::blocks{4}, cs::threads{64}}, add_splits, splits, out, mended);
  const auto result = cs::to_host(stream, out);
  if (!mended) return;
  // The sums are integers below 2048, which a __half holds exactly in any order of addition.
  int column = 0;
  for (const __half value : result) {
    const int sum = sum_over(0, 4, [column](int k) { return sample(k * 64 + column); });
    require(__half2float(value) == static_cast<float>(sum), "a column's sum");
    ++column;
  }
}
const registered split_k_halves_entry("global/split_k_halves", split_k_halves);

// A for_each lambda compares with the maximum so far, and then stores, in two steps.
void check_then_store(bool mended) {
  cs::stream stream;
  const std::vector<int> input = samples(1000);
  const auto values = cs::to_device(stream, input);
  cs::device_buffer<int> most(stream, 1, -1);
  cs::for_each(
      stream, values.size(),
      [mended] __device__(cs::index64 i, cs::device_span<const int> in, cs::device_span<int> best) {
        if (mended) {
          atomicMax(&best[0], in[i]);
        } else if (in[i] > best[0]) {
          best[0] = in[i];
        }
      },
      values, most);
  const auto result = cs::to_host(stream, most);
  if (mended) require(result[0] == *std::max_element(input.begin(), input.end()), "the maximum");
}
const registered check_then_store_entry("global/check_then_store", check_then_store);

struct clamped_image {
  cs::device_span<int> pixels;
  int width;
  int height;

  __device__ int& at(cs::index64 x, cs::index64 y) const {
    return pixels[cs::min(y, height - 1) * width + cs::min(x, width - 1)];
  }
};

__global__ void brighten(clamped_image image, bool mended) {
  const cs::index64 x = cs::thread_index(cs::axis::x);
  const cs::index64 y = cs::thread_index(cs::axis::y);
  if (mended && (x >= image.width || y >= image.height)) return;
  image.at(x, y) += 10;
}

// An accessor clamps its coordinates, so the threads beyond the edge also update the edge's pixels.
void clamping_accessor(bool mended) {
  cs::stream stream;
  auto pixels = cs::to_device(stream, samples(30 * 20));
  cs::launch(stream, cs::cover(30, 20, cs::threads{16, 16}), brighten,
             clamped_image{pixels, 30, 20}, mended);
  const auto result = cs::to_host(stream, pixels);
  if (mended) require_each(result, [](int i) { return sample(i) + 10; });
}
const registered clamping_accessor_entry("global/clamping_accessor", clamping_accessor);

__global__ void number_tiles(cs::device_mdspan<int, cs::dims<2>> map, int side) {
  const cs::index64 top = cs::block_index(cs::axis::y) * 16;
  const cs::index64 left = cs::block_index(cs::axis::x) * 16;
  const auto part = cs::slice(map, cs::range{top, cs::min(top + side, map.extent(0))},
                              cs::range{left, cs::min(left + side, map.extent(1))});
  for (const cs::index64 i : cs::block_stride(part.extent(0), cs::axis::y))
    for (const cs::index64 j : cs::block_stride(part.extent(1), cs::axis::x))
      part(i, j) = static_cast<int>(blockIdx.y * gridDim.x + blockIdx.x);
}

// Each block writes its tile with an inclusive upper bound, so neighbouring tiles share an edge.
void overlapping_tiles(bool mended) {
  cs::stream stream;
  cs::device_mdarray<int, cs::dims<2>> map(stream, {32, 48}, -1);
  cs::launch(stream, {cs::blocks{3, 2}, cs::threads{16, 16}}, number_tiles, map, mended ? 16 : 17);
  const auto result = cs::to_host(stream, map);
  if (mended) require_each(result, [](int i) { return i / 48 / 16 * 3 + i % 48 / 16; });
}
const registered overlapping_tiles_entry("global/overlapping_tiles", overlapping_tiles);

}  // namespace
}  // namespace races
