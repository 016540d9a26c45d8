// Tests memory resources, the user's pinned memory, and buffers that grow in place.
#include <sys/mman.h>

#include <atomic>
#include <cudasafe/allocator.hpp>
#include <cudasafe/graph.hpp>
#include <optional>

#include "support/gpu.hpp"

namespace {

using cs::index64;

struct own_pool {
  own_pool() {
    cudaMemPoolProps properties{};
    properties.allocType = cudaMemAllocationTypePinned;
    properties.location = {cudaMemLocationTypeDevice, cs::device::current().id()};
    cs::check(cudaMemPoolCreate(&handle, &properties));
  }
  own_pool(const own_pool&) = delete;
  own_pool& operator=(const own_pool&) = delete;
  ~own_pool() { cudaMemPoolDestroy(handle); }

  [[nodiscard]] std::uint64_t used() const {
    std::uint64_t bytes = 0;
    cs::check(cudaMemPoolGetAttribute(handle, cudaMemPoolAttrUsedMemCurrent, &bytes));
    return bytes;
  }

  cudaMemPool_t handle = nullptr;
};

// Overwrites a block in stream order when it gets it back, as its next user would.
struct scribbling_resource {
  void* allocate_async(std::size_t bytes, std::size_t /*alignment*/, cudaStream_t stream) {
    void* block = nullptr;
    cs::check(cudaMallocAsync(&block, bytes, stream));
    ++live;
    return block;
  }
  void deallocate_async(void* block, std::size_t bytes, std::size_t /*alignment*/,
                        cudaStream_t stream) {
    cs::check(cudaMemsetAsync(block, 0xff, bytes, stream));
    cs::check(cudaFreeAsync(block, stream));
    --live;
  }

  std::atomic<int> live = 0;
};

}  // namespace

TEST_CASE("buffers come from a pool, one by one or by default") {
  const cs::stream stream;
  const own_pool pool;
  const cs::memory_resource resource(pool.handle);
  const index64 before = bytes_in_use();
  {
    cs::device_buffer<int> values(stream, 1000, 3, resource);
    CHECK(pool.used() == 4000);
    values.resize(stream, 500);
    CHECK(all_equal(cs::to_host(stream, values), 3));
    CHECK(pool.used() == 2000);
    cs::device_buffer<int> empty(stream, 0, 3, resource);
    for (const int size : {100, 0, 200, 0}) {
      cs::launch(stream, one_thread, add<>, empty, 1);
      empty.resize(stream, size);
      CHECK(pool.used() == 2000 + 4 * size);
    }
    CHECK_REFUSED("only a buffer that cudasafe allocated",
                  cs::unsafe::release(stream, std::move(values)));

    const cs::memory_resource previous = cs::set_default_memory_resource(stream.device(), resource);
    const auto uploaded = cs::to_device(stream, std::vector{1, 2, 3, 4});
    cs::set_default_memory_resource(stream.device(), previous);
    CHECK(bytes_in_use() == before);
    const cs::device_buffer<int> ordinary(stream, 4);
    CHECK(pool.used() == 2016);
  }
  cs::trim_device_pool(stream.device());
  CHECK(pool.used() == 0);
  CHECK_REFUSED("is null", cs::memory_resource(cudaMemPool_t{}));
}

TEST_CASE("a resource gets its memory back only after every use" * UNSANITIZED) {
  const cs::stream first;
  const cs::stream second;
  const auto counted = std::make_shared<scribbling_resource>();
  cs::device_buffer<int> out(second, 4096, 0);
  std::optional<cs::graph_exec> exec;
  stall blocked(second);
  {
    const cs::memory_resource resource(counted);
    cs::device_buffer<int> values(first, 4096, resource);
    cs::fill(first, values, 7);
    second.wait(first);
    cs::copy(second, values, out);
    exec = cs::capture(first, [&](cs::recorder& rec) {
             cs::device_buffer<int> temporary(rec, 4096, resource);
             cs::copy(rec, out, temporary);
             cs::launch(rec, cs::cover(4096), add<>, temporary, 1);
             cs::copy(rec, temporary, out);
           }).instantiate();
  }
  CHECK(counted->live == 1);
  first.synchronize();
  blocked.release();
  exec->launch(second);
  CHECK(all_equal(cs::to_host(second, out), 8));
  exec.reset();
  CHECK(eventually([&] { return counted.use_count() == 1; }));
  CHECK(counted->live == 0);
}

TEST_CASE("the pool's release threshold can be set") {
  const cs::stream stream;
  const cs::device gpu = stream.device();
  const auto reserved_after_use = [&] {
    (void)cs::device_buffer<char>(stream, 256 << 20, char{});
    stream.synchronize();
    stream.synchronize();
    return cs::device_pool_usage(gpu).reserved;
  };
  const index64 usual = cs::release_threshold(gpu);
  CHECK(usual == INT64_MAX);
  CHECK(reserved_after_use() >= 256 << 20);
  cs::set_release_threshold(gpu, 0);
  CHECK(cs::release_threshold(gpu) == 0);
  CHECK(reserved_after_use() < 256 << 20);
  cs::set_release_threshold(gpu, usual);
  CHECK_REFUSED("negative", cs::set_release_threshold(gpu, -1));
}

TEST_CASE("copies with the user's pinned memory do not stop the host" * UNSANITIZED) {
  const cs::stream stream;
  constexpr int count = 1 << 20;
  int* block = nullptr;
  cs::check(cudaMallocHost(&block, count * sizeof(int)));
  std::shared_ptr<int> keeper(block, cudaFreeHost);
  const std::weak_ptr<int> watched = keeper;
  const std::vector<int> values = random_vector<int>(count);
  std::ranges::copy(values, block);
  cs::pinned_buffer<int> registered = cs::register_host(std::vector<int>(count, -1));
  cs::device_buffer<int> device(stream, count, 0);
  cs::launch(stream, cs::cover(count), add<>, device, 0);

  stall blocked(stream);
  cs::copy(stream, cs::borrow_pinned(static_cast<const int*>(block), count), device);
  cs::launch(stream, cs::cover(count), add<>, cs::borrow_pinned(block, count, std::move(keeper)),
             0);
  cs::copy(stream, device, registered);
  cs::launch(stream, cs::cover(count), add<>, registered, 0);
  CHECK_FALSE(watched.expired());
  CHECK_REFUSED("runs past the end", cs::borrow_pinned(block, 64 * count));
  CHECK_REFUSED("borrow_pinned", cs::borrow(block, count));
  blocked.release();
  CHECK(std::ranges::equal(registered.on_host(), values));
  stream.synchronize();
  CHECK(eventually([&] { return watched.expired(); }));
}

TEST_CASE("host memory is registered once, and unregistered with its buffer" * UNSANITIZED) {
  const cs::stream stream;
  const auto values = std::make_shared<std::vector<int>>(100, 1);
  for (int round = 0; round < 3; ++round) {
    cs::pinned_buffer<int> pinned = cs::register_host(values->data(), 50, values);
    const cs::pinned_buffer<int> on_the_same_page =
        cs::register_host(values->data() + 50, 50, values);
    CHECK_REFUSED("not pinned yet", cs::register_host(values->data(), 50, values));
    cs::capture(stream,
                [&](cs::recorder& rec) { cs::launch(rec, cs::cover(50), add<>, pinned, 1); })
        .instantiate()
        .launch(stream);
  }
  cs::trim_host_pool();
  CHECK(values.use_count() == 1);
  CHECK(values->front() == 4);
  CHECK_REFUSED("not pinned host memory", cs::borrow_pinned(values->data(), 1));
  CHECK(cs::register_host(std::vector<int>()).empty());
  void* const page = mmap(nullptr, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  CHECK_REFUSED("only writable", cs::register_host(static_cast<int*>(page), 1024, values));
  munmap(page, 4096);
  CHECK(cudaPeekAtLastError() == cudaSuccess);
}

TEST_CASE("a buffer grows without moving, under its views and graphs") {
  const cs::stream stream;
  const index64 before = bytes_in_use();
  {
    cs::growable_buffer<int> values(stream, index64{1} << 36);
    CHECK(values.empty());
    CHECK(bytes_in_use() == before);
    values.resize(1000);
    cs::fill(stream, values, 1);
    const cs::device_span<int> early = values;
    const cs::graph_exec exec = cs::capture(stream, [&](cs::recorder& rec) {
                                  cs::launch(rec, cs::cover(1000), add<>, values, 1);
                                }).instantiate();
    for (const index64 size : {1001, 600'000, 3'000'000}) {
      const index64 old = values.size();
      values.resize(size);
      cs::fill(stream, values.subspan(old), 5);
      exec.launch(stream);
    }
    CHECK(cs::unsafe::raw_pointer(values) == cs::unsafe::raw_pointer(early));
    CHECK(all_equal(cs::to_host(stream, early), 4));
    CHECK(all_equal(cs::to_host(stream, values.subspan(1000)), 5));
    CHECK_REFUSED("0 to max_size", values.resize(values.max_size() + 1));
    values.resize(10);
    CHECK(values.size() == 10);
  }
  cs::trim_device_pool(stream.device());
  CHECK(bytes_in_use() == before);
}

TEST_CASE("a buffer that cannot grow is unchanged" * UNSANITIZED) {
  const cs::stream stream;
  cs::growable_buffer<char> values(stream, index64{1} << 40);
  values.resize(8);
  cs::fill(stream, values, 'a');
  CHECK_THROWS_AS(values.resize(values.max_size()), cs::out_of_memory);
  CHECK(cs::to_host(stream, values) == std::vector<char>(8, 'a'));
  CHECK_REFUSED("address space", cs::growable_buffer<char>(stream, index64{1} << 50));
}
