// Arrays of tensor maps in global memory, for kernels that choose among many tensors.
#pragma once

#include <cuda/ptx>
#include <cudasafe/memory/transfer.hpp>
#include <cudasafe/tma/map_ref.hpp>
#include <span>

namespace cudasafe::inline CUDASAFE_ABI::tma {

/// A kernel's view of a `map_array`.
template <map_type Map>
class map_span {
 public:
  /// Creates an empty span.
  map_span() = default;

  /// The number of maps.
  [[nodiscard]] CUDASAFE_HOST_DEVICE index64 size() const noexcept { return inside_.size(); }

  /// Returns the map at `index`, after the tensormap proxy fence that TMA needs. The fence covers
  /// only the calling thread, so do not pass the result to another thread.
  __device__ map_ref<Map> operator[](index64 index) const {
    const Map* map = &inside_[index];
    // TMA caches tensor maps by address, and this address may have held a different map before.
    for (const detail::encoded_map& encoded : detail::access::inside(*map).encoded) {
      cuda::ptx::fence_proxy_tensormap_generic(cuda::ptx::sem_acquire, cuda::ptx::scope_sys,
                                               &encoded, cuda::ptx::n32_t<128>{});
    }
    return detail::access::make<map_ref<Map>>(detail::in_global_memory{}, map);
  }

 private:
  friend struct detail::access;
  CUDASAFE_HOST_DEVICE explicit map_span(device_span<const Map> maps) noexcept : inside_(maps) {}

  device_span<const Map> inside_;
};

/// Owns tensor maps in device memory, and keeps their tensors alive.
template <map_type Map>
class map_array {
 public:
  /// Copies `maps` to device memory on `stream`.
  ///
  /// @throws usage_error if the tensor of one of the maps has been destroyed.
  /// @throws cuda_error if the allocation or the copy fails.
  ///
  /// ```cpp
  /// const tma::map_array<map> array(stream, maps);
  /// ```
  map_array(stream_ref stream, std::span<const Map> maps, source_line where = {})
      : maps_(to_device(stream, maps, where)) {}
  CUDASAFE_PAGEABLE_CAPTURE map_array(const recorder&, std::span<const Map>);
  CUDASAFE_MOVE_ONLY(map_array);

  /// The number of maps.
  [[nodiscard]] index64 size() const noexcept { return maps_.size(); }

  /// Returns the view that a kernel takes. A launch also converts the array to it implicitly.
  [[nodiscard]] map_span<Map> view(source_line where = {}) const& {
    return detail::access::make<map_span<Map>>(maps_.view(where));
  }
  CUDASAFE_TEMPORARY_VIEW map_span<Map> view() const&&;

  /// Converts to its view.
  operator map_span<Map>() const& { return view(detail::nowhere()); }
  CUDASAFE_TEMPORARY_VIEW operator map_span<Map>() const&&;

 private:
  device_buffer<Map> maps_;
};

}  // namespace cudasafe::inline CUDASAFE_ABI::tma

template <cudasafe::tma::map_type Map>
struct cudasafe::argument_traits<cudasafe::tma::map_span<Map>> {
  template <class Visit>
  static void views(const tma::map_span<Map>& value, Visit& visit) {
    visit.note_multicast(detail::plan_of<Map>::multicast, detail::plan_of<Map>::cluster_axis);
    visit(detail::access::inside(value));
  }
};

template <cudasafe::tma::map_type Map>
struct cudasafe::argument_traits<cudasafe::tma::map_array<Map>> : cudasafe::detail::owner_of_view {
};
