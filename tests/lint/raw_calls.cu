// Raw launches, raw handles and raw addresses in host code.
#include <cuda.h>

#include <algorithm>
#include <cstring>
#include <cudasafe/graph.hpp>
#include <cudasafe/launch.hpp>
#include <cudasafe/memory.hpp>
#include <memory>
#include <vector>

namespace cs = cudasafe;
using buffer = cs::device_buffer<float>;

__global__ void clear(cs::device_span<float> x) { x[0] = 0; }

void launches(cs::stream_ref stream, buffer& x, void** arguments) {
  clear<<<1, 1>>>(x);  // lint: chevron-launch
  cs::launch(stream, cs::cover(1), clear, x);
  cudaLaunchKernel(clear, 1, 1, arguments);  // lint: chevron-launch
}

float first_of(const float* values) { return values[0]; }
cudaError_t zero(cudaStream_t on, float* to) { return cudaMemsetAsync(to, 0, 4, on); }
cudaError_t peek(cudaStream_t, const float* from) {
  return *from > 0 ? cudaSuccess : cudaErrorUnknown;  // lint: host-access
}

void enqueued(cs::stream_ref stream, buffer& x, float* host) {
  cs::enqueue(
      stream,
      [&](cudaStream_t on, float* device) {
        host[0] = device[0];  // lint: host-access
        float* const next = device + 1;
        *next = 0;                           // lint: host-access
        std::memcpy(host, device, 4);        // lint: host-access
        std::fill(device, device + 1, 0.f);  // lint: host-access
        host[0] = first_of(device);          // lint: host-access
        host[0] = first_of(host) + sizeof(*device);
        zero(on, &device[1]);
        return cudaMemcpyAsync(host, device, 4, cudaMemcpyDeviceToHost, on);
      },
      x);
  const auto named = [](cudaStream_t, auto device) {
    device[0] = 1;  // lint: host-access
  };
  cs::enqueue(stream, named, x);
  cs::enqueue(stream, peek, x);
  cs::enqueue(stream, zero, x);
  const auto ordinary = [](cudaStream_t, float* values) { values[0] = 1; };
  ordinary(nullptr, host);
}

__device__ float totals[4];
__device__ int counter;
__managed__ int managed_counter;

__global__ void count() { totals[counter] = 0; }

float other_addresses(cs::stream_ref stream, buffer& x, float* foreign, float* managed) {
  float* address = cs::unsafe::raw_pointer(x);
  address[0] = 1;  // lint: host-access
  cs::launch(stream, cs::cover(1), clear, cs::borrow(foreign, 1));
  foreign[0] = 1;  // lint: host-access
  counter = 0;     // lint: host-access
  managed_counter = 0;
  managed[0] = cs::to_host(stream, cs::symbol(totals))[0];
  return totals[0];  // lint: host-access
}

void disguises(cs::stream_ref stream, buffer& x, float* host) {
  cudaMemcpy(host, &x, 4, cudaMemcpyDeviceToHost);  // lint: disguised-pointer
  const std::vector<float> copied = cs::to_host(stream, x);
  cs::device_ptr<float> single;
  cudaMalloc(reinterpret_cast<void**>(&single), 4);  // lint: disguised-pointer

  std::vector<std::uintptr_t> table;
  table.push_back(reinterpret_cast<std::uintptr_t>(host));  // lint: disguised-pointer
  const auto sent = cs::to_device(stream, table);
  const bool aligned = reinterpret_cast<std::uintptr_t>(host) % 16 == 0;
  cs::fill(stream, x, aligned ? 1.f : 0.f);
}

void destroy(cudaGraph_t graph) { cudaGraphDestroy(graph); }

struct guard {
  ~guard() { cudaGraphDestroy(graph); }
  cudaGraph_t graph;
};

void handles(cs::graph& graph, cs::stream& stream, cudaGraph_t own) {
  cudaGraphDestroy(graph.native());  // lint: native-handle
  cudaGraphDestroy(own);
  cudaStream_t raw = stream.native();
  cudaStreamQuery(raw);
  cudaStreamDestroy(raw);   // lint: native-handle
  destroy(graph.native());  // lint: native-handle
  destroy(own);
  const guard borrowed{graph.native()};  // lint: native-handle
  const guard owned{own};
  cuStreamDestroy(raw);                                         // lint: native-handle
  std::shared_ptr<CUstream_st> second(raw, cudaStreamDestroy);  // lint: native-handle

  cudaGraphExec_t exec = nullptr;
  cudaGraphInstantiate(&exec, graph.native());  // lint: native-handle
  cudaGraphInstantiate(&exec, own);
}

cs::graph_exec counts_launches(int& lasting) {
  int launches = 0;
  cs::graph graph;
  graph.add_host({}, [&] { ++launches; });  // lint: dangling-capture
  graph.add_host({}, [launches]() mutable { ++launches; });
  graph.add_host({}, [&] { ++lasting; });
  return graph.instantiate();
}

int waits_for_its_graph(cs::stream_ref stream) {
  int launches = 0;
  cs::graph graph;
  graph.add_host({}, [&] { ++launches; });
  graph.instantiate().launch(stream);
  stream.synchronize();
  return launches;
}

void driver_launch(CUfunction kernel, void** arguments) {
  cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, nullptr, arguments, nullptr);  // lint: chevron-launch
}

struct weights {
  void allocate() {
    cudaMalloc(&values, 4);
    values[0] = 0;  // lint: host-access
  }
  float* values;
};

void members(weights& device, weights& host, cudaMemPool_t pool) {
  cudaMalloc(&device.values, 4);
  device.values[0] = 0;  // lint: host-access
  host.values[0] = 0;
  float* pooled = nullptr;
  cudaMallocFromPoolAsync(&pooled, 4, pool, nullptr);
  pooled[0] = 0;  // lint: host-access
}
