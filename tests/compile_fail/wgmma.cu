// Operands that the tensor cores cannot multiply.
#include <cudasafe/wgmma/accumulator.hpp>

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
