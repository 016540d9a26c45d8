// The base class of handles that belong to one context, such as arrays, textures and the handles of
// other libraries.
#pragma once

#include <concepts>
#include <cudasafe/detail/lifetime/resource.hpp>

namespace cudasafe::inline CUDASAFE_ABI::detail {

// The driver does not wait for work that uses such a handle, so it is destroyed after its uses.
// That call may wait for the whole GPU, as a user's deleter may, so it runs only where those do.
class context_bound : public resource {
 public:
  explicit context_bound(context_record& home) noexcept : resource(disposal::after_uses) {
    runs_user_code = true;
    context = &home;
    device = home.device;
    custom_access_bits = device_bit(home.device);
  }

  bool reachable_from(int peer, source_line where) override {
    fail("an array, texture, surface or library handle works only on the device that made it",
         {{"made on device", device}, {"work on device", peer}}, where);
  }

 protected:
  // Does nothing if the user has destroyed the context, and the handle with it.
  template <std::invocable Destroy>
  void destroy_with(const char* operation, Destroy destroy) const noexcept {
    const context_scope scope(*context);
    const relaxed_capture_guard relaxed;
    if (scope.status() == cudaSuccess) report_if_failed(destroy(), operation);
  }
};

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
