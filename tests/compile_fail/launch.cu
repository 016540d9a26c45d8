// Kernel arguments.
#include <cudasafe/launch.hpp>
#include <cudasafe/memory/transfer.hpp>

namespace cs = cudasafe;

struct with_pointer {
  struct {
    float* data[2];
  } nested;
};
struct with_reference {
  const float& scale;
};
struct plain {
  double scale[2];
};
struct count {
  count(int /*value*/) {}
};
struct derived : plain {
  int more;
};

__global__ void scale(cs::device_span<float> /*values*/, float /*factor*/, int /*count*/) {}
__global__ void legacy(float* /*values*/) {}
__global__ void staged(cs::shared_span<float> /*staging*/) {}
template <class T>
__global__ void take(T /*value*/) {}

void mistakes(cs::stream_ref stream, cs::device_buffer<float>& x,
              [[maybe_unused]] std::vector<float>& host) {
  const cs::config grid = cs::cover(x.size());
#ifdef MISTAKE_count  // expect: the number of arguments
  cs::launch(stream, grid, scale, x, 2.0f);
#else
  cs::launch(stream, grid, scale, x, 2.0f, 1);
#endif

#ifdef MISTAKE_bare_dim3  // expect: name the grid and the block
  cs::launch(stream, {dim3(1), dim3(32)}, legacy, x);
#else
  cs::launch(stream, {cs::blocks{dim3(1)}, cs::threads{dim3(32)}}, legacy, x);
#endif

#ifdef MISTAKE_type  // expect: does not convert to the parameter's
  cs::launch(stream, grid, scale, x.view().as<int>(), 2.0f, 1);
#else
  cs::launch(stream, grid, scale, x.view(), 2.0f, short{1});
#endif

#ifdef MISTAKE_narrow_float  // expect: the argument would narrow
  cs::launch(stream, grid, scale, x, 2.0, 1);
#else
  cs::launch(stream, grid, take<double>, 2);
#endif

#ifdef MISTAKE_narrow_size  // expect: the argument would narrow
  cs::launch(stream, grid, scale, x, 2.0f, x.size());
#else
  cs::launch(stream, grid, scale, x, 2.0f, cs::narrow<int>(x.size()));
#endif

#ifdef MISTAKE_const_owner  // expect: given to a parameter that writes
  cs::launch(stream, grid, scale, std::as_const(x), 2.0f, 1);
#else
  cs::launch(stream, grid, take<cs::device_span<const float>>, std::as_const(x));
#endif

#ifdef MISTAKE_const_to_pointer  // expect: given to a parameter that writes
  cs::launch(stream, grid, legacy, std::as_const(x));
#else
  cs::launch(stream, grid, take<const float*>, std::as_const(x));
#endif

#ifdef MISTAKE_swapped  // expect: blocks and threads are swapped
  cs::launch(stream, cs::config{cs::threads{256}, cs::blocks{4}}, legacy, x);
#else
  cs::launch(stream, cs::config{cs::blocks{4}, cs::threads{256}}, legacy, x);
#endif

#ifdef MISTAKE_bare_block_size  // expect: a block's size is written threads{n}
  cs::launch(stream, cs::cover(x.size(), 256), legacy, x);
#else
  cs::launch(stream, cs::cover(x.size(), cs::threads{256}), legacy, x);
#endif

#ifdef MISTAKE_narrow_through_class  // expect: the argument would narrow

  cs::launch(stream, grid, take<count>, 1L << 40);
#else
  cs::launch(stream, {cs::blocks{dim3(2, 2)}, cs::threads{1}}, take<count>, 1);
#endif

#ifdef MISTAKE_host_pointer  // expect: a raw pointer argument
  cs::launch(stream, grid, legacy, host.data());
#else
  cs::launch(stream, grid, legacy, x.subspan(0, 1));
#endif

#ifdef MISTAKE_container  // expect: like a host container
  cs::launch(stream, grid, legacy, host);
#else
  cs::launch(stream, grid, legacy, cs::device_buffer<float>(stream, 1));
#endif

#ifdef MISTAKE_host_span  // expect: cannot look inside the type
  cs::launch(stream, grid, take<std::span<float>>, std::span(host));
#else
  cs::launch(stream, grid, take<cs::device_span<float>>, x);
#endif

#ifdef MISTAKE_hidden_pointer  // expect: a raw pointer could point to host memory
  cs::launch(stream, grid, take<with_pointer>, with_pointer{});
#else
  cs::launch(stream, grid, take<with_pointer>, cs::unsafe::trust(with_pointer{}, x));
#endif

#ifdef MISTAKE_reference  // expect: a reference member
  cs::launch(stream, grid, take<with_reference>, with_reference{host[0]});
#else
  cs::launch(stream, grid, take<plain>, plain{});
#endif

#ifdef MISTAKE_base  // expect: a base with members
  cs::launch(stream, grid, take<derived>, derived{});
#else
  cs::launch(stream, grid, take<derived>, cs::unsafe::trust(derived{}));
#endif

#ifdef MISTAKE_shared  // expect: takes shared<T>(count)
  cs::launch(stream, grid, staged, x);
#else
  cs::launch(stream, grid, staged, cs::shared<float>(4));
#endif

  const cs::device_span<float> view = x;
#ifdef MISTAKE_capture  // expect: captures cannot be checked
  cs::for_each(stream, x.size(), [view] __device__(cs::index64 i) { view[i] = 0; });
#else
  cs::for_each(
      stream, x.size(), [] __device__(cs::index64 i, cs::device_span<float> out) { out[i] = 0; },
      view);
#endif

  [[maybe_unused]] float* const address = host.data();
  [[maybe_unused]] const float first = host[0];
#ifdef MISTAKE_capture_pointer  // expect: captures cannot be checked
  cs::for_each(stream, 1, [address] __host__ __device__(cs::index64 i) { address[i] = 0; });
#else
  cs::for_each(stream, 1, [first] __host__ __device__(cs::index64) { printf("%f", first); });
#endif

#ifdef MISTAKE_template_kernel  // expect: give the template's arguments
  cs::launch(stream, grid, take, 1.0f);
#else
  cs::launch(stream, grid, take<float>, 1.0f);
#endif

#ifdef MISTAKE_rows_to_span  // expect: rows were given to a flat span
  cs::launch(stream, grid, scale, cs::to_device(stream, std::vector{host, host}), 2, 1);
#else
  cs::launch(stream, grid, scale, cs::to_device(stream, host), 2, 1);
#endif

#ifdef MISTAKE_enqueue_narrowing  // expect: the argument would narrow
  cs::enqueue(stream, [](cudaStream_t, float*, int) {}, x, x.size());
#else
  cs::enqueue(stream, [](cudaStream_t, float*, std::size_t) {}, x, x.size());
#endif
}

void escape_hatches(cs::stream_ref stream, cs::device_buffer<float>& x, float* raw) {
#ifdef MISTAKE_enqueue_result  // expect: returns nothing, or a status
  cs::enqueue(stream, [](cudaStream_t) { return true; });
#else
  cs::enqueue(stream, [](cudaStream_t) { return cudaSuccess; });
#endif

#ifdef MISTAKE_enqueue_without_stream  // expect: must take a cudaStream_t, then one parameter
  cs::enqueue(stream, [](float*) {}, x);
#else
  cs::enqueue(stream, [](cudaStream_t, float*) {}, x);
#endif

#ifdef MISTAKE_trusted_owner  // expect: the owners given to trust must be
  cs::launch(stream, cs::cover(1), legacy, cs::unsafe::trust(raw, raw));
#else
  cs::launch(stream, cs::cover(1), legacy, cs::unsafe::trust(raw, x));
#endif
}
