// Each case stalls the first stream, so that work which failed to wait would run too early.
#include <cudasafe/graph.hpp>
#include <cudasafe/layout.hpp>
#include <cudasafe/ordering.hpp>

#include "support/gpu.hpp"

namespace {

__global__ void add_to_rows(cs::device_rows<int> rows) { rows(threadIdx.x, 0) += 1; }

struct two_streams {
  cs::stream first{cs::auto_order};
  cs::stream second{cs::auto_order};
  cs::device_buffer<int> x{first, 64, 1};
  cs::device_buffer<int> y{first, 64, 0};

  // A kernel's first launch can wait for the GPU.
  two_streams() {
    cs::launch(first, cs::cover(64), add<>, x, 0);
    cs::launch(first, cs::cover(64), copy_over<>, y, y);
    first.sync();
  }

  // Checks that the second stream is still waiting, and then lets both run.
  void check_waits(stall& held) const {
    usleep(5000);
    CHECK_FALSE(second.query());
    held.release();
  }
};

}  // namespace

TEST_CASE_FIXTURE(two_streams, "auto_order: a read waits for a write" * UNSANITIZED) {
  stall held(first);
  cs::launch(first, cs::cover(64), add<>, x, 1);
  cs::copy(second, x, y);
  check_waits(held);
  CHECK(all_equal(cs::to_host(first, y), 2));
}

TEST_CASE_FIXTURE(two_streams, "auto_order: a write waits for a read" * UNSANITIZED) {
  stall held(first);
  cs::launch(first, cs::cover(64), copy_over<>, x, y);
  cs::fill(second, x, 9);
  check_waits(held);
  CHECK(all_equal(cs::to_host(second, y), 1));
  CHECK(all_equal(cs::to_host(first, x), 9));
}

TEST_CASE_FIXTURE(two_streams, "auto_order: graphs and pointer arrays count" * UNSANITIZED) {
  cs::device_ptr_array<int> rows(first, {x});
  const cs::graph graph = cs::capture(
      first, [&](cs::recorder& rec) { cs::launch(rec, one_thread, add_to_rows, rows); });
  const cs::graph_exec exec = graph.instantiate();
  exec.launch(first);
  first.sync();
  stall held(first);
  exec.launch(first);
  cs::copy(second, x, y);
  check_waits(held);
  CHECK(cs::to_host(second, y)[0] == 3);
}

TEST_CASE_FIXTURE(two_streams, "auto_order: other work overlaps" * UNSANITIZED) {
  const auto matrix = cs::as_mdspan(y, {8, 8});
  const auto columns = [&](int from) {
    return cs::slice(matrix, cs::full_extent, cs::range{from, from + 4});
  };
  cs::fill(first, columns(0), 0);
  cs::device_buffer<int> z(first, 64, 0);
  cs::device_buffer<int> sevens(first, 32, 7);
  cs::fill(first, x, 5);
  stall held(first);
  cs::launch(first, cs::cover(64), copy_over<>, x, z);
  cs::copy(first, sevens, columns(0));
  cs::copy(second, x.first(32), columns(4));
  CHECK(eventually([&] { return second.query(); }));
  held.release();
  const std::vector<int> result = cs::to_host(second, y);
  CHECK((result[0] == 7 && result[4] == 5 && result[59] == 7 && result[63] == 5));
}

TEST_CASE_FIXTURE(two_streams, "auto_order: streams in one capture get an edge") {
  cs::device_buffer<int> large(first, 1 << 24, 0);
  const cs::graph graph = cs::capture(first, [&](cs::recorder& rec) {
    second.wait(rec);
    cs::launch(rec, cs::cover(large.size()), add<>, large, 1);
    cs::copy(second, large.last(64), y);
  });
  graph.instantiate().launch(first);
  CHECK(all_equal(cs::to_host(second, y), 1));
}

TEST_CASE("with_host gives the elements, and keeps the GPU from them meanwhile") {
  const cs::stream stream;
  cs::pinned_buffer<int> pinned(64, 1);
  cs::launch(stream, cs::cover(64), add<>, pinned, 1);
  CHECK(pinned.with_host([](std::span<int> values) { return values[63]++; }) == 2);
  pinned.with_host([&](std::span<int> /*values*/) {
    CHECK_REFUSED("with_host is using the buffer", cs::fill(stream, pinned, 0));
  });
  CHECK(cs::to_host(stream, pinned)[63] == 3);
}
