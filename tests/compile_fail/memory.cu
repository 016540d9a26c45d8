// Buffers, copies and uploads.
#include <cudasafe/memory.hpp>

namespace cs = cudasafe;

struct with_pointer {
  int size;
  float* data[2];
};
struct with_view {
  int size;
  cs::device_span<float> data[2];
};

// The uploads below must not hide this error.
__global__ void clear(cs::device_span<float> values, int i) {
#ifdef MISTAKE_subscript_before_upload  // expect: offset_is_32_bit_and_may_have_wrapped_use_index64
  values[i] = 0;
#else
  values[cs::index64{i}] = 0;
#endif
}

float mistakes(cs::stream_ref stream, cs::device_buffer<float>& x,
               const cs::device_buffer<float>& fixed, std::vector<float>& host) {
#ifdef MISTAKE_buffer_element  // expect: host code cannot access device memory
  host[0] = x[0];
#else
  host = cs::to_host(stream, x);
#endif

#ifdef MISTAKE_copy_owner  // expect: an owner cannot be copied
  const auto y = x;
#else
  const auto y = x.clone(stream);
#endif

#ifdef MISTAKE_temporary_view  // expect: a view of a temporary owner
  const auto view = cs::to_device(stream, host).view();
#else
  const auto view = y.view();
#endif

#ifdef MISTAKE_temporary_conversion  // expect: a view of a temporary owner
  const cs::device_span<const float> converted = cs::to_device(stream, host);
#else
  const cs::device_span<const float> converted = y;
#endif

#ifdef MISTAKE_element_types  // expect: the same element type at both ends
  cs::copy(stream, std::vector<int>(4), x);
#else
  cs::copy(stream, view, x);
#endif

#ifdef MISTAKE_into_const  // expect: cannot write into const elements
  cs::copy(stream, host, fixed);
#else
  cs::copy(stream, fixed, host);
#endif

#ifdef MISTAKE_raw_source  // expect: wrap a host pointer in std::span
  cs::copy(stream, host.data(), x);
#else
  cs::copy(stream, converted, std::span(host.data(), host.size()));
#endif

#ifdef MISTAKE_upload_pointer  // expect: a raw pointer could point to host memory
  const auto object = cs::to_device(stream, with_pointer{});
#else
  const auto object = cs::to_device(stream, with_view{});
#endif

#ifdef MISTAKE_upload_pointers  // expect: a raw pointer could point to host memory
  const auto rows = cs::to_device(stream, std::vector<float*>(3));
#else
  const auto rows = cs::to_device(stream, std::vector<std::vector<float>>(3));
#endif

#ifdef MISTAKE_table_of_raw_pointers  // expect: list buffers, views
  const cs::device_ptr_array<float> listed(stream, {host.data(), host.data()});
#else
  const cs::device_ptr_array<float> listed(stream, {x, x});
#endif

#ifdef MISTAKE_buffer_of_pointers  // expect: use device_ptr_array
  const cs::device_buffer<float*> table(stream, 2);
#else
  const cs::device_ptr_array<const float> table(stream, {x, y});
#endif

  auto views = cs::to_device(stream, std::vector<with_view>(2));
#ifdef MISTAKE_overwrite_views  // expect: elements that hold views
  cs::fill(stream, views, with_view{});
#else
  views = cs::to_device(stream, std::vector<with_view>(2));
#endif
  return host[0];
}
