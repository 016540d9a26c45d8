// An array in shared memory that is written and read in phases, whose barriers are the library's.
#pragma once

#include <cuda/std/tuple>
#include <cudasafe/kernel/atomic_view.hpp>
#include <cudasafe/kernel/block.hpp>
#include <cudasafe/kernel/write_only.hpp>
#include <cudasafe/layout/shared_mdspan.hpp>

namespace cudasafe::inline CUDASAFE_ABI {
namespace detail {

template <class T>
concept phased = requires { T::is_shared_array; };

// Calls `body` between two barriers: the first ends the reads of the old contents, and the second
// shows the new ones to every thread.
template <device_function Body, phased... Arrays>
__device__ __forceinline__ void write_phase(meeting_point point, Body body, Arrays&... arrays) {
  expect(!(access::inside(arrays).writing || ...), "a shared array's phases cannot nest", {}, {},
         point.site);
  const int rank = any_block().thread_rank();
  sync_block(barrier_role::opening, any_block::size(), rank, point);
  ((access::inside(arrays).writing = true), ...);
  body();
  ((access::inside(arrays).writing = false), ...);
  sync_block(barrier_role::closing, any_block::size(), rank, point);
}

}  // namespace detail

/// A `shared_array` with `Padding` unused elements after each row, which avoids bank conflicts when
/// threads access a column.
template <element T, std::size_t Padding, std::size_t... Sizes>
  requires(sizeof...(Sizes) > 0 && !std::is_const_v<T>)
class padded_shared_array {
  static constexpr std::size_t axes = sizeof...(Sizes);
  using layout = std::conditional_t<Padding == 0, row_major, pitched>;
  using writable_view = device_mdspan<T, extents32<Sizes...>, layout>;
  // A reference would carry a read into the next phase, and an assignment to a copy would be lost.
  using element_copy = std::conditional_t<std::is_scalar_v<T>, T, const T>;
  // Whole vectors, so that the compiler can merge neighboring accesses.
  static constexpr std::size_t alignment = alignof(T) > 16 ? alignof(T) : 16;
  using unit = detail::raw_element<alignment, alignment>;

 public:
  /// The type of the elements.
  using value_type = T;
  /// The type that `view()` returns.
  using view_type = device_mdspan<const T, extents32<Sizes...>, layout>;
  /// Tells `shared_arrays` that it has phases.
  static constexpr bool is_shared_array = true;

  /// The number of elements along `axis`.
  [[nodiscard]] __device__ index64 extent(std::size_t axis) const {
    return elements().extent(axis);
  }
  /// The number of elements, without padding.
  [[nodiscard]] __device__ index64 size() const { return elements().size(); }

  /// A read-only view, for slices, `as<float4>()` and functions that take any view. Do not use it
  /// during a later `write`.
  [[nodiscard]] __device__ view_type view(detail::check_site site = {}) const {
    detail::expect(!inside_.writing, "a shared array was read while threads were writing it", {},
                   {}, site);
    return elements();
  }

  /// A copy of the element at these coordinates. Checked builds trap inside a `write`.
  template <integer... Others>
  __device__ element_copy operator()(detail::any_index first, Others... others) const {
    return view(first.site)({first.value, detail::unhoisted(others)...}, first.site);
  }
  /// The same, for an array of rank 1.
  __device__ element_copy operator[](detail::any_index index) const
    requires(axes == 1)
  {
    return (*this)(index);
  }

  /// Calls `body` with a `write_only` view, after every thread has finished reading the old
  /// contents. When it returns, every thread can read the new ones. The whole block must call it.
  ///
  /// @pre No two threads write the same element.
  template <detail::device_function Body>
  __device__ __forceinline__ void write(Body body, detail::meeting_point point = {}) {
    detail::write_phase(point, [&] { body(write_only(elements())); }, *this);
  }

  /// Like `write`, but with an `atomic_view`, so that many threads can update one element.
  template <detail::device_function Body>
    requires atomic_number<T>
  __device__ __forceinline__ void accumulate(Body body, detail::meeting_point point = {}) {
    detail::write_phase(
        point, [&] { body(atomic_view<writable_view, cuda::thread_scope_block>(elements())); },
        *this);
  }

  /// A `write` that sets every element to `value`.
  __device__ __forceinline__ void fill(const T& value, detail::meeting_point point = {}) {
    detail::write_phase(
        point,
        [&] {
          for (const index64 i : any_block().stride(detail::volume(padded_shape(inside_.sizes))))
            data()[i.value()] = value;
        },
        *this);
  }

 private:
  friend struct detail::access;
  friend struct detail::launch_traits<padded_shared_array>;
  template <detail::phased...>
  friend class shared_arrays;

  padded_shared_array(shared_span<unit> memory, const extents32<Sizes...>& sizes)
      : inside_{memory, sizes, false} {}

  CUDASAFE_HOST_DEVICE static coords<axes> padded_shape(const extents32<Sizes...>& sizes) {
    coords<axes> shape = detail::shape_of(sizes);
    shape[axes - 1] += Padding;
    return shape;
  }

  [[nodiscard]] __device__ T* data() const {
    // The mask changes nothing, but shows the compiler the alignment.
    const std::uint32_t address = detail::shared_address(inside_.memory.data());
    return static_cast<T*>(__cvta_shared_to_generic(address & ~std::uint32_t{alignment - 1}));
  }

  [[nodiscard]] __device__ writable_view elements() const {
    return detail::access::make<writable_view>(
        data(), detail::shape_of(inside_.sizes),
        detail::dense_strides<row_major>(padded_shape(inside_.sizes)), detail::token{});
  }

  struct {
    shared_span<unit> memory;
    extents32<Sizes...> sizes;
    bool writing;  // The compiler tracks this, so its check costs nothing.
  } inside_;
};

/// An array in each block's shared memory, of any rank. It is a kernel parameter. If all its
/// extents are static it takes no argument; if any is `dynamic`, it takes the whole shape as a
/// `coords`, or an integer for rank 1. It starts uninitialized.
///
/// Threads read it freely, but write it only inside `write`, `accumulate` or `fill`, which contain
/// the barriers. Pass it to device functions by reference.
///
/// ```cpp
/// tile.write([&](auto slots) { slots[rank] = mine < bodies.size() ? bodies[mine] : float4{}; });
/// ```
template <element T, std::size_t... Sizes>
using shared_array = padded_shared_array<T, 0, Sizes...>;

/// Several shared arrays that are written in one phase, with one pair of barriers.
///
/// ```cpp
/// cs::shared_arrays(a_tile, b_tile).write([&](auto a_slots, auto b_slots) {
/// ```
template <detail::phased... Arrays>
class shared_arrays {
 public:
  /// Refers to `arrays`.
  __device__ explicit shared_arrays(Arrays&... arrays) : arrays_(arrays...) {}

  /// Like `shared_array::write`, with one view for each array.
  template <detail::device_function Body>
  __device__ __forceinline__ void write(Body body, detail::meeting_point point = {}) const {
    cuda::std::apply(
        [&](Arrays&... arrays) {
          detail::write_phase(point, [&] { body(write_only(arrays.elements())...); }, arrays...);
        },
        arrays_);
  }

 private:
  cuda::std::tuple<Arrays&...> arrays_;
};

namespace detail {

template <element T, std::size_t Padding, std::size_t... Sizes>
struct launch_traits<padded_shared_array<T, Padding, Sizes...>> {
  using array = padded_shared_array<T, Padding, Sizes...>;
  using sizes = extents32<Sizes...>;
  using takes =
      std::conditional_t<sizes::rank_dynamic() == 0, no_argument,
                         std::conditional_t<sizes::rank() == 1, index64, coords<sizes::rank()>>>;

  static array make(no_argument /*none*/, conversion_context& context, launch_shape& shape) {
    return make(shape_of(sizes{}), context, shape);
  }
  static array make(index64 count, conversion_context& context, launch_shape& shape) {
    return make(coords{count}, context, shape);
  }
  static array make(const coords<sizes::rank()>& extents, conversion_context& context,
                    launch_shape& /*shape*/) {
    check_extents<sizes>(extents, checked_volume(extents, context.where), context.where);
    const sizes fitted = extents_from<sizes>(extents);
    const index64 bytes = byte_count(volume(array::padded_shape(fitted)), sizeof(T), context.where);
    using unit = array::unit;
    return array(
        place_shared<shared_span<unit>>(shared<unit>(ceil_div(bytes, sizeof(unit))), context),
        fitted);
  }
};

}  // namespace detail
}  // namespace cudasafe::inline CUDASAFE_ABI
