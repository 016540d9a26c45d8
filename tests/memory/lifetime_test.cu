// Use-after-free races, made deterministic: each test stalls a stream, destroys an owner that the
// stream's work uses, and allocates again to try to get the same memory.
#include <cudasafe/graph.hpp>
#include <optional>
#include <thread>

#include "support/gpu.hpp"

namespace {

using buffer = cs::device_buffer<int>;
constexpr cs::index64 count = 1 << 20;

struct race {
  cs::stream home;
  cs::stream reader;
  buffer result{home, count, 0};
  std::optional<buffer> victim{std::in_place, home, count, 7};

  // Checks that the pool would reuse the victim's memory for the next allocation, if it were freed.
  race() {
    // Load the kernel now, because its first launch can synchronize the whole GPU.
    cs::launch(reader, one_thread, copy_over<>, result, result.subspan(0, 1));
    reader.synchronize();
    const int* address = cs::unsafe::raw_pointer(*victim);
    victim.reset();
    victim.emplace(home, count, 7);
    home.synchronize();
    REQUIRE(cs::unsafe::raw_pointer(*victim) == address);
  }

  void finish(stall& held) {
    CHECK(held.is_blocking());
    victim.reset();
    CHECK(held.is_blocking());
    const buffer intruder(home, count, -1);
    home.synchronize();
    held.release();
    cs::check(cudaDeviceSynchronize());
    CHECK(all_equal(cs::to_host(home, result), 7));
  }
};

struct ends {
  cs::device_span<const int> from[1];
  cs::device_span<int> to;
};

__device__ void copy_ends(const ends& both) {
  for (const cs::index64 i : cs::grid_stride(both.to.size())) both.to[i] = both.from[0][i];
}
__global__ void by_value(ends both) { copy_ends(both); }
__global__ void by_object(cs::device_ptr<const ends> both) { copy_ends(*both); }

// These are constructed before the first CUDA call, so they are destroyed after the runtime has
// unloaded.
std::optional<cs::stream> late_stream;
std::optional<buffer> late_buffer;

cudaStream_t raw_stream() {
  cudaStream_t handle = nullptr;
  cs::check(cudaStreamCreateWithFlags(&handle, cudaStreamNonBlocking));
  return handle;
}

}  // namespace

TEST_CASE("a buffer dies while another stream still reads it" * UNSANITIZED) {
  race r;
  stall held(r.reader);
  const cs::config grid = cs::cover(count);
  SUBCASE("in a launch") { cs::launch(r.reader, grid, copy_over<>, *r.victim, r.result); }
  SUBCASE("through a slice in a struct") {
    cs::launch(r.reader, grid, by_value, ends{{r.victim->subspan(0, count)}, r.result});
  }
  SUBCASE("through an uploaded struct") {
    cs::launch(r.reader, grid, by_object, cs::to_device(r.home, ends{{*r.victim}, r.result}));
  }
  SUBCASE("in a copy") { cs::copy(r.reader, *r.victim, r.result); }
  SUBCASE("in an enqueued call") {
    cs::enqueue(
        r.reader,
        [](cudaStream_t on, const int* from, int* to) {
          return cudaMemcpyAsync(to, from, count * sizeof(int), cudaMemcpyDefault, on);
        },
        *r.victim, r.result);
  }
  SUBCASE("in a graph that is itself gone") {
    cs::capture(r.home,
                [&](cs::recorder& rec) { cs::launch(rec, grid, copy_over<>, *r.victim, r.result); })
        .instantiate()
        .launch(r.reader);
  }
  SUBCASE("on a stream that is itself gone") {
    const cs::stream passing;
    passing.wait(r.reader);
    cs::copy(passing, *r.victim, r.result);
  }
  SUBCASE("on a foreign stream that is gone") {
    cudaStream_t foreign = raw_stream();
    cs::stream_ref(foreign).wait(r.reader);
    cs::copy(foreign, *r.victim, r.result);
    cs::check(cudaStreamDestroy(foreign));
  }
  r.finish(held);
}

TEST_CASE("an exec keeps a buffer that died before its launch" * UNSANITIZED) {
  race r;
  const cs::graph_exec exec = cs::capture(r.home, [&](cs::recorder& rec) {
                                cs::copy(rec, *r.victim, r.result);
                              }).instantiate();
  r.victim.reset();
  const buffer intruder(r.home, count, -1);
  exec.launch(r.home);
  CHECK(all_equal(cs::to_host(r.home, r.result), 7));
}

TEST_CASE("a host source dies before its copy runs" * UNSANITIZED) {
  const cs::stream stream;
  buffer from_pinned(stream, count, 0);
  buffer from_pageable(stream, 100, 0);
  stall held(stream);
  cs::copy(stream, cs::pinned_buffer<int>(count, 7), from_pinned);
  cs::copy(stream, std::vector(100, 7), from_pageable);
  const cs::pinned_buffer<int> pinned_intruder(count, -1);
  const std::vector pageable_intruder(100, -1);
  held.release();
  CHECK(all_equal(cs::to_host(stream, from_pinned), 7));
  CHECK(all_equal(cs::to_host(stream, from_pageable), 7));
}

TEST_CASE("the host is made to wait for pinned memory" * UNSANITIZED) {
  const cs::stream stream;
  buffer values(stream, count, 7);
  cs::pinned_buffer<int> pinned(count, 0);
  const std::span<int> early = pinned.on_host();
  const cs::graph_exec exec =
      cs::capture(stream, [&](cs::recorder& rec) { cs::copy(rec, values, pinned); }).instantiate();
  stall held(stream);
  const std::jthread releaser([&] {
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
    held.release();
  });
  SUBCASE("by on_host, after a copy") {
    cs::copy(stream, values, pinned);
    CHECK(pinned.on_host().back() == 7);
  }
  SUBCASE("by on_host, after a replay") {
    exec.launch(stream);
    CHECK(pinned.on_host().back() == 7);
  }
  SUBCASE("by a copy from a plain span of it") {
    cs::copy(stream, early, values);
    early.back() = 5;
    CHECK(all_equal(cs::to_host(stream, values), 0));
  }
}

TEST_CASE("initialization comes before first use, on any stream and in any graph" * UNSANITIZED) {
  const cs::stream home;
  const cs::stream user;
  buffer result(user, count, 0);
  {
    const buffer stale_contents(home, count, -1);
  }
  stall held(home);
  const buffer late(home, count, 7);
  SUBCASE("a stream") { cs::copy(user, late, result); }
  SUBCASE("a graph") {
    cs::capture(user, [&](cs::recorder& rec) { cs::copy(rec, late, result); })
        .instantiate()
        .launch(user);
  }
  std::this_thread::sleep_for(std::chrono::milliseconds(20));
  held.release();
  CHECK(all_equal(cs::to_host(user, result), 7));
}

TEST_CASE("first use does not wait for what the allocating stream was given later" * UNSANITIZED) {
  const cs::stream home;
  const cs::stream user;
  const buffer values(home, count, 7);
  stall held(home);
  CHECK(all_equal(cs::to_host(user, values), 7));
  held.release();
}

TEST_CASE("a loop over a large temporary holds one" * UNSANITIZED) {
  const cs::stream owned;
  const cs::stream helper;
  cudaStream_t foreign = raw_stream();
  for (const cs::stream_ref stream : {cs::stream_ref(owned), cs::stream_ref(foreign)}) {
    for (const bool joined : {false, true}) {
      CAPTURE(joined);
      constexpr cs::index64 bytes = 256 << 20;
      cs::trim_device_pool(stream.device());
      const cs::index64 before = cs::device_pool_usage(stream.device()).reserved;
      {
        const cs::device_buffer<char> warm(stream, bytes);
      }
      stall held(stream);
      for (int i = 0; i < 20; ++i) {
        cs::device_buffer<char> temporary(stream, bytes, 0);
        if (!joined) continue;
        cs::fill(helper, temporary, 1);
        stream.wait(helper);
      }
      CHECK(cs::device_pool_usage(stream.device()).reserved - before < 2 * bytes);
      held.release();
    }
  }
  cs::check(cudaStreamDestroy(foreign));
}

TEST_CASE("allocation waits for a pending release before it runs out" * UNSANITIZED) {
  const cs::stream first;
  const cs::stream second;
  cs::trim_device_pool(first.device());
  const cs::index64 most = first.device().free_memory() / 5 * 3;
  std::optional<cs::device_buffer<char>> hog(std::in_place, first, most);
  stall held(second);
  cs::fill(second, hog->subspan(0, 1), 1);
  hog.reset();
  const std::jthread releaser([&] {
    std::this_thread::sleep_for(std::chrono::milliseconds(500));
    held.release();
  });
  hog.emplace(first, most);
  CHECK_THROWS_AS(cs::device_buffer<char>(first, most), cs::out_of_memory);
  CHECK(cudaPeekAtLastError() == cudaSuccess);
  hog.reset();
  cs::trim_device_pool(first.device());
}

TEST_CASE("a stale view is refused, although its address is in use again") {
  const cs::stream stream;
  std::optional<buffer> owner(std::in_place, stream, count, 0);
  const cs::device_span<int> stale = *owner;
  owner.reset();
  owner.emplace(stream, count, 0);
  CHECK_REFUSED("owner has been destroyed", cs::launch(stream, cs::cover(count), add<>, stale, 1));
  CHECK_REFUSED("owner has been destroyed",
                cs::launch(stream, cs::cover(1), by_value, ends{{stale}, *owner}));
  CHECK(all_equal(cs::to_host(stream, *owner), 0));
}

TEST_CASE("owners with static storage outlive the runtime") {
  late_stream.emplace();
  late_buffer.emplace(*late_stream, 4, 1);
  CHECK(all_equal(cs::to_host(*late_stream, *late_buffer), 1));
}
