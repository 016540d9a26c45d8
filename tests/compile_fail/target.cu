// Language standards and targets that lack what the library needs.
#ifdef MISTAKE_cpp17                 // expect: C++20 is required
#include <cudasafe/core/config.hpp>  // flags: -std=c++17
#else
#include <cudasafe/core/config.hpp>
#endif

#include <cudasafe/tma/map_ref.hpp>
#include <cudasafe/wgmma/accumulator.hpp>

namespace cs = cudasafe;
using map = cs::tma::tensor_map<cs::tma::tiled, cs::tma::swizzled_tile<float, 8, 32>>;

__global__ void kernel(const __grid_constant__ map in) {
  cs::wgmma::warpgroup group;
#ifdef MISTAKE_tma_on_ampere  // expect: TMA needs sm_90 or later
  cs::tma::prefetch(in);      // flags: -arch=sm_80
#else
#if __CUDA_ARCH__ >= 900
  cs::tma::prefetch(in);
#endif
#endif

#ifdef MISTAKE_wgmma_on_plain_sm90           // expect: wgmma needs sm_90a
  cs::wgmma::accumulator<64, 8> sum(group);  // flags: -arch=sm_90
#else
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
  cs::wgmma::accumulator<64, 8> sum(group);
  sum.for_each([](int /*row*/, int /*column*/, float& value) { value = 1; });
#endif
#endif

#ifdef MISTAKE_wgmma_with_arch_flag  // expect: -arch=sm_90a also builds for plain compute_90
  cs::wgmma::accumulator<64, 16> wide(group);  // flags: -arch=sm_90a
#else
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
  cs::wgmma::accumulator<64, 16> wide(group);
  wide.for_each([](int /*row*/, int /*column*/, float& value) { value = 1; });
#endif
#endif
}
