// References to tensor maps, and the check that a map is in memory that TMA can read.
#pragma once

#include <cudasafe/detail/ptx/bulk_copy.hpp>
#include <cudasafe/tma/tensor_map.hpp>

namespace cudasafe::inline CUDASAFE_ABI::detail {

// This function is never defined. If a call to it survives optimization, ptxas fails and prints the
// name, which serves as the error message.
extern "C" __device__ void
cudasafe_a_tensor_map_must_be_a_const_grid_constant_parameter_and_not_be_copied();

// This is a template so that the assertion fails only in code that uses TMA.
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

/// A reference to a tensor map at an address that TMA can read. A device function that is not
/// inlined must take this instead of the map, because the compiler cannot tell there which memory
/// space the map is in.
template <map_type Map>
class map_ref {
 public:
  /// Refers to `map`.
  ///
  /// @pre `map` is a `const __grid_constant__` kernel parameter, or a member of one. A copy is in
  ///   local memory, which TMA cannot read, and fails the build. With `-G`, `-rdc` or clang, the
  ///   build succeeds, and checked builds trap instead.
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

  /// Refers to the same map as `other`.
  map_ref(const map_ref& other) = default;
  /// Refers to the same map as `other` from now on.
  map_ref& operator=(const map_ref& other) & = default;
  CUDASAFE_REFUSE(
      "a kernel cannot change a tensor map, and this would assign to a temporary map_ref; build "
      "the "
      "map_array on the host")
  __device__ map_ref& operator=(const map_ref&) &&;

  /// Gives access to the map's members, such as `shape()`.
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
struct underlying_map {};
template <tma::map_type Map>
struct underlying_map<Map> {
  using type = Map;
};
template <tma::map_type Map>
struct underlying_map<tma::map_ref<Map>> {
  using type = Map;
};

template <class T>
concept map_or_ref = requires { typename underlying_map<T>::type; };

template <map_or_ref T>
using map_of = underlying_map<T>::type;

template <map_or_ref T>
using plan_of = plan_for<map_of<T>>::type;

template <map_or_ref T>
__device__ __forceinline__ const map_of<T>& addressable_map(const T& map) {
  return *tma::map_ref<map_of<T>>(map).operator->();
}

}  // namespace cudasafe::inline CUDASAFE_ABI::detail

namespace cudasafe::inline CUDASAFE_ABI::tma {

/// Prefetches the tensor map itself (`prefetch.tensormap`), to hide the latency of its first use.
/// Call it from one thread.
template <detail::map_or_ref Map>
__device__ __forceinline__ void prefetch(const Map& map) {
  detail::ptx::prefetch_map(&detail::addressable_map(map));
}

}  // namespace cudasafe::inline CUDASAFE_ABI::tma
