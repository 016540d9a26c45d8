// Attention for one new token of each sequence, over a paged cache of keys and values. A block
// takes the query heads that share one cached head, and a part of the sequence. If there are
// several parts, a second kernel merges them, as in Flash-Decoding.
#pragma once

#include <stdexcept>

#include "online_softmax.hpp"

namespace attention {

/// The keys and values of a batch of sequences.
struct paged_cache {
  /// Both are (pages, tokens in a page, H', D). A page has 16 or 64 tokens.
  const_tensor k;
  const_tensor v;
  /// For each sequence, the numbers of its pages in order.
  cs::device_mdspan<const int, cs::dims<2>, cs::pitched> pages;
  /// Each sequence's number of tokens, which must fit in its row of `pages`.
  cs::device_span<const int> lengths;
};

/// One vector for each head of each sequence, as (B, H, D).
using token = cs::device_mdspan<bf16, cs::dims<3>>;

/// The result of each part of each sequence, before they are merged.
struct partial_outputs {
  cs::device_mdspan<float, cs::dims<4>> values;       ///< (B, H, parts, D)
  cs::device_mdspan<float, cs::dims<3>> log_sum_exp;  ///< (B, H, parts)
};

template <int D, int Page>
struct decode_tiling {
  static constexpr int keys = 64 * 128 / D;
  static constexpr int threads = 128 + 32;
  using tile = tma::swizzled_tile<bf16, keys, D>;
  using q_tile = tma::swizzled_tile<bf16, 64, D>;
  using q_map = tma::tensor_map<tma::tiled, q_tile, 4>;
  using page_map = load_map<tma::swizzled_tile<bf16, Page, D>>;

  // Two blocks fit on a multiprocessor, so that one's start and end overlap the other's loads.
  struct storage {
    q_tile queries;
    tma::stages<3, tile, tile> steps;
    tma::barrier_state loaded;
  };
};

template <int D, int Page, class Tiling = decode_tiling<D, Page>>
__global__ void __launch_bounds__(Tiling::threads, 2)
    decode_kernel(const __grid_constant__ typename Tiling::q_map q,
                  const __grid_constant__ typename Tiling::page_map k,
                  const __grid_constant__ typename Tiling::page_map v, paged_cache cache, token out,
                  partial_outputs partial, cs::shared_ref<typename Tiling::storage> shared) {
  constexpr int keys = Tiling::keys;
  const auto [kv_head, part, batch] = static_cast<uint3>(blockIdx);
  const tma::pipeline pipeline(shared->steps, 4);
  cs::wait_for_previous_kernel();
  cs::allow_next_kernel();
  const int length = cache.lengths[cs::index64{batch}];
  const cs::index64 tiles = cs::ceil_div(cs::index64{length}, keys);
  const int first = cs::narrow<int>(tiles * part / gridDim.y);
  const int last = cs::narrow<int>(tiles * (part + 1) / gridDim.y);

  if (tma::warp_index() == 4) {
    return pipeline.produce([&](auto& producer) {
      for (int j = first; j < last; ++j) {
        const auto pages_of = [&](const typename Tiling::page_map& map) {
          return tma::stacked<keys / Page>([&](int i) {
            const int page = j * (keys / Page) + i;
            // There is no page -1, so it loads as zeros.
            const int number = page * Page < length ? cache.pages(batch, page) : -1;
            return tma::tile_at(map, {number, 0, kv_head, 0}, tma::cache::evict_first);
          });
        };
        producer.load(pages_of(k), pages_of(v));
      }
    });
  }

  wgmma::warpgroup group;
  tma::barrier barrier(shared->loaded, group.team());
  barrier.load(shared->queries, tma::tile_at(q, {batch, kv_head, 0, 0}));
  barrier.wait();
  const wgmma::register_operand<bf16, 64, D> queries(shared->queries);
  auto consumer = pipeline.make_consumer();
  online_softmax<D> softmax;
  wgmma::accumulator<64, D> output(group);
  for (int j = first; j < last; ++j) {
    const auto stage = consumer.wait();
    const auto values = stage.template tile<1>();
    wgmma::accumulator<64, keys> scores(group);
    scores.multiply(queries, wgmma::transposed(stage.template tile<0>()));
    if (const int left = length - j * keys; left < keys) {
      scores.for_each([&](int /*head*/, int key, float& score) {
        if (key >= left) score = -INFINITY;
      });
      // The rest of the last page may hold NaN, which a weight of zero would not remove.
      for (int i = left * (D / 8) + group.team().thread_rank(); i < keys * (D / 8); i += 128)
        values.template as<uint4>(i / (D / 8), i % (D / 8)) = {};
      group.team().sync();
    }
    softmax.scale(output, softmax.weigh(scores));
    output.multiply(scores.template to_operand<bf16>(), values);
  }

  const int heads = cs::narrow<int>(q.shape()[2]);
  const cs::index64 first_head = cs::index64{kv_head} * heads;
  output.for_each(
      [&](int head, int column, float value, float log_sum_exp) {
        if (head >= heads) return;
        if (gridDim.y == 1) {
          out(batch, first_head + head, column) = value;
          return;
        }
        partial.values(batch, first_head + head, part, column) = value;
        if (column == 0) partial.log_sum_exp(batch, first_head + head, part) = log_sum_exp;
      },
      softmax.finish(output));
}

// A block merges one head of one sequence, with a thread for each dimension.
static __global__ void merge_parts(partial_outputs partial, token out) {
  cs::allow_next_kernel();
  cs::wait_for_previous_kernel();
  const unsigned head = blockIdx.x;
  const unsigned batch = blockIdx.y;
  const int parts = cs::narrow<int>(partial.log_sum_exp.extent(2));
  float maximum = -1e30f;
  float total = 0;
  float sum = 0;
#pragma unroll 8
  for (int part = 0; part < parts; ++part) {
    const float log_sum_exp = partial.log_sum_exp(batch, head, part);
    const float value = partial.values(batch, head, part, threadIdx.x);
    const float new_maximum = fmaxf(maximum, log_sum_exp);
    const float rescale = wgmma::fast_exp2(maximum - new_maximum);
    const float weight = wgmma::fast_exp2(log_sum_exp - new_maximum);
    total = total * rescale + weight;
    sum = sum * rescale + weight * value;
    maximum = new_maximum;
  }
  out(batch, head, threadIdx.x) = total > 0 ? sum / total : 0;
}

/// Returns how many parts to cut each sequence into. Full waves of blocks run as fast as memory
/// does. The blocks that are left over run only as fast as their own steps, unless there are many
/// of them.
inline cs::index64 choose_parts(cs::index64 blocks, cs::index64 steps,
                                cs::index64 multiprocessors) {
  // These are times on an H100, in units of that of loading one step, which is 11 ns.
  constexpr int step = 75;
  constexpr int merge = 230;
  constexpr int merged_part = 25;
  const auto loss = [&](cs::index64 parts) {
    const cs::index64 left = blocks * parts % multiprocessors;
    return (left == 0 ? left : cs::max(step - left, 0)) * cs::ceil_div(steps, parts) +
           (parts > 1 ? merge + parts * merged_part + blocks * parts / 8 : cs::index64{0});
  };
  cs::index64 best = 1;
  for (cs::index64 parts = 2; parts <= cs::min(steps, 64); ++parts) {
    if (loss(parts) < loss(best)) best = parts;
  }
  return best;
}

template <int D, int Page>
void decode_with(cs::stream_ref stream, cs::device_mdspan<const bf16, cs::dims<3>> q,
                 const paged_cache& cache, token out, cs::index64 parts) {
  using tiling = decode_tiling<D, Page>;
  const cs::index64 batches = q.extent(0);
  const cs::index64 heads = q.extent(1);
  const cs::index64 kv_heads = cache.k.extent(2);
  if (parts == 0) {
    parts =
        choose_parts(batches * kv_heads, cs::ceil_div(cache.pages.extent(1) * Page, tiling::keys),
                     stream.device().multiprocessors());
  }
  const cs::index64 saved = parts > 1 ? parts : cs::index64{0};
  cs::device_mdarray<float, cs::dims<4>> values(stream, {batches, heads, saved, D});
  cs::device_mdarray<float, cs::dims<3>> sums(stream, {batches, heads, saved});
  const partial_outputs partial{values, sums};
  using page_map = tiling::page_map;
  cs::launch(stream,
             {cs::blocks{kv_heads, parts, batches}, cs::threads{tiling::threads}, cs::dependent},
             decode_kernel<D, Page>,
             typename tiling::q_map(cs::reshape(q, {batches, kv_heads, heads / kv_heads, D})),
             page_map(cache.k), page_map(cache.v), cache, out, partial,
             cs::shared<typename tiling::storage>());
  if (parts > 1)
    cs::launch(stream, {cs::blocks{heads, batches}, cs::threads{D}, cs::dependent}, merge_parts,
               partial, out);
}

/// Attends from each sequence's query in `q` (B, H, D) to its tokens in `cache`. D is 64 or 128,
/// and each cached head serves 1 to 64 consecutive query heads. An empty sequence gives zeros. Each
/// sequence is cut into `parts`, or by default into as many as fill the GPU.
inline void decode(cs::stream_ref stream, cs::device_mdspan<const bf16, cs::dims<3>> q,
                   const paged_cache& cache, token out, cs::index64 parts = 0) {
  const auto [count, page, kv_heads, dimensions] = cache.k.shape();
  if (cache.v.shape() != cache.k.shape() || out.shape() != q.shape() || q.extent(2) != dimensions ||
      (dimensions != 64 && dimensions != 128) || (page != 16 && page != 64) || kv_heads == 0 ||
      q.extent(1) % kv_heads != 0 || q.extent(1) > 64 * kv_heads ||
      cache.pages.extent(0) != q.extent(0) || cache.lengths.size() != q.extent(0) || parts < 0) {
    throw std::invalid_argument(
        "decode takes Q and the output as (B, H, D), K and V as (pages, 16 or 64, H', D), and B "
        "rows of pages and lengths, where D is 64 or 128, and H is 1 to 64 times H'");
  }
  const auto run = dimensions == 64 ? (page == 16 ? decode_with<64, 16> : decode_with<64, 64>)
                                    : (page == 16 ? decode_with<128, 16> : decode_with<128, 64>);
  run(stream, q, cache, out, parts);
}

}  // namespace attention
