// Issues the wgmma instructions of one multiply.
#pragma once

#include <cudasafe/wgmma/detail/operands.hpp>

namespace cudasafe::inline CUDASAFE_ABI::detail {

template <class T>
inline constexpr bool is_wrapped_operand = false;
template <class View>
inline constexpr bool is_wrapped_operand<transposed_view<View>> = true;
template <wgmma::operand_element T, int Rows, int Depth>
inline constexpr bool is_wrapped_operand<wgmma::register_operand<T, Rows, Depth>> = true;

template <class T>
concept operand = is_wrapped_operand<T> || tile_or_view<T>;

template <int Rows, int Columns>
struct accumulator_state {
  float sum[Rows / block_rows][Columns / 2];
  multiply_tracker* tracker;
  std::uint32_t last_multiply;
  // While this is set, a multiply replaces the sum, so the zeros need never be written. ptxas may
  // write them after another multiply has started, and then waits for that one.
  bool is_zero;

  // Keeps the compiler from moving accesses to the registers across this point. It must precede
  // every ordinary access to them, and every multiply.
  __device__ __forceinline__ void fence_registers() {
#pragma unroll
    for (int block = 0; block < Rows / block_rows; ++block) ptx::fence_registers(sum[block]);
  }

  __device__ __forceinline__ void begin_register_access() {
    tracker->expect_finished(last_multiply);
    fence_registers();
    is_zero = false;
  }

  // In each of its rows, a thread holds two adjacent elements of every group of 8 columns.
  __device__ __forceinline__ float& at(int slot, int column_group, int side) {
    return sum[slot / 2][4 * column_group + 2 * (slot % 2) + side];
  }
};

template <class A, class B, int Rows, int Columns>
__host__ __device__ consteval bool require_product() {
  using a = A::value_type;
  using b = B::value_type;
  constexpr bool types = wgmma::operand_element<a> && wgmma::operand_element<b> &&
                         (std::is_same_v<a, b> || sizeof(a) + sizeof(b) == 2);
  constexpr bool shapes = A::breadth == Rows && B::breadth == Columns && A::depth == B::depth;
  constexpr bool whole_steps = A::depth * sizeof(a) % k_step_bytes == 0;
  static_assert(
      types,
      "cudasafe: both operands must be __half, both __nv_bfloat16, both float (tf32), or both fp8");
  static_assert(shapes,
                "cudasafe: an (M, N) accumulator takes A as (M, K) and B as (K, N); pass an (N, K) "
                "tile as transposed(b)");
  static_assert(whole_steps, "cudasafe: K must be a multiple of 32 bytes");
  return types && shapes && whole_steps;
}

// The AForm or BForm argument of ptx::mma for this operand.
template <class Operand>
inline constexpr int form_of =
    sizeof(typename Operand::value_type) == 1
        ? (std::is_same_v<typename Operand::value_type, __nv_fp8_e4m3> ? 4 : 5)
        : (Operand::k_major ? 0 : 1);

template <wgmma::operand_element T>
inline constexpr ptx::mma_kind kind_of = sizeof(T) == 1              ? ptx::mma_kind::fp8
                                         : sizeof(T) == 4            ? ptx::mma_kind::tf32
                                         : std::is_same_v<T, __half> ? ptx::mma_kind::f16
                                                                     : ptx::mma_kind::bf16;

// Starts `sum += a * b`, and commits it as one wgmma-group.
template <int Rows, int Columns, class A, class B>
__device__ __forceinline__ void start_product(accumulator_state<Rows, Columns>& target, const A& a,
                                              const B& b) {
  if constexpr (require_product<A, B, Rows, Columns>()) {
    target.last_multiply = target.tracker->start(a.in_use(), b.in_use());
    target.fence_registers();
    ptx::mma_fence();
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
    constexpr int steps = A::depth * sizeof(typename A::value_type) / k_step_bytes;
#pragma unroll
    for (int step = 0; step < steps; ++step) {
#pragma unroll
      for (int block = 0; block < Rows / block_rows; ++block) {
        ptx::mma_inputs inputs{.b_descriptor = b.descriptor(0, static_cast<std::uint32_t>(step)),
                               .accumulates = step > 0 || !target.is_zero};
        a.as_a(inputs, block, step);
        ptx::mma<Columns>::template add<kind_of<typename A::value_type>, A::in_registers,
                                        form_of<A>, form_of<B>>(target.sum[block], inputs);
      }
    }
#endif
    ptx::mma_commit();
    target.is_zero = false;
  }
}

// The tensor cores keep only 14 significant bits of an fp8 sum, so a long sum stops growing.
// Promotion avoids that: they sum this many elements of K starting from zero, and ordinary float
// additions accumulate the partial sums.
inline constexpr int promotion_depth = 128;

// Adds the product's columns from `First` to `Last`, through partial sums of `Width` columns.
template <int Width, int First, int Last, int Rows, int Columns, class A, class B>
__device__ __forceinline__ void promote_columns(
    [[maybe_unused]] accumulator_state<Rows, Columns>& target, [[maybe_unused]] const A& a,
    [[maybe_unused]] const B& b) {
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
  constexpr int steps = A::depth / k_step_bytes;
  constexpr int run = promotion_depth / k_step_bytes;
  // Each partial sum is reset by ANDing the new total with this zero. That makes the reset depend
  // on the addition, so ptxas reuses one set of registers. With a literal zero, it spills.
  const std::uint32_t no_bits = ptx::opaque_zero();
  float partial[Width / 2] = {};
#pragma unroll
  for (int first_step = 0; first_step < steps; first_step += run) {
#pragma unroll
    for (int column = First; column < Last; column += Width) {
#pragma unroll
      for (int block = 0; block < Rows / block_rows; ++block) {
        ptx::fence_registers(partial);
        ptx::mma_fence();
#pragma unroll
        for (int step = first_step; step < first_step + run && step < steps; ++step) {
          ptx::mma_inputs inputs{.b_descriptor = b.descriptor(static_cast<std::uint32_t>(column),
                                                              static_cast<std::uint32_t>(step))};
          a.as_a(inputs, block, step);
          ptx::mma<Width>::template add<ptx::mma_kind::fp8, A::in_registers, form_of<A>,
                                        form_of<B>>(partial, inputs);
        }
        ptx::mma_commit();
        ptx::mma_wait<0>();
#pragma unroll
        for (int i = 0; i < Width / 2; ++i) {
          float& total = target.sum[block][column / 2 + i];
          ptx::fence_register(partial[i]);
          total += partial[i];
          partial[i] = __uint_as_float(__float_as_uint(total) & no_bits);
          ptx::fence_register(total);
        }
      }
    }
  }
#endif
}

// Computes `sum += a * b`, and waits for it and for all earlier multiplies.
template <int Rows, int Columns, class A, class B>
__device__ __forceinline__ void add_product(accumulator_state<Rows, Columns>& target, const A& a,
                                            const B& b) {
  if constexpr (require_product<A, B, Rows, Columns>() && sizeof(typename A::value_type) == 1) {
    target.tracker->template wait<0>();
    target.fence_registers();
    target.is_zero = false;
    // A partial sum needs width / 2 registers in each thread, so it is kept narrow.
    constexpr int width = 32;
    constexpr int whole = Columns / width * width;
    if constexpr (whole > 0) promote_columns<width, 0, whole>(target, a, b);
    if constexpr (whole < Columns) promote_columns<Columns - whole, whole, Columns>(target, a, b);
  } else {
    start_product(target, a, b);
    target.tracker->template wait<0>();
  }
}

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
