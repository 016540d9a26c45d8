// The accumulator of a warpgroup's multiplies, and the epilogue operations on it.
#pragma once

#include <cudasafe/wgmma/detail/multiply.hpp>

namespace cudasafe::inline CUDASAFE_ABI::detail {

template <class T, int Rows, int Columns>
concept visited_beside =
    per_row<T, Rows> || std::same_as<std::remove_cvref_t<T>, wgmma::accumulator<Rows, Columns>>;

}  // namespace cudasafe::inline CUDASAFE_ABI::detail

namespace cudasafe::inline CUDASAFE_ABI::wgmma {

/// A `Rows` by `Columns` matrix of `float` in a warpgroup's registers, to which wgmma adds
/// products. `Rows` is a multiple of 64, and `Columns` is a multiple of 8 up to 256. All 128
/// threads must make every call. Checked builds trap if its elements are accessed while a multiply
/// into it is in flight.
///
/// ```cpp
/// wgmma::warpgroup group;
/// wgmma::accumulator<side, side> sum(group);
/// // ...
/// sum.multiply(a_tile, wgmma::transposed(b_tile));
/// // ...
/// sum.store(a_tile);
/// ```
template <int Rows, int Columns>
class accumulator {
  static_assert(detail::require_sm90a<Rows>());
  static_assert(
      Rows > 0 && Rows % detail::block_rows == 0 && Columns > 0 && Columns % 8 == 0 &&
          Columns <= 256,
      "cudasafe: an accumulator has a multiple of 64 rows, and a multiple of 8 columns up to 256");
  static constexpr int slots = 2 * Rows / detail::block_rows;

 public:
  /// Sets every element to zero. That costs nothing if a multiply comes next, because the multiply
  /// then replaces the elements.
  ///
  /// @pre `group` outlives the accumulator.
  __device__ __forceinline__ accumulator(warpgroup& group)
      : inside_{{}, &detail::access::inside(group), 0, true} {}
  accumulator(const accumulator&) = delete;
  accumulator& operator=(const accumulator&) = delete;

  /// Sets every element to zero again, as cheaply as the constructor does.
  __device__ __forceinline__ void clear() {
    inside_.tracker->expect_finished(inside_.last_multiply);
#pragma unroll
    for (int i = 0; i < Rows * Columns / 128; ++i)
      inside_.sum[i / (Columns / 2)][i % (Columns / 2)] = 0;
    inside_.is_zero = true;
  }

  /// Adds the product of `a` (M, K) and `b` (K, N), and waits for it and for all of the warpgroup's
  /// earlier multiplies. Each operand is a swizzled tile, a view of one, or the result of
  /// `transposed`. `a` may also be a `register_operand`. Mismatched shapes or types do not compile.
  ///
  /// With fp8 operands, the tensor cores sum each 128 elements of K to 14 significant bits, and
  /// these partial sums are then added in `float`. That takes up to 16 more registers than `start`,
  /// and is slower.
  ///
  /// @pre Loads into the operands have completed. If threads wrote an operand, they have
  ///   synchronized with the warpgroup since. This function issues the proxy fence.
  template <detail::operand A, detail::operand B>
  __device__ __forceinline__ void multiply(const A& a, const B& b) {
    fence_before_multiply();
    detail::add_product(inside_, detail::as_operand<true>(a), detail::as_operand<false>(b));
  }

  /// Like `multiply`, but returns with the multiply in flight. Until `warpgroup::wait` has waited
  /// for it, do not modify the operands or access the accumulator's elements. More multiplies into
  /// the same accumulator may start at once.
  ///
  /// With fp8 operands, the whole sum keeps only 14 significant bits, including what the
  /// accumulator already held, so 65,536 ones add up to 16,384. Use `multiply` for a long fp8 sum.
  ///
  /// ```cpp
  /// sum.start(a_tile, wgmma::transposed(b_tile));
  /// group.wait();
  /// ```
  template <detail::operand A, detail::operand B>
  __device__ __forceinline__ void start(const A& a, const B& b) {
    fence_before_multiply();
    detail::start_product(inside_, detail::as_operand<true>(a), detail::as_operand<false>(b));
  }

  /// Calls `visit(row, column, element, other...)` for each element that this thread holds.
  /// `element` is a `float&`, and there is one `other` from each of `others`: the same element of
  /// an accumulator of this shape, or the row's entry in a `row_values` or `row_partials`. Each is
  /// a `float&` too, except that those of a `row_values` or a const object are read-only.
  ///
  /// ```cpp
  /// x.for_each([](int, int, float& sum, float addend) { sum += addend; }, y);
  /// ```
  template <class Visit, detail::visited_beside<Rows, Columns>... Others>
  __device__ __forceinline__ void for_each(Visit&& visit, Others&&... others) {
    inside_.begin_register_access();
    (prepare_to_visit(others), ...);
#pragma unroll
    for (int slot = 0; slot < slots; ++slot) {
#pragma unroll
      for (int i = 0; i < Columns / 4; ++i) {
        visit(detail::thread_row(slot), i / 2 * 8 + 2 * detail::lane_in_quad() + i % 2,
              inside_.at(slot, i / 2, i % 2), entry_of(others, slot, i)...);
      }
    }
    // Otherwise the work could sink below a later wait or multiply, which it was meant to overlap.
    inside_.fence_registers();
  }

  /// Reduces each row with `combine(float, float)`, which must be associative and commutative.
  template <class Combine>
  [[nodiscard]] __device__ __forceinline__ row_values<Rows> reduce_rows(Combine&& combine) {
    inside_.begin_register_access();
    row_values<Rows> result;
#pragma unroll
    for (int slot = 0; slot < slots; ++slot) {
      float value = inside_.at(slot, 0, 0);
#pragma unroll
      for (int i = 1; i < Columns / 4; ++i) value = combine(value, inside_.at(slot, i / 2, i % 2));
      detail::access::inside(result)[slot] = detail::reduce_quad(value, combine);
    }
    return result;
  }

  /// Converts the elements to `T`, and returns them as the A operand of another multiply.
  template <operand_element T>
  [[nodiscard]] __device__ __forceinline__ register_operand<T, Rows, Columns> to_operand() {
    inside_.begin_register_access();
    return detail::access::make<register_operand<T, Rows, Columns>>(
        detail::from_words{}, [&](int slot, int word) { return operand_word<T>(slot, word); });
  }

  /// Converts the elements, and writes them to a tile or view of `Rows` rows. If `target` is
  /// narrower than the accumulator, `part` selects the columns, in units of the target's width.
  /// 16-bit elements are written with `stmatrix`.
  ///
  /// @pre No other warp still reads `target`. This function does not synchronize.
  template <detail::tile_or_view Tile>
  __device__ __forceinline__ void store(Tile&& target, int part = 0) {
    using view = detail::tile_view_of<Tile>;
    constexpr int width = view::extent(1);
    static_assert(operand_element<typename view::value_type> && view::extent(0) == Rows &&
                      width % 8 == 0 && Columns % width == 0,
                  "cudasafe: an accumulator goes into a floating-point tile of its height, whose "
                  "width is a multiple of 8 that divides its own");
    detail::expect_subscript(part, Columns / width);
    inside_.begin_register_access();
    // Registers cannot be indexed at run time, so each part has its own code.
#pragma unroll
    for (int each = 0; each < Columns / width; ++each) {
      if (each == part) store_part(target.view(), each * width / 8);
    }
  }

 private:
  friend struct detail::access;

  template <operand_element T>
  __device__ __forceinline__ std::uint32_t pair(int slot, int column_group) {
    return detail::pack<T>(inside_.at(slot, column_group, 0), inside_.at(slot, column_group, 1));
  }

  __device__ __forceinline__ static void fence_before_multiply() {
    detail::ptx::end_basic_block();
    detail::fence_async_proxy();
  }

  template <class Other>
  __device__ __forceinline__ static void prepare_to_visit(const Other& other) {
    if constexpr (std::is_same_v<Other, accumulator>) other.inside_.begin_register_access();
  }

  template <class Other>
  __device__ __forceinline__ static auto& entry_of(Other& other, int slot, int i) {
    if constexpr (std::is_same_v<std::remove_const_t<Other>, accumulator>) {
      return static_cast<detail::with_const_of<Other, float>&>(
          other.inside_.at(slot, i / 2, i % 2));
    } else if constexpr (std::is_same_v<Other, row_values<Rows>>) {
      return static_cast<const float&>(detail::access::inside(other)[slot]);
    } else {
      return detail::access::inside(other)[slot];
    }
  }

  // A 16-bit A operand has the same register layout as the accumulator. For the other types, the
  // threads of a quad must exchange elements.
  template <operand_element T>
  __device__ __forceinline__ std::uint32_t operand_word(int slot, int word) {
    const int place = detail::lane_in_quad();
    const auto from = [](std::uint32_t value, int neighbour) {
      return __shfl_sync(detail::all_lanes, value, neighbour, 4);
    };
    if constexpr (sizeof(T) == 2) {
      return pair<T>(slot, word);
    } else if constexpr (sizeof(T) == 4) {
      const int holder = word % 2 * 2 + place / 2;
      const std::uint32_t left = from(__float_as_uint(inside_.at(slot, word / 2, 0)), holder);
      const std::uint32_t right = from(__float_as_uint(inside_.at(slot, word / 2, 1)), holder);
      return place % 2 == 0 ? left : right;
    } else {
      const std::uint32_t both = pair<T>(slot, 2 * word) | pair<T>(slot, 2 * word + 1) << 16;
      return __byte_perm(from(both, place % 2 * 2), from(both, place % 2 * 2 + 1),
                         place < 2 ? 0x5410 : 0x7632);
    }
  }

  template <class View>
  __device__ __forceinline__ void store_part(const View& target, int first) {
    using value = View::value_type;
    constexpr int column_groups = View::extent(1) / 8;
    const int lane = static_cast<int>(detail::lane());
#pragma unroll
    for (int slot = 0; slot < slots; slot += sizeof(value) == 2 ? 2 : 1) {
#pragma unroll
      for (int i = 0; i < column_groups; i += sizeof(value) == 2 ? 2 : 1) {
        if constexpr (sizeof(value) == 4) {
          target.template as<float2>(detail::thread_row(slot), 4 * i + lane % 4) = {
              inside_.at(slot, first + i, 0), inside_.at(slot, first + i, 1)};
        } else if constexpr (sizeof(value) == 1) {
          target.template as<std::uint16_t>(detail::thread_row(slot), 4 * i + lane % 4) =
              static_cast<std::uint16_t>(pair<value>(slot, first + i));
        } else {
          const bool last = i + 1 == column_groups;
          const int row = slot / 2 * detail::block_rows + detail::warp_first_row() + lane % 16;
          const std::uint32_t address =
              detail::shared_address(&target.template as<uint4>(row, last ? i : i + lane / 16));
          if (last) {
            detail::ptx::store_matrices(address, pair<value>(slot, first + i),
                                        pair<value>(slot + 1, first + i));
          } else {
            detail::ptx::store_matrices(
                address, pair<value>(slot, first + i), pair<value>(slot + 1, first + i),
                pair<value>(slot, first + i + 1), pair<value>(slot + 1, first + i + 1));
          }
        }
      }
    }
  }

  // Even a read must fence the registers, which counts as changing them.
  mutable detail::accumulator_state<Rows, Columns> inside_;
};

}  // namespace cudasafe::inline CUDASAFE_ABI::wgmma
