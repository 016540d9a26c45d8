// The view through which threads write a shared array.
#pragma once

#include <cudasafe/layout/device_mdspan.hpp>

#define CUDASAFE_READ_IN_WRITE_PHASE                                                               \
  CUDASAFE_REFUSE(                                                                                 \
      "other threads are still writing the shared array; read it before or after write(), or use " \
      "accumulate()")                                                                              \
  __device__

namespace cudasafe::inline CUDASAFE_ABI {
namespace detail {

template <element T>
class element_writer {
 public:
  __device__ explicit element_writer(T& target) : target_(target) {}

  // NOLINTBEGIN(misc-unconventional-assign-operator): a result could be read
  __device__ void operator=(const T& value) const { target_ = value; }
  CUDASAFE_READ_IN_WRITE_PHASE void operator=(const element_writer&) const;
  // NOLINTEND(misc-unconventional-assign-operator)
  CUDASAFE_READ_IN_WRITE_PHASE operator T() const;
  CUDASAFE_READ_IN_WRITE_PHASE void operator+=(const T&) const;
  CUDASAFE_READ_IN_WRITE_PHASE void operator-=(const T&) const;
  CUDASAFE_READ_IN_WRITE_PHASE void operator*=(const T&) const;
  CUDASAFE_READ_IN_WRITE_PHASE void operator++() const;
  CUDASAFE_READ_IN_WRITE_PHASE void operator++(int) const;

 private:
  T& target_;
};

}  // namespace detail

/// A view whose elements can be assigned but not read. `shared_array::write` passes one.
template <mdspan_view View>
class write_only {
  using writer = detail::element_writer<typename View::element_type>;

 public:
  /// Wraps `view`.
  __device__ explicit write_only(const View& view) : view_(view) {}

  /// The number of elements along `axis`.
  [[nodiscard]] __device__ index64 extent(std::size_t axis) const { return view_.extent(axis); }
  /// The number of elements.
  [[nodiscard]] __device__ index64 size() const { return view_.size(); }

  /// The element at these coordinates, for assignment.
  template <integer... Others>
  __device__ writer operator()(detail::any_index first, Others... others) const {
    return writer(view_({first.value, others...}, first.site));
  }
  /// The same, for a view of rank 1.
  __device__ writer operator[](detail::any_index index) const
    requires(View::rank() == 1)
  {
    return (*this)(index);
  }

  /// A view of the same bytes as elements of type `U`, as `device_mdspan::as` gives.
  template <element U>
  [[nodiscard]] __device__ auto as(source_line where = {}) const {
    return write_only<decltype(view_.template as<U>())>(view_.template as<U>(where));
  }

 private:
  View view_;
};

}  // namespace cudasafe::inline CUDASAFE_ABI

#undef CUDASAFE_READ_IN_WRITE_PHASE
