// Several devices and contexts, and devices unlike the one that the GPU suites run on.
#include <cudasafe/runtime/peer_access.hpp>

#include "helpers.hpp"

using buffer = cs::device_buffer<int>;

TEST_CASE("a copy between devices can be captured") {
  {
    const cs::stream near(cs::device(0));
    const cs::stream far(cs::device(1));
    const buffer here(near, 4, 7);
    buffer there(far, 4, 0);
    cs::capture(far, [&](cs::recorder& rec) { cs::copy(rec, here, there); })
        .instantiate()
        .launch(far);
    CHECK(cs::to_host(far, there) == std::vector{7, 7, 7, 7});
  }
  CHECK(all_released());
}

TEST_CASE("work on one device can use memory on another only with peer access") {
  {
    const cs::stream near(cs::device(0));
    const cs::stream far(cs::device(1));
    buffer here(near, 4, 7);
    buffer there(far, 4, 0);
    CHECK(cs::device::current().id() == 0);

    CHECK_REFUSED("memory on device 0, work on device 1", launch_increment(far, here));
    const auto pointers = cs::device_ptr_array<int>(far, {here});
    CHECK_REFUSED("cannot reach",
                  cs::enqueue(far, [](cudaStream_t, const int* const*) {}, pointers));
    CHECK(has(calls_of([&] { cs::copy(far, here, there); }), "cudaMemcpyPeerAsync"));
    launch_increment(far, there);
    CHECK(cs::to_host(far, there) == std::vector{8, 8, 8, 8});

    cs::enable_peer_access(cs::device(1), cs::device(0));
    launch_increment(far, here);
    CHECK(cs::to_host(far, here) == std::vector{8, 8, 8, 8});
    CHECK_REFUSED("memory on device 1, work on device 0", launch_increment(near, there));

    const cs::device_guard guard(cs::device(1));
    const raw_stream foreign;
    const cs::device_guard back(cs::device(0));
    CHECK(cs::stream_ref(foreign.handle).device().id() == 1);
    cs::event point(cs::device(0));
    CHECK_REFUSED("its own device", far.record(point));
  }
  CHECK(cs::device::current().id() == 0);
  CHECK(all_released());
}

TEST_CASE(
    "access to borrowed pool memory depends on the pool's access rights, not on peer access") {
  {
    const cs::stream near(cs::device(0));
    const cs::stream far(cs::device(1));
    cs::enable_peer_access(cs::device(1), cs::device(0));
    cudaMemPoolProps properties{};
    cudaMemPool_t pool = nullptr;
    cs::check(cudaMemPoolCreate(&pool, &properties));
    void* memory = nullptr;
    cs::check(cudaMallocFromPoolAsync(&memory, sizeof(int), pool, near.native()));
    const cs::device_span<int> view = cs::borrow(static_cast<int*>(memory), 1);
    auto owner = cs::borrow(static_cast<int*>(memory), 1, std::make_shared<int>());
    const cs::device_ptr_array<int> table(far, {view});
    const auto through_table = [&] {
      cs::enqueue(far, [](cudaStream_t, const int* const*) {}, table);
    };
    cs::fill(near, view, 0);
    near.synchronize();
    CHECK_REFUSED("cudaMemPoolSetAccess", launch_increment(far, view));
    CHECK_REFUSED("cudaMemPoolSetAccess", launch_increment(far, owner));
    CHECK_REFUSED("cudaMemPoolSetAccess", through_table());

    const cudaMemAccessDesc access{{cudaMemLocationTypeDevice, 1}, cudaMemAccessFlagsProtReadWrite};
    cs::check(cudaMemPoolSetAccess(pool, &access, 1));
    through_table();
    launch_increment(far, view);
    launch_increment(far, owner);
    CHECK(cs::to_host(far, view)[0] == 2);
    cs::check(cudaFreeAsync(memory, near.native()));
  }
  CHECK(all_released());
}

TEST_CASE("the caller's context stays current, is used, and can be destroyed afterwards") {
  const cs::stream primary;
  fake::context* const before = fake::current_context();
  fake::context* own = nullptr;
  if (const std::scoped_lock lock(fake::state().mutex); true)
    own = &fake::state().contexts.emplace_back(fake::context{0, 2000});
  fake::current_context() = own;
  std::optional<buffer> survivor;
  {
    const cs::stream stream;
    const raw_stream foreign;
    CHECK(fake::as_stream(stream.native()).home == own);
    survivor.emplace(foreign.handle, 1, 0);
    buffer temporary(stream, 1, 0);
    launch_increment(foreign.handle, temporary);
    launch_increment(primary, *survivor);
    stream.wait(primary);
    stream.record().synchronize();
    CHECK(fake::current_context() == own);
  }
  fake::drain();
  if (const std::scoped_lock lock(fake::state().mutex); true) own->destroyed = true;
  fake::current_context() = before;
  CHECK(cs::to_host(primary, *survivor)[0] == 1);
  survivor.reset();
  CHECK(all_released());
}

TEST_CASE(
    "without concurrent managed access, the host waits for all kernels, and hints are dropped") {
  const cs::stream stream;
  buffer unrelated(stream, 1, 0);
  for (const bool concurrent : {false, true}) {
    fake::state().concurrent_managed_access = concurrent;
    launch_increment(stream, unrelated);
    cs::managed_buffer<int> managed(1, 3);
    CHECK(stream.query() != concurrent);
    launch_increment(stream, unrelated);
    CHECK(managed.on_host()[0] == 3);
    CHECK(stream.query() != concurrent);
    const auto calls = calls_of([&] {
      cs::prefetch(stream, managed, stream.device());
      cs::advise(managed, cs::advice::accessed_by, stream.device());
    });
    CHECK(has(calls, "cudaMemPrefetchAsync") == concurrent);
    CHECK(has(calls, "cudaMemAdvise") == concurrent);
  }
}

TEST_CASE("a kernel that was compiled for an older GPU is not launched as dependent") {
  const cs::stream stream;
  fake::kernel* const old_kernel = [](int*, long) {};
  fake::kernel* const new_kernel = [](int*, long) {};
  for (fake::kernel* kernel : {old_kernel, new_kernel}) {
    fake::state().kernels_compiled_for = kernel == old_kernel ? 75 : 90;
    cs::launch(stream, cs::cover(1).with(cs::dependent), kernel, nullptr, 0);
    CHECK(fake::state().last_launch_options == (kernel == old_kernel ? 0U : 1U));
  }
}
