// Shows how to port a raw CUDA kernel in three steps, and then the cudasafe equivalent of each
// common CUDA runtime call.
#include <algorithm>
#include <array>
#include <cudasafe/graph.hpp>
#include <cudasafe/launch.hpp>
#include <cudasafe/layout.hpp>
#include <cudasafe/memory.hpp>
#include <cudasafe/runtime.hpp>
#include <numeric>
#include <vector>

#include "requirements.hpp"

namespace cs = cudasafe;

__global__ void scale(float* values, int count, float factor) {
  const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < static_cast<unsigned>(count)) values[i] *= factor;
}

// Step 1: the program still owns its stream and memory.
void scale_borrowed(cudaStream_t stream, float* values, int count) {
  cs::launch(stream, cs::cover(count), scale, cs::borrow(values, count), count, 2.0f);
}

// Step 2: a buffer owns the memory, and only the kernel's parameter has changed.
__global__ void scale_span32(cs::device_span32<float> values, int count, float factor) {
  const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < static_cast<unsigned>(count)) values[i] *= factor;
}

void scale_buffer(cs::stream_ref stream, cs::device_buffer<float>& values) {
  cs::launch(stream, cs::cover(values.size()), scale_span32, values, values.size(), 2.0f);
}

// Step 3: indices are 64-bit, so any size works.
__global__ void scale_span(cs::device_span<float> values, float factor) {
  for (const cs::index64 i : cs::grid_stride(values.size())) values[i] *= factor;
}

bool steps(const std::vector<float>& input) {
  const cs::stream stream;
  auto values = cs::to_device(stream, input);
  scale_borrowed(stream.native(), cs::unsafe::raw_pointer(values), cs::narrow<int>(input.size()));
  scale_buffer(stream, values);
  cs::launch(stream, cs::cover(values.size()), scale_span, values, 2.0f);
  return std::ranges::equal(cs::to_host(stream, values), input, {}, {},
                            [](float value) { return 8 * value; });
}

__constant__ float weights[4];

bool memory(const std::vector<float>& input) {
  const cs::stream stream;
  const cs::index64 n = input.size();
  const std::array<float, 4> table{1, 2, 3, 4};

  cs::device_buffer<float> x(stream, n);  // cudaMalloc, cudaMallocAsync, cudaFree
  cs::pinned_buffer<float> pinned(n);     // cudaMallocHost, cudaFreeHost
  cs::managed_buffer<float> managed(n);   // cudaMallocManaged
  cs::device_mdarray<float, cs::dims<2>, cs::pitched> image(stream, {n, 1});  // cudaMallocPitch

  cs::copy(stream, input, x);                    // cudaMemcpyAsync in any direction, cudaMemcpyPeer
  cs::copy(stream, x, image);                    // cudaMemcpy2DAsync, cudaMemcpy3DAsync
  cs::copy(stream, table, cs::symbol(weights));  // cudaMemcpyToSymbolAsync
  cs::fill(stream, managed, 1.0f);               // cudaMemsetAsync, for any value
  cs::prefetch(stream, managed, cs::host);       // cudaMemPrefetchAsync
  const std::vector<float> result = cs::to_host(stream, image);  // cudaMemcpy to the host

  cs::copy(stream, x, pinned);
  return result == input && std::ranges::equal(pinned.on_host(), input) &&
         std::ranges::count(managed.on_host(), 1.0f) == n &&
         std::ranges::equal(cs::to_host(stream, cs::symbol(weights)), table);
}

bool streams_and_graphs(const std::vector<float>& input) {
  const cs::device gpu(0);                           // cudaSetDevice: each stream knows its device
  const cs::stream stream(gpu);                      // cudaStreamCreateWithFlags, cudaStreamDestroy
  const cs::stream urgent(gpu, cs::priority::high);  // cudaStreamCreateWithPriority
  cs::timed_event start;                             // cudaEventCreate, cudaEventDestroy
  cs::timed_event stop;
  auto x = cs::to_device(stream, input);
  bool called = false;

  stream.record(start);  // cudaEventRecord
  cs::launch(stream, {cs::blocks{8}, cs::threads{256}}, scale_span, x,
             2.0f);  // <<<>>>, cudaGetLastError
  stream.record(stop);
  urgent.wait(stop);                                             // cudaStreamWaitEvent
  cs::call_on_host(urgent, [&] { called = true; });              // cudaLaunchHostFunc
  urgent.synchronize();                                          // cudaStreamSynchronize
  const double milliseconds = cs::elapsed(start, stop).count();  // cudaEventElapsedTime
  cs::check(cudaDeviceSynchronize());  // any other call, in place of a CHECK macro

  // cudaStreamBeginCapture, cudaStreamEndCapture, cudaGraphDestroy
  const cs::graph graph = cs::capture(
      stream, [&](cs::recorder& rec) { cs::launch(rec, cs::occupy(), scale_span, x, 0.5f); });
  cs::graph_exec exec = graph.instantiate();  // cudaGraphInstantiate, cudaGraphExecDestroy
  exec.launch(stream);                        // cudaGraphLaunch

  return called && milliseconds > 0 && cs::to_host(stream, x) == input;
}

int main() {
  require_gpu();
  std::vector<float> input(100'003);
  std::iota(input.begin(), input.end(), 1.0f);
  return verdict(steps(input) && memory(input) && streams_and_graphs(input),
                 "each step and call agrees with the host");
}
