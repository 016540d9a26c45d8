// The accumulator of a warpgroup's multiplies, and the epilogue operations on it.
#pragma once

#include <cudasafe/wgmma/detail/multiply.hpp>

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
  /// Sets every element to zero.
  ///
  /// @pre `group` outlives the accumulator.
  __device__ __forceinline__ explicit accumulator(warpgroup& group)
      : inside_{{}, &detail::access::inside(group), 0} {}
  accumulator(const accumulator&) = delete;
  accumulator& operator=(const accumulator&) = delete;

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

  /// Calls `visit(row, column, element, row_value...)` for each element that this thread holds.
  /// `element` is a `float&`, and there is one `row_value` from each of `values`.
  ///
  /// ```cpp
  /// result.for_each(
  ///     [](int /*row*/, int /*column*/, float& value, float factor) { value *= factor; },
  ///     rescale);
  /// ```
  template <class Visit, std::same_as<row_values<Rows>>... Values>
  __device__ __forceinline__ void for_each(Visit&& visit, const Values&... values) {
    begin_register_access();
#pragma unroll
    for (int slot = 0; slot < slots; ++slot) {
#pragma unroll
      for (int i = 0; i < Columns / 4; ++i) {
        visit(detail::thread_row(slot), i / 2 * 8 + 2 * detail::lane_in_quad() + i % 2,
              at(slot, i / 2, i % 2), detail::access::inside(values)[slot]...);
      }
    }
  }

  /// Reduces each row with `combine(float, float)`, which must be associative and commutative.
  template <class Combine>
  [[nodiscard]] __device__ __forceinline__ row_values<Rows> reduce_rows(Combine&& combine) {
    begin_register_access();
    row_values<Rows> result;
#pragma unroll
    for (int slot = 0; slot < slots; ++slot) {
      float value = at(slot, 0, 0);
#pragma unroll
      for (int i = 1; i < Columns / 4; ++i) value = combine(value, at(slot, i / 2, i % 2));
      value = combine(value, __shfl_xor_sync(detail::all_lanes, value, 1));
      detail::access::inside(result)[slot] =
          combine(value, __shfl_xor_sync(detail::all_lanes, value, 2));
    }
    return result;
  }

  /// Converts the elements to `T`, and returns them as the A operand of another multiply.
  template <operand_element T>
  [[nodiscard]] __device__ __forceinline__ register_operand<T, Rows, Columns> to_operand() {
    begin_register_access();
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
    begin_register_access();
    // Registers cannot be indexed at run time, so each part has its own code.
#pragma unroll
    for (int each = 0; each < Columns / width; ++each) {
      if (each == part) store_part(target.view(), each * width / 8);
    }
  }

 private:
  friend struct detail::access;

  // In each of its rows, a thread holds two adjacent elements of every group of 8 columns.
  __device__ __forceinline__ float& at(int slot, int column_group, int side) {
    return inside_.sum[slot / 2][4 * column_group + 2 * (slot % 2) + side];
  }

  template <operand_element T>
  __device__ __forceinline__ std::uint32_t pair(int slot, int column_group) {
    return detail::pack<T>(at(slot, column_group, 0), at(slot, column_group, 1));
  }

  __device__ __forceinline__ static void fence_before_multiply() {
    detail::ptx::end_basic_block();
    detail::fence_async_proxy();
  }

  __device__ __forceinline__ void begin_register_access() {
    inside_.tracker->expect_finished(inside_.last_multiply);
    inside_.fence_registers();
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
      const std::uint32_t left = from(__float_as_uint(at(slot, word / 2, 0)), holder);
      const std::uint32_t right = from(__float_as_uint(at(slot, word / 2, 1)), holder);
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
              at(slot, first + i, 0), at(slot, first + i, 1)};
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

  detail::accumulator_state<Rows, Columns> inside_;
};

}  // namespace cudasafe::inline CUDASAFE_ABI::wgmma
