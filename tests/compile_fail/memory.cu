// Buffers, copies and uploads.
#include <cudasafe/memory.hpp>
#include <memory>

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
  // The flag makes this case compile alone, for the reason that index.cu gives.
  values[i] = 0;  // flags: -O0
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
  const cs::device_buffer<const float*> table(stream, 2);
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

struct alignas(512) over_aligned {
  float value;
};

void element_types(cs::stream_ref stream) {
#ifdef MISTAKE_const_elements  // expect: a buffer's elements cannot be const
  static_assert(alignof(cs::device_buffer<const int>) >= 8);
#else
  static_assert(alignof(const cs::device_buffer<int>) >= 8);
#endif

#ifdef MISTAKE_buffer_of_owners  // expect: an owner cannot be stored on the GPU
  const auto nested = cs::to_device(stream, std::vector<cs::device_buffer<int>>(2));
#else
  const auto nested = cs::to_device(stream, std::vector<cs::device_span<int>>(2));
#endif

#ifdef MISTAKE_over_aligned  // expect: aligned to at most 256 bytes
  const cs::device_buffer<over_aligned> aligned(stream, 1);
#else
  const cs::device_buffer<float4> aligned(stream, 1);
#endif

#ifdef MISTAKE_jagged_element_type  // expect: the rows must have the jagged array's element type
  const cs::device_jagged<short> rows(stream, std::vector<std::vector<char>>(2));
#else
  const cs::device_jagged<float> rows(stream, std::vector<std::vector<float>>(2));
#endif

#ifdef MISTAKE_writable_noalias  // expect: a noalias_span is read-only
  static_assert(alignof(cs::noalias_span<float>) >= 8);
#else
  static_assert(alignof(cs::noalias_span<const float>) >= 8);
#endif
}

void elements_with_views(cs::stream_ref stream, cs::device_buffer<with_view>& views,
                         [[maybe_unused]] with_view& variable) {
#ifdef MISTAKE_uninitialized_views  // expect: need their values now
  views = cs::device_buffer<with_view>(stream, 2);
#else
  views = cs::to_device(stream, std::vector<with_view>(2));
#endif

#ifdef MISTAKE_resize_views  // expect: are read-only; upload a new buffer
  views.resize(stream, 3);
#else
  views = cs::to_device(stream, std::vector<with_view>(3));
#endif

#ifdef MISTAKE_upload_device_views  // expect: use clone() for device elements
  views = cs::to_device(stream, views);
#else
  views = views.clone(stream);
#endif

#ifdef MISTAKE_reinterpret_views  // expect: cannot make or take apart views
  const auto bytes = views.view().as<char>().size();
#else
  const auto bytes = views.size() * sizeof(with_view);
#endif

#ifdef MISTAKE_pinned_views  // expect: the host could change such elements unseen
  static_assert(alignof(cs::pinned_buffer<with_view>) >= 8);
#else
  static_assert(alignof(cs::device_buffer<with_view>) >= 8);
#endif

#ifdef MISTAKE_variable_with_views  // expect: a variable cannot keep the owners of views alive
  (void)cs::symbol(variable);
#else
  cs::fill(stream, cs::symbol(variable.size), cs::narrow<int>(bytes));
#endif
}

void host_memory(cs::stream_ref stream, cs::pinned_buffer<float>& pinned,
                 cs::device_buffer<float>& x, std::vector<float>& host) {
#ifdef MISTAKE_host_to_host  // expect: both ends of the copy are host ranges
  cs::copy(stream, std::vector<float>(4), host);
#else
  cs::copy(stream, x, host);
#endif

#ifdef MISTAKE_span_leaves_with_host  // expect: the span is good only inside with_host
  (void)pinned.with_host([](std::span<float> values) { return values.first(1); });
#else
  (void)pinned.with_host([](std::span<float> values) { return values[0]; });
#endif

#ifdef MISTAKE_fill_host  // expect: fill takes a buffer or a view
  cs::fill(stream, host, 0.0f);
#else
  cs::fill(stream, x, 0.0f);
#endif

#ifdef MISTAKE_callback_on_device_memory  // expect: takes only pinned and managed buffers
  cs::call_on_host(stream, [](std::span<float> /*values*/) {}, x);
#else
  cs::call_on_host(stream, [](std::span<float> /*values*/) {}, pinned);
#endif
}

void foreign_memory(cs::stream_ref stream, const std::shared_ptr<float>& theirs) {
#ifdef MISTAKE_span_of_pointer  // expect: use borrow(pointer, count), or to_device
  cs::fill(stream, cs::device_span<float>(theirs.get(), 4), 0.0f);
#else
  cs::fill(stream, cs::borrow(theirs.get(), 4), 0.0f);
#endif

#ifdef MISTAKE_keep_alive_owns_nothing  // expect: a keep-alive must own the memory
  const auto kept = cs::borrow(theirs.get(), 4, theirs.get());
#else
  const auto kept = cs::borrow(theirs.get(), 4, theirs);
#endif

#ifdef MISTAKE_buffer_over_const  // expect: borrow a pointer to non-const
  const auto fixed = cs::borrow(static_cast<const float*>(theirs.get()), 4, theirs);
#else
  const auto fixed = cs::borrow(theirs.get(), 4, theirs);
#endif
}
