// Random launches, copies and fills on slices of small buffers. Which bytes each one touches, and
// what it computes, are also worked out here without the library.
#pragma once

#include <array>
#include <bitset>
#include <cudasafe/kernel/atomic_view.hpp>
#include <cudasafe/layout/views.hpp>
#include <deque>
#include <random>

#include "helpers.hpp"

namespace random_work {

inline constexpr int words = 120;
inline constexpr int word_bytes = sizeof(unsigned);
using byte_set = std::bitset<std::size_t{words} * word_bytes>;
using buffers = std::deque<cs::device_buffer<unsigned>>;
using host_buffers = std::vector<std::vector<unsigned>>;

template <class T>
using box = cs::device_mdspan<T, cs::dims<3>, cs::strided>;

// The standard distributions differ between libraries, and a seed must mean one program.
class dice {
 public:
  explicit dice(unsigned seed) : engine_(seed) {}

  int below(std::size_t limit) { return static_cast<int>(engine_() % limit); }
  int between(int least, int most) { return least + below(most - least + 1); }
  bool one_in(int times) { return below(times) == 0; }

 private:
  std::mt19937 engine_;
};

// Part of a buffer that is seen as a row-major array of `shape`.
struct slice {
  int buffer = 0;
  std::array<int, 3> shape{1, 1, words};
  std::array<int, 3> first{};
  std::array<int, 3> count{1, 1, 1};
  std::array<int, 3> step{1, 1, 1};
  bool permuted = false;

  static slice contiguous(dice& roll, int buffer, int length) {
    slice made{buffer};
    made.count[2] = length;
    made.first[2] = roll.between(0, words - length);
    return made;
  }

  static slice strided(dice& roll, int buffer) {
    constexpr std::array<int, 3> shapes[] = {{4, 5, 6}, {6, 4, 5}, {3, 8, 5}, {2, 3, 20}};
    slice made{buffer, shapes[roll.below(std::size(shapes))]};
    for (int axis = 0; axis < 3; ++axis) {
      const int extent = made.shape[axis];
      made.step[axis] = roll.between(1, 3);
      made.count[axis] = roll.between(1, (extent - 1) / made.step[axis] + 1);
      made.first[axis] = roll.between(0, extent - 1 - (made.count[axis] - 1) * made.step[axis]);
    }
    made.permuted = roll.one_in(2);
    return made;
  }

  [[nodiscard]] std::vector<int> offsets() const {
    std::vector<int> all;
    for (int i = 0; i < count[0] * count[1] * count[2]; ++i) {
      const int at[] = {i / count[2] / count[1], i / count[2] % count[1], i % count[2]};
      int offset = 0;
      for (int axis = 0; axis < 3; ++axis)
        offset = offset * shape[axis] + first[axis] + at[axis] * step[axis];
      all.push_back(offset);
    }
    return all;
  }

  [[nodiscard]] byte_set bytes() const {
    byte_set all;
    for (const int offset : offsets()) {
      for (int i = 0; i < word_bytes; ++i) all.set(offset * word_bytes + i);
    }
    return all;
  }

  [[nodiscard]] cs::device_span<unsigned> span_in(buffers& memory) const {
    return memory[buffer].subspan(cs::index64{first[2]}, count[2]);
  }

  [[nodiscard]] box<unsigned> box_in(buffers& memory) const {
    const auto along = [&](int axis) {
      return cs::stepped_range{first[axis], first[axis] + (count[axis] - 1) * step[axis] + 1,
                               step[axis]};
    };
    const box<unsigned> part =
        cs::slice(cs::as_mdspan(memory[buffer], {shape[0], shape[1], shape[2]}), along(0), along(1),
                  along(2));
    return permuted ? cs::permute<2, 0, 1>(part) : part;
  }
};

// The host cannot subscript a view, so these kernels use its address.
template <class T>
std::vector<T*> elements_of(const box<T>& view) {
  std::vector<T*> all;
  for (cs::index64 i = 0; i < view.size(); ++i) {
    cs::index64 offset = 0;
    cs::index64 rest = i;
    for (std::size_t axis = 0; axis < 3; rest /= view.extent(axis++))
      offset += rest % view.extent(axis) * view.stride(axis);
    all.push_back(cs::detail::access::inside(view).data + offset.value());
  }
  return all;
}

// Two of these give a different result in each order, if they share a word that one writes.
inline void mix(box<const unsigned> from, box<unsigned> to, unsigned value) {
  for (const unsigned* word : elements_of(from)) value += *word;
  for (unsigned* word : elements_of(to)) *word = 3 * *word + value;
}

inline void look(box<const unsigned> /*from*/) {}

inline void add(cs::atomic_view<box<unsigned>> to, unsigned value) {
  for (unsigned* word : elements_of(cs::detail::access::inside(to))) *word += value;
}

enum class mode : std::uint8_t { read, atomic, write };

struct access {
  int buffer;
  byte_set bytes;
  mode how;

  [[nodiscard]] bool conflicts_with(const access& other) const {
    return buffer == other.buffer && (how != other.how || how == mode::write) &&
           (bytes & other.bytes).any();
  }
};

class work {
 public:
  work(dice& roll, std::size_t buffer_count)
      : kind_(static_cast<kind>(roll.below(6))), value_(roll.below(1 << 30)) {
    const int source = roll.below(buffer_count);
    const int target = roll.below(buffer_count);
    const int length = roll.between(1, 24);
    const bool flat = kind_ >= kind::copy || roll.one_in(4);
    do {
      from_ = flat ? slice::contiguous(roll, source, length) : slice::strided(roll, source);
      to_ = flat ? slice::contiguous(roll, target, length) : slice::strided(roll, target);
    } while (kind_ == kind::copy && source == target && (from_.bytes() & to_.bytes()).any());
    byte_count_ = roll.between(1, 40);
    first_byte_ = roll.between(0, words * word_bytes - byte_count_);
  }

  [[nodiscard]] std::vector<access> accesses() const {
    const access source{from_.buffer, from_.bytes(), mode::read};
    access target{to_.buffer, to_.bytes(), kind_ == kind::add ? mode::atomic : mode::write};
    if (kind_ == kind::fill_bytes) {
      target.bytes.reset();
      for (int i = 0; i < byte_count_; ++i) target.bytes.set(first_byte_ + i);
    }
    if (kind_ == kind::look) return {source};
    if (kind_ == kind::mix || kind_ == kind::copy) return {source, target};
    return {target};
  }

  void run_on_host(host_buffers& memory) const {
    const std::vector<unsigned>& from = memory[from_.buffer];
    std::vector<unsigned>& to = memory[to_.buffer];
    if (kind_ == kind::fill_bytes)
      std::memset(reinterpret_cast<char*>(to.data()) + first_byte_, byte(), byte_count_);
    unsigned sum = value_;
    for (const int offset : from_.offsets()) sum += from[offset];
    for (const int offset : to_.offsets()) {
      if (kind_ == kind::mix) to[offset] = 3 * to[offset] + sum;
      if (kind_ == kind::add) to[offset] += value_;
      if (kind_ == kind::copy) to[offset] = from[offset - to_.first[2] + from_.first[2]];
      if (kind_ == kind::fill) to[offset] = value_;
    }
  }

  void enqueue(cs::stream_ref stream, buffers& memory) const {
    dispatch(
        memory,
        [&](auto kernel, auto... arguments) {
          cs::launch(stream, cs::cover(1), fake::declare_kernel(kernel), arguments...);
        },
        [&](auto from, auto to) { cs::copy(stream, from, to); },
        [&](auto to, auto value) { cs::fill(stream, to, value); });
  }

  cs::node add_to(cs::graph& graph, const cs::after& earlier, buffers& memory) const {
    return dispatch(
        memory,
        [&](auto kernel, auto... arguments) -> cs::node {
          return graph.add_kernel(earlier, cs::cover(1), fake::declare_kernel(kernel),
                                  arguments...);
        },
        [&](auto from, auto to) -> cs::node { return graph.add_copy(earlier, from, to); },
        [&](auto to, auto value) -> cs::node { return graph.add_fill(earlier, to, value); });
  }

 private:
  enum class kind : std::uint8_t { mix, look, add, copy, fill, fill_bytes };

  [[nodiscard]] unsigned char byte() const { return static_cast<unsigned char>(value_); }

  template <class Launch, class Copy, class Fill>
  std::invoke_result_t<Fill, cs::device_span<unsigned>, unsigned> dispatch(buffers& memory,
                                                                           Launch launch, Copy copy,
                                                                           Fill fill) const {
    if (kind_ == kind::mix) return launch(mix, from_.box_in(memory), to_.box_in(memory), value_);
    if (kind_ == kind::look) return launch(look, from_.box_in(memory));
    if (kind_ == kind::add) return launch(add, to_.box_in(memory), value_);
    if (kind_ == kind::copy) return copy(from_.span_in(memory), to_.span_in(memory));
    if (kind_ == kind::fill) return fill(to_.span_in(memory), value_);
    return fill(memory[to_.buffer].view().as<unsigned char>().subspan(cs::index64{first_byte_},
                                                                      byte_count_),
                byte());
  }

  kind kind_;
  unsigned value_;
  slice from_;
  slice to_;
  int first_byte_;
  int byte_count_;
};

}  // namespace random_work
