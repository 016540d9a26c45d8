// Warpgroups, and warp specialization into a producer and consumers.
#pragma once

#include <concepts>
#include <cudasafe/detail/ptx/warpgroup.hpp>
#include <cudasafe/tma/team.hpp>
#include <cudasafe/tma/tile.hpp>
#include <cudasafe/wgmma/detail/multiply_tracker.hpp>

namespace cudasafe::inline CUDASAFE_ABI::detail {

inline constexpr int group_warps = 4;

// This is a template so that the assertion fails only in code that uses wgmma.
template <auto User>
__host__ __device__ consteval bool require_sm90a() {
#if defined(__CUDA_ARCH__) && !defined(__CUDA_ARCH_FEAT_SM90_ALL)
  static_assert(sizeof(User) == 0,
                "cudasafe: wgmma needs sm_90a and no other target; compile with -gencode "
                "arch=compute_90a,code=sm_90a, or CUDA_ARCHITECTURES 90a-real (-arch=sm_90a also "
                "builds for plain compute_90)");
#endif
  return true;
}

}  // namespace cudasafe::inline CUDASAFE_ABI::detail

namespace cudasafe::inline CUDASAFE_ABI::wgmma {

/// Four consecutive warps, starting at a multiple of four, which issue wgmma instructions together.
/// All 128 threads must construct it and make every call.
class warpgroup {
 public:
  /// Refers to the calling thread's warpgroup.
  ///
  /// @pre The block has all 128 threads of that warpgroup. Checked builds trap otherwise.
  __device__ warpgroup()
      // The shuffle tells the compiler that the index is uniform across the warp.
      : index_(__shfl_sync(detail::all_lanes, tma::warp_index() / detail::group_warps, 0)) {
    detail::expect(index64{128} * (index_ + 1) <= detail::threads_in_block(),
                   "a warpgroup needs all of its 128 threads", {"warpgroup", index_},
                   {"threads", detail::threads_in_block()});
  }
  warpgroup(const warpgroup&) = delete;
  warpgroup& operator=(const warpgroup&) = delete;

  /// Returns the warpgroup's index within the block.
  [[nodiscard]] __device__ int index() const { return index_; }

  /// Returns the warpgroup's threads as a team, which uses named barrier `1 + 2 * index()`.
  [[nodiscard]] __device__ tma::team team() const {
    return tma::team::warps(detail::group_warps * index_, detail::group_warps);
  }

  /// Waits until all of the warpgroup's multiplies, except the newest `Pending`, have completed.
  template <int Pending = 0>
  __device__ __forceinline__ void wait() {
    // Otherwise ptxas moves the wait above the arithmetic that was meant to overlap the multiply.
    detail::ptx::end_basic_block();
    inside_.wait<Pending>();
  }

 private:
  friend struct detail::access;
  int index_;
  detail::multiply_tracker inside_;
};

/// The block size for `specialize`: `Consumers` consumer warpgroups and one producer warpgroup.
template <int Consumers>
inline constexpr int specialized_threads = 128 * (Consumers + 1);

/// Splits the block into producer and consumer roles (warp specialization). The first `Consumers`
/// warpgroups, from 1 to 4, each run `consume(warpgroup&)`, and the first warp of the last
/// warpgroup runs `produce()`. With two or more consumers, `setmaxnreg` leaves the producer
/// `ProducerRegisters` registers in each thread, and moves the rest to the consumers.
///
/// @pre The kernel is declared `__launch_bounds__(specialized_threads<Consumers>, 1)`. That is not
///   checked, and the kernel can hang otherwise.
/// @pre The block has `specialized_threads<Consumers>` threads. Checked builds trap otherwise.
/// @pre Every thread makes this call, as the last statement of the kernel.
///
/// ```cpp
/// const auto produce = [&] {
///   // ... load the stages
/// };
/// const auto consume = [&](wgmma::warpgroup& group) {
///   // ... multiply, and store
/// };
/// wgmma::specialize<consumers>(produce, consume);
/// ```
template <int Consumers, int ProducerRegisters, class Produce, class Consume>
__device__ __forceinline__ void specialize(Produce&& produce, Consume&& consume) {
  static_assert(detail::require_sm90a<Consumers>());
  static_assert(Consumers >= 1 && Consumers <= 4,
                "cudasafe: a block has 1 to 4 consumer warpgroups");
  detail::expect(detail::threads_in_block() == specialized_threads<Consumers>,
                 "the block must have specialised_threads", {"threads", detail::threads_in_block()},
                 {"needed", specialized_threads<Consumers>});
  // setmaxnreg takes multiples of 8. A single consumer already has as many registers as it can use.
  constexpr bool moves_registers = Consumers > 1;
  constexpr int at_launch = 512 / (Consumers + 1) / 8 * 8;
  constexpr int for_producer = ProducerRegisters;
  static_assert(for_producer >= 24 && for_producer <= at_launch && for_producer % 8 == 0,
                "cudasafe: the producer keeps a multiple of 8 registers, from 24 to an even share");
  constexpr int for_consumer = (at_launch * (Consumers + 1) - for_producer) / Consumers / 8 * 8;
  warpgroup group;
  if (group.index() == Consumers) {
    if constexpr (moves_registers) detail::ptx::decrease_max_registers<for_producer>();
    if (tma::warp_index() == detail::group_warps * Consumers) produce();
  } else {
    if constexpr (moves_registers) detail::ptx::increase_max_registers<for_consumer>();
    consume(group);
  }
}

/// The same, with 40 registers for the producer of two consumers, and otherwise 32.
template <int Consumers, class Produce, class Consume>
__device__ __forceinline__ void specialize(Produce&& produce, Consume&& consume) {
  wgmma::specialize<Consumers, Consumers == 2 ? 40 : 32>(produce, consume);
}

/// Another spelling of `specialized_threads`.
template <int Consumers>
inline constexpr int specialised_threads = specialized_threads<Consumers>;

/// Another spelling of `specialize`.
template <int Consumers, class Produce, class Consume>
__device__ __forceinline__ void specialise(Produce&& produce, Consume&& consume) {
  wgmma::specialize<Consumers>(produce, consume);
}

}  // namespace cudasafe::inline CUDASAFE_ABI::wgmma
