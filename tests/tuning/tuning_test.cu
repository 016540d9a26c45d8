// Tests batched copies, occupancy, L2 persistence and the device's limits.
#include <cudasafe/graph.hpp>
#include <cudasafe/tuning.hpp>

#include "support/gpu.hpp"

namespace {

using cs::index64;

__global__ void use_shared(cs::shared_span<int> scratch, cs::device_span<int> out) {
  __shared__ int fixed[256];
  fixed[threadIdx.x] = scratch[0] = 1;
  __syncthreads();
  out[0] = fixed[255 - threadIdx.x];
}

__global__ void print_nothing(int never) {
  if (never != 0) printf("%d\n", never);
}

cudaAccessPolicyWindow window_of(const cs::stream& stream) {
  cudaStreamAttrValue value{};
  cs::check(cudaStreamGetAttribute(stream.native(), cudaStreamAttributeAccessPolicyWindow, &value));
  return value.accessPolicyWindow;
}

}  // namespace

TEST_CASE("a batch copies on a stream, on the default stream and under capture") {
  const cs::stream stream;
  const std::vector<int> values = random_vector<int>(5050);
  const auto from = cs::to_device(stream, values);
  cs::device_buffer<int> to(stream, from.size());
  cs::pinned_buffer<int> pinned(100);
  std::vector<int> expected(values.size());
  cs::copy_batch batch;
  for (index64 size = 0, at = 0; size <= 100; at += size++) {
    batch.add(from.subspan(at, size), to.subspan(to.size() - at - size, size));
    std::copy_n(values.begin() + at.value(), size.value(), expected.end() - (at + size).value());
  }
  batch.add(from.first(100), pinned);
  CHECK(batch.size() == 101);
  const auto check = [&](cs::stream_ref on, auto run) {
    cs::fill(on, to, -1);
    cs::fill(on, pinned, -1);
    run();
    CHECK(cs::to_host(on, to) == expected);
    CHECK(std::ranges::equal(pinned.on_host(), std::span(values).first(100)));
  };
  check(stream, [&] { batch.enqueue(stream); });
  check(cudaStreamLegacy, [&] { batch.enqueue(cudaStreamLegacy); });
  check(stream, [&] {
    cs::capture(stream, [&](cs::recorder& rec) { batch.enqueue(rec); })
        .instantiate()
        .launch(stream);
  });
  cs::copy_batch().enqueue(stream);

  CHECK_REFUSED("the same length", batch.add(from.first(2), to.first(3)));
  for (const bool reads : {false, true}) {
    cs::copy_batch dependent = batch;
    cs::device_buffer<int> one(stream, 1);
    reads ? dependent.add(to.subspan(77, 1), one) : dependent.add(one, to.subspan(77, 1));
    CHECK_REFUSED("run in any order", dependent.enqueue(stream));
  }
  pinned = {};
  CHECK_REFUSED("owner has been destroyed", batch.enqueue(stream));
}

TEST_CASE("occupancy counts the shared memory of the arguments") {
  const cs::stream stream;
  cs::device_buffer<int> out(stream, 1);
  const cs::config shape = cs::cover(1, cs::threads{256});
  const cs::occupancy light = cs::occupancy_of(stream, shape, use_shared, cs::shared<int>(1), out);
  const cs::occupancy heavy =
      cs::occupancy_of(stream, shape, use_shared, cs::shared<int>(10'000), out);
  int expected = 0;
  cs::check(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&expected, use_shared, 256, 40'000));
  CHECK(heavy.blocks_per_multiprocessor == expected);
  CHECK(heavy.resident_blocks == index64{expected} * stream.device().multiprocessors());
  CHECK(heavy.shared_bytes >= 41'024);
  CHECK(heavy.fraction < light.fraction);
  CHECK(light.fraction <= 1);
  int grid = 0;
  cs::check(cudaOccupancyMaxPotentialBlockSize(&grid, &expected, use_shared, 40'000));
  CHECK(heavy.best_block_size == expected);
  if (stream.device().compute_capability() >= 90) {
    const index64 clustered = cs::occupancy_of(stream, shape.with(cs::cluster{2, 2}), use_shared,
                                               cs::shared<int>(10'000), out)
                                  .resident_blocks;
    CHECK((clustered > 0 && clustered % 4 == 0 && clustered <= heavy.resident_blocks));
  }
  CHECK_REFUSED("too much shared memory",
                cs::occupancy_of(stream, shape, use_shared, cs::shared<int>(1 << 20), out));
}

TEST_CASE("persistence sets a stream's window for its scope" * UNSANITIZED) {
  const cs::stream stream;
  const cs::device gpu = stream.device();
  const index64 most = gpu.attribute(cudaDevAttrMaxPersistingL2CacheSize);
  if (most == 0) return not_run("this GPU cannot set L2 aside");
  cs::device_buffer<char> table(stream, gpu.attribute(cudaDevAttrMaxAccessPolicyWindowSize) + 1,
                                char{1});
  const index64 usual = cs::get_limit(gpu, cs::limit::persisting_l2);
  cs::set_limit(gpu, cs::limit::persisting_l2, 0);
  CHECK_REFUSED("no part of L2", cs::l2_persistence(stream, table.first(64)));
  CHECK_REFUSED("out of range", cs::set_limit(gpu, cs::limit::persisting_l2, most + 1));
  CHECK(cs::set_limit(gpu, cs::limit::persisting_l2, most) == most);
  CHECK_REFUSED("too large to persist", cs::l2_persistence(stream, table));
  {
    const cs::l2_persistence all(stream, table.subspan(1));
    CHECK(window_of(stream).hitRatio < 1);
    const cs::graph graph = cs::capture(stream, [&](cs::recorder& rec) {
      const cs::l2_persistence few(rec, table.first(4096));
      cs::launch(rec, cs::cover(4096), add<char>, table.first(4096), char{1});
    });
    cudaGraphNode_t node = nullptr;
    std::size_t count = 1;
    cudaKernelNodeAttrValue captured{};
    cs::check(cudaGraphGetNodes(graph.native(), &node, &count));
    cs::check(cudaGraphKernelNodeGetAttribute(node, cudaKernelNodeAttributeAccessPolicyWindow,
                                              &captured));
    CHECK(captured.accessPolicyWindow.num_bytes == 4096);
    CHECK(window_of(stream).num_bytes == table.size() - 1);
    graph.instantiate().launch(stream);
    CHECK(all_equal(cs::to_host(stream, table.first(4096)), char{2}));
  }
  CHECK(window_of(stream).num_bytes == 0);
  cs::reset_persisting_l2(gpu);
  cs::set_limit(gpu, cs::limit::persisting_l2, usual);
}

TEST_CASE("limits are read and set" * UNSANITIZED) {
  const cs::stream stream;
  const cs::device gpu = stream.device();
  const index64 stack = cs::get_limit(gpu, cs::limit::stack_size);
  CHECK(cs::set_limit(gpu, cs::limit::stack_size, 2000) >= 2000);
  CHECK(cs::set_limit(gpu, cs::limit::stack_size, stack) == stack);
  CHECK_REFUSED("out of range", cs::set_limit(gpu, cs::limit::stack_size, -1));
  CHECK_REFUSED("too large", cs::set_limit(gpu, cs::limit::stack_size, 1 << 30));
  CHECK_REFUSED("most 128", cs::set_limit(gpu, cs::limit::l2_fetch_granularity, 129));
  cs::launch(stream, one_thread, print_nothing, 0);
  stream.synchronize();
  CHECK_REFUSED("already used printf", cs::set_limit(gpu, cs::limit::printf_buffer, 64 << 20));
  CHECK(cudaPeekAtLastError() == cudaSuccess);
}
