// CUDA calls that fail or block. Most cases fork a new process, so that failures also reach the
// calls that the library makes only on first use.
#include <cudasafe/allocator.hpp>
#include <cudasafe/ipc.hpp>
#include <cudasafe/library.hpp>
#include <cudasafe/runtime/peer_access.hpp>
#include <cudasafe/texture.hpp>
#include <cudasafe/texture/detail/texel_copy.hpp>
#include <cudasafe/tuning.hpp>
#include <future>

#include "helpers.hpp"
#include "support/child.hpp"

namespace {

int handled_errors = 0;

// Exercises every part of the host logic. The correct result is 4.
int application() {
  const cs::stream stream;
  const cs::stream far(cs::device(1));
  const raw_stream foreign;
  auto values = cs::to_device(stream, std::vector{1, 1});
  cs::pinned_buffer<int> result(2);
  const cs::managed_buffer<int> managed(2, 0);
  const cs::device_jagged<int> rows(stream, {{1}, {2, 3}});
  const cs::device_ptr_array<const int> table(stream, {values, managed});
  const auto remote = values.clone(far);
  cs::stream_ref(foreign.handle).wait(far);
  launch_increment(foreign.handle, values);
  stream.wait(foreign.handle);
  cs::call_on_host(stream, [owned = cs::device_buffer<int>(stream, 1)] {});

  cs::graph parent;
  parent.add_child({}, cs::graph());
  parent.add_child({}, cs::capture(stream, [&](cs::recorder& rec) {
                     cs::device_buffer<int> scratch(rec, 2, 5);
                     launch_increment(rec, values);
                     cs::copy(rec, values, result);
                   }));
  const cs::graph_exec exec = parent.instantiate();
  exec.launch(stream);
  exec.launch(stream);
  return result.on_host()[0];
}

// The same, for the modules that a program opts in to.
int opt_in_application() {
  fake::state().has_virtual_memory = true;
  const cs::stream stream;
  cs::pinned_buffer<int> registered = cs::register_host(std::vector{1, 1});
  cs::tex::array<int, cs::tex::d2> image(stream, {2, 1});
  cs::tex::array<int, cs::tex::d2> twin(stream, {2, 1});
  cs::detail::copy_between_arrays(stream, image.view(), twin.view(), {});
  const cs::tex::texture<int, cs::tex::d2> texture(image);
  const cs::tex::surface<int, cs::tex::d2> surface(image);
  cs::device_buffer<int> pooled(stream, 2, cs::memory_resource(cs::native_pool(stream.device())));
  const cs::tex::texture<int, cs::tex::buffer> table(pooled);
  cs::copy(stream, registered, pooled);
  const auto increment = cs::library(".version").kernel<fake::kernel>("increment");
  cs::launch(stream, cs::cover(1), increment, pooled, 2);

  cs::growable_buffer<int> growing(stream, 10'000);
  growing.resize(2);
  cs::ipc_buffer<int> exported(stream, 2);
  cs::copy_batch batch;
  batch.add(pooled, growing);
  batch.add(pooled, exported);
  batch.enqueue(stream);
  growing.resize(5000);
  const socket_pair sockets;
  cs::export_buffer(stream, sockets.ends[0], exported);
  cs::ipc_buffer<int> imported = cs::import_buffer<int>(stream, sockets.ends[1]);

  cs::replay_cache cache;
  for (int i = 0; i < 2; ++i)
    cache.run(
        stream,
        [](cs::stream_ref on, cs::device_span<int> values) { launch_increment(on, values); },
        imported);
  cs::copy(stream, exported, registered);
  return registered.on_host()[1];
}

enum outcome : unsigned char { finished_untouched = 10, recovered, wrong };

outcome run_failing(int (*program)(), long call) {
  cs::set_error_handler([](const cs::error&) noexcept { ++handled_errors; });
  const int streams_before = fake::live_streams();
  fake::state().countdown = call;
  try {
    if (program() != 4) return wrong;
  } catch (const cs::cuda_error& failure) {
    if (failure.code() != cudaErrorUnknown) return wrong;
  } catch (const cs::usage_error& failure) {
    // An import blames the handle for any failure.
    if (std::string(failure.what()).find("not GPU memory") == std::string::npos) return wrong;
  }
  const bool injected = std::exchange(fake::state().countdown, -1) < 0;
  const bool tidy = cudaPeekAtLastError() == cudaSuccess && fake::state().global_captures == 0 &&
                    fake::current_device() == 0;
  // The library keeps a stream for captures, and up to four release streams, on each device.
  const bool usable =
      program() == 4 && all_released() && fake::live_streams() <= streams_before + 10;
  if (!tidy || !usable) return wrong;
  return injected ? recovered : finished_untouched;
}

}  // namespace

// doctest runs files in the order of their names, so this one's processes start from fresh state.
TEST_CASE("whichever call fails, nothing leaks and the library stays usable" * ONE_THREAD) {
  for (const auto program : {application, opt_in_application}) {
    long call = 0;
    for (;; ++call) {
      const int result = in_new_process([&] { return run_failing(program, call); });
      if (result == finished_untouched) break;
      CAPTURE(call);
      REQUIRE(result == recovered);
    }
    CHECK(call > 100);
  }
}

TEST_CASE("a buffer that is shared outlives the process that made it" * ONE_THREAD) {
  const int ending = in_new_process([] {
    fake::state().has_virtual_memory = true;
    const socket_pair sockets;
    const int made = in_new_process([&] {
      const cs::stream stream;
      for (int i = 0; i < 2; ++i)
        cs::export_buffer(stream, sockets.ends[0], cs::ipc_buffer<int>(stream, 3, 9));
      return 0;
    });
    const cs::stream stream;
    const cs::stream far(cs::device(1));
    const std::string said =
        message_of<cs::usage_error>([&] { (void)cs::import_buffer<int>(far, sockets.ends[1]); });
    const bool same = cs::to_host(stream, cs::import_buffer<int>(stream, sockets.ends[1])) ==
                      std::vector{9, 9, 9};
    return made == 0 && same && said.find("another GPU") != std::string::npos ? 0 : 1;
  });
  CHECK(ending == 0);
}

TEST_CASE("whichever call blocks, other threads keep working") {
  long calls = 0;
  const int ending = in_new_process([&] {
    const cs::stream other;
    const auto serve = [&] {
      cs::device_buffer<int> values(other, 1, 0);
      launch_increment(other, values);
      return cs::to_host(other, values)[0];
    };
    serve();  // looks up the driver functions now, since that holds a static's guard
    fake::before_each_call() = [&] {
      ++calls;
      auto served = std::async(std::launch::async, serve);
      if (served.wait_for(std::chrono::seconds(20)) != std::future_status::ready) _exit(2);
      if (served.get() != 1) _exit(3);
    };
    const int result = application();
    fake::before_each_call() = nullptr;
    return result == 4 && calls > 100 ? 0 : 1;
  });
  CHECK(ending == 0);
}

TEST_CASE("work on one device creates no context on another") {
  CHECK(in_new_process([] {
          {
            const cs::stream far(cs::device(1));
            cs::pinned_buffer<int> result(2, 0);
            const cs::managed_buffer<int> managed(2, 0);
            auto values = cs::to_device(far, std::vector{1, 1});
            cs::graph graph = cs::capture(far, [&](cs::recorder& rec) {
              launch_increment(rec, values);
              cs::copy(rec, values, result);
            });
            graph.add_edge(graph.add_host({}, [] {}), graph.add_empty({}));
            graph.add_child({}, cs::graph(far.device()));
            graph.clone().instantiate().launch(far);
            launch_increment(far, cs::borrow(cs::unsafe::raw_pointer(values), 2));
            far.record().synchronize();
            if (result.on_host()[0] != 2 || graph.size() != 5 || !far.query()) return 1;
            std::jthread([moved = std::move(values)] {}).join();
          }
          cs::trim_host_pool();
          cs::trim_device_pool(cs::device(1));
          return fake::state().contexts[0].active || fake::current_context() != nullptr ? 2 : 0;
        }) == 0);
}

TEST_CASE("on_host throws after a kernel fault, whichever call saw the fault first") {
  for (const int first_to_die : {0, 1, 2, 3}) {
    CAPTURE(first_to_die);
    CHECK(in_new_process([&] {
            std::optional<cs::stream> stream(std::in_place);
            const raw_stream foreign;
            const cs::stream_ref used =
                first_to_die == 3 ? foreign.handle : cs::stream_ref(*stream);
            cs::pinned_buffer<int> earlier(1, 0);
            cs::pinned_buffer<int> result(1, -1);
            std::optional<cs::pinned_buffer<int>> staging(std::in_place, 1, 5);
            std::optional<cs::device_buffer<int>> values(std::in_place, used, 1);
            launch_increment(used, earlier);
            used.synchronize();
            cs::copy(used, *staging, *values);
            cs::copy(used, *values, result);
            launch_increment(used, *values);
            fail_all_calls(cudaErrorIllegalAddress);
            if (first_to_die == 1) staging.reset();
            if (first_to_die == 2) stream.reset();
            if (first_to_die == 3) values.reset();
            const std::string said = message_of<cs::cuda_error>([&] { (void)result.on_host(); });
            return said.find("faulted") != std::string::npos && earlier.on_host()[0] == 1 ? 0 : 1;
          }) == 0);
  }
}

TEST_CASE("a callback's exception that nothing rethrew is reported at exit") {
  CHECK(in_new_process([] {
          cs::set_error_handler([](const cs::error&) noexcept { _exit(7); });
          const raw_stream foreign;
          cs::call_on_host(foreign.handle, [] { throw std::range_error("unseen"); });
          fake::drain();
          return 0;
        }) == 7);
}

TEST_CASE("a destructor's error goes to the handler") {
  const cs::error_handler former = cs::set_error_handler([](const cs::error& failure) noexcept {
    handled_errors +=
        std::string(failure.what()).find("destroying an event") != std::string::npos ? 1 : 0;
  });
  {
    const cs::event doomed;
    fake::state().countdown = 0;
  }
  cs::set_error_handler(former);
  CHECK(handled_errors == 1);
  CHECK(cudaPeekAtLastError() == cudaSuccess);
}

TEST_CASE("destructors report no error after the runtime has unloaded") {
  CHECK(in_new_process([] {
          cs::set_error_handler([](const cs::error&) noexcept { std::abort(); });
          const cs::stream stream;
          cs::device_buffer<int> values(stream, 4, 0);
          cs::pinned_buffer<int> pinned(4, 0);
          const cs::graph_exec exec = cs::capture(stream, [&](cs::recorder& rec) {
                                        cs::copy(rec, values, pinned);
                                      }).instantiate();
          exec.launch(stream);
          const cs::event point = stream.record();
          fail_all_calls(cudaErrorCudartUnloading);
          return 0;
        }) == 0);
}

TEST_CASE("an earlier failure is neither blamed on a call nor cleared by it") {
  const cs::stream stream;
  fake::set_last_error(cudaErrorInvalidValue);
  cs::device_buffer<int> values(stream, 4, 0);
  launch_increment(stream, values);
  stream.synchronize();
  CHECK(cudaGetLastError() == cudaErrorInvalidValue);
}
