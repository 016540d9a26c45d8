// Shows cuBLAS: a linear layer on arrays, a batch of separately allocated matrices, and a call that
// has no typed form.
#include <cudasafe/interop/cublas.hpp>
#include <random>

#include "../requirements.hpp"

namespace cs = cudasafe;
namespace blas = cudasafe::blas;

constexpr cs::index64 m = 48;
constexpr cs::index64 n = 40;
constexpr cs::index64 k = 32;

// The entries are small integers, so that their products and sums are exact.
std::vector<float> random_matrix(cs::index64 size, unsigned seed) {
  std::vector<float> matrix(size);
  std::mt19937 random(seed);
  for (float& entry : matrix) entry = static_cast<float>(random() % 16);
  return matrix;
}

// Multiplies (m, k) by the transpose of (n, k).
std::vector<float> host_product(const std::vector<float>& a, const std::vector<float>& b,
                                float factor = 1) {
  std::vector<float> c(m * n);
  for (cs::index64 i = 0; i < m * n; ++i) {
    for (cs::index64 j = 0; j < k; ++j) c[i] += factor * a[i / n * k + j] * b[i % n * k + j];
  }
  return c;
}

void triple(cs::stream_ref stream, cs::device_span<float> values) {
  const cs::owned_handle<cublasHandle_t> raw(stream, cublasCreate, cublasDestroy);
  cs::enqueue(
      stream,
      [](cudaStream_t on, cublasHandle_t handle, float* x, std::int64_t count) {
        const float three = 3;
        cs::check(cublasSetStream(handle, on));
        return cublasSscal_64(handle, count, &three, x, 1);
      },
      raw, values, values.size());
}  // The handle is not destroyed until that work has finished.

int main() {
  require_gpu();
  const cs::stream stream;
  const std::vector<float> p = random_matrix(m * k, 1);
  const std::vector<float> q = random_matrix(m * k, 2);
  const std::vector<float> w = random_matrix(n * k, 3);
  const auto first = cs::to_device(stream, p);
  const auto second = cs::to_device(stream, q);
  const auto weights = cs::to_device(stream, w);

  const blas::handle handle(stream);
  cs::device_mdarray<float, cs::dims<2>> outputs(stream, {m, n});
  const auto transposed = cs::permute<1, 0>(cs::as_mdspan(weights, {n, k}));
  blas::gemm(stream, handle, cs::as_mdspan(first, {m, k}), transposed, outputs);
  triple(stream, outputs.view().flat());

  cs::device_buffer<float> one(stream, m * n);
  cs::device_buffer<float> other(stream, m * n);
  const cs::device_ptr_array<const float> a(stream, {first, second});
  const cs::device_ptr_array<const float> b(stream, {weights, weights});
  cs::device_ptr_array<float> c(stream, {one, other});
  const auto right = blas::as_matrices(b, {n, k}).transposed();
  blas::gemm(stream, handle, blas::as_matrices(a, {m, k}), right, blas::as_matrices(c, {m, n}));

  return verdict(cs::to_host(stream, outputs) == host_product(p, w, 3) &&
                     cs::to_host(stream, one) == host_product(p, w) &&
                     cs::to_host(stream, other) == host_product(q, w),
                 "all three products");
}
