// The shapes into which the tuned GEMM and convolution can cut their work.
#pragma once

#include <cuda_bf16.h>

#include <algorithm>
#include <cudasafe/wgmma.hpp>

namespace matmul {

namespace cs = cudasafe;
namespace tma = cudasafe::tma;
namespace wgmma = cudasafe::wgmma;
using bf16 = __nv_bfloat16;

/// The tiles that the blocks of a cluster take. An operand that they have in common is loaded once,
/// by multicast.
struct cluster {
  int rows = 1;
  int columns = 1;
};

/// The shape of a block's output tile, its division among the consumer warpgroups, and the length
/// of a step along K.
template <int Rows, int Columns, int Consumers, cluster Cluster = cluster{}, int Depth = 64>
struct tiling {
  static constexpr int rows = Rows;
  static constexpr int columns = Columns;
  static constexpr int depth = Depth;
  static constexpr int consumers = Consumers;
  static constexpr int consumer_rows = Rows / Consumers;
  static constexpr int cluster_rows = Cluster.rows;
  static constexpr int cluster_columns = Cluster.columns;
  static constexpr int cluster_size = cluster_rows * cluster_columns;
  static constexpr bool is_swapped = false;
  static_assert(cluster_rows == 1 || cluster_columns == 1,
                "the scheduler's clusters have one axis, so they can share only one operand");

  using a_tile = tma::swizzled_tile<bf16, Rows, depth>;
  using b_tile = tma::swizzled_tile<bf16, Columns, depth>;
  using a_multicast = tma::multicast<cluster_columns>;
  using b_multicast = tma::multicast<cluster_rows>;

  // The epilogue stores the result in strips of up to 64 columns, which leaves most of shared
  // memory for the pipeline stages.
  static constexpr int strip = Columns % 64 == 0 ? 64 : Columns % 32 == 0 ? 32 : 16;
  static constexpr std::size_t strips_in_flight = Rows <= 128 ? 2 : 1;
  using c_tile = tma::swizzled_tile<bf16, consumer_rows, strip>;
  using c_map = tma::store_map<c_tile>;

  static constexpr std::size_t stage_count = std::min<std::size_t>(
      16, (std::size_t{225} * 1024 - Consumers * strips_in_flight * sizeof(c_tile)) /
              (sizeof(a_tile) + sizeof(b_tile)));
  struct storage {
    tma::stages<stage_count, a_tile, b_tile> operands;
    tma::store_stages<strips_in_flight, c_tile> results[Consumers];
  };
};

/// A tiling of the transposed product, for an A of up to `Rows` rows. A multiply has at least 64
/// rows but may have few columns, and TMA is slow to fill many rows with zeros.
template <int Rows, int Depth = 128>
struct swapped_tiling : tiling<64, Rows, 1, cluster{}, Depth> {
  static constexpr bool is_swapped = true;
};

/// The tilings to choose from. Each is one more kernel to compile.
template <class... Tilings>
struct tiling_list {};

}  // namespace matmul
