// Status checks, and the exceptions that they throw.
#include <cudasafe/runtime.hpp>

#include "support/check.hpp"

TEST_CASE("check names the status and the caller's line") {
  cs::check(cudaSuccess);
  const std::string line = __FILE__ ":" + std::to_string(__LINE__ + 1);
  const std::string message = message_of<cs::cuda_error>([] { cs::check(cudaErrorInvalidValue); });
  CHECK_SAYS(message, "cudaErrorInvalidValue");
  CHECK_SAYS(message, line);
  CHECK_THROWS_AS(cs::check(cudaErrorMemoryAllocation), cs::out_of_memory);
}

TEST_CASE("check accepts other libraries' statuses") {
  enum class status : unsigned char { fine, broken = 7 };
  cs::check(status::fine);
  CHECK_SAYS(message_of<cs::library_error>([] { cs::check(status::broken); }), "status 7");
}

TEST_CASE("a program starts with or without a GPU") {
  const int count = cs::device::count();
  CHECK(cs::device::all().size() == cs::narrow<std::size_t>(count));
  CHECK_REFUSED("no such device", cs::device(count));
  if (count == 0)
    CHECK_SAYS(message_of<cs::cuda_error>([] { const cs::stream stream; }), "finding a GPU");
}

TEST_CASE("every status that CUDA documents as fatal is treated as a lost context") {
  for (const int code : {214, 226, 700, 702, 710, 714, 715, 716, 717, 718, 719, 721, 810, 911})
    CHECK(cs::detail::loses_context(static_cast<cudaError_t>(code)));
  CHECK_FALSE(cs::detail::loses_context(cudaErrorMemoryAllocation));
}
