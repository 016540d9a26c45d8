// Thread settings that the library changes for a moment. Neither throws, for destructors' sake.
#pragma once

#include <cudasafe/core/check.hpp>

namespace cudasafe::inline CUDASAFE_ABI::detail {

// Allocating, freeing, querying or waiting destroys a global capture that is open on any thread,
// unless the calling thread is in relaxed mode.
class spare_captures {
 public:
  spare_captures() noexcept : active_(exchange()) {}
  spare_captures(const spare_captures&) = delete;
  spare_captures& operator=(const spare_captures&) = delete;
  ~spare_captures() {
    if (active_) exchange();
  }

 private:
  CUDASAFE_OUTLINED bool exchange() noexcept {
    return forget(cudaThreadExchangeStreamCaptureMode(&mode_)) == cudaSuccess;
  }

  cudaStreamCaptureMode mode_ = cudaStreamCaptureModeRelaxed;
  bool active_;
};

class device_scope {
 public:
  CUDASAFE_OUTLINED explicit device_scope(int device) noexcept {
    int current = 0;
    status_ = forget(cudaGetDevice(&current));
    bool& has_context = this_thread().has_context;
    if (status_ != cudaSuccess || (current == device && has_context)) return;
    status_ = forget(cudaSetDevice(device));
    has_context = status_ == cudaSuccess;
    if (has_context && current != device) previous_ = current;
  }
  device_scope(const device_scope&) = delete;
  device_scope& operator=(const device_scope&) = delete;
  ~device_scope() {
    if (previous_ >= 0) forget(cudaSetDevice(previous_));
  }

  [[nodiscard]] cudaError_t status() const noexcept { return status_; }

 private:
  int previous_ = -1;
  cudaError_t status_;
};

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
