// Compiled with per-thread default streams, into a program whose other files are not.
#include <cudasafe/launch.hpp>

#include "support/check.hpp"

TEST_CASE("a null handle is the per-thread stream in this file") {
  const auto seen = [](cudaStream_t on) { CHECK(on == cudaStreamPerThread); };
  seen(cs::stream_ref(cudaStream_t{}).native());
  cs::enqueue(cudaStream_t{}, seen);
}
