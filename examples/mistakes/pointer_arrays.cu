// 2. Host code that writes into a device array of pointers
#include <cudasafe/memory.hpp>

namespace cs = cudasafe;

struct layer {
  cs::device_span<const float> weights;
  cs::device_rows<const float> inputs;
};

cs::device_object<layer> connect(cs::stream_ref stream, const cs::device_buffer<float>& weights,
                                 const cs::device_buffer<float>& image) {
#ifdef MISTAKE_pointer_arrays  // expect: host code cannot access a table of pointers
  cs::device_ptr_array<const float> inputs;
  inputs[0] = nullptr;
#else
  const cs::device_ptr_array<const float> inputs(stream, {image});
#endif

#ifdef MISTAKE_device_member  // expect: host code cannot access device memory
  cs::device_object<layer> net(stream, {});
  net->weights = weights;
  return net;
#else
  return {stream, layer{weights, inputs}};
#endif
}
