// The matrix product, of single matrices and of batches.
#pragma once

#include <cudasafe/interop/cublas/matrix_batch.hpp>
#include <cudasafe/interop/detail/gemm_call.hpp>
#include <cudasafe/layout/device_mdspan.hpp>

namespace cudasafe::inline CUDASAFE_ABI {
namespace detail {

template <class T>
consteval cudaDataType blas_type() {
  if constexpr (complex_number<T>) {
    return std::is_same_v<typename T::value_type, double>  ? CUDA_C_64F
           : std::is_same_v<typename T::value_type, float> ? CUDA_C_32F
                                                           : CUDA_C_8U;
  } else {
    return std::is_same_v<T, float>             ? CUDA_R_32F
           : std::is_same_v<T, double>          ? CUDA_R_64F
           : std::is_same_v<T, cuComplex>       ? CUDA_C_32F
           : std::is_same_v<T, cuDoubleComplex> ? CUDA_C_64F
           : std::is_same_v<T, __half>          ? CUDA_R_16F
           : std::is_same_v<T, __nv_bfloat16>   ? CUDA_R_16BF
           : std::is_same_v<T, std::int8_t>     ? CUDA_R_8I
           : std::is_same_v<T, std::int32_t>    ? CUDA_R_32I
                                                : CUDA_C_8U;
  }
}

template <class A, class B, class C>
consteval bool require_gemm_types() {
  constexpr cudaDataType type = blas_type<A>();
  constexpr bool same = std::is_same_v<A, C> && type != CUDA_C_8U && !std::is_integral_v<A>;
  constexpr bool widens = (one_of<A, __half, __nv_bfloat16> && std::is_same_v<C, float>) ||
                          (type == CUDA_R_8I && std::is_same_v<C, std::int32_t>);
  static_assert(std::is_same_v<A, B> && (same || widens),
                "cudasafe: gemm multiplies two matrices of one floating-point or complex type into "
                "that type, 16-bit floats also into float, or int8_t into int32_t");
  return true;
}

template <class View>
inline constexpr bool is_matrix_batch = false;
template <element T>
inline constexpr bool is_matrix_batch<blas::matrix_batch<T>> = true;

template <class View>
concept matrix_view =
    is_matrix_batch<View> || (mdspan_view<View> && (View::rank() == 2 || View::rank() == 3));

// Adds the view to `used`, and returns the memory that it touches.
template <std::copy_constructible View>
memory_access collect_operand(const View& view, access_mode mode, resource_refs& used) {
  const std::size_t earlier = used.entries().size();
  view_collector{used, nullptr, mode}(view);
  return used.entries().size() > earlier ? used.entries().back().touched : memory_access{};
}

template <matrix_view View>
gemm_operand describe_operand(const char* name, const View& view, access_mode mode,
                              resource_refs& used) {
  constexpr cudaDataType type = blas_type<typename View::value_type>();
  const memory_access touched = collect_operand(view, mode, used);
  const auto& inside = access::inside(view);
  if constexpr (is_matrix_batch<View>) {
    return {name,         static_cast<const void*>(access::inside(inside.rows).data),
            type,         true,
            view.shape(), {0, inside.strides[0], inside.strides[1]},
            touched,      inside.address_bits};
  } else if constexpr (View::rank() == 3) {
    return {name, inside.data, type, true, view.shape(), view.strides(), touched};
  } else {
    return {name,
            inside.data,
            type,
            false,
            {1, view.extent(0), view.extent(1)},
            {0, view.stride(0), view.stride(1)},
            touched};
  }
}

// `alpha` or `beta`, of the type `T` that cuBLAS computes in.
template <class T, class Given>
class gemm_scalar {
 public:
  static constexpr bool on_device = holds_views<view_type<Given>>;

  gemm_scalar(const Given& given, resource_refs& used, source_line where) {
    if constexpr (on_device) {
      using view = view_type<const Given>;
      constexpr bool suits =
          std::is_convertible_v<view, device_span<const T>> ||
          std::is_convertible_v<view, device_ptr<const T>> ||
          requires { requires mdspan_view<view> && std::same_as<typename view::value_type, T>; };
      static_assert(suits,
                    "cudasafe: a scalar on the device has the type that gemm computes in, which is "
                    "float for 16-bit floats");
      if constexpr (suits) take(view_of(given, where), used, where);
    } else {
      constexpr bool is_real = !std::is_pointer_v<Given> && std::is_constructible_v<float, Given>;
      constexpr bool is_complex = complex_number<T> || one_of<T, cuComplex, cuDoubleComplex>;
      constexpr bool suits = integer<T>
                                 ? integer<Given>
                                 : is_real || (is_complex && std::is_constructible_v<T, Given>);
      static_assert(
          suits,
          "cudasafe: a scalar is a number of the result's kind, or a device_object, and never a "
          "raw pointer");
      static_assert(!std::is_same_v<Given, cublasOperation_t> || !suits,
                    "cudasafe: gemm takes no transpose flags, and this would be alpha or beta; "
                    "permute<1, 0> transposes a view");
      if constexpr (suits && integer<T>) {
        value_ = narrow<T>(given, where);
      } else if constexpr (is_real && is_complex) {
        using part = std::conditional_t<sizeof(T) == sizeof(cuComplex), float, double>;
        value_ = T{static_cast<part>(given), 0};
      } else if constexpr (suits) {
        value_ = static_cast<T>(given);
      }
    }
  }

  [[nodiscard]] const T* address() const noexcept { return on_device ? pointer_ : &value_; }
  [[nodiscard]] const memory_access& touched() const noexcept { return touched_; }

 private:
  void take(device_span<const T> one, resource_refs& used, source_line where) {
    expect(one.size() == 1, "a scalar on the device is one element", {"elements", one.size()}, {},
           where);
    touched_ = collect_operand(one, access_mode::read, used);
    pointer_ = access::inside(one).data;
  }
  template <mdspan_view View>
  void take(const View& one, resource_refs& used, source_line where) {
    const auto& inside = access::inside(one);
    take(make_span(inside.data, one.size(), inside.key), used, where);
  }
  void take(device_ptr<const T> first, resource_refs& used, source_line where) {
    const auto& inside = access::inside(first);
    take(make_span(inside.data, min(inside.extent - inside.position, 1), inside.key), used, where);
  }

  // cuBLAS reads a complex scalar as one vector.
  alignas(16) T value_{};
  const T* pointer_ = nullptr;
  memory_access touched_{};
};

}  // namespace detail

namespace blas {

/// Enqueues `c = alpha * a * b + beta * c`, where `a` is (M, K), `b` is (K, N) and `c` is (M, N).
/// Each is an array or view in any layout with a stride of 1 along one of those axes. If `beta` is
/// zero, `c` is not read. 16-bit floats are accumulated in `float`.
///
/// With a first axis more, they are batches, and `a` or `b` may still be one matrix for the whole
/// batch. All three may also come from `as_matrices`. `alpha` and `beta` are both numbers, or both
/// on the device: a `device_object`, or a view of one element.
///
/// @throws usage_error if the shapes do not match, a layout does not suit cuBLAS, `c` overlaps an
///   operand, or the handle is of another device.
/// @throws library_error if cuBLAS fails.
///
/// ```cpp
/// blas::gemm(stream, handle, cs::as_mdspan(first, {m, k}), transposed, outputs);
/// ```
template <class A, class B, class C, class Alpha = int, class Beta = int>
void gemm(stream_ref stream, const handle& through, const A& a, const B& b, C&& c,
          const Alpha& alpha = 1, const Beta& beta = 0, source_line where = {}) {
  using a_view = detail::view_type<const A>;
  using b_view = detail::view_type<const B>;
  using c_view = detail::view_type<C>;
  constexpr bool arrays = detail::is_matrix_batch<c_view>;
  constexpr bool matrices =
      detail::matrix_view<a_view> && detail::matrix_view<b_view> && detail::matrix_view<c_view> &&
      detail::is_matrix_batch<a_view> == arrays && detail::is_matrix_batch<b_view> == arrays;
  static_assert(matrices,
                "cudasafe: gemm takes three arrays or views of rank 2 or 3, or three results of "
                "as_matrices; as_mdspan gives a buffer a shape");
  if constexpr (matrices) {
    using result = c_view::value_type;
    static_assert(detail::require_gemm_types<typename a_view::value_type,
                                             typename b_view::value_type, result>());
    static_assert(detail::require_copyable<result, typename c_view::element_type>());
    using scalar = std::conditional_t<detail::one_of<result, __half, __nv_bfloat16>, float, result>;
    constexpr cudaDataType computed = detail::blas_type<scalar>();
    detail::resource_refs used;
    const detail::gemm_scalar<scalar, Alpha> first(alpha, used, where);
    const detail::gemm_scalar<scalar, Beta> second(beta, used, where);
    static_assert(
        decltype(first)::on_device == decltype(second)::on_device,
        "cudasafe: cuBLAS takes alpha and beta both from the host, or both from the device");
    using enum detail::access_mode;
    detail::gemm_call call{detail::describe_operand("A", detail::view_of(a, where), read, used),
                           detail::describe_operand("B", detail::view_of(b, where), read, used),
                           detail::describe_operand("C", detail::view_of(c, where), write, used),
                           computed == CUDA_R_32I                             ? CUBLAS_COMPUTE_32I
                           : computed == CUDA_R_64F || computed == CUDA_C_64F ? CUBLAS_COMPUTE_64F
                                                                              : CUBLAS_COMPUTE_32F,
                           arrays};
    call.check(where);
    call.check_apart_from_result("alpha", first.touched(), where);
    call.check_apart_from_result("beta", second.touched(), where);
    call.arrange(where);
    detail::state_of(through, where)
        .submit(stream, used,
                decltype(first)::on_device ? CUBLAS_POINTER_MODE_DEVICE : CUBLAS_POINTER_MODE_HOST,
                where, [&](cublasHandle_t native) {
                  return detail::volume(call.c.shape) == 0
                             ? CUBLAS_STATUS_SUCCESS
                             : call(native, first.address(), second.address());
                });
  }
}

}  // namespace blas
}  // namespace cudasafe::inline CUDASAFE_ABI
