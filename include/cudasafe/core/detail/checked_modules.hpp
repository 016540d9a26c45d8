// Tells each compiled file's kernels where to record a failed check.
#pragma once

#include <cudasafe/core/check.hpp>
#include <cudasafe/core/detail/fault_record.hpp>
#include <new>

namespace cudasafe::inline CUDASAFE_ABI::detail {

// The memory is the library's own and is never freed, so it outlasts a context that the user
// destroys. Returns null if the platform cannot map it.
CUDASAFE_COLD inline fault_record* make_fault_record() noexcept {
  constexpr std::size_t page_bytes = 4096;
  static_assert(sizeof(fault_record) <= page_bytes);
  auto* const record = new (std::align_val_t{page_bytes}, std::nothrow) fault_record{};
  if (record == nullptr) return nullptr;
  process_state<diagnostics>().add_record(*record);
  void* on_device = nullptr;
  if (clear_last_error(cudaHostRegister(record, sizeof *record, cudaHostRegisterMapped)) ==
      cudaSuccess)
    clear_last_error(cudaHostGetDevicePointer(&on_device, record, 0));
  return static_cast<fault_record*>(on_device);
}

// Tells each module where the context's fault record is. The context must be current. A module with
// no code for this GPU fails, and needs no record.
CUDASAFE_COLD inline void connect_modules(fault_connection& context,
                                          const checked_module* newest) noexcept {
  fault_record* record = context.record.load();
  if (record == nullptr) context.record.store(record = make_fault_record());
  cudaStream_t stream = nullptr;
  if (clear_last_error(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking)) != cudaSuccess)
    return;
  const checked_module* const known = context.connected.load();
  for (const checked_module* next = newest; next != known && next != nullptr; next = next->older)
    clear_last_error(next->point_to(&record, stream));
  clear_last_error(cudaStreamSynchronize(stream));
  clear_last_error(cudaStreamDestroy(stream));
  context.connected.store(newest);
}

struct registered_module : checked_module {
  explicit registered_module(decltype(point_to) own) noexcept
      : checked_module{own, connect_modules} {
    process_state<diagnostics>().add_module(*this);
  }
};

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
