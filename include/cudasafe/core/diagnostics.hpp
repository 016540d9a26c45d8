// What the process remembers in order to explain failures.
#pragma once

#include <cxxabi.h>

#include <atomic>
#include <cstdlib>
#include <cudasafe/core/error.hpp>

namespace cudasafe::detail {

// Relaxed atomics suffice for the launches: a torn entry only blurs a hint.
class diagnostics {
 public:
  static constexpr process_part part = process_part::diagnostics;

  std::atomic<void (*)(const error&) noexcept> handler{nullptr};

  // `name` must stay valid for good.
  void note_launch(const char* name, source_line where) noexcept {
    const unsigned position = count_.load(relaxed);
    count_.store(position + 1, relaxed);
    entry& slot = recent_[position % kept];
    slot.name.store(name, relaxed);
    slot.file.store(where.file(), relaxed);
    slot.line.store(where.line(), relaxed);
  }

  CUDASAFE_COLD void append_recent_launches(std::string& text) const {
    const unsigned count = count_.load(relaxed);
    if (count > 0) text += " Recent launches, newest first:";
    for (unsigned age = 1; age <= kept && age <= count; ++age) {
      const entry& slot = recent_[(count - age) % kept];
      const char* name = slot.name.load(relaxed);
      const char* file = slot.file.load(relaxed);
      if (name == nullptr || file == nullptr) continue;
      char* plain = name[0] == '_' ? abi::__cxa_demangle(name, nullptr, nullptr, nullptr) : nullptr;
      text.append("\n  ").append(plain != nullptr ? plain : name);
      std::free(plain);
      append_line(text, {{}, file, slot.line.load(relaxed)});
    }
  }

 private:
  static constexpr unsigned kept = 8;
  static constexpr std::memory_order relaxed = std::memory_order_relaxed;

  struct entry {
    std::atomic<const char*> name{nullptr};
    std::atomic<const char*> file{nullptr};
    std::atomic<int> line{0};
  };

  entry recent_[kept];
  std::atomic<unsigned> count_{0};
};

}  // namespace cudasafe::detail
