// The members that `device_mdarray` and `dlpack_array` share.
#pragma once

#include <cudasafe/layout/device_mdspan.hpp>
#include <cudasafe/memory/detail/storage.hpp>

namespace cudasafe::inline CUDASAFE_ABI::detail {

template <element T, extents_type Extents, layout_type Layout>
class array_base {
  static constexpr std::size_t axes = Extents::rank();

 public:
  /// The element type without const.
  using value_type = std::remove_const_t<T>;
  /// The type that `view()` returns.
  using view_type = device_mdspan<T, Extents, Layout>;
  /// The type that `view()` returns for a const array.
  using const_view_type = device_mdspan<const T, Extents, Layout>;

  /// The number of axes.
  [[nodiscard]] static constexpr std::size_t rank() noexcept { return axes; }
  /// The number of elements along `axis`.
  [[nodiscard]] index64 extent(std::size_t axis) const { return view_.extent(axis); }
  /// The distance, in elements, between neighbors along `axis`.
  [[nodiscard]] index64 stride(std::size_t axis) const { return view_.stride(axis); }
  /// The extents of all axes.
  [[nodiscard]] coords<axes> shape() const noexcept { return view_.shape(); }
  /// The strides of all axes, in elements.
  [[nodiscard]] coords<axes> strides() const noexcept { return view_.strides(); }
  /// The number of elements, without padding.
  [[nodiscard]] index64 size() const noexcept { return view_.size(); }
  /// Whether the array has no elements.
  [[nodiscard]] bool empty() const noexcept { return view_.empty(); }

  /// A view of the array, for kernels.
  [[nodiscard]] view_type view(source_line where = {}) & { return checked_view(where); }
  /// A read-only view of the array.
  [[nodiscard]] const_view_type view(source_line where = {}) const& { return checked_view(where); }
  CUDASAFE_TEMPORARY_VIEW view_type view() const&&;

  /// Converts to any view type that `view_type` converts to.
  template <mdspan_view View>
    requires std::convertible_to<view_type, View>
  operator View() & {
    return view(nowhere());
  }
  /// Converts to any view type that `const_view_type` converts to.
  template <mdspan_view View>
    requires std::convertible_to<const_view_type, View>
  operator View() const& {
    return view(nowhere());
  }
  template <mdspan_view View>
    requires std::convertible_to<view_type, View>
  CUDASAFE_TEMPORARY_VIEW operator View() const&&;

  template <integer... Coordinates>
  CUDASAFE_HOST_ACCESS T& operator()(Coordinates...) const;
  CUDASAFE_HOST_ACCESS T& operator[](index64) const;

 protected:
  // A derived class creates the storage and its view in one function, and passes both here.
  struct parts {
    storage elements;
    view_type view;
  };

  explicit array_base(parts made) noexcept : inside_(std::move(made.elements)), view_(made.view) {}

 private:
  friend struct access;

  [[nodiscard]] const view_type& checked_view(source_line where) const {
    inside_.require_not_moved_from(where);
    return view_;
  }

  storage inside_;
  view_type view_;
};

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
