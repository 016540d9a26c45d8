// The owner of a cuBLAS handle and its workspace.
#pragma once

#include <cublas_v2.h>

#include <cudasafe/interop/owned_handle.hpp>
#include <cudasafe/memory/device_buffer.hpp>
#include <memory>
#include <mutex>

namespace cudasafe::inline CUDASAFE_ABI {
namespace detail {

inline void require_blas(cublasStatus_t status, source_line where) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  raise(library_error(
      status, message("cuBLAS failed", {{"status", cublasGetStatusName(status)}}, where).text()));
}

class blas_state {
 public:
  blas_state(stream_ref stream, index64 workspace_bytes, source_line where)
      : handle(stream, cublasCreate, cublasDestroy, where),
        workspace_(stream, workspace_bytes, where) {}

  // Calls `call(cublasHandle_t)`, which enqueues work on the memory in `used`.
  template <std::invocable<cublasHandle_t> Call>
  void submit(stream_ref stream, resource_refs& used, cublasPointerMode_t mode, source_line where,
              Call call) {
    // A graph can be replayed on any stream, beside any other work, so it cannot share the
    // workspace.
    device_buffer<std::byte> captured;
    const bool capturing = stream.capturing(where);
    if (capturing) captured = {stream, workspace_.size(), where};
    const endpoint scratch = endpoint_at(capturing ? captured : workspace_, where);
    used.add(access::inside(handle).key());
    used.add(scratch.key);
    // The next call must find this one among the workspace's uses, so this outlasts the submission.
    const std::scoped_lock lock(mutex_);
    submission work(handle_of(stream), used, work_kind::kernel, where);
    if (!capturing && scratch.key) work.follow_uses(*used.entries().back().item);
    cublasHandle_t native = handle.native(where);
    if (!is_set_up_ || work.stream() != stream_ || scratch.address != scratch_ || mode != mode_) {
      is_set_up_ = false;
      // Setting the stream resets the workspace, so it comes first.
      require_blas(cublasSetStream(native, stream_ = work.stream()), where);
      require_blas(cublasSetWorkspace(native, scratch_ = scratch.address, scratch.bytes()), where);
      require_blas(cublasSetPointerMode(native, mode_ = mode), where);
      is_set_up_ = true;
    }
    work.declare({operation_kind::library_call});
    process_state<diagnostics>().note_launch("a cuBLAS call", where);
    require_blas(call(native), where);
  }

  owned_handle<cublasHandle_t> handle;

 private:
  device_buffer<std::byte> workspace_;
  std::mutex mutex_;
  bool is_set_up_ = false;
  cudaStream_t stream_ = nullptr;
  void* scratch_ = nullptr;
  cublasPointerMode_t mode_{};
};

}  // namespace detail

namespace blas {

/// The options of a `handle`. Name those that you set, in this order.
struct options {
  index64 workspace_bytes = 32 << 20;  ///< What NVIDIA recommends for Hopper.
  bool allow_tf32 = false;  ///< Whether `float` operands may be rounded to tf32, which is faster.
};

/// Owns a `cublasHandle_t` and its workspace, which live until their work has finished. Any thread
/// and any stream of its device may use it. Calls on different streams run one after another, since
/// they share the workspace, so give each stream a handle if they should overlap.
///
/// ```cpp
/// const blas::handle handle(stream);
/// ```
class handle {
 public:
  /// Creates a handle on the stream's device.
  ///
  /// @throws usage_error if the workspace's size is negative.
  /// @throws library_error if cuBLAS cannot start.
  explicit handle(stream_ref stream, const options& chosen = {}, source_line where = {})
      : inside_(std::make_unique<detail::blas_state>(stream, chosen.workspace_bytes, where)) {
    if (chosen.allow_tf32)
      detail::require_blas(cublasSetMathMode(inside_->handle.native(), CUBLAS_TF32_TENSOR_OP_MATH),
                           where);
  }
  CUDASAFE_MOVE_ONLY(handle);

 private:
  friend struct detail::access;
  std::unique_ptr<detail::blas_state> inside_;
};

}  // namespace blas

namespace detail {

inline blas_state& state_of(const blas::handle& handle, source_line where) {
  if (!access::inside(handle))
    fail("the object has been moved from", {{"type", "blas::handle"}}, where);
  return *access::inside(handle);
}

}  // namespace detail

template <>
struct argument_traits<blas::handle> {
  static detail::owner_identity view(const blas::handle& source) {
    return {detail::access::inside(detail::state_of(source, detail::nowhere()).handle).key()};
  }
};

}  // namespace cudasafe::inline CUDASAFE_ABI
