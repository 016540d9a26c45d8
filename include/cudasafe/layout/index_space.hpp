// Loops over the coordinates of a shape, without division instructions.
#pragma once

#include <cudasafe/core/detail/offset.hpp>
#include <cudasafe/layout/detail/divisor.hpp>
#include <cudasafe/layout/extents.hpp>

#ifdef __CUDACC__
#include <cudasafe/core/grid_indices.hpp>
#endif

namespace cudasafe::inline CUDASAFE_ABI {

/// The positions in a shape, numbered in row-major order. Create it on the host and pass it to a
/// kernel. The kernel then converts a linear index to coordinates by multiplying and shifting,
/// which is exact for every extent.
///
/// ```cpp
/// __global__ void clear(cs::index_space<2> space, cs::device_mdspan<float, cs::dims<2>> out) {
///   for (const auto [i, j] : cs::grid_stride(space)) out(i, j) = 0;
/// }
/// // ...
/// cs::launch(stream, cs::cover(matrix.size()), clear, matrix.shape(), matrix);
/// ```
template <std::size_t Rank>
class index_space {
  static_assert(Rank > 0, "cudasafe: an index space needs at least one axis");

 public:
  /// An empty space.
  index_space() = default;

  /// The positions in `shape`. A launch converts a shape argument implicitly.
  ///
  /// @throws usage_error if an extent is negative, or if the size overflows 64 bits.
  index_space(const coords<Rank>& shape, source_line where = {})
      : size_(detail::checked_volume(shape, where)) {
    if (size_ == 0) return;
    for (std::size_t axis = 1; axis != Rank; ++axis) {
      wide_[axis] = detail::divisor<std::uint64_t>(static_cast<std::uint64_t>(shape[axis]));
      if (small())
        narrow_[axis] = detail::divisor<std::uint32_t>(narrow<std::uint32_t>(shape[axis]));
    }
  }

  /// The number of positions.
  [[nodiscard]] CUDASAFE_HOST_DEVICE index64 size() const noexcept { return size_; }

  /// The coordinates of the position whose linear index is `number`, which must be below `size()`.
  CUDASAFE_HOST_DEVICE coords<Rank> operator[](index64 number) const {
    detail::expect_subscript(number, size_);
    return small() ? split(narrow_, static_cast<std::uint32_t>(number.value()))
                   : split(wide_, static_cast<std::uint64_t>(number.value()));
  }

 private:
  // Small spaces use 32-bit multiplies, which take a third of the instructions. All threads take
  // the same branch, so there is no divergence.
  [[nodiscard]] CUDASAFE_HOST_DEVICE bool small() const noexcept {
    return size_ <= std::int64_t{1} << 31;
  }

  template <std::unsigned_integral Word>
  CUDASAFE_HOST_DEVICE static coords<Rank> split(const detail::divisor<Word> (&extents)[Rank],
                                                 Word number) noexcept {
    coords<Rank> position;
    for (std::size_t axis = Rank - 1; axis != 0; --axis)
      position[axis] = extents[axis].divide(number);
    position[0] = number;
    return position;
  }

  index64 size_;
  detail::divisor<std::uint32_t> narrow_[Rank];
  detail::divisor<std::uint64_t> wide_[Rank];
};

template <std::size_t Rank>
struct argument_traits<index_space<Rank>> {};

#ifdef __CUDACC__
namespace detail {

template <std::size_t Rank>
struct coordinate_range {
  index_space<Rank> space;
  strided_range numbers;

  [[nodiscard]] __device__ coordinate_range begin() const { return *this; }
  [[nodiscard]] __device__ static range_end end() { return {}; }
  __device__ coords<Rank> operator*() const { return space[*numbers]; }
  __device__ void operator++() { ++numbers; }
  __device__ bool operator!=(range_end last) const { return numbers != last; }
};

}  // namespace detail

/// The positions that this thread visits in a grid-stride loop. Adjacent threads get adjacent
/// positions along the last axis.
template <std::size_t Rank>
[[nodiscard]] __device__ detail::coordinate_range<Rank> grid_stride(
    const index_space<Rank>& space) {
  return {space, grid_stride(space.size()).indices};
}

/// The positions that this block visits when the blocks divide the space among them. It is
/// typically used to loop over tiles.
template <std::size_t Rank>
[[nodiscard]] __device__ detail::coordinate_range<Rank> block_share(
    const index_space<Rank>& space) {
  return {space, block_share(space.size())};
}
#endif

}  // namespace cudasafe::inline CUDASAFE_ABI
