// What a kernel leaves for the host when one of its checks fails.
#pragma once

#include <cstdint>
#include <cudasafe/core/source_line.hpp>
#include <cudasafe/detail/support/threads.hpp>

// g++ parses the declarations of device functions too, and has no such built-in.
#ifdef __CUDA_ARCH__
#define CUDASAFE_COLUMN __builtin_COLUMN()
#else
#define CUDASAFE_COLUMN 0
#endif

namespace cudasafe::inline CUDASAFE_ABI::detail {

// The place of a check in the user's source. As a default argument, `{}` names the call. Unlike a
// source_line it has the function too, which is how a report finds its kernel.
struct check_site {
  CUDASAFE_HOST_DEVICE constexpr check_site(line_tag tag = {}, const char* file = __builtin_FILE(),
                                            int line = __builtin_LINE(),
                                            const char* name = __builtin_FUNCTION(),
                                            int place = CUDASAFE_COLUMN) noexcept
      : where(tag, file, line), function(name), column(place) {}
  CUDASAFE_HOST_DEVICE constexpr check_site(source_line line) noexcept : where(line) {}

  source_line where;
  const char* function = nullptr;
  // Only the sanitizer reads these two.
  int column = 0;
  bool is_atomic = false;
};

// Each context has one, in host memory that the GPU can write. A trap makes device memory
// unreadable, so the record holds the texts themselves and not their addresses.
struct fault_record {
  enum text : std::uint8_t { rule, first_name, second_name, file, function, text_count };
  static constexpr int text_bytes = 512;

  unsigned claimed;
  std::int64_t first;
  std::int64_t second;
  int line;
  uint3 grid_size;
  uint3 block_size;
  uint3 block;
  uint3 thread;
  char texts[text_count][text_bytes];
  fault_record* older;
};

struct checked_module;

// What a context's modules have been told.
struct fault_connection {
  atomic<fault_record*> record;             // the device's address of the context's record
  atomic<const checked_module*> connected;  // the newest module that knows that address
};

// A compiled file whose kernels may fail a check. Each has its own device pointer to the record.
struct checked_module {
  // Sets that pointer in the current context, in the order of `stream`.
  cudaError_t (*point_to)(fault_record* const* record, cudaStream_t stream);
  // This is `connect_modules`. Through a pointer, a program with no kernels does not link it.
  void (*connect)(fault_connection& context, const checked_module* newest) noexcept;
  const checked_module* older = nullptr;
};

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
