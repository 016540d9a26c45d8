// The example block-scaled fp8 GEMM against the fastest of cuBLASLt's proposals.
#include <cublasLt.h>

#include "cold_inputs.hpp"
#include "matmul/fp8_gemm.hpp"
#include "shapes.hpp"

namespace bench::gemm_fp8_cases {
namespace {

using block_scaled::bf16;
using block_scaled::fp8;

// cuBLASLt is column-major, so it computes the transpose, and its A is our B.
class lt_product {
 public:
  lt_product(cs::stream_ref stream, const gemm_shape& shape, const float* a_scales,
             const float* b_scales, bf16* result)
      : stream_(stream), result_(result), workspace_(stream, 256 << 20) {
    const auto size = [](int extent) { return static_cast<std::uint64_t>(extent); };
    const auto set = [&](cublasLtMatmulDescAttributes_t attribute, auto value) {
      cs::check(cublasLtMatmulDescSetAttribute(product_, attribute, static_cast<void*>(&value),
                                               sizeof(value)));
    };
    const auto [m, n, k] = shape;
    cs::check(cublasLtCreate(&handle_));
    cs::check(cublasLtMatmulDescCreate(&product_, CUBLAS_COMPUTE_32F, CUDA_R_32F));
    set(CUBLASLT_MATMUL_DESC_TRANSA, CUBLAS_OP_T);
    set(CUBLASLT_MATMUL_DESC_A_SCALE_MODE, CUBLASLT_MATMUL_MATRIX_SCALE_BLK128x128_32F);
    set(CUBLASLT_MATMUL_DESC_B_SCALE_MODE, CUBLASLT_MATMUL_MATRIX_SCALE_VEC128_32F);
    set(CUBLASLT_MATMUL_DESC_A_SCALE_POINTER, b_scales);
    set(CUBLASLT_MATMUL_DESC_B_SCALE_POINTER, a_scales);
    cs::check(cublasLtMatrixLayoutCreate(&a_, CUDA_R_8F_E4M3, size(k), size(m), k));
    cs::check(cublasLtMatrixLayoutCreate(&b_, CUDA_R_8F_E4M3, size(k), size(n), k));
    cs::check(cublasLtMatrixLayoutCreate(&c_, CUDA_R_16BF, size(n), size(m), n));
  }
  lt_product(const lt_product&) = delete;
  lt_product& operator=(const lt_product&) = delete;

  ~lt_product() {
    for (cublasLtMatrixLayout_t layout : {a_, b_, c_}) cublasLtMatrixLayoutDestroy(layout);
    cublasLtMatmulDescDestroy(product_);
    cublasLtDestroy(handle_);
  }

  void choose_fastest(const fp8* a, const fp8* b) {
    cublasLtMatmulPreference_t preference = nullptr;
    const std::size_t bytes = workspace_.size();
    cs::check(cublasLtMatmulPreferenceCreate(&preference));
    cs::check(cublasLtMatmulPreferenceSetAttribute(
        preference, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, &bytes, sizeof(bytes)));
    cublasLtMatmulHeuristicResult_t proposals[8];
    int found = 0;
    cs::check(cublasLtMatmulAlgoGetHeuristic(handle_, product_, b_, a_, c_, c_, preference,
                                             std::size(proposals), proposals, &found));
    cs::check(cublasLtMatmulPreferenceDestroy(preference));
    std::vector<double> times;
    for (int i = 0; i < found; ++i) {
      algorithm_ = proposals[i].algo;
      times.push_back(replayed_microseconds(stream_, 2, [&] { (*this)(a, b); }));
    }
    algorithm_ = proposals[std::ranges::min_element(times) - times.begin()].algo;
  }

  void operator()(const fp8* a, const fp8* b) {
    const float one = 1;
    const float zero = 0;
    cs::check(cublasLtMatmul(handle_, product_, &one, b, b_, a, a_, &zero, result_, c_, result_, c_,
                             &algorithm_, cs::unsafe::raw_pointer(workspace_), workspace_.size(),
                             stream_.native()));
  }

 private:
  cs::stream_ref stream_;
  bf16* result_;
  cs::device_buffer<char> workspace_;
  cublasLtHandle_t handle_ = nullptr;
  cublasLtMatmulDesc_t product_ = nullptr;
  cublasLtMatrixLayout_t a_ = nullptr;
  cublasLtMatrixLayout_t b_ = nullptr;
  cublasLtMatrixLayout_t c_ = nullptr;
  cublasLtMatmulAlgo_t algorithm_{};
};

void run_case(cs::stream_ref stream, const gemm_shape& shape) {
  const std::string name = "gemm_fp8/" + shape.name();
  if (!wanted(name)) return;
  const int calls = calls_for(shape.flop() / 2);
  const cs::index64 steps = shape.k / 128;
  cold_input<fp8, 2> a(stream, {shape.m, shape.k}, calls, 1);
  cold_input<fp8, 2> b(stream, {shape.n, shape.k}, calls, 2);
  const auto a_scales = random_buffer<float>(stream, steps * shape.m, 3);
  const auto b_scales = random_buffer<float>(stream, shape.n / 128 * steps, 4);
  cs::device_buffer<bf16> c(stream, cs::index64{shape.m} * shape.n);
  cs::device_buffer<bf16> expected(stream, c.size());
  lt_product product(stream, shape, cs::unsafe::raw_pointer(a_scales),
                     cs::unsafe::raw_pointer(b_scales), cs::unsafe::raw_pointer(expected));
  product.choose_fastest(a.next_pointer(), b.next_pointer());
  const auto theirs = [&] { product(a.next_pointer(), b.next_pointer()); };
  theirs();
  const auto ours = [&] {
    block_scaled::gemm(stream, a.next(), b.next(), cs::as_mdspan(a_scales, {steps, shape.m}),
                       cs::as_mdspan(b_scales, {shape.n / 128, steps}),
                       cs::as_mdspan(c, {shape.m, shape.n}));
  };
  compare(stream, {name,
                   "cuBLASLt",
                   "TFLOP/s",
                   1e-12 * shape.flop(),
                   clock::graph,
                   calls,
                   21,
                   ours,
                   theirs,
                   produces(stream, ours, c, expected, 0.02f),
                   {},
                   l2_evictor(stream)});
}

const registered group([](cs::stream_ref stream) {
  // cuBLASLt needs a multiple of four scales in each row of B.
  constexpr gemm_class kind{"fp8", {1024, 8192, 128}, {2048, 12288, 128}, {2048, 16384, 512}};
  std::mt19937 random = shape_generator("gemm_fp8");
  for (int i = 0; i < 6; ++i) run_case(stream, kind.draw(random));
});

}  // namespace
}  // namespace bench::gemm_fp8_cases
