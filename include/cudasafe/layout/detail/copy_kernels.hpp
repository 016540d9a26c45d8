// The kernels for strided copies that `cudaMemcpy2DAsync` cannot do, or does slowly.
#pragma once

#include <cudasafe/core/check.hpp>
#include <cudasafe/core/grid_indices.hpp>
#include <cudasafe/core/narrow.hpp>
#include <cudasafe/layout/detail/copy_plan.hpp>
#include <cudasafe/layout/detail/divisor.hpp>
#include <cudasafe/memory/fill.hpp>
#include <cudasafe/memory/noalias_span.hpp>

namespace cudasafe::inline CUDASAFE_ABI::detail {

// An offset into the source and one into the destination. They count words, which are the units
// that the kernel loads and stores.
struct offset_pair {
  std::int64_t from = 0;
  std::int64_t to = 0;
};

// Converts a linear index to source and destination offsets, over up to `Rank` axes. The actual
// rank is a run-time value, so that one kernel serves every plan.
template <std::size_t Rank>
struct axis_walk {
  std::int64_t size = 1;
  int rank = 0;
  offset_pair max_offset;
  bool small = true;  // Whether every index and offset fits in 32 bits.
  divisor<std::uint32_t> narrow_extent[Rank];
  divisor<std::uint64_t> wide_extent[Rank];
  offset_pair stride[Rank];

  // Adds an axis. Add the fastest-varying axis first.
  void add(std::int64_t extent, offset_pair step) {
    if (fits<std::int32_t>(extent))
      narrow_extent[rank] = divisor<std::uint32_t>(static_cast<std::uint32_t>(extent));
    wide_extent[rank] = divisor<std::uint64_t>(static_cast<std::uint64_t>(extent));
    stride[rank++] = step;
    size *= extent;
    max_offset = {max_offset.from + (extent - 1) * step.from,
                  max_offset.to + (extent - 1) * step.to};
    small = fits<std::int32_t>(max(size, max(max_offset.from, max_offset.to)));
  }

  // Computes the offsets of `Count` indices that are `spacing` apart, and passes them to `use`. One
  // pass over the axes handles all of them, so that no branch separates their loads. Indices past
  // the end are clamped to the last one.
  template <int Count, class Use>
  __device__ __forceinline__ void locate(std::int64_t first, int spacing, Use use) const {
    if (small) {
      locate<Count>(narrow_extent, first, spacing, use);
    } else {
      locate<Count>(wide_extent, first, spacing, use);
    }
  }

  template <int Count, std::unsigned_integral Word, class Use>
  __device__ __forceinline__ void locate(const divisor<Word> (&extent)[Rank], std::int64_t first,
                                         int spacing, Use use) const {
    Word number[Count];
    Word from[Count] = {};
    Word to[Count] = {};
    const auto last = static_cast<Word>(size - 1);
    for (int i = 0; i < Count; ++i) {
      const Word wanted = static_cast<Word>(first) + static_cast<Word>(i * spacing);
      number[i] = wanted < last ? wanted : last;
    }
#pragma unroll
    for (int axis = 0; axis < static_cast<int>(Rank); ++axis) {
      if (axis >= rank) break;
      for (int i = 0; i < Count; ++i) {
        const Word position = extent[axis].divide(number[i]);
        from[i] += position * static_cast<Word>(stride[axis].from);
        to[i] += position * static_cast<Word>(stride[axis].to);
      }
    }
    use(from, to);
  }
};

inline constexpr int copy_threads = 256;

// The number of loads that a thread issues before its first store.
template <element Word>
inline constexpr int words_in_flight = sizeof(Word) == 16 ? 4 : 8;

template <element Word, std::size_t Rank>
static __global__ void __launch_bounds__(copy_threads)
    gather_kernel(const Word* __restrict__ from, Word* __restrict__ to,
                  const axis_walk<Rank> walk) {
  constexpr int count = words_in_flight<Word>;
  constexpr int chunk = copy_threads * count;
  for (const index64 number : block_share(ceil_div(walk.size, chunk))) {
    const std::int64_t first = number * chunk + threadIdx.x;
    walk.template locate<count>(first, copy_threads, [&](const auto& sources, const auto& targets) {
      Word words[count];
      for (int i = 0; i < count; ++i) words[i] = from[sources[i]];
      // Threads past the end write the last word again, which is cheaper than a bounds check.
      for (int i = 0; i < count; ++i) to[targets[i]] = words[i];
    });
  }
}

template <element Word>
inline constexpr int tile_side = sizeof(Word) <= 4 ? 64 : 32;

// Transposes tiles through shared memory, so that both loads and stores are coalesced. A block
// loads along `read`, the source's fastest axis, and stores along `write`, the destination's.
// `planes` covers all the other axes.
template <element Word, std::size_t Rank>
static __global__ void __launch_bounds__(copy_threads)
    transpose_kernel(const Word* __restrict__ from, Word* __restrict__ to, const copy_axis read,
                     const copy_axis write, const divisor<std::uint64_t> read_tiles,
                     const divisor<std::uint64_t> write_tiles, const std::int64_t tiles,
                     const axis_walk<Rank> planes) {
  constexpr int side = tile_side<Word>;
  constexpr int rows = copy_threads / side;
  constexpr int padding = sizeof(Word) < 4 ? 4 / sizeof(Word) : 1;
  __shared__ Word tile[side][side + padding];
  const int lane = static_cast<int>(threadIdx.x) % side;
  const int row = static_cast<int>(threadIdx.x) / side;
  for (const index64 number : block_share(tiles)) {
    auto rest = static_cast<std::uint64_t>(number);
    const auto w = static_cast<std::int64_t>(write_tiles.divide(rest)) * side;
    const auto r = static_cast<std::int64_t>(read_tiles.divide(rest)) * side;
    offset_pair plane;
    planes.template locate<1>(
        static_cast<std::int64_t>(rest), 0, [&](const auto& source, const auto& target) {
          plane = {static_cast<std::int64_t>(source[0]), static_cast<std::int64_t>(target[0])};
        });
    const int read_count = narrow<int>(min(read.extent - r, side));
    const int write_count = narrow<int>(min(write.extent - w, side));
    const Word* source = from + plane.from + (r + lane) * read.from + (w + row) * write.from;
    Word words[side / rows] = {};
#pragma unroll
    for (int i = 0; i < side / rows; ++i) {
      if (lane < read_count && row + i * rows < write_count)
        words[i] = source[write.from * i * rows];
    }
#pragma unroll
    for (int i = 0; i < side / rows; ++i) tile[row + i * rows][lane] = words[i];
    __syncthreads();
    Word* target = to + plane.to + (r + row) * read.to + (w + lane) * write.to;
#pragma unroll
    for (int i = 0; i < side / rows; ++i) {
      if (lane < write_count && row + i * rows < read_count)
        target[read.to * i * rows] = tile[lane][row + i * rows];
    }
    __syncthreads();
  }
}

// The arguments are passed by address, so their types must match the kernel's parameters exactly.
template <auto Kernel, class... Parameters>
  requires std::same_as<decltype(Kernel), void (*)(Parameters...)>
cudaError_t launch_copy(cudaStream_t stream, source_line where, index64 blocks,
                        Parameters... arguments) {
  void* addresses[] = {static_cast<void*>(&arguments)...};
  return launch_library_kernel(stream, library_kernel<Kernel>(),
                               narrow<unsigned>(min(blocks, INT32_MAX)), copy_threads, addresses,
                               "cudasafe's copy kernel", where);
}

template <std::int64_t Bytes, std::size_t Rank>
cudaError_t copy_words(cudaStream_t stream, const void* source, void* target, const copy_plan& plan,
                       source_line where) {
  using word = load_word<raw_element<Bytes, Bytes>>;
  const auto* from = static_cast<const word*>(source);
  auto* to = static_cast<word*>(target);
  std::vector<copy_axis> axes;
  if (plan.run > Bytes) axes.push_back({plan.run / Bytes, 1, 1});
  for (auto axis = plan.axes.rbegin(); axis != plan.axes.rend(); ++axis)
    axes.push_back({axis->extent, axis->from / Bytes, axis->to / Bytes});

  // Tiling helps when the source and destination have different fastest axes, and both axes are
  // long enough to fill a good part of a tile.
  constexpr int side = tile_side<word>;
  const auto fastest = std::ranges::min_element(
      axes, {}, [](const copy_axis& axis) { return axis.from == 0 ? INT64_MAX : axis.from; });
  const bool tiled = fastest != axes.begin() && fastest->from != 0 && axes.front().from != 0 &&
                     fastest->extent >= side / 4 && axes.front().extent >= side / 4;
  axis_walk<Rank> walk;
  for (auto axis = axes.begin(); axis != axes.end(); ++axis) {
    if (!tiled || (axis != axes.begin() && axis != fastest))
      walk.add(axis->extent, {axis->from, axis->to});
  }
  if (!tiled)
    return launch_copy<gather_kernel<word, Rank>>(
        stream, where, ceil_div(walk.size, copy_threads * words_in_flight<word>), from, to, walk);

  const index64 read_tiles = ceil_div(fastest->extent, side);
  const index64 write_tiles = ceil_div(axes.front().extent, side);
  const index64 tiles = read_tiles * write_tiles * walk.size;
  return launch_copy<transpose_kernel<word, Rank>>(
      stream, where, tiles, from, to, *fastest, axes.front(), divisor<std::uint64_t>(read_tiles),
      divisor<std::uint64_t>(write_tiles), tiles.value(), walk);
}

// The word size is either 16 bytes or the element's alignment, which limits the number of kernels.
template <element T, std::size_t Rank>
cudaError_t copy_by_kernel(cudaStream_t stream, const void* from, void* to, const copy_plan& plan,
                           source_line where) {
  constexpr std::int64_t natural = alignof(T) < 16 ? alignof(T) : 16;
  // The view's axes, plus one for the words within an element. It is at least 6, so that views of
  // low rank share the same kernels.
  constexpr std::size_t axes = Rank < 6 ? 6 : Rank + 1;
  return plan.word_bytes(from, to) == 16 ? copy_words<16, axes>(stream, from, to, plan, where)
                                         : copy_words<natural, axes>(stream, from, to, plan, where);
}

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
