// Misused barriers, collectives, shared arrays and flags, and what a report says of its place.
#define CUDASAFE_WAIT_SECONDS 1
#include <cudasafe/graph.hpp>
#include <cudasafe/kernel.hpp>

#include "trap.hpp"

__global__ void faulty_branch(cs::any_block block, unsigned boundary) {
  // NOLINTNEXTLINE(bugprone-branch-clone): two barriers are the mistake
  threadIdx.x < boundary ? block.sync() : block.sync();
}
__global__ void faulty_exit(cs::any_block block, unsigned boundary) {
  if (threadIdx.x >= boundary) return;
  block.sync();
}
__global__ void faulty_lanes(cs::any_block block, cs::device_span<int> out) {
  if (threadIdx.x < 20) out[0] = block.warp().sum(1);
  block.sync();
}
__global__ void faulty_source(cs::any_block block, cs::device_span<int> out) {
  out[0] = block.warp().broadcast(1, 20);
}
__global__ void faulty_phase(cs::shared_array<int, 64> values) {
  values.write([&](auto slots) { slots[threadIdx.x] = values[63 - threadIdx.x]; });
}
__global__ void faulty_nesting(cs::shared_array<int, 64> values) {
  values.write([&](auto /*slots*/) { values.fill(0); });
}
__global__ void faulty_overrun(cs::shared_array<int, 4, 8> values) {
  values.write([&](auto slots) { slots(0, threadIdx.x) = 0; });
}
__global__ void faulty_array(cs::device_span<int> out) {
  __shared__ int raw[8];
  out[0] = cs::as_mdspan(raw)(threadIdx.x);
}
__global__ void faulty_acquire(cs::device_span<cs::published<int>> slot) {
  slot[0].publish(slot[0].acquire());
}
__global__ void faulty_publish(cs::device_span<cs::published<int>> slot) {
  slot[0].publish(1);
  slot[0].publish(2);
}

constexpr int line_of_subscript = __LINE__ + 1;
__global__ void faulty_everywhere(cs::device_span<int> out) { out[cs::thread_index() + 4] = 0; }
__device__ int& element_of(cs::device_span32<int> values, int i) { return values[i]; }
__global__ void faulty_in_helper(cs::device_span32<int> out) {
  if (blockIdx.x == 2 && threadIdx.y == 1) element_of(out, 9) = 0;
}

inline constexpr cs::config two_warps{cs::blocks{1}, cs::threads{64}};
// A second warp would see the mistake too, and might report it first in other words.
inline constexpr cs::config one_warp{cs::blocks{1}, cs::threads{32}};

struct fixture {
  cs::stream stream;
  cs::device_buffer<int> values{stream, 4};
  cs::device_buffer<cs::published<int>> slot{stream, 1, cs::published<int>{}};

  // Enqueues more launches than the list of recent ones holds, and returns the fault's message.
  std::string report_after_more_launches() {
    return message_of<cs::cuda_error>([&] {
      for (int i = 0; i < 100; ++i) cs::launch(stream, cs::cover(1 << 20), add<>, values, 1);
      stream.synchronize();
    });
  }
};

TEST_CASE("warps_apart: some warps of the block are at another barrier") {
  check_traps(cs::stream(), two_warps, faulty_branch, 32);
}
TEST_CASE("lanes_apart: some threads of the warp are at another barrier") {
  check_traps(cs::stream(), one_warp, faulty_branch, 5);
}
TEST_CASE("warp_left: at another barrier or collective, or have left") {
  check_traps(cs::stream(), two_warps, faulty_exit, 32);
}
TEST_CASE("lanes_left: some threads have left before .*present in the warp 28") {
  check_traps(cs::stream(), one_warp, faulty_exit, 28);
}
TEST_CASE("absent_lanes: some threads of the warp are at another barrier") {
  fixture f;
  check_traps(f.stream, two_warps, faulty_lanes, f.values);
}
TEST_CASE("broadcast_source: is not a thread of the group .source 20, threads 20") {
  fixture f;
  check_traps(f.stream, {cs::blocks{1}, cs::threads{20}}, faulty_source, f.values);
}
TEST_CASE("read_in_phase: a shared array was read while threads were writing it") {
  check_traps(cs::stream(), two_warps, faulty_phase);
}
TEST_CASE("nested_phase: phases cannot nest") {
  check_traps(cs::stream(), two_warps, faulty_nesting);
}
TEST_CASE("shared_overrun: coordinate out of range .coordinate 8, extent 8") {
  check_traps(cs::stream(), {cs::blocks{1}, cs::threads{9}}, faulty_overrun);
}
TEST_CASE("array_overrun: coordinate out of range .coordinate 8, extent 8") {
  fixture f;
  check_traps(f.stream, {cs::blocks{1}, cs::threads{9}}, faulty_array, f.values);
}
TEST_CASE("never_published: a value was never published") {
  fixture f;
  check_traps(f.stream, one_thread, faulty_acquire, f.slot);
}
TEST_CASE("published_twice: the value was already published") {
  fixture f;
  check_traps(f.stream, one_thread, faulty_publish, f.slot);
}

TEST_CASE("report_once: subscript out of range") {
  fixture f;
  cs::launch(f.stream, cs::cover(1 << 20), faulty_everywhere, f.values);
  const std::string report = f.report_after_more_launches();
  MESSAGE(report);
  CHECK(report.find("out of range") == report.rfind("out of range"));
  const std::string place = report.substr(0, report.find('\n'));
  CHECK_SAYS(place, " of kernel ");
  CHECK_SAYS(place, "faulty_everywhere(");
  CHECK_SAYS(place, "kernel_traps.cu:" + std::to_string(line_of_subscript));
  CHECK(place.find("add<") == std::string::npos);
}

TEST_CASE("report_from_graph: subscript out of range .index 9, size 4.") {
  fixture f;
  const auto record = [&](cs::recorder& rec) {
    cs::launch(rec, {cs::blocks{3}, cs::threads{1, 2}}, faulty_in_helper, f.values);
  };
  cs::capture(f.stream, record).instantiate().launch(f.stream);
  const std::string report = f.report_after_more_launches();
  MESSAGE(report);
  const std::string place = report.substr(0, report.find('\n'));
  CHECK_SAYS(place, "in block (2, 0, 0), thread (0, 1, 0), in element_of at ");
  CHECK_SAYS(place, "kernel_traps.cu:" + std::to_string(line_of_subscript + 1));
  CHECK_SAYS(place, "faulty_in_helper(");
}

TEST_CASE("report_of_raw_launch: subscript out of range") {
  fixture f;
  faulty_everywhere<<<1, 1, 0, f.stream.native()>>>(f.values);
  const std::string report = message_of<cs::cuda_error>([] { cs::check(cudaDeviceSynchronize()); });
  MESSAGE(report);
  CHECK_SAYS(report,
             "(index 4, size 4) in block (0, 0, 0), thread (0, 0, 0), in faulty_everywhere at ");
}
