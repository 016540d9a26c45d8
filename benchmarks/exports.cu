// The example kernels that against_pytorch.py times, behind C functions. All tensors are
// contiguous.
#include <cublas_v2.h>

#include <cudasafe/layout.hpp>
#include <cudasafe/memory.hpp>

#include "matmul/attention.hpp"
#include "matmul/attention_backward.hpp"
#include "matmul/attention_decode.hpp"
#include "matmul/conv.hpp"
#include "matmul/grouped_gemm.hpp"

namespace cs = cudasafe;
using attention::bf16;

/// A tensor as the script passes it.
struct exported_tensor {
  void* data;
  std::int64_t shape[4];

  template <cs::element T, std::size_t Rank>
  [[nodiscard]] cs::device_mdspan<T, cs::dims<Rank>> view() const {
    cs::coords<Rank> extents;
    for (std::size_t axis = 0; axis < Rank; ++axis) extents[axis] = shape[axis];
    return cs::as_mdspan(cs::borrow(static_cast<T*>(data), cs::index_space(extents).size()),
                         extents);
  }
};

namespace {

attention::mask mask_of(int causal) {
  return causal != 0 ? attention::mask::causal : attention::mask::none;
}

}  // namespace

// The tensors of each function are in the order of the example's parameters.
extern "C" {

void forward(cudaStream_t stream, const exported_tensor* t, int causal) {
  attention::forward(cs::stream_ref(stream), t[0].view<bf16, 4>(), t[1].view<bf16, 4>(),
                     t[2].view<bf16, 4>(), t[3].view<bf16, 4>(), mask_of(causal),
                     t[4].view<float, 3>());
}

void backward(cudaStream_t stream, const exported_tensor* t, int causal) {
  const auto tensor = [&](int i) { return t[i].view<bf16, 4>(); };
  attention::backward(
      cs::stream_ref(stream),
      {tensor(0), tensor(1), tensor(2), tensor(3), t[4].view<float, 3>(), mask_of(causal)},
      tensor(5), tensor(6), tensor(7), tensor(8));
}

void decode(cudaStream_t stream, const exported_tensor* t, int shares) {
  attention::decode(
      cs::stream_ref(stream), t[0].view<bf16, 3>(),
      {t[1].view<bf16, 4>(), t[2].view<bf16, 4>(), t[3].view<int, 2>(), t[4].view<int, 1>().flat()},
      t[5].view<bf16, 3>(), shares);
}

void conv(cudaStream_t stream, const exported_tensor* t, int stride) {
  const cs::index64 padding = t[1].shape[1] / 2;
  matmul::conv(cs::stream_ref(stream), t[0].view<bf16, 4>(), t[1].view<bf16, 4>(),
               t[2].view<bf16, 4>(), {.padding = {padding, padding}, .stride = {stride, stride}});
}

void grouped_gemm(cudaStream_t stream, const exported_tensor* t, int /*unused*/) {
  grouped::gemm(cs::stream_ref(stream), t[0].view<bf16, 2>(), t[1].view<bf16, 3>(),
                t[2].view<int, 1>().flat(), t[3].view<bf16, 2>());
}

// Takes B, a device table of each group's pointers to A, B and C, and the groups' sizes on the
// host.
void cublas_grouped_gemm(cudaStream_t stream, const exported_tensor* t, int /*unused*/) {
  static cublasHandle_t blas = nullptr;
  if (blas == nullptr) cs::check(cublasCreate(&blas));
  cs::check(cublasSetStream(blas, stream));
  const auto groups = static_cast<std::size_t>(t[0].shape[0]);
  const auto each = [&](auto value) { return std::vector(groups, value); };
  const auto n = each(static_cast<int>(t[0].shape[1]));
  const auto k = each(static_cast<int>(t[0].shape[2]));
  auto* const pointers = static_cast<void**>(t[1].data);
  cs::check(cublasGemmGroupedBatchedEx(
      blas, each(CUBLAS_OP_T).data(), each(CUBLAS_OP_N).data(), n.data(),
      static_cast<int*>(t[2].data), k.data(), each(1.0f).data(), pointers + groups, CUDA_R_16BF,
      k.data(), pointers, CUDA_R_16BF, k.data(), each(0.0f).data(), pointers + 2 * groups,
      CUDA_R_16BF, n.data(), static_cast<int>(groups), each(1).data(), CUBLAS_COMPUTE_32F));
}
}
