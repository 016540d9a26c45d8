// Lets warpgroups take turns, so that one multiplies while the others do their arithmetic.
#pragma once

#include <cudasafe/tma/detail/transfer.hpp>
#include <cudasafe/wgmma/warpgroup.hpp>

namespace cudasafe::inline CUDASAFE_ABI::wgmma {

/// The shared memory of a `turns` for the block's first `Groups` warpgroups.
template <int Groups>
class turn_state {
  static_assert(Groups >= 1 && Groups <= 8, "cudasafe: 1 to 8 warpgroups can take turns");
  friend struct detail::access;
  std::uint64_t inside_[Groups];
};

/// One warpgroup's turn. The next warpgroup's turn begins once this is passed or destroyed.
class turn {
 public:
  turn(const turn&) = delete;
  turn& operator=(const turn&) = delete;
  /// Passes the turn, unless it has been passed already.
  __device__ ~turn() { pass(); }

  /// Passes the turn before the handle is destroyed. The whole warpgroup must call it.
  __device__ __forceinline__ void pass() {
    if (!held_) return;
    held_ = false;
    // Each thread arrives, because racecheck does not follow an order through another's arrival.
    (void)cuda::ptx::mbarrier_arrive(&next_);
  }

 private:
  friend struct detail::access;
  __device__ explicit turn(std::uint64_t& next) : next_(next) {}

  std::uint64_t& next_;
  bool held_ = true;
};

/// Gives turns to the block's first `Groups` warpgroups, in order from the first, and round again
/// (ping-pong scheduling). It uses mbarriers, so it needs no named barrier. A warpgroup may stop
/// after any turn, but then each of the others has at most one turn left.
///
/// ```cpp
/// __shared__ wgmma::turn_state<3> state;
/// // ...
/// wgmma::turns turns(state);
/// // ...
/// const wgmma::turn turn = turns.wait(group);
/// ```
template <int Groups>
class turns {
 public:
  /// Initializes the mbarriers in `state`, and synchronizes the block.
  ///
  /// @pre Every thread of the block constructs it. `state` is in shared memory, and nothing else
  /// uses
  ///   that memory for the rest of the kernel.
  __device__ explicit turns(turn_state<Groups>& state) : state_(state) {
    static_assert(detail::require_hopper<turns>());
    if (detail::thread_in_block() == 0) {
      for (std::uint64_t& barrier : detail::access::inside(state))
        cuda::ptx::mbarrier_init(&barrier, detail::group_warps * detail::warp_threads);
    }
    __syncthreads();
  }
  turns(const turns&) = delete;
  turns& operator=(const turns&) = delete;

  /// Waits for the warpgroup's next turn. What the others wrote in their turns is then visible.
  ///
  /// @pre `group` is one of the first `Groups`, and the turn comes within `CUDASAFE_WAIT_SECONDS`.
  ///   Checked builds trap otherwise.
  [[nodiscard]] __device__ __forceinline__ turn wait(const warpgroup& group) {
    const int own = group.index();
    detail::expect(own < Groups, "the warpgroup is not one of those that take turns",
                   {"warpgroup", own}, {"groups", Groups});
    auto& barriers = detail::access::inside(state_);
    // A new mbarrier reports the phase before its first as complete, which is the first turn.
    const std::uint32_t phase = own == 0 ? taken_ ^ 1 : taken_;
    detail::spin_until([&] { return cuda::ptx::mbarrier_try_wait_parity(&barriers[own], phase); },
                       "a warpgroup waits for a turn that is never passed to it",
                       {"warpgroup", own});
    taken_ ^= 1;
    return detail::access::make_from<turn>(barriers[own + 1 == Groups ? 0 : own + 1]);
  }

 private:
  turn_state<Groups>& state_;
  std::uint32_t taken_ = 0;  // modulo 2
};

}  // namespace cudasafe::inline CUDASAFE_ABI::wgmma
