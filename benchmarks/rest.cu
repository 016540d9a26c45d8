// Textures, loaded kernels, registered memory and cuBLAS, against the same work in raw CUDA.
#include <cuda_bf16.h>

#include <cudasafe/allocator.hpp>
#include <cudasafe/interop/cublas.hpp>
#include <cudasafe/interop/nvrtc.hpp>
#include <cudasafe/texture.hpp>

#include "data.hpp"

namespace bench::rest_cases {
namespace {

namespace tex = cs::tex;
constexpr int side = 4096;
constexpr int radius = 4;

template <std::invocable<float, float> Fetch>
__device__ float convolve(Fetch fetch, unsigned x, unsigned y) {
  float sum = 0;
#pragma unroll
  for (int i = -radius; i <= radius; ++i)
    sum +=
        fetch(static_cast<float>(x) + static_cast<float>(i) + 0.5f, static_cast<float>(y) + 0.5f) *
        (1.0f / static_cast<float>(1 + i * i));
  return sum;
}

__global__ void convolve_ours(tex::texture_view<float, tex::d2> in,
                              cs::device_mdspan<float, cs::dims<2>> out) {
  const unsigned x = blockIdx.x * blockDim.x + threadIdx.x;
  const unsigned y = blockIdx.y * blockDim.y + threadIdx.y;
  out(y, x) = convolve(in, x, y);
}

__global__ void convolve_raw(cudaTextureObject_t in, float* out, std::size_t pitch) {
  const unsigned x = blockIdx.x * blockDim.x + threadIdx.x;
  const unsigned y = blockIdx.y * blockDim.y + threadIdx.y;
  out[y * pitch + x] = convolve([&](float u, float v) { return tex2D<float>(in, u, v); }, x, y);
}

void texture_case(cs::stream_ref stream) {
  constexpr cs::index64 count = cs::index64{side} * side;
  tex::array<float, tex::d2> image(stream, {side, side});
  cs::copy(stream, random_buffer<float>(stream, count), image);
  const tex::texture<float, tex::d2> texture(image);
  cs::device_buffer<float> out(stream, count);
  cs::device_buffer<float> expected(stream, count);

  // The raw side has an array of its own, made without the flag that allows surfaces.
  const cudaChannelFormatDesc format = cudaCreateChannelDesc<float>();
  cudaResourceDesc source{};
  cudaTextureDesc sampling{};
  sampling.addressMode[0] = sampling.addressMode[1] = cudaAddressModeClamp;
  cudaTextureObject_t raw = 0;
  cs::check(cudaMallocArray(&source.res.array.array, &format, side, side));
  cs::check(cudaCreateTextureObject(&raw, &source, &sampling, nullptr));
  cs::copy(stream, image, out);
  constexpr std::size_t row_bytes = side * sizeof(float);
  cs::check(cudaMemcpy2DToArrayAsync(source.res.array.array, 0, 0, cs::unsafe::raw_pointer(out),
                                     row_bytes, row_bytes, side, cudaMemcpyDefault,
                                     stream.native()));
  const dim3 block(32, 8);
  const dim3 grid(side / block.x, side / block.y);
  const auto theirs = [&, on = stream.native(), to = cs::unsafe::raw_pointer(expected)] {
    convolve_raw<<<grid, block, 0, on>>>(raw, to, side);
  };
  const auto ours = [&] {
    cs::launch(stream, {cs::blocks{grid}, cs::threads{block}}, convolve_ours, texture,
               cs::as_mdspan(out, {side, side}));
  };
  theirs();
  compare(stream, {"rest/texture_convolution", "raw CUDA", "GB/s", traffic(out), clock::gpu, 8, 31,
                   ours, theirs, produces(stream, ours, out, expected, 1e-6f)});
  cs::check(cudaDestroyTextureObject(raw));
  cs::check(cudaFreeArray(source.res.array.array));
}

void loaded_case(cs::stream_ref stream) {
  const auto kernel =
      cs::compile(R"(extern "C" __global__ void set(float* x, float y) { x[threadIdx.x] = y; })")
          .kernel<void(float*, float)>("set");
  cs::device_buffer<float> out(stream, 32);
  const cs::device_buffer<float> expected(stream, 32, 2.0f);
  const auto ours = [&] {
    cs::launch(stream, {cs::blocks{1}, cs::threads{32}}, kernel, out, 2.0f);
  };
  const raw_stream raw;
  const auto theirs = [&, handle = kernel.native(), x = cs::unsafe::raw_pointer(out),
                       y = 2.0f]() mutable {
    void* arguments[] = {static_cast<void*>(&x), &y};
    cs::check(cudaLaunchKernel(handle, 1, 32, arguments, 0, raw.handle));
  };
  compare(stream, {"rest/loaded_launch", "cudaLaunchKernel", "us", 0, clock::host, 500, 101, ours,
                   theirs, produces(stream, ours, out, expected)});
}

void registered_case(cs::stream_ref stream) {
  const auto expected = random_buffer<float>(stream, 1 << 22);
  const cs::pinned_buffer<float> registered = cs::register_host(cs::to_host(stream, expected));
  cs::device_buffer<float> out(stream, expected.size());
  const auto ours = [&] { cs::copy(stream, registered, out); };
  const auto theirs = [&, on = stream.native(), from = cs::unsafe::raw_pointer(registered),
                       to = cs::unsafe::raw_pointer(out)] {
    cs::check(cudaMemcpyAsync(to, from, out.size_bytes(), cudaMemcpyHostToDevice, on));
  };
  compare(stream, {"rest/registered_copy", "cudaMemcpyAsync", "GB/s", traffic(out) / 2, clock::gpu,
                   4, 31, ours, theirs, produces(stream, ours, out, expected)});
}

void blas_case(cs::stream_ref stream, const std::string& name, int n, clock timed_by, int calls) {
  using bf16 = __nv_bfloat16;
  const cs::index64 count = cs::index64{n} * n;
  const auto a = random_buffer<bf16>(stream, count, 1);
  const auto b = random_buffer<bf16>(stream, count, 2);
  cs::device_buffer<bf16> out(stream, count);
  cs::device_buffer<bf16> expected(stream, count);
  const cs::blas::handle handle(stream);
  const auto ours = [&, x = cs::as_mdspan(a, {n, n}), y = cs::as_mdspan(b, {n, n}),
                     z = cs::as_mdspan(out, {n, n})] { cs::blas::gemm(stream, handle, x, y, z); };
  cs::device_buffer<char> workspace(stream, 32 << 20);
  const cs::owned_handle<cublasHandle_t> raw(stream, cublasCreate, cublasDestroy);
  const raw_stream other;
  cs::check(
      cublasSetStream(raw.native(), timed_by == clock::host ? other.handle : stream.native()));
  cs::check(cublasSetWorkspace(raw.native(), cs::unsafe::raw_pointer(workspace), workspace.size()));
  const auto theirs = [n, native = raw.native(), x = cs::unsafe::raw_pointer(a),
                       y = cs::unsafe::raw_pointer(b), z = cs::unsafe::raw_pointer(expected)] {
    const float one = 1;
    const float zero = 0;
    cs::check(cublasGemmEx(native, CUBLAS_OP_N, CUBLAS_OP_N, n, n, n, &one, y, CUDA_R_16BF, n, x,
                           CUDA_R_16BF, n, &zero, z, CUDA_R_16BF, n, CUBLAS_COMPUTE_32F,
                           CUBLAS_GEMM_DEFAULT));
  };
  stream.synchronize();
  theirs();
  cs::check(cudaDeviceSynchronize());
  compare(stream, {name, "cublasGemmEx", "us", 0, timed_by, calls, 51, ours, theirs,
                   produces(stream, ours, out, expected)});
}

const registered group([](cs::stream_ref stream) {
  if (!wanted("rest/")) return;
  texture_case(stream);
  // A stream whose handle has been taken costs one more driver call for each launch.
  loaded_case(cs::stream());
  registered_case(stream);
  blas_case(stream, "rest/cublas_gemm", 2048, clock::gpu, 20);
  blas_case(cs::stream(), "rest/cublas_call", 64, clock::host, 200);
});

}  // namespace
}  // namespace bench::rest_cases
