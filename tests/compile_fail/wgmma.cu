// Operands that the tensor cores cannot multiply.
#include <cudasafe/tma/pipeline.hpp>
#include <cudasafe/wgmma/accumulator.hpp>
#include <cudasafe/wgmma/promoting_loop.hpp>
#include <cudasafe/wgmma/turns.hpp>

namespace cs = cudasafe;
namespace tma = cudasafe::tma;
namespace wgmma = cudasafe::wgmma;

struct tiles {
  tma::swizzled_tile<__half, 64, 192> a;
  tma::swizzled_tile<__half, 32, 192> b;
  tma::swizzled_tile<__nv_bfloat16, 32, 192> other_type;
  tma::tile<__half, cs::extents<64, 192>> unswizzled;
  tma::swizzled_tile<float, 64, 32> wide_a;
  tma::swizzled_tile<float, 32, 32> wide_b;
};

__global__ void mistakes(cs::shared_ref<tiles> t) {
  wgmma::warpgroup group;
#ifdef MISTAKE_illegal_n  // expect: a multiple of 8 columns up to 256
  static_assert(alignof(wgmma::accumulator<64, 36>) >= 8);
#else
  static_assert(alignof(wgmma::accumulator<64, 40>) >= 8);
#endif

  wgmma::accumulator<64, 32> sum(group);
#ifdef MISTAKE_shapes  // expect: takes A as (M, K) and B as (K, N)
  sum.multiply(t->a, t->b);
#else
  sum.multiply(t->a, wgmma::transposed(t->b));
#endif

#ifdef MISTAKE_types  // expect: both operands must be
  sum.multiply(t->a, wgmma::transposed(t->other_type));
#else
  sum.start(t->a, wgmma::transposed(t->b));
  group.wait();
#endif

#ifdef MISTAKE_major_order  // expect: must have K along their rows
  sum.multiply(t->wide_a, t->wide_b);
#else
  sum.multiply(t->wide_a, wgmma::transposed(t->wide_b));
#endif

#ifdef MISTAKE_no_swizzle  // expect: read only swizzled tiles
  sum.multiply(t->unswizzled, wgmma::transposed(t->b));
#else
  sum.multiply(wgmma::register_operand<__half, 64, 192>(t->unswizzled), wgmma::transposed(t->b));
#endif

#ifdef MISTAKE_across_panels  // expect: the slice can cross a swizzle panel
  sum.multiply(t->a.view().sub<64, 96>(0, 1), t->b.view().sub<32, 32>(0, 1));
#else
  sum.multiply(t->a.view().sub<64, 32>(0, 1), t->b.view().sub<32, 32>(0, 1));
#endif
}

struct small_tiles {
  tma::swizzled_tile<__half, 64, 16> a;
  tma::swizzled_tile<__half, 16, 16> b;
  tma::tile<__half, cs::extents<64, 16, 16>, tma::swizzle::bytes32> cube;
};

__global__ void shapes(cs::shared_ref<small_tiles> t) {
  wgmma::warpgroup group;
  wgmma::accumulator<64, 16> sum(group);
#ifdef MISTAKE_three_axes  // expect: an operand is a two-dimensional tile
  sum.multiply(t->cube, t->b);
#else
  sum.multiply(t->a, t->b);
#endif

#ifdef MISTAKE_short_k  // expect: K must be a multiple of 32 bytes
  sum.multiply(t->a.view().sub<64, 8>(0), t->b.view().sub<8, 16>(0));
#else
  sum.multiply(t->a.view().sub<64, 16>(0), t->b.view().sub<16, 16>(0));
#endif

#ifdef MISTAKE_register_rows  // expect: a register operand has a multiple of 64 rows
  static_assert(alignof(wgmma::register_operand<__half, 96, 16>) >= 4);
#else
  static_assert(alignof(wgmma::register_operand<__half, 128, 16>) >= 4);
#endif

#ifdef MISTAKE_register_tile  // expect: element type or shape is not the operand's
  const wgmma::register_operand<__half, 64, 16> held(t->b);
#else
  const wgmma::register_operand<__half, 64, 16> held(t->a);
#endif

#ifdef MISTAKE_b_in_registers  // expect: only A can be in registers
  sum.multiply(t->a, held);
#else
  sum.multiply(held, t->b);
#endif

#ifdef MISTAKE_store_height  // expect: a floating-point tile of its height
  sum.store(t->b);
#else
  sum.store(t->a);
#endif
}

template <std::size_t Count>
using stages =
    tma::stages<Count, tma::swizzled_tile<__half, 64, 16>, tma::swizzled_tile<__half, 16, 16>>;

__global__ void pipelined([[maybe_unused]] cs::shared_ref<stages<1>> one,
                          cs::shared_ref<stages<2>> two) {
  wgmma::warpgroup group;
  wgmma::accumulator<64, 16> sum(group);
  auto consumer = tma::pipeline(*two, 4).make_consumer();
  const auto pick = [](auto a, auto b) { return wgmma::product{a, b}; };
#ifdef MISTAKE_one_stage  // expect: takes at least two stages
  auto lone = tma::pipeline(*one, 4).make_consumer();
  wgmma::main_loop(sum, lone, 1, pick);
#else
  wgmma::main_loop(sum, consumer, 1, pick);
#endif

  const auto scale = [](auto a, auto b) {
    return wgmma::scaled_product{a, b, wgmma::row_values<64>(2)};
  };
#ifdef MISTAKE_scaled_main_loop  // expect: a scaled_product needs promoting_loop
  wgmma::main_loop(sum, consumer, 1, scale);
#else
  wgmma::promoting_loop(sum, consumer, 1, scale);
#endif

#ifdef MISTAKE_main_loop_from_registers  // expect: the main loop multiplies from shared memory
  wgmma::main_loop(sum, consumer, 1, [](auto a, auto b) {
    return wgmma::product{wgmma::register_operand<__half, 64, 16>(a), b};
  });
#else
  const auto stage = consumer.wait();
  sum.start(wgmma::register_operand<__half, 64, 16>(stage.tile<0>()), stage.tile<1>());
  group.wait();
#endif
}

__global__ void __launch_bounds__(256, 1) specialized() {
#ifdef MISTAKE_five_consumers  // expect: a block has 1 to 4 consumer warpgroups
  wgmma::specialize<5>([] {}, [](wgmma::warpgroup& /*group*/) {});
#else
  wgmma::specialize<1>([] {}, [](wgmma::warpgroup& /*group*/) {});
#endif
}

__global__ void __launch_bounds__(384, 1) moved_registers() {
#ifdef MISTAKE_producer_registers  // expect: the producer keeps a multiple of 8 registers
  wgmma::specialize<2, 20>([] {}, [](wgmma::warpgroup& /*group*/) {});
#else
  wgmma::specialize<2, 24>([] {}, [](wgmma::warpgroup& /*group*/) {});
#endif
}

#ifdef MISTAKE_nine_turns  // expect: 1 to 8 warpgroups can take turns
static_assert(alignof(wgmma::turn_state<9>) == 8);
#else
static_assert(alignof(wgmma::turn_state<8>) == 8);
#endif
