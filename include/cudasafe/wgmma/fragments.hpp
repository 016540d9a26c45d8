// Values that are distributed over a warpgroup's registers: per-row values and A operands.
#pragma once

#include <cudasafe/wgmma/detail/fragment_layout.hpp>
#include <cudasafe/wgmma/shared_operand.hpp>
#include <cudasafe/wgmma/warpgroup.hpp>

namespace cudasafe::inline CUDASAFE_ABI::wgmma {

template <int Rows, int Columns>
class accumulator;
template <int Rows>
class row_values;
template <int Rows>
class row_partials;

}  // namespace cudasafe::inline CUDASAFE_ABI::wgmma

namespace cudasafe::inline CUDASAFE_ABI::detail {

template <class T, int Rows>
concept per_row =
    one_of<std::remove_cvref_t<T>, wgmma::row_values<Rows>, wgmma::row_partials<Rows>>;

// Combines the values of the four threads that share a row, and returns the result in each.
template <class Combine>
__device__ __forceinline__ float reduce_quad(float value, Combine& combine) {
  value = combine(value, __shfl_xor_sync(all_lanes, value, 1));
  return combine(value, __shfl_xor_sync(all_lanes, value, 2));
}

}  // namespace cudasafe::inline CUDASAFE_ABI::detail

namespace cudasafe::inline CUDASAFE_ABI::wgmma {

/// One `float` for each row of an accumulator, such as a row's maximum or sum. Each of the four
/// threads that hold part of a row keeps a copy in a register.
template <int Rows>
class row_values {
 public:
  /// Sets every row to `value`.
  __device__ explicit row_values(float value = 0) {
#pragma unroll
    for (int slot = 0; slot < slots; ++slot) inside_[slot] = value;
  }

  /// Calls `visit(row, value, other_value...)` for each row that this thread holds, with one
  /// `other_value` from each of `others`, which are `row_values` or `row_partials`. The values are
  /// passed as `float&`, unless their owner is const. Four threads visit each row, and must all
  /// make the same change to a `row_values`.
  template <class Visit, detail::per_row<Rows>... Others>
  __device__ __forceinline__ void for_each(Visit&& visit, Others&&... others) {
#pragma unroll
    for (int slot = 0; slot < slots; ++slot)
      visit(detail::thread_row(slot), inside_[slot], detail::access::inside(others)[slot]...);
  }

  /// The same, with `value` read-only.
  template <class Visit, detail::per_row<Rows>... Others>
  __device__ __forceinline__ void for_each(Visit&& visit, Others&&... others) const {
#pragma unroll
    for (int slot = 0; slot < slots; ++slot)
      visit(detail::thread_row(slot), inside_[slot], detail::access::inside(others)[slot]...);
  }

 private:
  friend struct detail::access;
  static constexpr int slots = 2 * Rows / detail::block_rows;
  float inside_[slots];
};

/// A running sum or other reduction for each row, of which each of the row's four threads keeps its
/// own part. An accumulator's `for_each` can update it, and the threads exchange nothing until
/// `reduce`.
///
/// ```cpp
/// wgmma::row_partials<64> sums;
/// x.for_each([](int, int, float value, float& sum) { sum += value; }, sums);
/// const wgmma::row_values<64> totals = sums.reduce([](float a, float b) { return a + b; });
/// ```
template <int Rows>
class row_partials {
 public:
  /// Sets every part to `identity`, which must not change the reduction's result.
  __device__ explicit row_partials(float identity = 0) {
#pragma unroll
    for (int slot = 0; slot < slots; ++slot) inside_[slot] = identity;
  }

  /// Combines each row's parts with `combine(float, float)`, which must be associative and
  /// commutative.
  template <class Combine>
  [[nodiscard]] __device__ __forceinline__ row_values<Rows> reduce(Combine&& combine) const {
    row_values<Rows> result;
#pragma unroll
    for (int slot = 0; slot < slots; ++slot)
      detail::access::inside(result)[slot] = detail::reduce_quad(inside_[slot], combine);
    return result;
  }

 private:
  friend struct detail::access;
  static constexpr int slots = 2 * Rows / detail::block_rows;
  float inside_[slots];
};

/// Returns 2 to the power of `x` in one instruction, as `exp2f` does under `--use_fast_math`. The
/// error is at most 2 ulp, and a result below 2^-126 becomes zero.
[[nodiscard]] __device__ __forceinline__ float fast_exp2(float x) {
  return detail::ptx::exp2_approx(x);
}

/// An A operand of `Rows` by `Depth` (M by K) elements in a warpgroup's registers. It is loaded
/// from a tile, or returned by `accumulator::to_operand`.
template <operand_element T, int Rows, int Depth>
class register_operand {
  static_assert(
      Rows % detail::block_rows == 0 && Depth * sizeof(T) % detail::k_step_bytes == 0,
      "cudasafe: a register operand has a multiple of 64 rows, and rows of a multiple of 32 bytes");
  static constexpr int steps = Depth * sizeof(T) / detail::k_step_bytes;

 public:
  /// Sets every element to zero.
  __device__ __forceinline__ register_operand() : inside_{} {}

  /// Loads a tile or view of the same element type and shape, which need not be swizzled.
  template <detail::tile_or_view Tile>
  __device__ __forceinline__ explicit register_operand(const Tile& tile) {
    using view = detail::tile_view_of<const Tile>;
    static_assert(std::is_same_v<typename view::value_type, T> && view::extent(0) == Rows &&
                      view::extent(1) == Depth,
                  "cudasafe: the tile's element type or shape is not the operand's");
    each_word([&](int slot, int word) {
      return tile.view().template as<std::uint32_t>(detail::thread_row(slot),
                                                    4 * word + detail::lane_in_quad());
    });
  }

 private:
  friend struct detail::access;

  template <class Make>
  __device__ __forceinline__ register_operand(detail::from_words /*tag*/, Make make) {
    each_word(make);
  }

  // Sets each register to `make(slot, word)`. The four registers of a quad that have the same
  // `word` hold 16 consecutive bytes of a row.
  template <class Make>
  __device__ __forceinline__ void each_word(Make make) {
#pragma unroll
    for (int slot = 0; slot < 2 * Rows / detail::block_rows; ++slot) {
#pragma unroll
      for (int word = 0; word < 2 * steps; ++word) {
        std::uint32_t& target = inside_[slot / 2][word / 2][word % 2 * 2 + slot % 2];
        target = make(slot, word);
        // Without this, the compiler may compute the value between two wgmma instructions, and
        // ptxas then serializes them.
        detail::ptx::fence_register(target);
      }
    }
#pragma unroll
    for (int i = 0; i < Rows / detail::block_rows * steps; ++i)
      detail::ptx::bind_as_vector(inside_[i / steps][i % steps]);
  }

  std::uint32_t inside_[Rows / detail::block_rows][steps][4];
};

}  // namespace cudasafe::inline CUDASAFE_ABI::wgmma
