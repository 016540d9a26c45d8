// Each run gets a process of its own, so that first uses fail too.
#include <sys/wait.h>
#include <unistd.h>

#include <cudasafe/runtime/peer_access.hpp>

#include "helpers.hpp"

namespace {

int swallowed = 0;

// Touches every part of the host logic, and returns 4.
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
  bump(foreign.handle, values);
  stream.wait(foreign.handle);
  cs::call_on_host(stream, [owned = cs::device_buffer<int>(stream, 1)] {});

  cs::graph parent;
  parent.add_child({}, cs::graph());
  parent.add_child({}, cs::capture(stream, [&](cs::recorder& rec) {
                     cs::device_buffer<int> scratch(rec, 2, 5);
                     bump(rec, values);
                     cs::copy(rec, values, result);
                   }));
  const cs::graph_exec exec = parent.instantiate();
  exec.launch(stream);
  exec.launch(stream);
  return result.on_host()[0];
}

enum outcome : unsigned char { finished_untouched = 10, recovered, wrong };

template <class Action>
int in_new_process(Action action) {
  std::fflush(nullptr);
  const pid_t child = fork();
  if (child == 0) std::exit(action());
  int status = 0;
  waitpid(child, &status, 0);
  return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

outcome run_failing(long call) {
  cs::set_error_handler([](const cs::error&) noexcept { ++swallowed; });
  const int streams_before = fake::live_streams();
  fake::state().countdown = call;
  try {
    if (application() != 4) return wrong;
  } catch (const cs::cuda_error& failure) {
    if (failure.code() != cudaErrorUnknown) return wrong;
  }
  const bool injected = std::exchange(fake::state().countdown, -1) < 0;
  const bool tidy = cudaPeekAtLastError() == cudaSuccess && fake::state().global_captures == 0 &&
                    fake::current_device() == 0;
  // The library keeps one stream of its own on each device.
  const bool usable =
      application() == 4 && all_released() && fake::live_streams() <= streams_before + 2;
  if (!tidy || !usable) return wrong;
  return injected ? recovered : finished_untouched;
}

}  // namespace

// doctest runs files in the order of their names, so this one's processes start from fresh state.
TEST_CASE("whichever call fails, nothing leaks and the library stays usable") {
  long call = 0;
  for (;; ++call) {
    const int result = in_new_process([&] { return run_failing(call); });
    if (result == finished_untouched) break;
    CAPTURE(call);
    REQUIRE(result == recovered);
  }
  CHECK(call > 100);
}

TEST_CASE("a destructor's error goes to the handler") {
  const cs::error_handler former = cs::set_error_handler([](const cs::error& failure) noexcept {
    swallowed +=
        std::string(failure.what()).find("destroying an event") != std::string::npos ? 1 : 0;
  });
  {
    const cs::event doomed;
    fake::state().countdown = 0;
  }
  cs::set_error_handler(former);
  CHECK(swallowed == 1);
  CHECK(cudaPeekAtLastError() == cudaSuccess);
}

TEST_CASE("owners die quietly after the runtime has unloaded") {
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
          fake::state().unloaded = true;
          return 0;
        }) == 0);
}

TEST_CASE("an earlier failure is neither blamed on a call nor cleared by it") {
  const cs::stream stream;
  fake::set_last_error(cudaErrorInvalidValue);
  cs::device_buffer<int> values(stream, 4, 0);
  bump(stream, values);
  stream.sync();
  CHECK(cudaGetLastError() == cudaErrorInvalidValue);
}
