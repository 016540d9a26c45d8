// cuBLAS, and the handles of other libraries.
#include <cudasafe/interop/cublas.hpp>

namespace cs = cudasafe;
namespace blas = cudasafe::blas;

template <class T>
using matrix = cs::device_mdspan<T, cs::dims<2>>;

void multiply(cs::stream_ref stream, const blas::handle& handle, matrix<float> a, matrix<float> c,
              [[maybe_unused]] matrix<double> wide, cs::device_object<float>& scale,
              [[maybe_unused]] cs::device_object<double>& wide_scale) {
#ifdef MISTAKE_gemm_types  // expect: two matrices of one floating-point or complex type
  blas::gemm(stream, handle, a, wide, c);
#else
  blas::gemm(stream, handle, a, a, c);
#endif

#ifdef MISTAKE_gemm_flat  // expect: as_mdspan gives a buffer a shape
  blas::gemm(stream, handle, a.flat(), a, c);
#else
  blas::gemm(stream, handle, cs::as_mdspan(a.flat(), a.shape()), a, c);
#endif

#ifdef MISTAKE_mixed_scalars  // expect: both from the host, or both from the device
  blas::gemm(stream, handle, a, a, c, scale, 0.0f);
#else
  blas::gemm(stream, handle, a, a, c, scale, scale);
#endif

#ifdef MISTAKE_scalar_type  // expect: the type that gemm computes in
  blas::gemm(stream, handle, a, a, c, wide_scale, wide_scale);
#else
  blas::gemm(stream, handle, a, a, c, scale.view(), scale.view());
#endif

  const float two = 2;
#ifdef MISTAKE_scalar_pointer  // expect: never a raw pointer
  blas::gemm(stream, handle, a, a, c, &two);
#else
  blas::gemm(stream, handle, a, a, c, two, 0.5);
#endif

#ifdef MISTAKE_transpose_flag  // expect: gemm takes no transpose flags
  blas::gemm(stream, handle, a, a, c, CUBLAS_OP_T, CUBLAS_OP_N);
#else
  blas::gemm(stream, handle, cs::permute<1, 0>(a), a, c);
#endif
}

void keep_workspace(cs::owned_handle<cublasHandle_t>& handle, cs::device_buffer<char>& workspace,
                    [[maybe_unused]] cs::device_buffer<cs::device_span<int>>& views) {
#ifdef MISTAKE_keep_views  // expect: a handle cannot keep elements that hold views
  handle.keep(views);
#else
  handle.keep(workspace);
#endif
}
