// Finds GPUs, reads their properties, and makes one current.
#pragma once

#include <cudasafe/core/check.hpp>
#include <cudasafe/core/detail/access.hpp>
#include <cudasafe/core/index64.hpp>
#include <cudasafe/detail/driver/context.hpp>
#include <string>
#include <vector>

namespace cudasafe::inline CUDASAFE_ABI {
namespace detail {

// An ordinal that is known to be valid, so that making a `device` from it needs no CUDA call.
struct known_device {
  int id;
};

}  // namespace detail

/// Identifies one GPU. It is a plain value that owns nothing.
///
/// ```cpp
/// const cs::device gpu = cs::device::current();
/// const cudaDeviceProp raw = gpu.properties();
/// ```
class device {
 public:
  /// The device with the CUDA ordinal `id`.
  /// @throws usage_error unless `0 <= id && id < count()`.
  explicit device(int id, source_line where = {}) : id_(id) {
    const int devices = count(where);
    if (id < 0 || id >= devices) {
      detail::fail("there is no such device", {{"device", id}, {"devices", devices}}, where);
    }
  }

  /// The number of devices, up to 64. It is 0 if there is no GPU or no usable driver.
  [[nodiscard]] CUDASAFE_OUTLINED static int count(source_line where = {}) {
    int devices = 0;
    const cudaError_t status = detail::clear_last_error(cudaGetDeviceCount(&devices));
    if (status == cudaErrorNoDevice || status == cudaErrorInsufficientDriver ||
        status == cudaErrorStubLibrary) {
      return 0;
    }
    detail::require(status, "counting devices", where);
    return devices < detail::max_devices ? devices : detail::max_devices;
  }

  /// Every device, in CUDA's order.
  // It is a template so that only its callers pay for compiling std::vector.
  template <std::same_as<device> Device = device>
  [[nodiscard]] static std::vector<Device> all(source_line where = {}) {
    std::vector<Device> devices;
    for (int id = 0, end = count(where); id < end; ++id) devices.emplace_back(id, where);
    return devices;
  }

  /// The calling thread's current device.
  /// @throws cuda_error if there is no GPU or no usable driver.
  [[nodiscard]] static device current(source_line where = {}) {
    int id = 0;
    detail::require(cudaGetDevice(&id), "finding a GPU", where);
    return device(id, where);
  }

  /// The device's CUDA ordinal, as `cudaSetDevice` takes it.
  [[nodiscard]] int id() const noexcept { return id_; }

  /// Any of CUDA's integer attributes.
  [[nodiscard]] CUDASAFE_OUTLINED int attribute(cudaDeviceAttr which,
                                                source_line where = {}) const {
    int value = 0;
    detail::require(cudaDeviceGetAttribute(&value, which, id_), "reading a device attribute", where,
                    {{"device", id_}, {"attribute", which}});
    return value;
  }

  /// All of CUDA's properties at once, which is much slower than one attribute.
  [[nodiscard]] cudaDeviceProp properties(source_line where = {}) const {
    cudaDeviceProp all{};
    detail::require(cudaGetDeviceProperties(&all, id_), "reading device properties", where);
    return all;
  }

  /// The product name, such as "NVIDIA H100 80GB HBM3".
  template <std::same_as<std::string> String = std::string>
  [[nodiscard]] String name(source_line where = {}) const {
    return String(properties(where).name);
  }

  /// Ten times the major version plus the minor version: 90 on Hopper.
  [[nodiscard]] int compute_capability(source_line where = {}) const {
    return 10 * attribute(cudaDevAttrComputeCapabilityMajor, where) +
           attribute(cudaDevAttrComputeCapabilityMinor, where);
  }

  /// The number of streaming multiprocessors.
  [[nodiscard]] int multiprocessors(source_line where = {}) const {
    return attribute(cudaDevAttrMultiProcessorCount, where);
  }

  /// The total device memory, in bytes.
  [[nodiscard]] index64 total_memory(source_line where = {}) const { return memory(where).total; }

  /// The free device memory, in bytes. Memory that cudasafe's pool keeps for reuse does not count
  /// as free.
  [[nodiscard]] index64 free_memory(source_line where = {}) const { return memory(where).free; }

  /// Whether both identify the same GPU.
  bool operator==(const device&) const = default;

 private:
  friend struct detail::access;
  explicit device(detail::known_device known) noexcept : id_(known.id) {}

  struct memory_sizes {
    std::size_t free = 0;
    std::size_t total = 0;
  };

  [[nodiscard]] memory_sizes memory(source_line where) const {
    const detail::context_guard guard(detail::context_on(id_, where), where);
    const detail::relaxed_capture_guard relaxed;
    memory_sizes sizes;
    detail::require(cudaMemGetInfo(&sizes.free, &sizes.total), "reading memory sizes", where);
    return sizes;
  }

  int id_;
};

/// Makes a device current for a scope, for raw CUDA calls. cudasafe's own work runs on its stream's
/// device, whichever device is current.
class device_guard {
 public:
  /// Makes `which` current until the guard is destroyed. If the current driver context is already
  /// on that device, it stays current.
  explicit device_guard(device which, source_line where = {})
      : guard_(detail::context_on(which.id(), where), where) {}

 private:
  detail::context_guard guard_;
};

namespace detail {

inline device device_from_id(int id) noexcept {
  return access::make_on_host<device>(known_device{id});
}

}  // namespace detail
}  // namespace cudasafe::inline CUDASAFE_ABI
