// The forward pass of attention, scheduled as in FlashAttention-3. Persistent blocks take tiles of
// queries. A warpgroup starts the next tile's scores and the last tile's output together, and
// computes the softmax of the former while the latter is in flight.
#pragma once

#include <stdexcept>

#include "online_softmax.hpp"

namespace attention {

/// Each of `Consumers` warpgroups has 64 queries, and a stage has `Keys` keys or values.
template <int D, int Keys, int Consumers, int Stages, bool Turns>
struct forward_tiling {
  static constexpr int dimensions = D;
  static constexpr int keys = Keys;
  static constexpr int consumers = Consumers;
  static constexpr int queries = 64 * Consumers;
  static constexpr int stages = Stages;
  static constexpr bool takes_turns = Turns;
  using q_tile = tma::swizzled_tile<bf16, queries, D>;
  using q_map = load_map<tma::swizzled_tile<bf16, 64, D>>;
  using k_tile = tma::swizzled_tile<bf16, Keys, D>;
  static constexpr int strip = Keys * D > 128 * 128 ? 32 : D;
  using out_tile = tma::swizzled_tile<bf16, 64, strip>;
};

/// A tile of one head's queries.
struct query_tile {
  int batch;
  int head;
  int first_group;  ///< in units of 64 queries, and negative if some warpgroups are idle
  int key_tiles;
};

/// Orders the tiles so that the blocks finish together. The heads go in sections whose keys and
/// values fit in L2. In the last section the tiles with the most keys go first, and the direction
/// alternates before it, so that no wave mixes long tiles with short ones.
template <int Consumers>
struct tile_order {
  int batches;
  int heads;
  int tiles;
  int section_heads;
  /// The first tile's warpgroups that have no queries. Under a causal mask it has the fewest keys,
  /// so they waste less there than in the last.
  int idle_groups;

  [[nodiscard]] __host__ __device__ cs::index64 size() const {
    return cs::index64{batches} * heads * tiles;
  }

  /// The number of the calling block's tile in a wave. Odd waves run backward, so that the block
  /// with the longest tile of one wave gets the shortest of the next.
  [[nodiscard]] __device__ static cs::index64 number_in(int wave) {
    return wave * cs::block_count() + (wave % 2 == 0 ? blockIdx.x : gridDim.x - 1 - blockIdx.x);
  }

  [[nodiscard]] __device__ query_tile operator[](int number) const {
    // NOLINTBEGIN(custom-cudasafe-wrapped-offset): none exceeds size(), which fits an int
    const int section = number / (section_heads * tiles);
    const int first = section * section_heads;
    const int width = min(section_heads, batches * heads - first);
    const int in_section = number - first * tiles;
    const bool rises = ((batches * heads - 1) / section_heads - section) % 2 != 0;
    const int tile = rises ? in_section / width : tiles - 1 - in_section / width;
    const int first_group = tile * Consumers - idle_groups;
    // NOLINTEND(custom-cudasafe-wrapped-offset)
    const int head = first + in_section % width;
    return {head / heads, head % heads, first_group, 0};
  }
};

template <class Tiling>
  requires(Tiling::keys > 0)
struct forward_storage {
  tma::stages<1, typename Tiling::q_tile, tma::plain<query_tile>> queries;
  tma::stages<Tiling::stages, typename Tiling::k_tile> keys;
  tma::stages<Tiling::stages, typename Tiling::k_tile> values;
  tma::store_stages<1, typename Tiling::out_tile> results[Tiling::consumers];
  wgmma::turn_state<Tiling::consumers> turns;
};

/// Hides the keys from `end` on and, if `causal`, those after each query. The positions count from
/// the tile's first key.
template <int Keys>
__device__ __forceinline__ void apply_mask(wgmma::accumulator<64, Keys>& scores, int end,
                                           int first_query, bool causal) {
  if (end >= Keys && (!causal || first_query >= Keys - 1)) return;
  scores.for_each([&](int row, int key, float& score) {
    if (key >= (causal ? min(first_query + row + 1, end) : end)) score = -INFINITY;
  });
}

template <class Tiling, int D = Tiling::dimensions, int Keys = Tiling::keys>
__global__ void __launch_bounds__(wgmma::specialized_threads<Tiling::consumers>, 1)
    forward_kernel(const __grid_constant__ typename Tiling::q_map q,
                   const __grid_constant__ load_map<typename Tiling::k_tile> k,
                   const __grid_constant__ load_map<typename Tiling::k_tile> v,
                   const __grid_constant__ store_map<typename Tiling::out_tile> out,
                   statistics log_sum_exp, tile_order<Tiling::consumers> order, mask masking,
                   cs::shared_ref<forward_storage<Tiling>> shared) {
  const tma::pipeline queries(shared->queries, 4 * Tiling::consumers);
  const tma::pipeline keys(shared->keys, 4 * Tiling::consumers);
  const tma::pipeline values(shared->values, 4 * Tiling::consumers);
  wgmma::turns turns(shared->turns);
  const int length = cs::narrow<int>(k.shape()[1]);
  const bool causal = masking == mask::causal;
  cs::wait_for_previous_kernel();
  cs::allow_next_kernel();

  // The keys go from last to first, and the values follow one step behind.
  const auto feed = [&](auto& to_queries, auto& to_keys, auto& to_values) {
    const int heads_in_group = order.heads / cs::narrow<int>(k.shape()[2]);
    for (int wave = 0; order.number_in(wave) < order.size(); ++wave) {
      query_tile work = order[cs::narrow<int>(order.number_in(wave))];
      const int seen = causal ? min(length, 64 * work.first_group + Tiling::queries) : length;
      work.key_tiles = (seen + Keys - 1) / Keys;
      const int head = work.head / heads_in_group;
      to_keys.load(tma::tile_at(k, {work.batch, work.key_tiles - 1, head, 0}));
      const auto queries_of = [&](int i) {
        return tma::tile_at(q, {work.batch, work.first_group + i, work.head, 0},
                            tma::cache::evict_first);
      };
      to_queries.load(tma::stacked<Tiling::consumers>(queries_of), work);
#pragma unroll 1
      for (int j = work.key_tiles - 1; j >= 0; --j) {
        if (j > 0) to_keys.load(tma::tile_at(k, {work.batch, j - 1, head, 0}));
        to_values.load(tma::tile_at(v, {work.batch, j, head, 0}));
      }
    }
  };

  const auto consume = [&](wgmma::warpgroup& group) {
    auto from_queries = queries.make_consumer();
    auto from_keys = keys.make_consumer();
    auto from_values = values.make_consumer();
    tma::store_pipeline results(shared->results[group.index()], group.team());
    for (int wave = 0; order.number_in(wave) < order.size(); ++wave) {
      auto q_stage = from_queries.wait();
      const auto own_queries = q_stage.template tile<0>().template sub<64, D>(group.index());
      const query_tile work = q_stage.template tile<1>();
      // NOLINTNEXTLINE(custom-cudasafe-wrapped-offset): a sequence has at most 2^30 positions
      const int first_query = 64 * (work.first_group + group.index());
      int first_key = (work.key_tiles - 1) * Keys;

      online_softmax<D> softmax;
      wgmma::accumulator<64, Keys> scores(group);
      scores.multiply(own_queries, wgmma::transposed(from_keys.wait().template get<0>()));
      apply_mask(scores, length - first_key, first_query - first_key, causal);
      softmax.weigh(scores);
      auto weights = scores.template to_operand<bf16>();

      wgmma::accumulator<64, D> output(group);
#pragma unroll 1
      for (first_key -= Keys; first_key >= 0; first_key -= Keys) {
        auto k_stage = from_keys.wait();
        const auto [v_tile] = from_values.wait();
        const auto start_both = [&] {
          scores.clear();
          scores.start(own_queries, wgmma::transposed(k_stage.tile()));
          output.start(weights, v_tile);
        };
        if constexpr (Tiling::takes_turns) {
          const wgmma::turn turn = turns.wait(group);
          start_both();
        } else {
          start_both();
        }
        group.wait<1>();
        k_stage.release();
        apply_mask(scores, Keys, first_query - first_key, causal);
        const auto rescale = softmax.weigh(scores);
        group.wait<0>();
        weights = scores.template to_operand<bf16>();
        softmax.scale(output, rescale);
      }
      q_stage.release();
      output.multiply(weights, from_values.wait().template get<0>());

      if (first_query < 0) continue;
      softmax.finish(output).for_each([&](int row, float sum) {
        if (threadIdx.x % 4 == 0 && first_query + row < log_sum_exp.extent(2))
          log_sum_exp(work.batch, work.head, first_query + row) = sum * std::numbers::ln2_v<float>;
      });
#pragma unroll
      for (int strip = 0; strip < D / Tiling::strip; ++strip) {
        results.store(tma::tile_at(out, {work.batch, first_query / 64, work.head, strip}),
                      [&](auto tile) { output.store(tile, strip); });
      }
    }
  };
  wgmma::specialize<Tiling::consumers>([&] { tma::produce(feed, queries, keys, values); }, consume);
}

/// Like `forward`, but uses the tiling that the caller chooses, and checks no shapes.
template <class Tiling>
  requires(Tiling::keys > 0)
void forward_with(cs::stream_ref stream, const_tensor q, const_tensor k, const_tensor v, tensor out,
                  mask masking, statistics log_sum_exp = {}) {
  if (q.empty()) return;
  // The kernel bounds its stores by the last extent alone.
  if (log_sum_exp.empty()) log_sum_exp = {};
  constexpr cs::index64 section_bytes = 24 << 20;
  const cs::index64 head_bytes = 2 * k.extent(1) * k.extent(3) * sizeof(bf16);
  const cs::index64 all_heads = q.extent(0) * q.extent(2);
  const cs::index64 most_heads =
      cs::max(section_bytes / head_bytes, 1) * (q.extent(2) / k.extent(2));
  const cs::index64 section_heads = cs::ceil_div(all_heads, cs::ceil_div(all_heads, most_heads));
  const cs::index64 groups = cs::ceil_div(q.extent(1), 64);
  const cs::index64 tiles = cs::ceil_div(groups, Tiling::consumers);
  const tile_order<Tiling::consumers> order{
      .batches = cs::narrow<int>(q.extent(0)),
      .heads = cs::narrow<int>(q.extent(2)),
      .tiles = cs::narrow<int>(tiles),
      .section_heads = masking == mask::causal ? cs::narrow<int>(section_heads) : 1,
      .idle_groups = cs::narrow<int>(tiles * Tiling::consumers - groups)};
  using k_map = load_map<typename Tiling::k_tile>;
  cs::launch(stream,
             cs::occupy(cs::threads{wgmma::specialized_threads<Tiling::consumers>},
                        cs::blocks{cs::narrow<int>(order.size())})
                 .with(cs::dependent),
             forward_kernel<Tiling>, typename Tiling::q_map(q), k_map(k), k_map(v),
             store_map<typename Tiling::out_tile>(out), log_sum_exp, order, masking,
             cs::shared<forward_storage<Tiling>>());
}

/// Computes softmax(Q K^T / sqrt(D)) V for each batch and head. `q` and `out` are (B, S, H, D),
/// with D of 64 or 128. `k` and `v` may have another length, and fewer heads, each of which serves
/// a group of consecutive query heads. `log_sum_exp`, if given, receives what `backward` needs.
inline void forward(cs::stream_ref stream, const_tensor q, const_tensor k, const_tensor v,
                    tensor out, mask masking, statistics log_sum_exp = {}) {
  check_shapes(q, k, v, out);
  if (!log_sum_exp.empty() &&
      log_sum_exp.shape() != cs::coords{q.extent(0), q.extent(2), q.extent(1)})
    throw std::invalid_argument("attention takes the log-sum-exp as (B, H, S)");
  const auto run = q.extent(3) == 64 ? forward_with<forward_tiling<64, 128, 3, 3, true>>
                                     : forward_with<forward_tiling<128, 128, 2, 2, false>>;
  run(stream, q, k, v, out, masking, log_sum_exp);
}

}  // namespace attention
