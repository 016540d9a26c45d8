// The process's error handler, and the list of recent launches that a fault's message shows.
#pragma once

#include <cxxabi.h>

#include <cstdlib>
#include <cudasafe/core/error.hpp>
#include <cudasafe/detail/support/threads.hpp>

namespace cudasafe::inline CUDASAFE_ABI::detail {

// The ring of recent launches has no lock. Racing threads can mix up an entry, but it is only a
// hint in a message.
class diagnostics {
 public:
  static constexpr process_part part = process_part::diagnostics;

  atomic<void (*)(const error&) noexcept> handler{nullptr};

  // `name` must stay valid until the process ends.
  void note_launch(const char* name, source_line where) noexcept {
    const unsigned position = count_.load();
    count_.store(position + 1);
    entry& slot = recent_[position % kept];
    slot.name.store(name);
    slot.file.store(where.file());
    slot.line.store(where.line());
  }

  CUDASAFE_COLD void append_recent_launches(message& text) const {
    const unsigned count = count_.load();
    if (count > 0) text.add(" Recent launches, newest first:");
    for (unsigned age = 1; age <= kept && age <= count; ++age) {
      const entry& slot = recent_[(count - age) % kept];
      const char* name = slot.name.load();
      const char* file = slot.file.load();
      if (name == nullptr || file == nullptr) continue;
      char* plain = name[0] == '_' ? abi::__cxa_demangle(name, nullptr, nullptr, nullptr) : nullptr;
      text.add("\n  ").add(plain != nullptr ? plain : name);
      std::free(plain);
      text.add(source_line{{}, file, slot.line.load()});
    }
  }

 private:
  static constexpr unsigned kept = 8;

  struct entry {
    atomic<const char*> name{nullptr};
    atomic<const char*> file{nullptr};
    atomic<int> line{0};
  };

  entry recent_[kept];
  atomic<unsigned> count_{0};
};

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
