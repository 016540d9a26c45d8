// Sharing a process with plug-ins, other versions of cudasafe, and files built for other GPUs.
#include <cuda.h>

#include <cudasafe/layout.hpp>

#include "other_targets.hpp"
#include "plugin.hpp"

namespace {

// Lets the next kernel start, and only much later writes the value that that kernel reads.
__global__ void write_late(int* value, int written) {
  cs::allow_next_kernel();
  for (int i = 0; i < 100; ++i) __nanosleep(2000);
  *value = written;
}

}  // namespace

TEST_CASE("a plug-in can be closed with its work in flight, or finished but not yet cleaned up") {
  const cs::stream stream;
  const auto input = random_vector<unsigned>(1000);
  const auto from = cs::to_device(stream, input);
  for (const bool in_flight : {true, false}) {
    cs::device_buffer<unsigned> to(stream, from.size(), 0U);
    {
      const loaded_plugin plugin(PLUGIN);
      plugin.find<decltype(plugin_copy)>("plugin_copy")(stream, from, to);
      if (!in_flight) cs::check(cudaDeviceSynchronize());
    }
    CHECK(cs::to_host(stream, to) == input);
    cs::trim_host_pool();
    CHECK(cs::host_pool_usage().reserved == 0);
  }
}

TEST_CASE("a plug-in with another version keeps its own state") {
  const cs::stream stream;
  const auto input = random_vector<unsigned>(1000);
  const auto from = cs::to_device(stream, input);
  cs::device_buffer<unsigned> to(stream, from.size(), 0U);
  cs::trim_host_pool();
  const loaded_plugin plugin(PLUGIN_OF_OTHER_VERSION);
  const auto copy = plugin.find<decltype(plugin_copy_raw)>("plugin_copy_raw");
  CHECK(copy(stream.native(), cs::unsafe::raw_pointer(from), cs::unsafe::raw_pointer(to), 1000) >
        CUDASAFE_VERSION);
  CHECK(cs::to_host(stream, to) == input);
  CHECK(cs::host_pool_usage().reserved == 0);
}

// The file that was linked first uses the same templates, and has no image for this GPU.
TEST_CASE("library kernels run although another file was compiled for another GPU" * UNSANITIZED) {
  CHECK(use_library_kernels(cs::stream()) == expected_from_library_kernels);
}

TEST_CASE("for_each uses the CUDASAFE_CHECKED setting of the file that calls it") {
  const cs::stream stream;
  cs::device_buffer<int> checked(stream, 1, -1);
  cs::for_each(stream, 1, report_checks{}, checked);
  CHECK(cs::to_host(stream, checked)[0] == 1);
}

TEST_CASE("a dependent kernel that was compiled below sm_90 still sees its input") {
  const cs::stream stream;
  cs::device_buffer<int> value(stream, 1, 0);
  cs::device_buffer<int> stale(stream, 1, 0);
  for (int round = 1; round <= 200; ++round) {
    cs::launch(stream, one_thread, write_late, value, round);
    cs::launch(stream, one_thread.with(cs::dependent), count_stale, value, round, stale);
  }
  CHECK(cs::to_host(stream, stale)[0] == 0);
}

// The library has its own declarations of these driver structs, to avoid including <cuda.h>.
static_assert(sizeof(cs::detail::virtual_memory::properties) == sizeof(CUmemAllocationProp));
static_assert(offsetof(cs::detail::virtual_memory::properties, location) ==
              offsetof(CUmemAllocationProp, location));
static_assert(sizeof(cs::detail::multiprocessor_resource) >= sizeof(CUdevResource));
static_assert(offsetof(cs::detail::multiprocessor_resource, count) == offsetof(CUdevResource, sm));
