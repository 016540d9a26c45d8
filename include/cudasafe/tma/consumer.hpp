// The consumer side of a load pipeline.
#pragma once

#include <cudasafe/tma/detail/consumer_state.hpp>
#include <cudasafe/tma/stages.hpp>

namespace cudasafe::inline CUDASAFE_ABI::tma {

/// One warp's handle to a loaded pipeline stage. The producer can refill the stage once every
/// consumer warp has released or destroyed its handle. Views of the stage's tiles must not be used
/// after that, and checked builds trap if one is.
///
/// A structured binding names each of the stage's entries, and holds the stage for its scope.
///
/// ```cpp
/// const auto [tile, seen] = consumer.wait();
/// ```
template <stages_type Stages, bool Clustered>
class stage {
 public:
  /// Takes over the stage that `other` holds.
  __device__ stage(stage&& other) noexcept
      : owner_(other.owner_), stage_(other.stage_), held_(other.held_) {
    other.held_ = false;
  }
  /// Releases the current stage, and takes over the one that `other` holds.
  __device__ stage& operator=(stage&& other) noexcept {
    if (this == &other) return *this;
    release();
    owner_ = other.owner_;
    stage_ = other.stage_;
    held_ = other.held_;
    other.held_ = false;
    return *this;
  }
  /// Releases the stage, unless it has been released already.
  __device__ ~stage() { release(); }

  /// Returns a view of the stage's tile at index `Position`, or a copy of its plain value there.
  ///
  /// @pre The stage has not been released. Checked builds trap otherwise.
  template <std::size_t Position = 0>
  [[nodiscard]] __device__ __forceinline__ auto tile() const& {
    detail::expect(held_, "the stage has been released", {"stage", stage_.index},
                   {"tile", Position});
    return owner_->template entry<Position>(stage_);
  }
  template <std::size_t Position = 0>
  CUDASAFE_REFUSE("a temporary stage is released at once; give the stage a name")
  __device__ detail::entry_of<Stages, Position> tile() const&&;

  /// The same as `tile`, for structured bindings.
  template <std::size_t Position>
  [[nodiscard]] __device__ __forceinline__ auto get() const {
    return tile<Position>();
  }

  /// Releases the stage before the handle is destroyed. The whole warp must call it.
  ///
  /// @pre No multiply in flight reads the stage.
  __device__ __forceinline__ void release() {
    if (!held_) return;
    held_ = false;
    detail::fence_async_proxy();
    __syncwarp();
    owner_->release(stage_);
  }

 private:
  friend struct detail::access;

  __device__ explicit stage(detail::consumer_state<Stages, Clustered>& owner)
      : owner_(&owner), stage_(owner.acquire()) {}

  detail::consumer_state<Stages, Clustered>* owner_;
  detail::held_stage stage_;
  bool held_ = true;
};

/// Waits for a pipeline's stages in order. It comes from `pipeline::make_consumer`. Every thread of
/// each consumer warp holds one, and must make every call.
template <stages_type Stages, bool Clustered>
class consumer {
 public:
  consumer(const consumer&) = delete;
  consumer& operator=(const consumer&) = delete;

  /// Waits until the next stage has been loaded, and returns a handle that releases it when
  /// destroyed.
  ///
  /// ```cpp
  /// auto consumer = pipeline.make_consumer();
  /// for (int tap = 0; tap < filter * filter; ++tap) {
  ///   const auto stage = consumer.wait();
  ///   // ... use stage.tile()
  /// }
  /// ```
  [[nodiscard]] __device__ __forceinline__ stage<Stages, Clustered> wait() {
    return detail::access::make_from<stage<Stages, Clustered>>(inside_);
  }

 private:
  friend struct detail::access;

  __device__ consumer(Stages& storage, std::uint32_t cluster_blocks)
      : inside_{storage, cluster_blocks} {}

  detail::consumer_state<Stages, Clustered> inside_;
};

}  // namespace cudasafe::inline CUDASAFE_ABI::tma

// NOLINTBEGIN(bugprone-std-namespace-modification): structured bindings are declared this way
template <cudasafe::tma::stages_type Stages, bool Clustered>
struct std::tuple_size<cudasafe::tma::stage<Stages, Clustered>>
    : std::integral_constant<std::size_t, Stages::tiles> {};

template <std::size_t Position, cudasafe::tma::stages_type Stages, bool Clustered>
struct std::tuple_element<Position, cudasafe::tma::stage<Stages, Clustered>> {
  using type = cudasafe::detail::entry_of<Stages, Position>;
};
// NOLINTEND(bugprone-std-namespace-modification)
