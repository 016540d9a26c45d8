// The plug-in that the tests load with dlopen.
#include "plugin.hpp"

#include <cudasafe/launch/enqueue.hpp>

namespace cs = cudasafe;

void plugin_copy(cs::stream_ref stream, cs::device_span<const unsigned> from,
                 cs::device_span<unsigned> to) {
  cs::pinned_buffer<unsigned> staging(from.size());
  cs::device_buffer<unsigned> temporary(stream, from.size());
  cs::copy(stream, from, staging);
  cs::call_on_host(stream, [](std::span<unsigned>) {}, staging);
  cs::copy(stream, staging, temporary);
  cs::copy(stream, temporary, to);
  // Fault reports list this call, with a file name that is stored in the plug-in's memory.
  cs::enqueue(stream, [](cudaStream_t) {});
}

int plugin_copy_raw(cudaStream_t stream, const unsigned* from, unsigned* to, long count) {
  plugin_copy(stream, cs::borrow(from, count), cs::borrow(to, count));
  return CUDASAFE_VERSION;
}
