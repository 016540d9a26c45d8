// The types that describe a shape, and the checks that keep offsets from overflowing.
#pragma once

#include <cstdint>
#include <cuda/std/mdspan>
#include <cudasafe/core/narrow.hpp>
#include <cudasafe/layout/coords.hpp>

namespace cudasafe::inline CUDASAFE_ABI {

/// Marks an extent that is known only at run time, as in `extents<4, dynamic>`.
inline constexpr std::size_t dynamic = cuda::std::dynamic_extent;

/// The standard's name for `dynamic`.
using cuda::std::dynamic_extent;

/// Extents with 64-bit offsets. Each size is a compile-time constant or `dynamic`.
template <std::size_t... Sizes>
using extents = cuda::std::extents<std::int64_t, Sizes...>;

/// `Rank` run-time extents with 64-bit offsets.
template <std::size_t Rank>
using dims = cuda::std::dextents<std::int64_t, Rank>;

/// `Rank` run-time extents with 32-bit offsets. `narrow_view` converts a view to them.
template <std::size_t Rank>
using dims32 = cuda::std::dextents<std::int32_t, Rank>;

namespace detail {

template <class T>
inline constexpr bool is_extents = false;
template <class Index, std::size_t... Sizes>
inline constexpr bool is_extents<cuda::std::extents<Index, Sizes...>> = true;

}  // namespace detail

/// Any `cuda::std::extents`.
template <class T>
concept extents_type = detail::is_extents<T>;

namespace detail {

// The same extents with another index type.
template <std::integral Index, extents_type Extents>
struct with_index;
template <std::integral Index, class Old, std::size_t... Sizes>
struct with_index<Index, cuda::std::extents<Old, Sizes...>> {
  using type = cuda::std::extents<Index, Sizes...>;
};

// Whether the product of the static extents fits the index type.
template <extents_type Extents>
consteval bool static_size_fits() {
  constexpr __int128_t limit = greatest<typename Extents::index_type>;
  __int128_t size = 1;
  for (std::size_t axis = 0; axis != Extents::rank(); ++axis) {
    if (Extents::static_extent(axis) != dynamic) size *= Extents::static_extent(axis);
    if (size > limit) return false;
  }
  return true;
}

template <class Extents>
CUDASAFE_HOST_DEVICE constexpr coords<Extents::rank()> shape_of(const Extents& sizes) noexcept {
  coords<Extents::rank()> shape;
  for (std::size_t axis = 0; axis != Extents::rank(); ++axis) shape[axis] = sizes.extent(axis);
  return shape;
}

template <extents_type Extents, std::size_t... Axis>
CUDASAFE_HOST_DEVICE constexpr Extents extents_from(
    const coords<Extents::rank()>& shape, std::index_sequence<Axis...> /*axes*/) noexcept {
  return Extents(static_cast<Extents::index_type>(shape[Axis].value())...);
}

// The caller must already have checked that `shape` fits `Extents`.
template <extents_type Extents>
CUDASAFE_HOST_DEVICE constexpr Extents extents_from(const coords<Extents::rank()>& shape) noexcept {
  return extents_from<Extents>(shape, std::make_index_sequence<Extents::rank()>{});
}

template <std::size_t Rank>
CUDASAFE_HOST_DEVICE constexpr index64 volume(const coords<Rank>& shape) noexcept {
  index64 size = 1;
  for (std::size_t axis = 0; axis != Rank; ++axis) size *= shape[axis];
  return size;
}

// The number of elements, after checking for negative extents and overflow. The overflow check
// treats a zero extent as 1, so that the strides of an empty array fit too.
template <std::size_t Rank>
CUDASAFE_HOST_DEVICE constexpr index64 checked_volume(const coords<Rank>& shape,
                                                      source_line where) {
  index64 size = 1;
  for (std::size_t axis = 0; axis != Rank; ++axis) {
    expect(shape[axis] >= 0, "an extent must not be negative", {"axis", axis},
           {"extent", shape[axis]}, where);
    expect(product_fits(size, shape[axis]), "the product of the extents overflows 64 bits",
           {"axis", axis}, {"extent", shape[axis]}, where);
    size *= max(shape[axis], 1);
  }
  return volume(shape);
}

// The largest offset plus one, or 0 if there are no elements, as mdspan's `required_span_size`
// gives. Checks for negative strides and overflow.
template <std::size_t Rank>
CUDASAFE_HOST_DEVICE constexpr index64 checked_span_size(const coords<Rank>& shape,
                                                         const coords<Rank>& strides,
                                                         source_line where) {
  const bool empty = checked_volume(shape, where) == 0;
  __int128_t span_size = 1;
  for (std::size_t axis = 0; axis != Rank; ++axis) {
    if (empty || shape[axis] == 1) continue;
    expect(strides[axis] >= 0, "a stride must not be negative", {"axis", axis},
           {"stride", strides[axis]}, where);
    span_size += static_cast<__int128_t>(shape[axis].value() - 1) * strides[axis].value();
    expect(span_size <= greatest<index64>, "the largest offset overflows 64 bits", {"axis", axis},
           {"stride", strides[axis]}, where);
  }
  return empty ? 0 : static_cast<std::int64_t>(span_size);
}

// Checks that `shape` matches the static extents, and that it and `span_size` fit the index type.
template <extents_type Extents>
void check_extents(const coords<Extents::rank()>& shape, index64 span_size, source_line where) {
  using index = Extents::index_type;
  if (!fits<index>(span_size)) {
    fail("the largest offset does not fit the view's index type; use 64-bit extents",
         {{"offset", span_size - 1}, {"bits", 8 * sizeof(index)}}, where);
  }
  for (std::size_t axis = 0; axis != Extents::rank(); ++axis) {
    const std::size_t fixed = Extents::static_extent(axis);
    if (fixed != dynamic && shape[axis] != fixed) {
      fail("an extent differs from the static one",
           {{"axis", axis}, {"extent", shape[axis]}, {"static", fixed}}, where);
    }
    if (!fits<index>(shape[axis]))
      fail("an extent does not fit the view's index type",
           {{"axis", axis}, {"extent", shape[axis]}}, where);
  }
}

}  // namespace detail
}  // namespace cudasafe::inline CUDASAFE_ABI
