// The mainloop of a pipelined GEMM, which multiplies a pipeline's stages as they arrive.
#pragma once

#include <cudasafe/tma/consumer.hpp>
#include <cudasafe/wgmma/accumulator.hpp>

namespace cudasafe::inline CUDASAFE_ABI::wgmma {

/// The two operands of one step of `main_loop`. Both must be in shared memory.
template <detail::operand A, detail::operand B>
struct product {
  A a;  ///< The (M, K) operand.
  B b;  ///< The (K, N) operand.
};

template <detail::operand A, detail::operand B>
product(A, B) -> product<A, B>;

}  // namespace cudasafe::inline CUDASAFE_ABI::wgmma

namespace cudasafe::inline CUDASAFE_ABI::detail {

template <class Consumer, class Pick, std::size_t... Position>
__device__ __forceinline__ auto pick_from(Consumer& source, held_stage stage, Pick& pick,
                                          std::index_sequence<Position...> /*tiles*/) {
  return pick(source.template entry<Position>(stage)...);
}

template <tma::stages_type Stages>
__host__ __device__ consteval bool require_two_stages() {
  static_assert(Stages::count >= 2,
                "cudasafe: keeping a multiply in flight takes at least two stages");
  return true;
}

// Starts multiplying what `pick` has returned.
template <int Rows, int Columns, operand A, operand B>
__device__ __forceinline__ void start_picked(accumulator_state<Rows, Columns>& target, const A& a,
                                             const B& b) {
  static_assert(!decltype(as_operand<true>(a))::in_registers,
                "cudasafe: the main loop multiplies from shared memory; use start and wait for a "
                "register operand");
  // This proxy fence orders ordinary writes to the operands before the multiply. It also orders
  // `pick`'s accesses to the stage before the TMA load that refills it.
  fence_async_proxy();
  __syncwarp();
  start_product(target, as_operand<true>(a), as_operand<false>(b));
}

}  // namespace cudasafe::inline CUDASAFE_ABI::detail

namespace cudasafe::inline CUDASAFE_ABI::wgmma {

/// Adds the products of the pipeline's next `steps` stages to `sum`. For each stage, it calls
/// `pick` with a view of each of the stage's tiles, and `pick` returns the `product` to multiply.
/// One multiply stays in flight while the next starts, and each stage is released as soon as its
/// multiply has completed. If `steps` is positive, no multiply is in flight on return.
///
/// `pick` may read and write its stage. After threads write an operand, they need only synchronize,
/// because the loop issues the proxy fence. The previous step's multiply is still running during
/// `pick`, so before overwriting one of its operands, call `warpgroup::wait` and then synchronize.
///
/// Like `accumulator::start`, it keeps only 14 significant bits of an fp8 sum. For more, use
/// `promoting_loop`.
///
/// @pre All 128 threads of the warpgroup call it, and the producer loads `steps` more stages.
/// @pre The pipeline has at least two stages, or the call does not compile.
///
/// ```cpp
/// wgmma::main_loop(sum, consumer, steps, [&](auto x, auto y) {
///   return wgmma::product{x.template sub<64, 64>(group.index()), wgmma::transposed(y)};
/// });
/// ```
template <int Rows, int Columns, tma::stages_type Stages, bool Clustered, class Pick>
__device__ __forceinline__ void main_loop(accumulator<Rows, Columns>& sum,
                                          tma::consumer<Stages, Clustered>& consumer, int steps,
                                          Pick&& pick) {
  static_assert(detail::require_two_stages<Stages>());
  auto& source = detail::access::inside(consumer);
  auto& target = detail::access::inside(sum);
  const auto start_next = [&] {
    const detail::held_stage stage = source.acquire();
    const auto picked =
        detail::pick_from(source, stage, pick, std::make_index_sequence<Stages::tiles>{});
    static_assert(!requires { picked.scales; }, "cudasafe: a scaled_product needs promoting_loop");
    const auto [a, b] = picked;
    detail::start_picked(target, a, b);
    return stage;
  };
  if (steps <= 0) return;
  detail::held_stage reading = start_next();
#pragma unroll 1
  for (int step = 1; step < steps; ++step) {
    const detail::held_stage next = start_next();
    target.tracker->template wait<1>();
    source.release(reading);
    reading = next;
  }
  target.tracker->template wait<0>();
  source.release(reading);
}

}  // namespace cudasafe::inline CUDASAFE_ABI::wgmma
