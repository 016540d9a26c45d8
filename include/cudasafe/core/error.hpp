// The exceptions, and the form of their messages.
#pragma once

#include <concepts>
#include <cstdint>
#include <cstdio>
#include <cudasafe/core/config.hpp>
#include <cudasafe/core/process_state.hpp>
#include <cudasafe/core/source_line.hpp>
#include <initializer_list>
#include <stdexcept>
#include <string>

namespace cudasafe {

/// The base of every exception that cudasafe throws.
class CUDASAFE_PROCESS_WIDE error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// A CUDA call failed.
class CUDASAFE_PROCESS_WIDE cuda_error : public error {
 public:
  cuda_error(cudaError_t code, const std::string& message) : error(message), code_(code) {}
  /// The status that CUDA returned.
  [[nodiscard]] cudaError_t code() const noexcept { return code_; }

 private:
  cudaError_t code_;
};

/// A call to another library, such as cuBLAS, returned a status other than 0.
class CUDASAFE_PROCESS_WIDE library_error : public error {
 public:
  library_error(int status, const std::string& message) : error(message), status_(status) {}
  /// The status that the library returned.
  [[nodiscard]] int status() const noexcept { return status_; }

 private:
  int status_;
};

/// An allocation failed, even after pending releases had finished.
class CUDASAFE_PROCESS_WIDE out_of_memory : public error {
 public:
  using error::error;
};

/// The caller broke one of the library's rules. Nothing was enqueued.
class CUDASAFE_PROCESS_WIDE usage_error : public error {
 public:
  using error::error;
};

namespace detail {

// A named value in a message.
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

CUDASAFE_COLD inline void append_number(std::string& text, std::int64_t number) {
  char digits[24];
  std::snprintf(digits, sizeof digits, "%lld", static_cast<long long>(number));
  text += digits;
}

CUDASAFE_COLD inline void append_line(std::string& text, source_line where) {
  text.append(" at ").append(where.file()).append(":");
  append_number(text, where.line());
}

// "cudasafe: <what> (<name> <value>, ...) at <file>:<line>"
CUDASAFE_COLD inline std::string describe(const char* what, facts values, source_line where) {
  std::string text = "cudasafe: ";
  text += what;
  bool open = false;
  for (const fact& value : values) {
    if (value.name == nullptr) continue;
    text.append(open ? ", " : " (").append(value.name).append(" ");
    open = true;
    if (value.text != nullptr) {
      text += value.text;
    } else {
      append_number(text, value.number);
    }
  }
  if (open) text += ')';
  if (where.file() != nullptr) append_line(text, where);
  return text;
}

template <std::derived_from<error> Error>
[[noreturn]] void raise(const Error& failure) {
  ++this_thread().errors;
  throw Error(failure);
}

[[noreturn]] CUDASAFE_COLD inline void fail(const char* rule, facts values, source_line where) {
  raise(usage_error(describe(rule, values, where)));
}

}  // namespace detail
}  // namespace cudasafe
