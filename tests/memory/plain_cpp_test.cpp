// g++ compiles this file, so fill cannot launch a kernel, and must use memsets.
#include <array>
#include <cudasafe/memory.hpp>

#include "support/check.hpp"

TEST_CASE_TEMPLATE("a plain .cpp file fills wide elements", T, double, std::array<short, 3>,
                   std::array<char, 3>, float4) {
  const cs::stream stream;
  std::vector<T> expected = random_vector<T>(70'002);
  const T value = expected.back();
  auto buffer = cs::to_device(stream, expected);
  cs::fill(stream, buffer.subspan(1, 70'000), value);
  std::fill_n(expected.begin() + 1, 70'000, value);
  CHECK(same_bytes(cs::to_host(stream, buffer), expected));
}
