// Derives cuBLAS's dimensions, transposes and leading dimensions from three views, and checks them.
#pragma once

#include <cudasafe/detail/hazards/overlap.hpp>
#include <cudasafe/interop/cublas/handle.hpp>
#include <cudasafe/layout/coords.hpp>

namespace cudasafe::inline CUDASAFE_ABI::detail {

// A matrix, or a batch of them. One matrix is a batch of any size, whose stride is 0.
struct gemm_operand {
  const char* name;
  const void* address;
  cudaDataType type;
  bool is_batch;
  coords<3> shape;
  coords<3> strides;
  memory_access touched;           // for a pointer array, only that of the array itself
  std::uint64_t address_bits = 0;  // of all the matrices of a pointer array

  void transpose() noexcept {
    shape = {shape[0], shape[2], shape[1]};
    strides = {strides[0], strides[2], strides[1]};
  }

  // Whether cuBLAS, which is column-major, can take it as it is.
  [[nodiscard]] bool has_dense_columns() const noexcept {
    return shape[1] == 0 || shape[2] == 0 ||
           ((shape[1] == 1 || strides[1] == 1) && (shape[2] == 1 || strides[2] >= shape[1]));
  }

  [[nodiscard]] index64 leading_dimension() const noexcept {
    const index64 least = max(shape[1], 1);
    // One column may have any, and int8_t needs a multiple of 4.
    return shape[2] > 1        ? max(strides[2], least)
           : type == CUDA_R_8I ? ceil_div(least, 4) * 4
                               : least;
  }

  // Transposes it if cuBLAS must, and returns whether it did.
  bool make_columns_dense(source_line where) {
    const bool is_int8_row = type == CUDA_R_8I && shape[1] == 1 && strides[2] == 1;
    if (has_dense_columns() && !is_int8_row) return false;
    transpose();
    if (has_dense_columns()) return true;
    fail(
        "cuBLAS needs a stride of 1 along one axis of a matrix, and rows that do not overlap; copy "
        "it first",
        {{"matrix", name}, {"stride of rows", strides[2]}, {"of columns", strides[1]}}, where);
  }
};

struct gemm_call {
  gemm_operand a;
  gemm_operand b;
  gemm_operand c;
  cublasComputeType_t compute;
  bool has_pointer_arrays;

  void check(source_line where) const {
    if (a.shape[1] != c.shape[1] || b.shape[2] != c.shape[2] || a.shape[2] != b.shape[1]) {
      fail("gemm takes A as (M, K), B as (K, N) and C as (M, N); permute<1, 0> transposes a view",
           {{"A's rows", a.shape[1]},
            {"columns", a.shape[2]},
            {"B's rows", b.shape[1]},
            {"columns", b.shape[2]},
            {"C's rows", c.shape[1]},
            {"columns", c.shape[2]}},
           where);
    }
    for (const gemm_operand* input : {&a, &b}) {
      if (input->is_batch && input->shape[0] != c.shape[0]) {
        fail("the batches of a gemm must have one size",
             {{input->name, input->shape[0]}, {"C", c.shape[0]}}, where);
      }
      check_apart_from_result(input->name, input->touched, where);
    }
    if (has_pointer_arrays) check_row_alignment(where);
  }

  void check_apart_from_result(const char* name, const memory_access& input,
                               source_line where) const {
    if (c.touched.mode != access_mode::none && input.mode != access_mode::none &&
        find_overlap(input, c.touched) == overlap_answer::yes)
      fail("the result of a gemm must not overlap an operand", {{"operand", name}}, where);
  }

  // The result's columns are dense by now. Its matrices may interleave, as attention's heads do.
  void check_results_apart(source_line where) const {
    if (has_pointer_arrays || volume(c.shape) == 0) return;
    const index64 pitch = c.leading_dimension();
    const index64 span = (c.shape[2] - 1) * pitch + c.shape[1];
    for (index64 i = 1; i < c.shape[0] && i * c.strides[0] < span; ++i) {
      const index64 offset = i * c.strides[0] % pitch;
      const bool has_next_column = i * c.strides[0] / pitch + 1 < c.shape[2];
      if (offset >= c.shape[1] && (!has_next_column || pitch - offset >= c.shape[1])) continue;
      fail("the result of a gemm repeats its elements, so it cannot be written",
           {{"stride of matrices", c.strides[0]}}, where);
    }
  }

  static void check_integer_rows(const gemm_operand& each, source_line where) {
    if (each.type != CUDA_R_8I || volume(each.shape) == 0) return;
    if (each.leading_dimension() % 4 == 0 && word_of(each.address) % 4 == 0) return;
    fail("cuBLAS needs the rows of an int8_t matrix to start at multiples of 4 bytes",
         {{"matrix", each.name}, {"stride", each.leading_dimension()}}, where);
  }

  // cuBLAS cannot see the pointers of an array, and its documentation lets it assume these.
  void check_row_alignment(source_line where) const {
    const index64 depth = a.shape[2];
    const std::uint64_t alignment = depth % 8 == 0 ? 16 : depth % 2 == 0 ? 4 : 1;
    for (const gemm_operand* each : {&a, &b, &c}) {
      if (each->address_bits % alignment == 0) continue;
      fail("for this K, cuBLAS needs every matrix of a pointer array aligned",
           {{"matrix", each->name}, {"K", depth}, {"alignment", alignment}}, where);
    }
  }

  cublasStatus_t operator()(cublasHandle_t handle, const void* alpha, const void* beta) const {
    void* const result = const_cast<void*>(c.address);
    const index64 m = c.shape[1];
    const index64 n = c.shape[2];
    if (has_pointer_arrays) {
      return cublasGemmBatchedEx_64(
          handle, a_operation, b_operation, m, n, k, alpha,
          static_cast<const void* const*>(a.address), a.type, a.leading_dimension(),
          static_cast<const void* const*>(b.address), b.type, b.leading_dimension(), beta,
          static_cast<void* const*>(result), c.type, c.leading_dimension(), c.shape[0], compute,
          CUBLAS_GEMM_DEFAULT);
    }
    if (c.shape[0] == 1) {
      return cublasGemmEx_64(handle, a_operation, b_operation, m, n, k, alpha, a.address, a.type,
                             a.leading_dimension(), b.address, b.type, b.leading_dimension(), beta,
                             result, c.type, c.leading_dimension(), compute, CUBLAS_GEMM_DEFAULT);
    }
    return cublasGemmStridedBatchedEx_64(
        handle, a_operation, b_operation, m, n, k, alpha, a.address, a.type, a.leading_dimension(),
        a.strides[0].value(), b.address, b.type, b.leading_dimension(), b.strides[0].value(), beta,
        result, c.type, c.leading_dimension(), c.strides[0].value(), c.shape[0], compute,
        CUBLAS_GEMM_DEFAULT);
  }

  // cuBLAS cannot transpose its result, so a row-major one is computed as the product of the
  // operands' transposes.
  void arrange(source_line where) {
    k = a.shape[2];
    if (c.make_columns_dense(where)) {
      std::swap(a, b);
      a.transpose();
      b.transpose();
    }
    a_operation = a.make_columns_dense(where) ? CUBLAS_OP_T : CUBLAS_OP_N;
    b_operation = b.make_columns_dense(where) ? CUBLAS_OP_T : CUBLAS_OP_N;
    check_results_apart(where);
    check_integer_rows(a, where);
    check_integer_rows(b, where);
  }

  index64 k = 0;
  cublasOperation_t a_operation = CUBLAS_OP_N;
  cublasOperation_t b_operation = CUBLAS_OP_N;
};

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
