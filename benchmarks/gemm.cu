// The example GEMM against cuBLAS.
#include <cublas_v2.h>

#include "data.hpp"
#include "matmul/gemm.hpp"

namespace bench::gemm_cases {
namespace {

using matmul::bf16;

void run_case(cs::stream_ref stream, cublasHandle_t blas, const std::string& group, int m, int n,
              int k) {
  const std::string name =
      group + "/" + std::to_string(m) + "x" + std::to_string(n) + "x" + std::to_string(k);
  if (!wanted(name)) return;
  const auto a = random_buffer<bf16>(stream, cs::index64{m} * k, 1);
  const auto b = random_buffer<bf16>(stream, cs::index64{n} * k, 2);
  cs::device_buffer<bf16> c(stream, cs::index64{m} * n);
  cs::device_buffer<bf16> expected(stream, c.size());
  const auto ours = [&] {
    matmul::gemm(stream, cs::as_mdspan(a, {m, k}), cs::as_mdspan(b, {n, k}),
                 cs::as_mdspan(c, {m, n}));
  };
  // cuBLAS is column-major, so it computes the transpose, from the same memory.
  const auto theirs = [&, x = cs::unsafe::raw_pointer(a), y = cs::unsafe::raw_pointer(b),
                       z = cs::unsafe::raw_pointer(expected)] {
    const float one = 1;
    const float zero = 0;
    cs::check(cublasGemmEx(blas, CUBLAS_OP_T, CUBLAS_OP_N, n, m, k, &one, y, CUDA_R_16BF, k, x,
                           CUDA_R_16BF, k, &zero, z, CUDA_R_16BF, n, CUBLAS_COMPUTE_32F,
                           CUBLAS_GEMM_DEFAULT));
  };
  theirs();
  const double work = 2e-12 * m * n * k;
  compare(stream, {name, "cuBLAS", "TFLOP/s", work, clock::graph, work < 0.05 ? 32 : 8, 41, ours,
                   theirs, produces(stream, ours, c, expected, 0.02f)});
}

const registered group([](cs::stream_ref stream) {
  if (!wanted("gemm_large/") && !wanted("gemm_other/")) return;
  cublasHandle_t blas = nullptr;
  cs::device_buffer<char> workspace(stream, 256 << 20);
  cs::check(cublasCreate(&blas));
  cs::check(cublasSetStream(blas, stream.native()));
  cs::check(cublasSetWorkspace(blas, cs::unsafe::raw_pointer(workspace), workspace.size()));
  run_case(stream, blas, "gemm_large", 4096, 4096, 4096);
  run_case(stream, blas, "gemm_large", 8192, 8192, 8192);
  run_case(stream, blas, "gemm_large", 4096, 14336, 4096);
  run_case(stream, blas, "gemm_large", 4096, 4096, 14336);
  run_case(stream, blas, "gemm_other", 1024, 1024, 1024);
  run_case(stream, blas, "gemm_other", 2048, 2048, 2048);
  run_case(stream, blas, "gemm_other", 128, 8192, 8192);
  run_case(stream, blas, "gemm_other", 4100, 4104, 4104);
  cs::check(cublasDestroy(blas));
});

}  // namespace
}  // namespace bench::gemm_cases
