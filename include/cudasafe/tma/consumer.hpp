#pragma once

#include <cudasafe/tma/detail/transfer.hpp>
#include <cudasafe/tma/stages.hpp>

namespace cudasafe::inline CUDASAFE_ABI::detail {

// A consumer's insides, which the tensor cores' main loop also drives.
template <tma::stages_type Stages, bool Clustered>
struct consumer_state {
  Stages& storage;
  std::uint32_t cluster_blocks;
  ring_position<Stages::count> next = {};
  std::uint64_t pins = 0;

  __device__ __forceinline__ std::uint32_t acquire() {
    const std::uint32_t stage = next.stage;
    wait_for_phase(access::inside(storage).full[stage], next.phase,
                   "a consumer waits for a stage that the producer never fills", stage);
    next.advance();
    return stage;
  }

  template <std::size_t Position>
  __device__ __forceinline__ auto view(std::uint32_t stage) {
    auto tile = tile_in<Position>(access::inside(storage).rings, stage).view();
    access::inside(tile).pin = {&pins, std::uint64_t{1} << 4 * stage};
    return tile;
  }

  // The warp must have finished with the stage. Any block of a cluster may multicast into it, so
  // all of their producers are told.
  __device__ __forceinline__ void release(std::uint32_t stage) {
    expect((pins >> 4 * stage & 15) == 0, "a stage was released while a multiply still reads it",
           {"stage", stage}, {"multiplies", pins >> 4 * stage & 15});
    std::uint64_t& empty = access::inside(storage).empty[stage];
    if constexpr (Clustered) {
      if (lane() < cluster_blocks) ptx::arrive_in_block(shared_address(&empty), lane());
    } else {
      if (lane() == 0) (void)cuda::ptx::mbarrier_arrive(&empty);
    }
  }
};

}  // namespace cudasafe::inline CUDASAFE_ABI::detail

namespace cudasafe::inline CUDASAFE_ABI::tma {

/// A full stage, held by one warp. It goes back to the producer when every consumer warp's handle
/// has been released or destroyed, and its views must not be used after that.
template <stages_type Stages, bool Clustered>
class [[nodiscard]] stage {
 public:
  __device__ stage(stage&& other) noexcept
      : owner_(other.owner_), number_(other.number_), held_(other.held_) {
    other.held_ = false;
  }
  __device__ stage& operator=(stage&& other) noexcept {
    if (this == &other) return *this;
    release();
    owner_ = other.owner_;
    number_ = other.number_;
    held_ = other.held_;
    other.held_ = false;
    return *this;
  }
  __device__ ~stage() { release(); }

  /// A view of the stage's tile numbered `Position`.
  template <std::size_t Position = 0>
  [[nodiscard]] __device__ __forceinline__ auto tile() const& {
    detail::expect(held_, "the stage has been released", {"stage", number_}, {"tile", Position});
    return owner_->template view<Position>(number_);
  }
  template <std::size_t Position = 0>
  CUDASAFE_REFUSE("a temporary stage is released at once; give the stage a name")
  __device__ tile_view<typename Stages::template nth_tile<Position>> tile() const&&;

  /// Gives the stage back early. The whole warp calls it.
  __device__ __forceinline__ void release() {
    if (!held_) return;
    held_ = false;
    detail::fence_shared_for_async();
    __syncwarp();
    owner_->release(number_);
  }

 private:
  template <stages_type, bool>
  friend class consumer;

  __device__ explicit stage(detail::consumer_state<Stages, Clustered>& owner)
      : owner_(&owner), number_(owner.acquire()) {}

  detail::consumer_state<Stages, Clustered>* owner_;
  std::uint32_t number_;
  bool held_ = true;
};

/// Takes a pipeline's stages in turn. Every thread of each consumer warp holds one, and makes every
/// call. It cannot load.
template <stages_type Stages, bool Clustered>
class consumer {
 public:
  consumer(const consumer&) = delete;
  consumer& operator=(const consumer&) = delete;

  /// Waits for the next stage to be full.
  __device__ __forceinline__ stage<Stages, Clustered> wait() {
    return stage<Stages, Clustered>(inside_);
  }

 private:
  friend struct detail::access;
  template <stages_type, bool>
  friend class pipeline;

  __device__ consumer(Stages& storage, std::uint32_t cluster_blocks)
      : inside_{storage, cluster_blocks} {}

  detail::consumer_state<Stages, Clustered> inside_;
};

}  // namespace cudasafe::inline CUDASAFE_ABI::tma
