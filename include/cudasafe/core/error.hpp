// The exceptions, and the form of their messages.
#pragma once

#include <concepts>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <cudasafe/core/config.hpp>
#include <cudasafe/core/source_line.hpp>
#include <cudasafe/detail/support/process_state.hpp>
#include <initializer_list>
#include <stdexcept>

namespace cudasafe::inline CUDASAFE_ABI {

/// The base of every exception that cudasafe throws.
class CUDASAFE_PROCESS_WIDE error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// A CUDA call failed.
class CUDASAFE_PROCESS_WIDE cuda_error : public error {
 public:
  /// Stores the status. `what()` returns `text`.
  cuda_error(cudaError_t code, const char* text) : error(text), code_(code) {}
  /// The status that CUDA returned.
  [[nodiscard]] cudaError_t code() const noexcept { return code_; }

 private:
  cudaError_t code_;
};

/// A call to another library, such as cuBLAS, returned a status other than 0.
class CUDASAFE_PROCESS_WIDE library_error : public error {
 public:
  /// Stores the status. `what()` returns `text`.
  library_error(int code, const char* text) : error(text), code_(code) {}
  /// The status that the library returned.
  [[nodiscard]] int code() const noexcept { return code_; }

 private:
  int code_;
};

/// An allocation failed. The library's allocations first wait for pending releases and try again.
class CUDASAFE_PROCESS_WIDE out_of_memory : public error {
 public:
  using error::error;
};

/// The caller broke one of the library's rules. It is thrown before the faulty work is enqueued.
class CUDASAFE_PROCESS_WIDE usage_error : public error {
 public:
  using error::error;
};

/// The sanitizer has found a race, or a read of unwritten memory. A race between streams is thrown
/// before the second operation is enqueued, and anything else by the host's next wait. The context
/// stays usable.
class CUDASAFE_PROCESS_WIDE sanitizer_error : public usage_error {
 public:
  using usage_error::usage_error;
};

namespace detail {

// A named number or string in an error message. One without a name is left out.
struct fact {
  const char* name = nullptr;
  const char* text = nullptr;
  std::int64_t number = 0;

  fact() = default;
  CUDASAFE_HOST_DEVICE constexpr fact(const char* label, const char* value)
      : name(label), text(value) {}
  template <std::convertible_to<std::int64_t> Number>
  CUDASAFE_HOST_DEVICE constexpr fact(const char* label, Number value)
      : name(label), number(static_cast<std::int64_t>(value)) {}
};

using facts = std::initializer_list<fact>;

// An error message in a fixed buffer, truncated if it is too long. Building it in a std::string
// would be slower to compile.
class message {
 public:
  message() noexcept { text_[0] = '\0'; }

  // "cudasafe: <what> (<name> <value>, ...) at <file>:<line>"
  CUDASAFE_COLD message(const char* what, facts values, source_line where) noexcept : message() {
    add("cudasafe: ").add(what);
    bool open = false;
    for (const fact& value : values) {
      if (value.name == nullptr) continue;
      add(open ? ", " : " (").add(value.name).add(" ");
      open = true;
      if (value.text != nullptr) {
        add(value.text);
      } else {
        add(value.number);
      }
    }
    if (open) add(")");
    if (where.file() != nullptr) add(where);
  }

  // Appends at most 700 characters, so that a long part, such as a kernel template's name, cannot
  // crowd out the rest.
  CUDASAFE_COLD message& add(const char* part) noexcept {
    const std::size_t length = std::strlen(text_);
    std::snprintf(text_ + length, sizeof text_ - length, "%.700s", part);
    return *this;
  }

  CUDASAFE_COLD message& add(std::int64_t number) noexcept {
    char digits[24];
    std::snprintf(digits, sizeof digits, "%lld", static_cast<long long>(number));
    return add(digits);
  }

  CUDASAFE_COLD message& add(const message& other) noexcept {
    char* end = text_ + std::strlen(text_);
    for (const char* next = other.text_; *next != '\0' && end + 1 != text_ + sizeof text_; ++next)
      *end++ = *next;
    *end = '\0';
    return *this;
  }

  message& add(source_line where) noexcept {
    return add(" at ").add(where.file()).add(":").add(std::int64_t{where.line()});
  }

  [[nodiscard]] const char* text() const noexcept { return text_; }

 private:
  char text_[8192];
};

// Throws, and counts the error for this thread, so that a capture fails even if its body catches
// the exception.
template <std::derived_from<error> Error>
[[noreturn]] void raise(const Error& failure) {
  ++this_thread().errors;
  throw Error(failure);
}

// Throws usage_error.
[[noreturn]] CUDASAFE_COLD inline void fail(const char* rule, facts values, source_line where) {
  raise(usage_error(message(rule, values, where).text()));
}

}  // namespace detail
}  // namespace cudasafe::inline CUDASAFE_ABI
