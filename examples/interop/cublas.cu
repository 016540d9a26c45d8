// Shows how to call cuBLAS through `enqueue`. It runs a batched GEMM on separately allocated
// matrices, with `device_ptr_array` for the arrays of pointers that cuBLAS takes.
#include <cublas_v2.h>

#include <algorithm>
#include <cudasafe/launch.hpp>
#include <cudasafe/memory.hpp>
#include <random>

#include "../requirements.hpp"

namespace cs = cudasafe;

// Sets c[i] to a[i] times b[i], all square and column-major.
void multiply(cs::stream_ref stream, cublasHandle_t blas, int side, cs::device_rows<const float> a,
              cs::device_rows<const float> b, cs::device_rows<float> c) {
  cs::enqueue(
      stream,
      [&](cudaStream_t on, const float* const* x, const float* const* y, float* const* z) {
        const float one = 1;
        const float zero = 0;
        cs::check(cublasSetStream(blas, on));
        return cublasSgemmBatched(blas, CUBLAS_OP_N, CUBLAS_OP_N, side, side, side, &one, x, side,
                                  y, side, &zero, z, side, cs::narrow<int>(c.size()));
      },
      a, b, c);
}

constexpr std::size_t side = 48;

// The entries are small integers, so that their products and sums are exact.
std::vector<float> random_matrix(unsigned seed) {
  std::vector<float> matrix(side * side);
  std::mt19937 random(seed);
  for (float& entry : matrix) entry = static_cast<float>(random() % 16);
  return matrix;
}

std::vector<float> host_product(const std::vector<float>& a, const std::vector<float>& b) {
  std::vector<float> c(side * side);
  for (std::size_t i = 0; i < c.size(); ++i) {
    for (std::size_t k = 0; k < side; ++k) c[i] += a[k * side + i % side] * b[i / side * side + k];
  }
  return c;
}

int main() {
  require_gpu();
  const cs::stream stream;
  cublasHandle_t blas = nullptr;
  cs::check(cublasCreate(&blas));
  const std::vector<float> p = random_matrix(1);
  const std::vector<float> q = random_matrix(2);
  cs::device_buffer<float> first(stream, p.size(), -1);
  cs::device_buffer<float> second(stream, p.size(), -1);
  {
    const auto device_p = cs::to_device(stream, p);
    const auto device_q = cs::to_device(stream, q);
    const cs::device_ptr_array<const float> a(stream, {device_p, device_q});
    const cs::device_ptr_array<const float> b(stream, {device_q, device_p});
    cs::device_ptr_array<float> c(stream, {first, second});
    multiply(stream, blas, side, a, b, c);
  }  // The pointer arrays and inputs are not freed until cuBLAS has finished with them.

  const bool right = cs::to_host(stream, first) == host_product(p, q) &&
                     cs::to_host(stream, second) == host_product(q, p);
  cs::check(cublasDestroy(blas));
  return verdict(right, "both products");
}
