#pragma once

#include <cudasafe/wgmma/detail/multiply.hpp>

namespace cudasafe::inline CUDASAFE_ABI::wgmma {

/// A `Rows` by `Columns` matrix of `float` in a warpgroup's registers. All 128 threads make every
/// call. In checked builds, using its elements while a multiply into it is in flight traps.
template <int Rows, int Columns>
class accumulator {
  static_assert(detail::require_sm90a<Rows>());
  static_assert(
      Rows > 0 && Rows % detail::block_rows == 0 && Columns > 0 && Columns % 8 == 0 &&
          Columns <= 256,
      "cudasafe: an accumulator has a multiple of 64 rows, and a multiple of 8 columns up to 256");
  static constexpr int slots = 2 * Rows / detail::block_rows;

 public:
  /// All zero.
  __device__ __forceinline__ explicit accumulator(warpgroup& group)
      : inside_{{}, &detail::access::inside(group), 0} {}
  accumulator(const accumulator&) = delete;
  accumulator& operator=(const accumulator&) = delete;

  /// Adds `a` (M, K) times `b` (K, N), and waits for that. Each is a tile, a view or a
  /// `transposed` one, and `a` may be a `register_operand`. Tiles that other threads wrote need
  /// only the usual `sync`.
  ///
  /// With fp8, the tensor cores sum each 128 elements of K to 14 significant bits, and those
  /// partial sums are added in `float`. That takes up to 16 more registers than `start`, and is
  /// slower.
  template <detail::operand A, detail::operand B>
  __device__ __forceinline__ void multiply(const A& a, const B& b) {
    prepare();
    detail::add_product(inside_, detail::as_operand<true>(a), detail::as_operand<false>(b));
  }

  /// Starts the same, and leaves it in flight until the warpgroup's `wait`. Until then, leave the
  /// operands alone. Further multiplies into this accumulator may start at once.
  ///
  /// With fp8, the whole sum, including what the accumulator held, keeps only 14 significant bits:
  /// 65,536 ones add up to 16,384. Use `multiply` for a long sum.
  template <detail::operand A, detail::operand B>
  __device__ __forceinline__ void start(const A& a, const B& b) {
    prepare();
    detail::start_product(inside_, detail::as_operand<true>(a), detail::as_operand<false>(b));
  }

  /// Calls `visit(row, column, element, the row's values...)` for each of this thread's elements.
  template <class Visit, std::same_as<row_values<Rows>>... Values>
  __device__ __forceinline__ void for_each(Visit&& visit, const Values&... values) {
    settle();
#pragma unroll
    for (int slot = 0; slot < slots; ++slot) {
#pragma unroll
      for (int i = 0; i < Columns / 4; ++i) {
        visit(detail::own_row(slot), i / 2 * 8 + 2 * detail::place_in_quad() + i % 2,
              at(slot, i / 2, i % 2), detail::access::inside(values)[slot]...);
      }
    }
  }

  /// Folds each row with `combine(float, float)`, which must be associative and commutative.
  template <class Combine>
  [[nodiscard]] __device__ __forceinline__ row_values<Rows> reduce_rows(Combine&& combine) {
    settle();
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

  /// The elements rounded to `T`, as the A operand of another multiply.
  template <operand_element T>
  [[nodiscard]] __device__ __forceinline__ register_operand<T, Rows, Columns> to_operand() {
    settle();
    register_operand<T, Rows, Columns> result;
    result.each_word([&](int slot, int word) { return operand_word<T>(slot, word); });
    return result;
  }

  /// Rounds the elements into a tile or view of `Rows` rows. A narrower one receives the columns
  /// numbered `part`, in units of its width. 16-bit elements go through `stmatrix`.
  template <detail::tile_or_view Tile>
  __device__ __forceinline__ void store(Tile&& target, int part = 0) {
    using view = detail::tile_view_of<Tile>;
    constexpr int width = view::extent(1);
    static_assert(operand_element<typename view::value_type> && view::extent(0) == Rows &&
                      width % 8 == 0 && Columns % width == 0,
                  "cudasafe: an accumulator goes into a floating-point tile of its height, whose "
                  "width is a multiple of 8 that divides its own");
    detail::expect_subscript(part, Columns / width);
    settle();
    // Registers cannot be indexed at run time, so each part has its own code.
#pragma unroll
    for (int each = 0; each < Columns / width; ++each) {
      if (each == part) store_part(target.view(), each * width / 8);
    }
  }

 private:
  friend struct detail::access;

  // The thread holds two neighbouring elements of every 8 columns.
  __device__ __forceinline__ float& at(int slot, int octet, int side) {
    return inside_.sum[slot / 2][4 * octet + 2 * (slot % 2) + side];
  }

  template <operand_element T>
  __device__ __forceinline__ std::uint32_t pair(int slot, int octet) {
    return detail::pack<T>(at(slot, octet, 0), at(slot, octet, 1));
  }

  __device__ __forceinline__ static void prepare() {
    detail::ptx::end_basic_block();
    detail::fence_shared_for_async();
  }

  __device__ __forceinline__ void settle() {
    inside_.log->expect_finished(inside_.last_multiply);
    inside_.pin_all();
  }

  // A 16-bit operand has the accumulator's own layout. The others trade elements within the quad.
  template <operand_element T>
  __device__ __forceinline__ std::uint32_t operand_word(int slot, int word) {
    const int place = detail::place_in_quad();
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
    constexpr int octets = View::extent(1) / 8;
    const int lane = static_cast<int>(detail::lane());
#pragma unroll
    for (int slot = 0; slot < slots; slot += sizeof(value) == 2 ? 2 : 1) {
#pragma unroll
      for (int i = 0; i < octets; i += sizeof(value) == 2 ? 2 : 1) {
        if constexpr (sizeof(value) == 4) {
          target.template as<float2>(detail::own_row(slot), 4 * i + lane % 4) = {
              at(slot, first + i, 0), at(slot, first + i, 1)};
        } else if constexpr (sizeof(value) == 1) {
          target.template as<std::uint16_t>(detail::own_row(slot), 4 * i + lane % 4) =
              static_cast<std::uint16_t>(pair<value>(slot, first + i));
        } else {
          const bool last = i + 1 == octets;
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
