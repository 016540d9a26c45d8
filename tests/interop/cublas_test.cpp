#include <cublas_v2.h>

#include <cudasafe/launch.hpp>
#include <cudasafe/memory.hpp>

#include "support/check.hpp"

TEST_CASE("pointer arrays are batched cuBLAS's tables, through enqueue" * UNSANITIZED) {
  const cs::stream stream;
  cublasHandle_t blas = nullptr;
  cs::check(cublasCreate(&blas));
  const auto first = cs::to_device(stream, {1.0f, 2.0f, 3.0f, 4.0f});
  const auto second = cs::to_device(stream, {0.0f, 1.0f, 2.0f, 0.0f});
  cs::device_buffer<float> products(stream, 8, -1);
  const cs::device_ptr_array<const float> a(stream, {first, second});
  const cs::device_ptr_array<const float> b(stream, {second, second});
  cs::device_ptr_array<float> c(stream, {products.subspan(0, 4), products.subspan(4, 4)});

  const auto multiply = [&](cudaStream_t on, const float* const* x, const float* const* y,
                            float* const* z, int side) {
    const float one = 1;
    const float zero = 0;
    cs::check(cublasSetStream(blas, on));
    return cublasSgemmBatched(blas, CUBLAS_OP_N, CUBLAS_OP_N, side, side, side, &one, x, side, y,
                              side, &zero, z, side, 2);
  };
  cs::enqueue(stream, multiply, a, b, c, 2);
  CHECK(cs::to_host(stream, products) == std::vector<float>{3, 4, 2, 4, 2, 0, 0, 2});
  CHECK_THROWS_AS(cs::enqueue(stream, multiply, a, b, c, -1), cs::library_error);
  cs::check(cublasDestroy(blas));
}
