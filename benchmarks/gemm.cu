// The example GEMMs against cuBLAS.
#include <cublas_v2.h>

#include "cold_inputs.hpp"
#include "matmul/gemm.hpp"
#include "matmul/minimal_gemm.hpp"
#include "matmul/persistent_gemm.hpp"
#include "matmul/pipelined_gemm.hpp"
#include "shapes.hpp"

namespace bench::gemm_cases {
namespace {

using matmul::bf16;
using operand = cs::device_mdspan<const bf16, cs::dims<2>>;
using result = cs::device_mdspan<bf16, cs::dims<2>>;
using gemm_function = void (*)(cs::stream_ref, operand, operand, result);

void tuned(cs::stream_ref stream, operand a, operand b, result c) { matmul::gemm(stream, a, b, c); }

void run_case(cs::stream_ref stream, cublasHandle_t blas, const std::string& group,
              const gemm_shape& shape, gemm_function multiply = tuned) {
  const std::string name = group + shape.name();
  if (!wanted(name)) return;
  const int calls = calls_for(shape.flop());
  cold_input<bf16, 2> a(stream, {shape.m, shape.k}, calls, 1);
  cold_input<bf16, 2> b(stream, {shape.n, shape.k}, calls, 2);
  cs::device_buffer<bf16> c(stream, cs::index64{shape.m} * shape.n);
  cs::device_buffer<bf16> expected(stream, c.size());
  const auto ours = [&] {
    multiply(stream, a.next(), b.next(), cs::as_mdspan(c, {shape.m, shape.n}));
  };
  // cuBLAS is column-major, so it computes the transpose, from the same memory.
  const auto theirs = [&, z = cs::unsafe::raw_pointer(expected)] {
    const auto [m, n, k] = shape;
    const float one = 1;
    const float zero = 0;
    cs::check(cublasGemmEx(blas, CUBLAS_OP_T, CUBLAS_OP_N, n, m, k, &one, b.next_pointer(),
                           CUDA_R_16BF, k, a.next_pointer(), CUDA_R_16BF, k, &zero, z, CUDA_R_16BF,
                           n, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT));
  };
  theirs();
  // cuBLAS may round the parts of a split sum to bf16, whose error grows with their size.
  const float slack = 0.005f * std::sqrt(static_cast<float>(shape.k));
  compare(stream, {name,
                   "cuBLAS",
                   "TFLOP/s",
                   1e-12 * shape.flop(),
                   clock::graph,
                   calls,
                   21,
                   ours,
                   theirs,
                   produces(stream, ours, c, expected, 0.02f, slack),
                   {},
                   l2_evictor(stream)});
}

const registered group([](cs::stream_ref stream) {
  if (!wanted("gemm_any/") && !wanted("gemm_steps/") && !wanted("gemm_large/") &&
      !wanted("gemm_other/"))
    return;
  cublasHandle_t blas = nullptr;
  cs::device_buffer<char> workspace(stream, 256 << 20);
  cs::check(cublasCreate(&blas));
  cs::check(cublasSetStream(blas, stream.native()));
  cs::check(cublasSetWorkspace(blas, cs::unsafe::raw_pointer(workspace), workspace.size()));
  for (const gemm_class& kind : gemm_classes) {
    const std::string name = std::string("gemm_any/") + kind.name + "/";
    std::mt19937 random = shape_generator(name);
    for (int i = 0; i < 6; ++i) run_case(stream, blas, name, kind.draw(random));
  }
  for (const gemm_shape shape : {gemm_shape{4096, 4096, 4096}, {8192, 6144, 4096}}) {
    run_case(stream, blas, "gemm_steps/minimal/", shape, minimal::gemm);
    run_case(stream, blas, "gemm_steps/pipelined/", shape, pipelined::gemm);
    run_case(stream, blas, "gemm_steps/persistent/", shape, persistent::gemm);
  }
  for (const gemm_shape shape :
       {gemm_shape{4096, 4096, 4096}, {8192, 8192, 8192}, {4096, 14336, 4096}, {4096, 4096, 14336}})
    run_case(stream, blas, "gemm_large/", shape);
  for (const gemm_shape shape :
       {gemm_shape{1024, 1024, 1024}, {2048, 2048, 2048}, {128, 8192, 8192}, {4100, 4104, 4104}})
    run_case(stream, blas, "gemm_other/", shape);
  cs::check(cublasDestroy(blas));
});

}  // namespace
}  // namespace bench::gemm_cases
