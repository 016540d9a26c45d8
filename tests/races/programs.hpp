// The list of racy programs, each of which also has a mended form, and the helpers that they share.
#pragma once

#include <cstddef>
#include <cudasafe/core.hpp>
#include <stdexcept>
#include <string>
#include <vector>

namespace races {

namespace cs = cudasafe;

// `run(false)` has a race, but never hangs or leaves its arrays. `run(true)` has none, and throws
// std::runtime_error if its result is wrong.
struct program {
  const char* name;
  void (*run)(bool mended);
};

inline std::vector<program>& programs() {
  static std::vector<program> all;
  return all;
}

struct registered {
  registered(const char* name, void (*run)(bool)) noexcept { programs().push_back({name, run}); }
};

// The values `at(0)` to `at(count - 1)`.
template <class Function>
auto tabulate(int count, Function at) {
  std::vector<decltype(at(0))> values(static_cast<std::size_t>(count));
  int i = 0;
  for (auto& value : values) value = at(i++);
  return values;
}

// Input from 0 to 100 in no simple order, so that reading the wrong element changes a result.
constexpr int sample(int i) { return (i * 37 + i / 7 + 11) % 101; }

inline std::vector<int> samples(int count) { return tabulate(count, sample); }

// The sum of `at(first)` to `at(last - 1)`.
template <class Function>
int sum_over(int first, int last, Function at) {
  int sum = 0;
  for (int i = first; i < last; ++i) sum += at(i);
  return sum;
}

inline void require(bool correct, const char* what) {
  if (!correct) throw std::runtime_error(std::string("the mended program got wrong ") + what);
}

// Throws unless each element `i` equals `expected(i)`.
template <class T, class Function>
void require_each(const std::vector<T>& result, Function expected) {
  require(!result.empty(), "the number of elements");
  const T* values = result.data();
  const int count = static_cast<int>(result.size());
  for (int i = 0; i < count; ++i)
    if (!(values[i] == expected(i))) require(false, ("element " + std::to_string(i)).c_str());
}

}  // namespace races
