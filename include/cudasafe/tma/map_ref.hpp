#pragma once

#include <cudasafe/detail/ptx/bulk_copy.hpp>
#include <cudasafe/tma/tensor_map.hpp>

namespace cudasafe::inline CUDASAFE_ABI::detail {

// Never defined. If a call to it survives optimisation, the build fails with its name.
extern "C" __device__ void
cudasafe_a_tensor_map_must_be_a_const_grid_constant_parameter_and_not_be_copied();

// Dependent, so that only code that uses TMA is refused.
template <class User>
__host__ __device__ consteval bool require_hopper() {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 900
  static_assert(sizeof(User) == 0,
                "cudasafe: TMA needs sm_90 or later; compile with -arch=sm_90, or "
                "CUDA_ARCHITECTURES 90a-real");
#endif
  return true;
}

struct in_global_memory {};

}  // namespace cudasafe::inline CUDASAFE_ABI::detail

namespace cudasafe::inline CUDASAFE_ABI::tma {

/// A tensor map at an address that TMA can read. Pass this, not the map, to a device function that
/// is not inlined, since the compiler cannot see from there where the map lies.
template <map_type Map>
class map_ref {
 public:
  /// Refers to a `const __grid_constant__` parameter. Any other map is on the stack, out of TMA's
  /// reach: that fails the build, or with `-G`, `-rdc` or clang, traps in checked builds.
  __device__ __forceinline__ map_ref(const Map& map) : map_(&map) {
    static_assert(detail::require_hopper<Map>());
#ifdef __CUDA_ARCH__
#if defined(__NVCC__) && !defined(__CUDACC_DEBUG__) && !defined(__CUDACC_RDC__)
    if (__isGridConstant(&map) == 0)
      detail::cudasafe_a_tensor_map_must_be_a_const_grid_constant_parameter_and_not_be_copied();
#else
    detail::expect(__isLocal(&map) == 0 && __isShared(&map) == 0,
                   "a tensor map must be a const __grid_constant__ parameter, and not be copied",
                   {"on the stack", __isLocal(&map)}, {"rank", Map::rank()});
#endif
#endif
  }

  /// The map, for its shape.
  __device__ const Map* operator->() const { return map_; }

 private:
  friend struct detail::access;
  CUDASAFE_HOST_DEVICE constexpr map_ref(detail::in_global_memory /*tag*/, const Map* map) noexcept
      : map_(map) {}

  const Map* map_;
};

}  // namespace cudasafe::inline CUDASAFE_ABI::tma

namespace cudasafe::inline CUDASAFE_ABI::detail {

template <class T>
struct map_behind {};
template <tma::map_type Map>
struct map_behind<Map> {
  using type = Map;
};
template <tma::map_type Map>
struct map_behind<tma::map_ref<Map>> {
  using type = Map;
};

template <class T>
concept map_or_ref = requires { typename map_behind<T>::type; };

template <map_or_ref T>
using map_of = map_behind<T>::type;

template <map_or_ref T>
using plan_of = plan_for<map_of<T>>::type;

template <map_or_ref T>
__device__ __forceinline__ const map_of<T>& reachable(const T& map) {
  return *tma::map_ref<map_of<T>>(map).operator->();
}

}  // namespace cudasafe::inline CUDASAFE_ABI::detail

namespace cudasafe::inline CUDASAFE_ABI::tma {

/// Starts fetching the map itself, so that its first use does not wait. One thread should call it.
template <detail::map_or_ref Map>
__device__ __forceinline__ void prefetch(const Map& map) {
  detail::ptx::prefetch_map(&detail::reachable(map));
}

}  // namespace cudasafe::inline CUDASAFE_ABI::tma
