// Checks that another library's shape and strides can be represented by a `device_mdspan` type.
#pragma once

#include <cudasafe/layout/device_mdspan.hpp>
#include <cudasafe/memory/borrow.hpp>

namespace cudasafe::inline CUDASAFE_ABI::detail {

template <mdspan_view View>
class foreign_array {
  using item = View::element_type;
  using layout = View::layout_type;
  static constexpr std::size_t rank = View::rank();

 public:
  foreign_array(item* data, const coords<rank>& shape, const coords<rank>& strides,
                source_line where)
      : data_(data),
        shape_(shape),
        strides_(strides),
        span_size_(checked_span_size(shape, strides, where)) {
    check_extents<typename View::extents_type>(shape, max(span_size_, volume(shape)), where);
    const coords<rank> dense =
        dense_strides<std::conditional_t<dense_layout<layout>, layout, row_major>>(shape);
    for (std::size_t axis = 0; axis != rank; ++axis) {
      // Other libraries put arbitrary values in strides that are never used, so replace those.
      if (span_size_ == 0 || shape[axis] == 1) strides_[axis] = dense[axis];
      const bool fixed =
          dense_layout<layout> || (std::is_same_v<layout, pitched> && axis + 1 == rank);
      if (fixed && strides_[axis] != dense[axis]) {
        fail(
            "the tensor is not contiguous as the view's layout needs; copy it, or view it as "
            "strided",
            {{"axis", axis}, {"stride", strides[axis]}, {"stride needed", dense[axis]}}, where);
      }
    }
  }

  [[nodiscard]] item* data() const noexcept { return data_; }
  // The number of elements from the first to the last, including any gaps.
  [[nodiscard]] index64 span_size() const noexcept { return span_size_; }

  [[nodiscard]] View view(token key) const noexcept {
    return access::make<View>(data_, shape_, strides_, key);
  }

  [[nodiscard]] View borrowed(source_line where) const {
    const device_span<item> elements = borrow_span(data_, span_size_, where);
    return view(access::inside(elements).key);
  }

 private:
  static_assert(!holds_views<item>, "cudasafe: another library's elements cannot hold views");

  item* data_;
  coords<rank> shape_;
  coords<rank> strides_;
  index64 span_size_;
};

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
