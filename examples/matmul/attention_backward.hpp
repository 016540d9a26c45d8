// The backward pass of attention. A block owns 128 keys of one head, and goes through the queries
// that see them. The gradients of its keys and values stay in registers, and those of the queries
// are added to an fp32 sum by TMA, in no fixed order.
#pragma once

#include <stdexcept>

#include "attention_tensors.hpp"

namespace attention {

/// The scores of a step are (keys, queries), and each warpgroup has 64 of the keys.
template <int D>
struct backward_tiling {
  static constexpr int keys = 128;
  static constexpr int queries = 8192 / D;
  using k_tile = tma::swizzled_tile<bf16, keys, D>;
  using q_tile = tma::swizzled_tile<bf16, queries, D>;
  using row_tile = tma::tile<float, cs::extents<queries>>;
  using row_map = tma::tensor_map<tma::tiled, row_tile, 3>;
  using dq_tile = tma::swizzled_tile<float, 64, 64>;
  using result_map = store_map<tma::swizzled_tile<bf16, 64, D>>;

  struct storage {
    k_tile k;
    k_tile v;
    // Q, the output's gradient, and each query's log-sum-exp and delta.
    tma::stages<2, q_tile, q_tile, row_tile, row_tile> steps;
    // One warpgroup may write a step's scores while the other still multiplies the last one's.
    tma::swizzled_tile<bf16, keys, queries> d_scores[2];
    tma::store_stages<1, dq_tile> dq[2];
    tma::barrier_state loaded;
  };

  struct maps {
    load_map<q_tile> q;
    load_map<k_tile> k;
    load_map<k_tile> v;
    load_map<q_tile> d_out;
    row_map log_sum_exp;
    row_map delta;
    store_map<dq_tile> dq;
    result_map dk;
    result_map dv;
  };
};

template <int D, class Tiling = backward_tiling<D>>
__global__ void __launch_bounds__(wgmma::specialized_threads<2>, 1)
    backward_kernel(const __grid_constant__ typename Tiling::maps maps, mask masking,
                    cs::shared_ref<typename Tiling::storage> shared) {
  constexpr int queries = Tiling::queries;
  const auto [key_tile, kv_head, batch] = static_cast<uint3>(blockIdx);
  const int first_key = cs::narrow<int>(cs::index64{key_tile} * Tiling::keys);
  const int length = cs::narrow<int>(maps.k.shape()[1]);
  const int heads = cs::narrow<int>(maps.q.shape()[2]) / cs::narrow<int>(maps.k.shape()[2]);
  const int first_head = cs::narrow<int>(cs::index64{kv_head} * heads);
  const bool causal = masking == mask::causal;
  const int first_tile = causal ? first_key / queries : 0;
  const int tiles = cs::narrow<int>(maps.q.tile_counts()[1]);

  const tma::pipeline pipeline(shared->steps, 8);
  cs::wait_for_previous_kernel();
  cs::allow_next_kernel();

  const auto produce = [&] {
    pipeline.produce([&](auto& producer) {
      for (int head = first_head; head < first_head + heads; ++head) {
#pragma unroll 1
        for (int i = first_tile; i < tiles; ++i) {
          producer.load(tma::tile_at(maps.q, {batch, i, head, 0}),
                        tma::tile_at(maps.d_out, {batch, i, head, 0}),
                        tma::tile_at(maps.log_sum_exp, {batch, head, i}),
                        tma::tile_at(maps.delta, {batch, head, i}));
        }
      }
    });
  };

  const auto consume = [&](wgmma::warpgroup& group) {
    const int me = group.index();
    const tma::team both = tma::team::warps(0, 8, /*barrier=*/8);
    {
      tma::barrier barrier(shared->loaded, both);
      barrier.load(shared->k, tma::tile_at(maps.k, {batch, key_tile, kv_head, 0}));
      barrier.load(shared->v, tma::tile_at(maps.v, {batch, key_tile, kv_head, 0}));
    }
    const auto own_keys = shared->k.template sub<64, D>(me);
    const auto own_values = shared->v.template sub<64, D>(me);
    const int own_first_key = first_key + 64 * me;
    // Each warpgroup computes 64 by 64 of a step's dQ.
    const int dq_row = D == 64 ? me : 0;
    const int dq_column = D == 64 ? 0 : me;

    auto consumer = pipeline.make_consumer();
    tma::store_pipeline dq_out(shared->dq[me], group.team());
    wgmma::accumulator<64, D> dk(group);
    wgmma::accumulator<64, D> dv(group);
    int slot = 0;
    for (int head = first_head; head < first_head + heads; ++head) {
#pragma unroll 1
      for (int i = first_tile; i < tiles; ++i, slot ^= 1) {
        const auto stage = consumer.wait();
        const auto q = stage.template tile<0>();
        const auto d_out = stage.template tile<1>();
        wgmma::accumulator<64, queries> weights(group);
        wgmma::accumulator<64, queries> d_scores(group);
        weights.start(own_keys, wgmma::transposed(q));
        d_scores.start(own_values, wgmma::transposed(d_out));

        group.wait<1>();
        weights.for_each(
            [&, sums = stage.template tile<2>()](int /*key*/, int query, float& score) {
              score = wgmma::fast_exp2(score * score_scale<D> - sums(query));
            });
        const int ahead = causal ? own_first_key - i * queries : -64;
        if (ahead > -63 || length - own_first_key < 64) {
          weights.for_each([&](int key, int query, float& weight) {
            if (key + ahead > query || key >= length - own_first_key) weight = 0;
          });
        }
        group.wait<0>();
        d_scores.for_each([&, delta = stage.template tile<3>()](
                              int /*key*/, int query, float& value,
                              float weight) { value = weight * (value - delta(query)); },
                          weights);

        const auto weights_operand = weights.template to_operand<bf16>();
        const auto d_scores_operand = d_scores.template to_operand<bf16>();
        auto& all_d_scores = shared->d_scores[slot];
        d_scores.store(all_d_scores.template sub<64, queries>(me));
        dv.start(weights_operand, d_out);
        both.sync();
        wgmma::accumulator<64, 64> dq(group);
        dq.start(wgmma::transposed(all_d_scores.template sub<Tiling::keys, 64>(0, dq_row)),
                 shared->k.template sub<Tiling::keys, 64>(0, dq_column));
        dk.start(d_scores_operand, q);
        group.wait<1>();
        dq_out.template reduce<tma::reduction::add>(
            tma::tile_at(maps.dq,
                         {batch, cs::index64{i} * (queries / 64) + dq_row, head, dq_column}),
            [&](auto tile) { dq.store(tile); });
        group.wait<0>();
      }
    }

    dk.for_each([](int /*key*/, int /*column*/, float& value) {
      value *= score_scale<D> * std::numbers::ln2_v<float>;
    });
    // The results reuse the tiles of keys and values, which the other warpgroup also reads.
    both.sync();
    dk.store(own_keys);
    dv.store(own_values);
    const cs::coords at{batch, own_first_key / 64, kv_head, 0};
    tma::store(own_keys, tma::tile_at(maps.dk, at), group.team());
    tma::store(own_values, tma::tile_at(maps.dv, at), group.team());
  };
  wgmma::specialize<2, 24>(produce, consume);
}

/// Eight adjacent elements, which are read and written together.
template <cs::element T>
struct alignas(16) octet {
  T values[8];
};
template <cs::element T>
using octets = cs::device_mdspan<T, cs::dims<4>, cs::pitched>;

// Computes each query's delta, which is the dot product of its output and that output's gradient.
// Also converts its log-sum-exp to base 2, and clears its dQ.
template <int D>
__global__ void prepare_backward(cs::index_space<4> space, octets<const octet<bf16>> out,
                                 octets<const octet<bf16>> d_out,
                                 cs::device_mdspan<const float, cs::dims<3>, cs::pitched> natural,
                                 statistics log_sum_exp, statistics delta,
                                 octets<octet<float>> dq) {
  cs::wait_for_previous_kernel();
  cs::allow_next_kernel();
  const bool inside = cs::thread_index() < space.size();
  const cs::coords<4> at = space[inside ? cs::thread_index() : cs::index64{0}];
  const octet<bf16> x = out(at);
  const octet<bf16> y = d_out(at);
  float sum = 0;
  for (int i = 0; i < 8; ++i) sum += __bfloat162float(x.values[i]) * __bfloat162float(y.values[i]);
  for (int lanes = 1; lanes < D / 8; lanes *= 2) sum += __shfl_xor_sync(~0U, sum, lanes);
  if (!inside) return;
  dq(at) = {};
  const auto [batch, query, head, part] = at;
  if (part != 0) return;
  delta(batch, head, query) = sum;
  log_sum_exp(batch, head, query) = natural(batch, head, query) * std::numbers::log2e_v<float>;
}

template <int D>
__global__ void finish_backward(cs::index_space<4> space, octets<const octet<float>> sums,
                                octets<octet<bf16>> dq) {
  cs::wait_for_previous_kernel();
  cs::allow_next_kernel();
  for (const cs::coords<4> at : cs::grid_stride(space)) {
    const octet<float> sum = sums(at);
    octet<bf16> rounded;
    for (int i = 0; i < 8; ++i)
      rounded.values[i] =
          __float2bfloat16(sum.values[i] * (score_scale<D> * std::numbers::ln2_v<float>));
    dq(at) = rounded;
  }
}

/// What `forward` took and gave.
struct saved_forward {
  const_tensor q;
  const_tensor k;
  const_tensor v;
  const_tensor out;
  cs::device_mdspan<const float, cs::dims<3>, cs::pitched> log_sum_exp;
  mask masking;
};

template <int D>
void backward_with(cs::stream_ref stream, const saved_forward& saved, const_tensor d_out, tensor dq,
                   tensor dk, tensor dv) {
  using tiling = backward_tiling<D>;
  cs::device_mdarray<float, cs::dims<3>, cs::pitched> sums(stream, saved.log_sum_exp.shape());
  cs::device_mdarray<float, cs::dims<3>, cs::pitched> delta(stream, sums.shape());
  cs::device_mdarray<float, cs::dims<4>, cs::pitched> dq_sums(stream, dq.shape());
  const auto dq_octets = dq.as<octet<bf16>>();
  const auto sum_octets = dq_sums.view().as<octet<float>>();
  const cs::config each_octet = cs::cover(dq_octets.size()).with(cs::dependent);

  cs::launch(stream, each_octet, prepare_backward<D>, dq_octets.shape(),
             saved.out.as<octet<bf16>>(), d_out.as<octet<bf16>>(), saved.log_sum_exp, sums, delta,
             sum_octets);
  using q_map = load_map<typename tiling::q_tile>;
  using k_map = load_map<typename tiling::k_tile>;
  using row_map = tiling::row_map;
  using result_map = tiling::result_map;
  const typename tiling::maps maps{q_map(saved.q),
                                   k_map(saved.k),
                                   k_map(saved.v),
                                   q_map(d_out),
                                   row_map(sums),
                                   row_map(delta),
                                   store_map<typename tiling::dq_tile>(dq_sums),
                                   result_map(dk),
                                   result_map(dv)};
  const cs::blocks grid{maps.k.tile_counts()[1], dk.extent(2), dk.extent(0)};
  cs::launch(stream, {grid, cs::threads{wgmma::specialized_threads<2>}, cs::dependent},
             backward_kernel<D>, maps, saved.masking, cs::shared<typename tiling::storage>());
  cs::launch(stream, each_octet, finish_backward<D>, dq_octets.shape(), sum_octets, dq_octets);
}

/// Computes the gradients of Q, K and V from `d_out`, the gradient of the output. Each has the
/// shape of its tensor. The last bits of `dq` can differ from run to run.
inline void backward(cs::stream_ref stream, const saved_forward& saved, const_tensor d_out,
                     tensor dq, tensor dk, tensor dv) {
  check_shapes(saved.q, saved.k, saved.v, saved.out);
  const auto [batches, length, heads, dimensions] = saved.q.shape();
  if (d_out.shape() != saved.q.shape() || dq.shape() != saved.q.shape() ||
      dk.shape() != saved.k.shape() || dv.shape() != saved.k.shape() ||
      saved.log_sum_exp.shape() != cs::coords{batches, heads, length}) {
    throw std::invalid_argument(
        "each gradient has the shape of its tensor, and the log-sum-exp is (B, H, S)");
  }
  (dimensions == 64 ? backward_with<64> : backward_with<128>)(stream, saved, d_out, dq, dk, dv);
}

}  // namespace attention
