#pragma once

#include <concepts>
#include <cudasafe/detail/ptx/warpgroup.hpp>
#include <cudasafe/tma/team.hpp>
#include <cudasafe/tma/tile.hpp>

namespace cudasafe::inline CUDASAFE_ABI::detail {

inline constexpr int group_warps = 4;

// Dependent, so that only code that uses the tensor cores is refused.
template <auto User>
__host__ __device__ consteval bool require_sm90a() {
#if defined(__CUDA_ARCH__) && !defined(__CUDA_ARCH_FEAT_SM90_ALL)
  static_assert(sizeof(User) == 0,
                "cudasafe: wgmma needs sm_90a and no other target; compile with -gencode "
                "arch=compute_90a,code=sm_90a, or CUDA_ARCHITECTURES 90a-real");
#endif
  return true;
}

// Which multiplies are in flight, and which pipeline stages they read. Only checked builds keep it.
class flight_log {
 public:
  // Returns the multiply's number, from 1.
  __device__ __forceinline__ std::uint32_t start([[maybe_unused]] stage_pin a,
                                                 [[maybe_unused]] stage_pin b) {
#if CUDASAFE_CHECKED
    retire(depth - 1);
    for (int age = depth - 1; age > 0; --age) reads_[age] = reads_[age - 1];
    reads_[0] = {a, b};
    for (const stage_pin pin : reads_[0].pins) {
      if (pin.counts != nullptr) *pin.counts += pin.unit;
    }
    ++started_;
#endif
    return started_;
  }

  template <int Pending>
  __device__ __forceinline__ void wait() {
    ptx::mma_wait<Pending>();
#if CUDASAFE_CHECKED
    for (int age = Pending; age < depth; ++age) retire(age);
    if (started_ - finished_ > Pending) finished_ = started_ - Pending;
#endif
  }

  __device__ __forceinline__ void expect_finished(std::uint32_t number) const {
    expect(number <= finished_,
           "an accumulator was used while a multiply into it is in flight; wait first",
           {"multiply", number}, {"finished", finished_});
  }

 private:
  // Older multiplies are forgotten, which can miss a mistake but never invent one.
  static constexpr int depth = 4;

  __device__ __forceinline__ void retire(int age) {
    for (stage_pin& pin : reads_[age].pins) {
      if (pin.counts != nullptr) *pin.counts -= pin.unit;
      pin = {};
    }
  }

  struct operands {
    stage_pin pins[2];
  } reads_[depth];
  std::uint32_t started_ = 0;
  std::uint32_t finished_ = 0;
};

}  // namespace cudasafe::inline CUDASAFE_ABI::detail

namespace cudasafe::inline CUDASAFE_ABI::wgmma {

/// Four consecutive warps, which issue multiplies together. All 128 threads make it and call it.
class warpgroup {
 public:
  /// The calling thread's warpgroup.
  __device__ warpgroup()
      // The shuffle tells the compiler that the number is the same across the warp.
      : index_(__shfl_sync(detail::all_lanes, tma::warp_index() / detail::group_warps, 0)) {
    detail::expect(index64{128} * (index_ + 1) <= detail::threads_in_block(),
                   "a warpgroup needs all of its 128 threads", {"warpgroup", index_},
                   {"threads", detail::threads_in_block()});
  }
  warpgroup(const warpgroup&) = delete;
  warpgroup& operator=(const warpgroup&) = delete;

  /// Its number in the block.
  [[nodiscard]] __device__ int index() const { return index_; }

  /// Its threads, with a named barrier of their own.
  [[nodiscard]] __device__ tma::team team() const {
    return tma::team::warps(detail::group_warps * index_, detail::group_warps);
  }

  /// Waits until at most the `Pending` newest of its multiplies are still in flight.
  template <int Pending = 0>
  __device__ __forceinline__ void wait() {
    inside_.wait<Pending>();
  }

 private:
  friend struct detail::access;
  int index_;
  detail::flight_log inside_;
};

/// The threads of a block with `Consumers` consumer warpgroups and a producer.
template <int Consumers>
inline constexpr int specialized_threads = 128 * (Consumers + 1);

/// Runs `consume(warpgroup&)` in the first `Consumers` warpgroups, and `produce()` in one warp of
/// the next, which gives up registers to the others. Declare the kernel
/// `__launch_bounds__(specialized_threads<Consumers>, 1)`, and end it with this call.
template <int Consumers, class Produce, class Consume>
__device__ __forceinline__ void specialize(Produce&& produce, Consume&& consume) {
  static_assert(detail::require_sm90a<Consumers>());
  static_assert(Consumers >= 1 && Consumers <= 4,
                "cudasafe: a block has 1 to 4 consumer warpgroups");
  detail::expect(detail::threads_in_block() == specialized_threads<Consumers>,
                 "the block must have specialised_threads", {"threads", detail::threads_in_block()},
                 {"needed", specialized_threads<Consumers>});
  // Registers come in eights. A lone consumer already has all that it can use, and ptxas moves none
  // in a kernel that calls a function, as checks do.
  constexpr bool moves_registers = Consumers > 1 && !CUDASAFE_CHECKED;
  constexpr int at_launch = 512 / (Consumers + 1) / 8 * 8;
  constexpr int for_producer = Consumers == 2 ? 40 : 32;
  constexpr int for_consumer = (at_launch * (Consumers + 1) - for_producer) / Consumers / 8 * 8;
  warpgroup group;
  if (group.index() == Consumers) {
    if constexpr (moves_registers) detail::ptx::release_registers<for_producer>();
    if (tma::warp_index() == detail::group_warps * Consumers) produce();
  } else {
    if constexpr (moves_registers) detail::ptx::claim_registers<for_consumer>();
    consume(group);
  }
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
