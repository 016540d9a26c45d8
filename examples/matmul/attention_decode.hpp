// Attention for one new token of each sequence, over a paged cache of keys and values. As in
// stream-K, the sequences lie end to end, and are cut into equal shares. A block takes one share,
// for the query heads of one cached head. A second kernel merges the sequences that were cut.
#pragma once

#include <cudasafe/kernel.hpp>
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
using const_token = cs::device_mdspan<const bf16, cs::dims<3>>;

/// A sequence that ends in a share, but began in an earlier one.
struct cut_sequence {
  int batch = -1;  ///< -1 if the share has none
  int first_share = 0;
};

/// The results of the parts of sequences, before they are merged. A share has at most two: one
/// that continues a sequence, and then one that begins a sequence.
struct partial_outputs {
  cs::device_mdspan<float, cs::dims<4>> values;       ///< (shares, 2, H, D)
  cs::device_mdspan<float, cs::dims<3>> log_sum_exp;  ///< (shares, 2, H)
  cs::device_span<cut_sequence> cuts;                 ///< for each share
};

/// The steps of one sequence that lie in a share.
struct sequence_part {
  int batch;
  int length;
  int first;
  int last;
  bool is_last;
};

/// The calling block's share of the steps, each of which has `Keys` keys. Every warp finds it anew,
/// since the lengths are on the device. With as many shares as sequences, each is one sequence.
template <int Keys>
class share {
 public:
  __device__ share(const cs::warp_group& warp, cs::device_span<const int> lengths)
      : lengths_(lengths) {
    if (gridDim.y == lengths.size()) {
      batch_ = static_cast<int>(blockIdx.y);
      end_ = steps_for(lengths[cs::index64{batch_}]);
      return;
    }
    int total = 0;
    for (const cs::index64 i : warp.stride(lengths.size())) total += steps_for(lengths[i]);
    total = warp.sum(total);
    size_ = static_cast<int>((total - 1U) / gridDim.y + 1);
    begin_ = cs::narrow<int>(cs::min(cs::index64{size_} * blockIdx.y, total));
    end_ = begin_ + min(size_, total - begin_);
    for (int passed = warp.size(); passed == warp.size(); batch_ += passed) {
      const cs::index64 i = cs::index64{batch_} + warp.thread_rank();
      const int steps = i < lengths.size() ? steps_for(lengths[i]) : 0;
      const bool is_before = start_ + warp.prefix_sum(steps).inclusive <= begin_ && steps > 0;
      start_ += warp.sum(is_before ? steps : 0);
      passed = warp.count(is_before);
    }
  }

  template <std::invocable<sequence_part> Visit>
  __device__ __forceinline__ void for_each(Visit visit) const {
    for (int batch = batch_, start = start_; start < end_; ++batch) {
      const int length = lengths_[cs::index64{batch}];
      const int steps = steps_for(length);
      visit(
          {batch, length, max(begin_ - start, 0), min(end_ - start, steps), steps <= end_ - start});
      start += steps;
    }
  }

  [[nodiscard]] __device__ cut_sequence cut() const {
    if (start_ == begin_ || start_ + steps_for(lengths_[cs::index64{batch_}]) > end_) return {};
    return {batch_, start_ / size_};
  }

 private:
  // An empty sequence takes a step too, which writes its zeros.
  __device__ static int steps_for(int length) { return max(length - 1, 0) / Keys + 1; }

  cs::device_span<const int> lengths_;
  int size_ = 0;
  int begin_ = 0;
  int end_ = 0;
  int batch_ = 0;  // the first sequence that ends after `begin_`
  int start_ = 0;  // its first step
};

template <int D, int Page>
struct decode_tiling {
  static constexpr int keys = 64 * 128 / D;
  using block = cs::block_of<128 + 32>;
  using tile = tma::swizzled_tile<bf16, keys, D>;
  using page_map = load_map<tma::swizzled_tile<bf16, Page, D>>;
  // Two blocks fit on a multiprocessor, so that one loads while the other changes sequence.
  using stages = tma::stages<3, tile, tile>;
};

template <int D, int Page, class Tiling = decode_tiling<D, Page>>
__global__ void __launch_bounds__(128 + 32, 2)
    decode_kernel(typename Tiling::block block, const_token q, int heads,
                  const __grid_constant__ typename Tiling::page_map k,
                  const __grid_constant__ typename Tiling::page_map v, paged_cache cache, token out,
                  partial_outputs partial, cs::shared_ref<typename Tiling::stages> stages) {
  constexpr int keys = Tiling::keys;
  if (threadIdx.x == 0) {
    tma::prefetch(k);
    tma::prefetch(v);
  }
  const tma::pipeline pipeline(*stages, 4);
  cs::wait_for_previous_kernel();
  cs::allow_next_kernel();
  const share<keys> work(block.warp(), cache.lengths);

  if (tma::warp_index() == 4) {
    return pipeline.produce([&](auto& producer) {
      work.for_each([&](const sequence_part part) {
        for (int j = part.first; j < part.last; ++j) {
          const auto pages_of = [&](const typename Tiling::page_map& map) {
            return tma::stacked<keys / Page>([&](int i) {
              const int page = j * (keys / Page) + i;
              // There is no page -1, so it loads as zeros.
              const int number = page * Page < part.length ? cache.pages(part.batch, page) : -1;
              return tma::tile_at(map, {number, 0, blockIdx.x, 0}, tma::cache::evict_first);
            });
          };
          producer.load(pages_of(k), pages_of(v));
        }
      });
    });
  }

  if (!partial.cuts.empty() && blockIdx.x == 0 && threadIdx.x == 0)
    partial.cuts[cs::block_index(cs::axis::y)] = work.cut();
  wgmma::warpgroup group;
  auto consumer = pipeline.make_consumer();
  const cs::index64 first_head = cs::block_index() * heads;
  work.for_each([&](const sequence_part part) {
    wgmma::accumulator<64, D> output(group);
    output.for_each([&](int head, int column, float& value) {
      if (head < heads) value = q(part.batch, first_head + head, column);
    });
    const auto queries = output.template to_operand<bf16>();
    output.clear();

    online_softmax<D> softmax;
    for (int j = part.first; j < part.last; ++j) {
      const auto stage = consumer.wait();
      const auto values = stage.template tile<1>();
      wgmma::accumulator<64, keys> scores(group);
      scores.multiply(queries, wgmma::transposed(stage.template tile<0>()));
      if (const int left = part.length - j * keys; left < keys) {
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

    const bool begins = part.first == 0;
    const wgmma::row_values<64> sums = softmax.finish(output);
    if (begins && part.is_last) {
      return output.for_each([&](int head, int column, float value) {
        if (head < heads) out(part.batch, first_head + head, column) = value;
      });
    }
    output.for_each(
        [&](int head, int column, float value, float sum) {
          if (head >= heads) return;
          partial.values(blockIdx.y, int{begins}, first_head + head, column) = value;
          if (column == 0) partial.log_sum_exp(blockIdx.y, int{begins}, first_head + head) = sum;
        },
        sums);
  });
}

// A row of blocks merges the sequence that ends in one share. A thread takes four dimensions.
template <int D>
__global__ void merge_parts(partial_outputs partial, token out) {
  const cs::index64 head = cs::thread_index() / (D / 4);
  const cs::index64 vector = cs::thread_index() % (D / 4);
  const auto values = partial.values.as<float4>();
  cs::allow_next_kernel();
  cs::wait_for_previous_kernel();
  const auto [batch, first_share] = partial.cuts[cs::block_index(cs::axis::y)];
  if (batch < 0 || head >= out.extent(1)) return;
  float maximum = -1e30f;
  float total = 0;
  float sums[4] = {};
#pragma unroll 8
  for (int share = first_share; share <= static_cast<int>(blockIdx.y); ++share) {
    const int begins = share == first_share ? 1 : 0;
    const float log_sum_exp = partial.log_sum_exp(share, begins, head);
    const auto [x, y, z, w] = values(share, begins, head, vector);
    const float new_maximum = fmaxf(maximum, log_sum_exp);
    const float rescale = wgmma::fast_exp2(maximum - new_maximum);
    const float weight = wgmma::fast_exp2(log_sum_exp - new_maximum);
    total = total * rescale + weight;
    const float part[] = {x, y, z, w};
    for (int i = 0; i < 4; ++i) sums[i] = sums[i] * rescale + weight * part[i];
    maximum = new_maximum;
  }
  for (int i = 0; i < 4; ++i) out(batch, head, 4 * vector + i) = sums[i] / total;
}

/// Returns the number of shares for sequences of up to `steps` steps. Whole sequences need no
/// merge, but the blocks of a last wave that is too small to keep memory busy run slowly.
inline cs::index64 choose_shares(cs::index64 batches, cs::index64 kv_heads, cs::index64 steps,
                                 cs::index64 multiprocessors) {
  // These are times, in units of that in which the whole GPU loads one step, which is about 10 ns.
  constexpr int own_step = 100;
  constexpr int merge = 400;
  const cs::index64 blocks = batches * kv_heads;
  const cs::index64 left = (blocks - 1) % multiprocessors + 1;
  // Equal shares also suit unequal lengths, so they are worth a merge that costs little.
  if ((own_step - left) * steps < merge && blocks * steps < 30 * merge) return batches;
  // A sequence of more than 64 parts would be slow to merge.
  return cs::min(cs::max(2 * multiprocessors / kv_heads, 1), batches * cs::min(steps, 64));
}

template <int D, int Page>
void decode_with(cs::stream_ref stream, const_token q, const paged_cache& cache, token out,
                 cs::index64 shares) {
  using tiling = decode_tiling<D, Page>;
  const cs::index64 heads = q.extent(1);
  const cs::index64 kv_heads = cache.k.extent(2);
  const cs::index64 batches = q.extent(0);
  const cs::index64 steps = cs::max(cs::ceil_div(cache.pages.extent(1) * Page, tiling::keys), 1);
  if (batches * steps > INT32_MAX) throw std::invalid_argument("decode counts its steps in an int");
  if (shares == 0)
    shares = choose_shares(batches, kv_heads, steps, stream.device().multiprocessors());
  const cs::index64 saved = shares == batches ? cs::index64{0} : shares;
  cs::device_mdarray<float, cs::dims<4>> values(stream, {saved, 2, heads, D});
  cs::device_mdarray<float, cs::dims<3>> sums(stream, {saved, 2, heads});
  cs::device_buffer<cut_sequence> cuts(stream, saved);
  const partial_outputs partial{values, sums, cuts};
  using page_map = tiling::page_map;
  cs::launch(stream, cs::config(cs::blocks{kv_heads, shares}).with(cs::dependent),
             decode_kernel<D, Page>, q, cs::narrow<int>(heads / kv_heads), page_map(cache.k),
             page_map(cache.v), cache, out, partial, cs::shared<typename tiling::stages>());
  cs::launch(stream, cs::cover(heads * D / 4, saved, cs::threads{128}).with(cs::dependent),
             merge_parts<D>, partial, out);
}

/// Attends from each sequence's query in `q` (B, H, D) to its tokens in `cache`. D is 64 or 128,
/// and each cached head serves 1 to 64 consecutive query heads. An empty sequence gives zeros. The
/// work is cut into `shares`, or by default into as many as fill the GPU.
inline void decode(cs::stream_ref stream, const_token q, const paged_cache& cache, token out,
                   cs::index64 shares = 0) {
  const auto [count, page, kv_heads, dimensions] = cache.k.shape();
  if (cache.v.shape() != cache.k.shape() || out.shape() != q.shape() || q.extent(2) != dimensions ||
      (dimensions != 64 && dimensions != 128) || (page != 16 && page != 64) || kv_heads == 0 ||
      q.extent(1) % kv_heads != 0 || q.extent(1) > 64 * kv_heads ||
      cache.pages.extent(0) != q.extent(0) || cache.lengths.size() != q.extent(0) || shares < 0) {
    throw std::invalid_argument(
        "decode takes Q and the output as (B, H, D), K and V as (pages, 16 or 64, H', D), and B "
        "rows of pages and lengths, where D is 64 or 128, and H is 1 to 64 times H'");
  }
  const auto run = dimensions == 64 ? (page == 16 ? decode_with<64, 16> : decode_with<64, 64>)
                                    : (page == 16 ? decode_with<128, 16> : decode_with<128, 64>);
  if (!q.empty()) run(stream, q, cache, out, shares);
}

}  // namespace attention
