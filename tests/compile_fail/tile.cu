// Tiles and maps that TMA cannot serve.
#include <cudasafe/tma/tensor_map.hpp>

namespace cs = cudasafe;
namespace tma = cudasafe::tma;

template <class T, std::size_t... Sizes>
using tile = tma::tile<T, cs::extents<Sizes...>>;

#ifdef MISTAKE_too_large  // expect: larger than a block's 227 KiB
static_assert(alignof(tile<float, 256, 256>) >= 8);
#else
static_assert(alignof(tile<float, 128, 256>) >= 8);
#endif

#ifdef MISTAKE_odd_rows  // expect: a multiple of 16 bytes
static_assert(alignof(tile<float, 8, 3>) >= 8);
#else
static_assert(alignof(tile<float, 3, 8>) >= 8);
#endif

#ifdef MISTAKE_narrower_than_swizzle  // expect: a multiple of the swizzle span
static_assert(alignof(tma::tile<float, cs::extents<8, 8>, tma::swizzle::bytes128>) >= 8);
#else
static_assert(alignof(tma::swizzled_tile<float, 8, 8>) >= 8);
#endif

#ifdef MISTAKE_box_over_256  // expect: span at most 256 elements
static_assert(alignof(tma::tensor_map<tma::tiled, tile<float, 2, 300, 4>>) >= 8);
#else
static_assert(alignof(tma::tensor_map<tma::tiled, tile<float, 304, 2, 4>>) >= 8);
#endif

#ifdef MISTAKE_nan_integers  // expect: NaN fill needs floating-point
static_assert(alignof(tma::tensor_map<tma::tiled, tile<int, 8, 8>, 2, tma::nan_fill>) >= 8);
#else
static_assert(alignof(tma::tensor_map<tma::tiled, tile<float, 8, 8>, 2, tma::nan_fill>) >= 8);
#endif

#ifdef MISTAKE_tiled_option  // expect: are options of tiled maps
static_assert(alignof(tma::tensor_map<tma::im2col, tile<int, 8, 8>, 3, tma::steps<2, 1>>) >= 8);
#else
static_assert(alignof(tma::tensor_map<tma::tiled, tile<int, 8, 8>, 3, tma::steps<2, 1>>) >= 8);
#endif

void build(cs::device_mdspan<float, cs::dims<3>> tensor) {
#ifdef MISTAKE_im2col_option  // expect: a window belongs to an im2col map
  const tma::tensor_map<tma::tiled, tile<float, 8, 8>, 3> first(tensor,
                                                                tma::window<1>{.filter = {3}});
#else
  const tma::tensor_map<tma::im2col, tile<float, 8, 8>, 3> first(tensor,
                                                                 tma::window<1>{.filter = {3}});
#endif

#ifdef MISTAKE_element  // expect: element type is not the tile's
  const tma::store_map<tile<int, 8, 8>, 3> second(tensor);
#else
  const tma::store_map<tile<float, 8, 8>, 3> second(tensor);
#endif
}
