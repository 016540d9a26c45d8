// Tells whether the program may have called cudaDeviceSynchronize, which the library cannot see.
//
// A memory pool gives its unused memory back when the host synchronizes with the stream that freed
// it. No other code knows the stream used here, so only a wait for the whole device can do that.
// Without this, work that has happened to finish could not be told from work that was waited for,
// and a race with short work would go unreported.
#pragma once

#include <algorithm>
#include <cudasafe/detail/driver/context.hpp>

namespace cudasafe::inline CUDASAFE_ABI::detail {

class device_sync_witness {
 public:
  // Returns true only if the device has not been synchronized since the last call. Then it watches
  // again, if it can. Only one thread may call it at a time.
  bool saw_no_sync(context_record& context) noexcept {
    if (broken_) return false;
    const context_scope scope(context);
    const relaxed_capture_guard relaxed;
    if (scope.status() == cudaSuccess && pool_ != nullptr && holds_memory()) return true;
    broken_ = scope.status() != cudaSuccess || (pool_ == nullptr && !create(context.device));
    watching_ = !broken_ && watch();
    return false;
  }

  [[nodiscard]] bool is_watching() const noexcept { return watching_; }

 private:
  static bool succeeds(cudaError_t status) noexcept {
    return clear_last_error(status) == cudaSuccess;
  }

  // CUDA only promises to try to give the memory back, so this first sees that it does.
  bool create(int device) noexcept {
    cudaMemPoolProps properties{};
    properties.allocType = cudaMemAllocationTypePinned;
    properties.location = {cudaMemLocationTypeDevice, device};
    return succeeds(cudaStreamCreateWithPriority(&stream_, cudaStreamNonBlocking, 0)) &&
           succeeds(cudaMemPoolCreate(&pool_, &properties)) && watch() &&
           succeeds(cudaStreamSynchronize(stream_)) && !holds_memory();
  }

  bool watch() noexcept {
    void* block = nullptr;
    return succeeds(cudaMallocFromPoolAsync(&block, 1, pool_, stream_)) &&
           succeeds(cudaFreeAsync(block, stream_)) && holds_memory();
  }

  [[nodiscard]] bool holds_memory() const noexcept {
    std::uint64_t bytes = 0;
    return succeeds(cudaMemPoolGetAttribute(pool_, cudaMemPoolAttrReservedMemCurrent, &bytes)) &&
           bytes > 0;
  }

  cudaStream_t stream_ = nullptr;
  cudaMemPool_t pool_ = nullptr;
  bool watching_ = false;
  bool broken_ = false;
};

// The witnesses of every device whose streams have had work.
class device_sync_witnesses {
 public:
  // Call this before work is enqueued in `context`, with that work's number. Returns false if a
  // later synchronization of that context might go unnoticed.
  bool check(context_record& context, std::uint64_t number) noexcept {
    const scoped_lock lock(mutex_);
    // The user can destroy any other context, and with it the witness's stream.
    const bool is_new =
        context.primary && std::exchange(contexts_[context.device], &context) == nullptr;
    if (is_new) witnesses_[context.device].saw_no_sync(context);
    ask_all(number);
    return context.primary && witnesses_[context.device].is_watching();
  }

  // `number` is above those of all the work so far.
  void check(std::uint64_t number) noexcept {
    const scoped_lock lock(mutex_);
    ask_all(number);
  }

  // Whether a device may have been synchronized since the work with this number was enqueued.
  [[nodiscard]] bool may_have_synced_since(std::uint64_t number) const noexcept {
    return number < synced_before_.load();
  }

 private:
  void ask_all(std::uint64_t number) noexcept {
    // Threads can arrive out of order.
    highest_number_ = std::max(highest_number_, number);
    for (int device = 0; device < max_devices; ++device) {
      if (contexts_[device] != nullptr && !witnesses_[device].saw_no_sync(*contexts_[device]))
        synced_before_.store(highest_number_ + (highest_number_ > number ? 1 : 0));
    }
  }

  mutex mutex_;  // the calls that it covers use only the witnesses' own streams and pools
  context_record* contexts_[max_devices] = {};
  device_sync_witness witnesses_[max_devices];
  std::uint64_t highest_number_ = 0;
  atomic<std::uint64_t> synced_before_;
};

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
