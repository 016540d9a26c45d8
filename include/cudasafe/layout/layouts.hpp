// The four layouts, which map coordinates to offsets. Each is an mdspan layout policy.
#pragma once

#include <cudasafe/layout/extents.hpp>

namespace cudasafe::inline CUDASAFE_ABI {
namespace detail {

// The mapping of `pitched` and `strided`. mdspan's `layout_stride` cannot serve, because it forbids
// the zero strides of a broadcast, and cannot know at compile time that the last stride is 1.
template <extents_type Extents, class Layout, bool UnitLast>
class stride_mapping {
 public:
  using extents_type = Extents;
  using index_type = Extents::index_type;
  using size_type = Extents::size_type;
  using rank_type = Extents::rank_type;
  using layout_type = Layout;

  stride_mapping() = default;
  CUDASAFE_HOST_DEVICE constexpr stride_mapping(const Extents& sizes,
                                                const coords<Extents::rank()>& strides) noexcept
      : extents_(sizes) {
    for (rank_type axis = 0; axis != stored; ++axis)
      strides_[axis] = static_cast<index_type>(strides[axis].value());
  }

  [[nodiscard]] CUDASAFE_HOST_DEVICE constexpr const Extents& extents() const noexcept {
    return extents_;
  }

  [[nodiscard]] CUDASAFE_HOST_DEVICE constexpr index_type stride(rank_type axis) const noexcept {
    return axis == stored ? 1 : strides_[axis];
  }

  template <std::integral... Indices>
  CUDASAFE_HOST_DEVICE constexpr index_type operator()(Indices... indices) const noexcept {
    index_type offset = 0;
    [[maybe_unused]] rank_type axis = 0;
    ((offset += static_cast<index_type>(indices) * stride(axis++)), ...);
    return offset;
  }

  [[nodiscard]] CUDASAFE_HOST_DEVICE constexpr index_type required_span_size() const noexcept {
    index_type size = 1;
    for (rank_type axis = 0; axis != Extents::rank(); ++axis) {
      if (extents_.extent(axis) == 0) return 0;
      size += (extents_.extent(axis) - 1) * stride(axis);
    }
    return size;
  }

  // The standard allows a mapping to return false when it does not know.
  CUDASAFE_HOST_DEVICE static constexpr bool is_always_unique() noexcept { return false; }
  CUDASAFE_HOST_DEVICE static constexpr bool is_always_exhaustive() noexcept { return false; }
  CUDASAFE_HOST_DEVICE static constexpr bool is_always_strided() noexcept { return true; }
  CUDASAFE_HOST_DEVICE static constexpr bool is_unique() noexcept { return false; }
  CUDASAFE_HOST_DEVICE static constexpr bool is_exhaustive() noexcept { return false; }
  CUDASAFE_HOST_DEVICE static constexpr bool is_strided() noexcept { return true; }

  bool operator==(const stride_mapping&) const = default;

 private:
  static constexpr rank_type stored = UnitLast && Extents::rank() > 0 ? Extents::rank() - 1
                                                                      : Extents::rank();

  Extents extents_;
  index_type strides_[stored > 0 ? stored : 1] = {};
};

}  // namespace detail

/// A dense layout whose last axis is contiguous, as in C. This is the default.
using row_major = cuda::std::layout_right;

/// A dense layout whose first axis is contiguous, as in Fortran and cuBLAS.
using column_major = cuda::std::layout_left;

/// The standard's name for `row_major`.
using cuda::std::layout_right;

/// The standard's name for `column_major`.
using cuda::std::layout_left;

/// A layout whose last axis is contiguous, and whose other axes have any strides. A
/// `device_mdarray` pads each row to a multiple of 128 bytes, which suits both TMA and coalescing.
struct pitched {
  template <extents_type Extents>
  using mapping = detail::stride_mapping<Extents, pitched, true>;
};

/// A layout with any non-negative strides. Every view converts to it.
struct strided {
  template <extents_type Extents>
  using mapping = detail::stride_mapping<Extents, strided, false>;
};

/// One of the four layouts.
template <class T>
concept layout_type = detail::one_of<T, row_major, column_major, pitched, strided>;

namespace detail {

template <class T>
concept dense_layout = one_of<T, row_major, column_major>;

// Whether layout `To` can describe every view that has layout `From`.
template <class From, class To, std::size_t Rank>
concept layout_converts = std::is_same_v<From, To> || std::is_same_v<To, strided> ||
                          (std::is_same_v<From, row_major> && std::is_same_v<To, pitched>) ||
                          (Rank <= 1 && !std::is_same_v<From, strided>);

// `strides` must be valid for the layout. A dense layout ignores them.
template <layout_type Layout, extents_type Extents>
CUDASAFE_HOST_DEVICE constexpr auto make_mapping(
    const coords<Extents::rank()>& shape,
    [[maybe_unused]] const coords<Extents::rank()>& strides) noexcept {
  using mapping = Layout::template mapping<Extents>;
  if constexpr (dense_layout<Layout>) {
    return mapping(extents_from<Extents>(shape));
  } else {
    return mapping(extents_from<Extents>(shape), strides);
  }
}

template <class Mapping>
CUDASAFE_HOST_DEVICE constexpr coords<Mapping::extents_type::rank()> strides_of(
    [[maybe_unused]] const Mapping& mapping) noexcept {
  constexpr std::size_t rank = Mapping::extents_type::rank();
  coords<rank> strides;
  if constexpr (rank > 0) {
    for (std::size_t axis = 0; axis != rank; ++axis) strides[axis] = mapping.stride(axis);
  }
  return strides;
}

template <dense_layout Layout, std::size_t Rank>
CUDASAFE_HOST_DEVICE constexpr coords<Rank> dense_strides(const coords<Rank>& shape) noexcept {
  return strides_of(make_mapping<Layout, dims<Rank>>(shape, {}));
}

}  // namespace detail
}  // namespace cudasafe::inline CUDASAFE_ABI
