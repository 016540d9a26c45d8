#pragma once

#include <cudasafe/tma/consumer.hpp>
#include <cudasafe/wgmma/accumulator.hpp>

namespace cudasafe::inline CUDASAFE_ABI::wgmma {

/// The two operands that one stage contributes. Both lie in shared memory.
template <detail::operand A, detail::operand B>
struct product {
  A a;
  B b;
};

template <detail::operand A, detail::operand B>
product(A, B) -> product<A, B>;

}  // namespace cudasafe::inline CUDASAFE_ABI::wgmma

namespace cudasafe::inline CUDASAFE_ABI::detail {

template <class Consumer, class Pick, std::size_t... Position>
__device__ __forceinline__ auto pick_from(Consumer& source, std::uint32_t stage, Pick& pick,
                                          std::index_sequence<Position...> /*tiles*/) {
  return pick(source.template view<Position>(stage)...);
}

}  // namespace cudasafe::inline CUDASAFE_ABI::detail

namespace cudasafe::inline CUDASAFE_ABI::wgmma {

/// Adds the products of the next `steps` stages to `sum`. `pick(views of a stage's tiles...)`
/// returns the `product`. One multiply stays in flight while the next starts, each stage is
/// released as soon as it has been read, and nothing is in flight on return.
///
/// `pick` may read and write its stage, and tiles that threads wrote need only the usual `sync`.
/// The previous multiply still runs during `pick`: before overwriting one of its operands, call the
/// warpgroup's `wait`, then `sync`.
///
/// Like `accumulator::start`, it keeps only 14 significant bits of an fp8 sum. For `float` sums,
/// call `accumulator::multiply` on each stage instead.
template <int Rows, int Columns, tma::stages_type Stages, bool Clustered, class Pick>
__device__ __forceinline__ void main_loop(accumulator<Rows, Columns>& sum,
                                          tma::consumer<Stages, Clustered>& consumer, int steps,
                                          Pick&& pick) {
  static_assert(Stages::count >= 2,
                "cudasafe: keeping a multiply in flight takes at least two stages");
  auto& source = detail::access::inside(consumer);
  auto& target = detail::access::inside(sum);
  const auto start_next = [&] {
    const std::uint32_t stage = source.acquire();
    const auto [a, b] =
        detail::pick_from(source, stage, pick, std::make_index_sequence<Stages::tiles>{});
    static_assert(!decltype(detail::as_operand<true>(a))::in_registers,
                  "cudasafe: the main loop multiplies from shared memory; use start and wait for a "
                  "register operand");
    // One proxy fence does two jobs. It orders ordinary writes to the operands before the multiply,
    // and `pick`'s accesses to the stage before the load that follows its release.
    detail::fence_shared_for_async();
    __syncwarp();
    detail::start_product(target, detail::as_operand<true>(a), detail::as_operand<false>(b));
    return stage;
  };
  if (steps <= 0) return;
  std::uint32_t reading = start_next();
#pragma unroll 1
  for (int step = 1; step < steps; ++step) {
    const std::uint32_t next = start_next();
    target.log->template wait<1>();
    source.release(reading);
    reading = next;
  }
  target.log->template wait<0>();
  source.release(reading);
}

}  // namespace cudasafe::inline CUDASAFE_ABI::wgmma
