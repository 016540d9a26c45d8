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

#ifdef MISTAKE_six_axes  // expect: a tile has 1 to 5 axes
static_assert(alignof(tile<float, 2, 2, 2, 2, 2, 4>) >= 8);
#else
static_assert(alignof(tile<float, 4, 2, 2, 2, 4>) >= 8);
#endif

#ifdef MISTAKE_empty_tile  // expect: a tile cannot be empty
static_assert(alignof(tile<float, 0, 4>) >= 8);
#else
static_assert(alignof(tile<float, 1, 4>) >= 8);
#endif

#ifdef MISTAKE_tiled_rank  // expect: a tiled map's rank is from its tile's rank to 5
static_assert(alignof(tma::tensor_map<tma::tiled, tile<float, 8, 8>, 6>) >= 8);
#else
static_assert(alignof(tma::tensor_map<tma::tiled, tile<float, 8, 8>, 5>) >= 8);
#endif

#ifdef MISTAKE_im2col_rank  // expect: an im2col map has rank 3 to 5
static_assert(alignof(tma::tensor_map<tma::im2col, tile<float, 8, 8>>) >= 8);
#else
static_assert(alignof(tma::tensor_map<tma::im2col, tile<float, 8, 8>, 4>) >= 8);
#endif

#ifdef MISTAKE_axes_out_of_order  // expect: names one tensor axis for each tile axis
static_assert(alignof(tma::tensor_map<tma::tiled, tile<int, 8, 8>, 3, tma::axes<2, 0>>) >= 8);
#else
static_assert(alignof(tma::tensor_map<tma::tiled, tile<int, 8, 8>, 3, tma::axes<0, 2>>) >= 8);
#endif

#ifdef MISTAKE_last_step  // expect: gives each tile axis a step from 1 to 8
static_assert(alignof(tma::tensor_map<tma::tiled, tile<int, 8, 8>, 2, tma::steps<1, 2>>) >= 8);
#else
static_assert(alignof(tma::tensor_map<tma::tiled, tile<int, 8, 8>, 2, tma::steps<2, 1>>) >= 8);
#endif

#ifdef MISTAKE_multicast_store  // expect: into 1 to 16 blocks, and cannot store
static_assert(alignof(tma::store_map<tile<int, 8, 8>, 2, tma::multicast<2>>) >= 8);
#else
static_assert(alignof(tma::tensor_map<tma::tiled, tile<int, 8, 8>, 2, tma::multicast<2>>) >= 8);
#endif

#ifdef MISTAKE_prime_height  // expect: first axis cannot be cut into equal boxes
static_assert(alignof(tma::tensor_map<tma::tiled, tile<float, 257, 4>>) >= 8);
#else
static_assert(alignof(tma::tensor_map<tma::tiled, tile<float, 272, 4>>) >= 8);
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

void tensors(cs::device_mdspan<int, cs::dims<3>> tensor,
             [[maybe_unused]] cs::device_mdspan<const int, cs::dims<3>> read_only) {
#ifdef MISTAKE_no_tensor  // expect: a tensor map needs a tensor
  const tma::store_map<tile<int, 4, 8>, 3> first;
#else
  const tma::store_map<tile<int, 4, 8>, 3> first(tensor);
#endif

#ifdef MISTAKE_tensor_rank  // expect: the tensor's rank is not the map's
  const tma::store_map<tile<int, 4, 8>> second(tensor);
#else
  const tma::store_map<tile<int, 4, 8>, 3> second(tensor);
#endif

#ifdef MISTAKE_const_tensor  // expect: a writable map needs a tensor that is not const
  const tma::store_map<tile<int, 4, 8>, 3> third(read_only);
#else
  const tma::store_map<tile<int, 4, 8>, 3> third(tensor);
#endif

#ifdef MISTAKE_no_window  // expect: an im2col map needs a window
  const tma::tensor_map<tma::im2col, tile<int, 4, 8>, 3> fourth(tensor);
#else
  const tma::tensor_map<tma::im2col, tile<int, 4, 8>, 3> fourth(tensor, {.filter = {3}});
#endif
}
