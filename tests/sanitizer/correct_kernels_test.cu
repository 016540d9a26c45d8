// Correct kernels that look like races to a careless eye. A report would throw from to_host.
#include <cooperative_groups.h>

#include <cuda/atomic>
#include <cudasafe/graph.hpp>
#include <cudasafe/kernel.hpp>

#include "support/gpu.hpp"

namespace {

using ints = cs::device_span<int>;

__global__ void base_pointers(ints out, cs::shared_span<int> tile) {
  const int* row = &tile[threadIdx.x / 16 * 16];
  tile[threadIdx.x] = 1;
  __syncthreads();
  for (int k = 0; k < 16; ++k) out[cs::thread_index()] += row[k];
}

__global__ void early_reference(ints out, cs::shared_span<int> tile) {
  int& total = tile[0];
  if (threadIdx.x == 0) total = 16;
  __syncthreads();
  out[cs::thread_index()] = total;
}

__device__ void set_if_leader(int& place, int value) {
  if (threadIdx.x == 0) place = value;
}

__global__ void reference_argument(ints out, cs::shared_span<int> tile) {
  set_if_leader(tile[0], 16);
  __syncthreads();
  out[cs::thread_index()] = tile[0];
}

__global__ void raw_atomics(ints out, cs::shared_span<int> tile) {
  tile[threadIdx.x] = 0;
  __syncthreads();
  atomicAdd(&tile[threadIdx.x % 16], 1);
  int& second = tile[16 + threadIdx.x % 16];
  atomicAdd(&second, 1);
  cuda::atomic_ref<int, cuda::thread_scope_block>(tile[32 + threadIdx.x % 16]).fetch_add(1);
  __syncthreads();
  out[cs::thread_index()] = tile[threadIdx.x % 48];
}

__global__ void atomics_in_a_loop(ints out, cs::shared_span<int> tile) {
  tile[threadIdx.x] = 0;
  __syncthreads();
  const ints all = tile;
  for (int& count : all.subspan(cs::thread_index_in_block() / 16, 1)) atomicAdd(&count, 1);
  __syncthreads();
  out[cs::thread_index()] = tile[threadIdx.x % 16];
}

__global__ void sum_inside_an_assignment(cs::block_of<256> block, ints out,
                                         cs::shared_span<int> tile) {
  tile[threadIdx.x] = threadIdx.x % 16 == 0 ? 1 : 0;
  __syncthreads();
  tile[threadIdx.x] = block.sum(tile[255 - threadIdx.x]);
  out[cs::thread_index()] = tile[threadIdx.x];
}

__global__ void local_array(ints out, cs::shared_span<int> /*tile*/) {
  int own[4][4];
  const auto view = cs::as_mdspan(own);
  for (int k = 0; k < 16; ++k) view(k / 4, k % 4) = 1;
  for (int k = 0; k < 16; ++k) out[cs::thread_index()] += view(k % 4, k / 4);
}

__global__ void flag_in_a_block(ints out, cs::shared_span<int> tile) {
  __shared__ volatile int ready;
  if (threadIdx.x == 0) ready = 0;
  __syncthreads();
  if (threadIdx.x == 0) {
    tile[0] = 16;
    __threadfence_block();
    ready = 1;
  }
  while (ready == 0) {
  }
  __threadfence_block();
  out[cs::thread_index()] = tile[0];
}

__global__ void lanes_take_turns(ints out, cs::shared_span<int> tile) {
  const auto half =
      cooperative_groups::tiled_partition<16>(cooperative_groups::this_thread_block());
  if (half.thread_rank() == 0) tile[half.meta_group_rank()] = 0;
  for (unsigned turn = 0; turn < 16; ++turn) {
    half.sync();
    if (half.thread_rank() == turn) ++tile[half.meta_group_rank()];
  }
  half.sync();
  out[cs::thread_index()] = tile[half.meta_group_rank()];
}

struct body {
  float position;
  float force;
};

__device__ float pull(const body& from) { return from.position; }

__global__ void other_members(cs::device_span<body> bodies) {
  float sum = 0;
  for (cs::index64 j = 0; j < 8; ++j) sum += bodies[j].position + pull(bodies[j]);
  bodies[cs::thread_index()].force = sum;
}

__global__ void neighboring_bytes(cs::device_span<char> bytes, cs::device_span<uchar4> pixels) {
  const cs::index64 i = cs::thread_index();
  bytes[i] += 1;
  if (i % 2 == 0) pixels[i / 2].x = 1;
  if (i % 2 == 1) pixels[i / 2].y = 2;
}

__global__ void with_lock(ints total, cs::device_ptr<int> lock) {
  if (threadIdx.x != 0) return;
  while (atomicCAS(lock.get(), 0, 1) != 0) {
  }
  __threadfence();
  total[0] += 1;
  __threadfence();
  atomicExch(lock.get(), 0);
}

template <class T>
__global__ void count_elements(cs::device_span<const T> values, cs::atomic_span<int> count) {
  for (const cs::index64 i : cs::grid_stride(values.size())) {
    const T value = values[i];
    count[0] += value == value || value != value ? 1 : 0;
  }
}

template <class T>
void check_readable(cs::stream_ref stream, const std::vector<T>& values) {
  const auto on_device = cs::to_device(stream, values);
  cs::device_buffer<int> count(stream, 1, 0);
  cs::launch(stream, cs::cover(values.size()), count_elements<T>, on_device, count);
  CHECK(cs::to_host(stream, count)[0] == static_cast<int>(values.size()));
}

}  // namespace

TEST_CASE("correct uses of shared memory are not reported") {
  const cs::stream stream;
  const auto check = [&](auto kernel) {
    for (const int blocks : {1, 3, 600}) {
      cs::device_buffer<int> out(stream, 256 * blocks, 0);
      cs::launch(stream, {cs::blocks{blocks}, cs::threads{256}}, kernel, out, cs::shared<int>(256));
      CHECK(all_equal(cs::to_host(stream, out), 16));
    }
  };
  for (const auto kernel : {base_pointers, early_reference, reference_argument, raw_atomics,
                            atomics_in_a_loop, local_array, flag_in_a_block, lanes_take_turns})
    check(kernel);
  check(sum_inside_an_assignment);
}

TEST_CASE("threads may use different members, or different bytes of a word") {
  const cs::stream stream;
  cs::device_buffer<body> bodies(stream, 512, body{1, 0});
  cs::launch(stream, cs::cover(512), other_members, bodies);
  CHECK(cs::to_host(stream, bodies)[3].force == 16);

  cs::device_buffer<char> bytes(stream, 512, char{1});
  cs::device_buffer<uchar4> pixels(stream, 256, uchar4{});
  cs::launch(stream, cs::cover(512), neighboring_bytes, bytes, pixels);
  CHECK(all_equal(cs::to_host(stream, bytes), char{2}));
  CHECK(cs::to_host(stream, pixels)[9].y == 2);
}

TEST_CASE("blocks may share an element under a lock") {
  const cs::stream stream;
  cs::device_buffer<int> total(stream, 1, 0);
  cs::device_object<int> lock(stream, 0);
  cs::launch(stream, {cs::blocks{64}, cs::threads{32}}, with_lock, total, lock);
  CHECK(cs::to_host(stream, total)[0] == 64);
}

TEST_CASE("the same block of two kernels that run together has its own shared memory") {
  const cs::stream stream;
  cs::device_buffer<int> first(stream, 256, 0);
  cs::device_buffer<int> second(stream, 256, 0);
  const cs::config one_block{cs::blocks{1}, cs::threads{256}};
  const cs::graph both = cs::capture(stream, [&](cs::recorder& rec) {
    const cs::recorder branch = rec.fork();
    cs::launch(rec, one_block, raw_atomics, first, cs::shared<int>(256));
    cs::launch(branch, one_block, raw_atomics, second, cs::shared<int>(256));
  });
  const cs::graph_exec exec = both.instantiate();
  for (int i = 0; i < 4; ++i) exec.launch(stream);
  CHECK(all_equal(cs::to_host(stream, first), 16));
  CHECK(all_equal(cs::to_host(stream, second), 16));
}

TEST_CASE("values that resemble the poison are not reported") {
  const cs::stream stream;
  for (const int value : {-1, INT_MAX, -32769}) check_readable(stream, std::vector(1000, value));
  for (const short value : {short{-1}, short{SHRT_MAX}})
    check_readable(stream, std::vector(1000, value));
  check_readable(stream, std::vector<unsigned char>(1000, 0xFF));
  for (const unsigned bits : {0xFFFFFFFFU, 0x7FFFFFFFU, 0x7FC00000U})
    check_readable(stream, std::vector(1000, __builtin_bit_cast(float, bits)));
  std::vector<unsigned> keys = random_vector<unsigned>(1000);
  keys[500] = 0x7FFF7FFF;
  check_readable(stream, keys);

  const cs::device_buffer<int4> vectors(stream, 64, int4{-32769, -32769, -32769, -32769});
  cs::device_buffer<int4> copied(stream, 64);
  cs::launch(stream, cs::cover(64), copy_over<int4>, vectors, copied);
  CHECK(cs::to_host(stream, copied)[63].w == -32769);
}
