// Assertions and helpers for every test suite, with or without a GPU.
#pragma once

#include <doctest/doctest.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <cudasafe/core.hpp>
#include <ostream>
#include <random>
#include <string>
#include <vector>

namespace cs = cudasafe;

// Returns the message of the `Error` that `action` throws.
template <class Error, class Action>
std::string message_of(Action action) {
  try {
    action();
  } catch (const Error& failure) {
    return failure.what();
  }
  return "nothing was thrown";
}

inline void check_says(const std::string& message, const std::string& part, const char* file,
                       int line) {
  if (message.find(part) != std::string::npos) {
    CHECK(true);
  } else {
    ADD_FAIL_CHECK_AT(file, line, "\"", message, "\" lacks \"", part, "\"");
  }
}

// Checks that `message` contains `part`.
#define CHECK_SAYS(message, part) check_says(message, part, __FILE__, __LINE__)

// Checks that the expression throws usage_error, with a message that contains `part` and names the
// current file as the caller.
#define CHECK_REFUSED(part, ...)                                                        \
  do {                                                                                  \
    const std::string said = message_of<cs::usage_error>([&] { (void)(__VA_ARGS__); }); \
    CHECK_SAYS(said, part);                                                             \
    CHECK_SAYS(said, " at " __FILE__ ":");                                              \
  } while (false)

// Marks a test case that compute-sanitizer cannot run, because it provokes API errors, stalls a
// stream or is huge.
#define UNSANITIZED doctest::test_suite("unsanitized")

// Returns `count` values with random bit patterns.
template <class T>
std::vector<T> random_vector(cs::index64 count, unsigned seed = 1) {
  std::mt19937 random(seed);
  std::vector<unsigned char> bytes(count * sizeof(T));
  for (unsigned char& byte : bytes) byte = static_cast<unsigned char>(random());
  std::vector<T> values(count);
  if (count > 0) std::memcpy(static_cast<void*>(values.data()), bytes.data(), bytes.size());
  return values;
}

template <class T>
bool same_bytes(const std::vector<T>& a, const std::vector<T>& b) {
  return a.size() == b.size() &&
         (a.empty() || std::memcmp(a.data(), b.data(), a.size() * sizeof(T)) == 0);
}

// Reports that one test case is skipped on this GPU, while the rest of its suite runs.
inline void not_run(const std::string& why) { MESSAGE("not run: ", why); }

// Polls `condition` for about ten seconds, and returns whether it became true. The polling itself
// makes no call to the library.
template <class Condition>
bool eventually(Condition condition) {
  for (int i = 0; i < 10'000 && !condition(); ++i) usleep(1000);
  return condition();
}
