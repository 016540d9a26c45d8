// The mainloop of an fp8 GEMM, which adds each stage's product to the sum in `float`.
#pragma once

#include <cudasafe/wgmma/main_loop.hpp>

namespace cudasafe::inline CUDASAFE_ABI::wgmma {

/// The operands of one step of `promoting_loop`, and a factor for each row of their product.
template <detail::operand A, detail::operand B, int Rows>
struct scaled_product {
  A a;                      ///< The (M, K) operand.
  B b;                      ///< The (K, N) operand.
  row_values<Rows> scales;  ///< What each row of the product is multiplied by.
};

template <detail::operand A, detail::operand B, int Rows>
scaled_product(A, B, row_values<Rows>) -> scaled_product<A, B, Rows>;

}  // namespace cudasafe::inline CUDASAFE_ABI::wgmma

namespace cudasafe::inline CUDASAFE_ABI::detail {

// The product of one stage, from the start of its multiply until it has been added to the sum.
template <int Rows, int Columns>
class partial_sum {
 public:
  __device__ __forceinline__ explicit partial_sum(multiply_tracker* tracker)
      : state_{{}, tracker, 0, true} {}

  template <tma::stages_type Stages, bool Clustered, class Pick>
  __device__ __forceinline__ void start(consumer_state<Stages, Clustered>& source, Pick& pick) {
    stage_ = source.acquire();
    const auto picked = pick_from(source, stage_, pick, std::make_index_sequence<Stages::tiles>{});
    if constexpr (requires { picked.scales; }) scales_ = picked.scales;
    state_.is_zero = true;
    start_picked(state_, picked.a, picked.b);
  }

  // `Pending` newer multiplies stay in flight.
  template <int Pending, tma::stages_type Stages, bool Clustered>
  __device__ __forceinline__ void add_to(wgmma::accumulator<Rows, Columns>& sum,
                                         consumer_state<Stages, Clustered>& source) {
    state_.tracker->template wait<Pending>();
    source.release(stage_);
    state_.fence_registers();
    auto& total = access::inside(sum);
#pragma unroll
    for (int slot = 0; slot < 2 * Rows / block_rows; ++slot) {
#pragma unroll
      for (int i = 0; i < Columns / 4; ++i)
        total.at(slot, i / 2, i % 2) +=
            state_.at(slot, i / 2, i % 2) * access::inside(scales_)[slot];
    }
    total.fence_registers();
  }

 private:
  accumulator_state<Rows, Columns> state_;
  wgmma::row_values<Rows> scales_{1};
  held_stage stage_;
};

}  // namespace cudasafe::inline CUDASAFE_ABI::detail

namespace cudasafe::inline CUDASAFE_ABI::wgmma {

/// Like `main_loop`, but each stage's product starts from zero, and is then added to `sum` in
/// `float` while the next is in flight. So only a single stage of an fp8 sum is limited to 14 bits.
/// `pick` returns a `product`, or for block scales a `scaled_product`.
///
/// It takes three times the registers of `sum`, which suits accumulators up to 64 by 128.
///
/// @pre As for `main_loop`.
///
/// ```cpp
/// wgmma::promoting_loop(sum, consumer, steps, [&](auto x, auto y, auto x_scales, float y_scale) {
///   // ...
///   return wgmma::scaled_product{x.template sub<64, block>(group.index()), wgmma::transposed(y),
///                                scales};
/// });
/// ```
template <int Rows, int Columns, tma::stages_type Stages, bool Clustered, class Pick>
__device__ __forceinline__ void promoting_loop(accumulator<Rows, Columns>& sum,
                                               tma::consumer<Stages, Clustered>& consumer,
                                               int steps, Pick&& pick) {
  static_assert(detail::require_two_stages<Stages>());
  auto& source = detail::access::inside(consumer);
  detail::multiply_tracker* const tracker = detail::access::inside(sum).tracker;
  if (steps <= 0) return;
  tracker->wait<0>();
  detail::access::inside(sum).begin_register_access();
  detail::partial_sum<Rows, Columns> even(tracker);
  detail::partial_sum<Rows, Columns> odd(tracker);
  even.start(source, pick);
#pragma unroll 1
  for (; steps > 2; steps -= 2) {
    odd.start(source, pick);
    even.template add_to<1>(sum, source);
    even.start(source, pick);
    odd.template add_to<1>(sum, source);
  }
  if (steps == 2) {
    odd.start(source, pick);
    even.template add_to<1>(sum, source);
    odd.template add_to<0>(sum, source);
  } else {
    even.template add_to<0>(sum, source);
  }
}

}  // namespace cudasafe::inline CUDASAFE_ABI::wgmma
