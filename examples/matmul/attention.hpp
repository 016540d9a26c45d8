// The forward pass of attention on (batch, sequence, head, dimension) tensors, written (B, S, H,
// D). Each block takes 128 queries of one head, loads the keys and values through a pipeline, and
// computes the softmax online, as FlashAttention does.
#pragma once

#include <cuda_bf16.h>

#include <cmath>
#include <cudasafe/wgmma.hpp>
#include <numbers>
#include <stdexcept>

namespace attention {

namespace cs = cudasafe;
namespace tma = cudasafe::tma;
namespace wgmma = cudasafe::wgmma;
using bf16 = __nv_bfloat16;

/// Selects the keys that a query attends to: all of them, or those up to its own position.
enum class mask : std::uint8_t { none, causal };

// The number of queries that a warpgroup takes, and the number of keys in a pipeline stage.
inline constexpr int rows = 64;
inline constexpr int consumers = 2;

template <int D>
using tile = tma::swizzled_tile<bf16, rows, D>;
template <int D>
using load_map = tma::tensor_map<tma::tiled, tile<D>, 4, tma::axes<1, 3>>;
template <int D>
using store_map = tma::store_map<tile<D>, 4, tma::axes<1, 3>>;

template <int D>
struct storage {
  tile<D> queries[consumers];
  tma::stages<4, tile<D>, tile<D>> keys_and_values;
  tma::barrier_state queries_loaded;
};

// One step of the online softmax. Replaces each score by exp2(score - row maximum), and updates
// each row's running maximum and sum. Returns the factor by which the caller must rescale the
// output that it has accumulated so far.
__device__ __forceinline__ wgmma::row_values<rows> online_softmax(
    wgmma::accumulator<rows, rows>& scores, wgmma::row_values<rows>& row_max,
    wgmma::row_values<rows>& row_sum) {
  auto rescale = scores.reduce_rows([](float a, float b) { return fmaxf(a, b); });
  rescale.for_each(
      [](int /*row*/, float& value, float& maximum) {
        const float new_maximum = fmaxf(maximum, value);
        value = exp2f(maximum - new_maximum);
        maximum = new_maximum;
      },
      row_max);
  scores.for_each(
      [](int /*row*/, int /*key*/, float& score, float maximum) { score = exp2f(score - maximum); },
      row_max);
  auto tile_sum = scores.reduce_rows([](float a, float b) { return a + b; });
  row_sum.for_each(
      [](int /*row*/, float& sum, float factor, float addend) { sum = sum * factor + addend; },
      rescale, tile_sum);
  return rescale;
}

template <int D>
__global__ void __launch_bounds__(wgmma::specialized_threads<consumers>, 1)
    kernel(const __grid_constant__ load_map<D> q, const __grid_constant__ load_map<D> k,
           const __grid_constant__ load_map<D> v, const __grid_constant__ store_map<D> out,
           float scale, mask masking, cs::shared_ref<storage<D>> shared) {
  const unsigned head = blockIdx.y;
  const unsigned batch = blockIdx.z;
  const cs::index64 first_tile = cs::block_index() * consumers;
  const cs::index64 key_tiles = masking == mask::causal
                                    ? cs::min(k.tile_counts()[1], first_tile + consumers)
                                    : k.tile_counts()[1];

  const tma::pipeline pipeline(shared->keys_and_values, 4 * consumers);
  {
    tma::barrier barrier(shared->queries_loaded);
    for (int i = 0; i < consumers; ++i)
      barrier.load(shared->queries[i], tma::tile_at(q, {batch, first_tile + i, head, 0}));
  }

  const auto produce = [&] {
    pipeline.produce([&](auto& producer) {
      for (int j = 0; j < key_tiles; ++j)
        producer.load(tma::tile_at(k, {batch, j, head, 0}), tma::tile_at(v, {batch, j, head, 0}));
    });
  };

  const auto consume = [&](wgmma::warpgroup& group) {
    auto consumer = pipeline.make_consumer();
    tile<D>& queries = shared->queries[group.index()];
    const cs::index64 query_tile = first_tile + group.index();
    wgmma::accumulator<rows, D> result(group);
    wgmma::row_values<rows> row_max(-INFINITY);
    wgmma::row_values<rows> row_sum(0);

    for (cs::index64 j = 0; j < key_tiles; ++j) {
      const auto stage = consumer.wait();
      wgmma::accumulator<rows, rows> scores(group);
      scores.multiply(queries, wgmma::transposed(stage.template tile<0>()));
      // Mask the keys past the end of the sequence and, if causal, those after the query.
      const int keys = cs::narrow<int>(cs::min(k.shape()[1] - j * rows, rows));
      const int diagonal =
          masking == mask::causal ? cs::narrow<int>(cs::min(query_tile - j, 1) * rows) : rows;
      scores.for_each([&](int row, int key, float& score) {
        score = key < keys && key <= row + diagonal ? score * scale : -INFINITY;
      });

      const auto rescale = online_softmax(scores, row_max, row_sum);
      result.for_each(
          [](int /*row*/, int /*column*/, float& value, float factor) { value *= factor; },
          rescale);
      result.multiply(scores.to_operand<bf16>(), stage.template tile<1>());
    }

    row_sum.for_each([](int /*row*/, float& sum) { sum = 1 / sum; });
    result.for_each(
        [](int /*row*/, int /*column*/, float& value, float inverse) { value *= inverse; },
        row_sum);
    // The output reuses the query tile, so every warp must have finished reading that.
    group.team().sync();
    result.store(queries);
    tma::store(queries, tma::tile_at(out, {batch, query_tile, head, 0}), group.team());
  };
  wgmma::specialize<consumers>(produce, consume);
}

using const_tensor = cs::device_mdspan<const bf16, cs::dims<4>, cs::pitched>;
using tensor = cs::device_mdspan<bf16, cs::dims<4>, cs::pitched>;

template <int D>
void launch_kernel(cs::stream_ref stream, const_tensor q, const_tensor k, const_tensor v,
                   tensor out, mask masking) {
  const cs::blocks grid{cs::ceil_div(q.extent(1), rows * consumers), q.extent(2), q.extent(0)};
  const float scale = std::numbers::log2e_v<float> / std::sqrt(float{D});  // for exp2
  cs::launch(stream, {grid, cs::threads{wgmma::specialized_threads<consumers>}}, kernel<D>,
             load_map<D>(q), load_map<D>(k), load_map<D>(v), store_map<D>(out), scale, masking,
             cs::shared<storage<D>>());
}

/// Computes softmax(Q K^T / sqrt(D)) V for each batch and head. All four tensors are (B, S, H, D),
/// and D is 64 or 128.
inline void forward(cs::stream_ref stream, const_tensor q, const_tensor k, const_tensor v,
                    tensor out, mask masking) {
  if (k.shape() != q.shape() || v.shape() != q.shape() || out.shape() != q.shape() ||
      (q.extent(3) != 64 && q.extent(3) != 128)) {
    throw std::invalid_argument(
        "attention takes four tensors of one shape (B, S, H, D), with D of 64 or 128");
  }
  (q.extent(3) == 64 ? launch_kernel<64> : launch_kernel<128>)(stream, q, k, v, out, masking);
}

}  // namespace attention
