// Offsets that could wrap.
//
// After a failed consteval call, nvcc hides later errors and reports false ones. So the cases with
// a 32-bit offset have a flag, which makes each of them compile alone.
#include <cudasafe/memory/index_span.hpp>

namespace cs = cudasafe;

__global__ void narrowing(cs::device_span<float> s, int b, int stride) {
  const cs::index64 offset = cs::index64{b} * stride;
#ifdef MISTAKE_accumulate  // expect: does not fit a shorter integer
  b += offset;
#else
  b += cs::narrow<int>(offset);
#endif

#ifdef MISTAKE_cast  // expect: does not fit a shorter integer
  s[0] = static_cast<float>(static_cast<unsigned>(s.size()));
#else
  s[0] = static_cast<float>(s.size());
#endif

#ifdef MISTAKE_subscript  // expect: offset_is_32_bit_and_may_have_wrapped_use_index64
  s[b * stride] = 0;      // flags: -O0
#else
  s[offset] = s[0] + s[static_cast<unsigned char>(b)] + s[static_cast<std::size_t>(b)];
#endif

#ifdef MISTAKE_thread_index  // expect: offset_is_32_bit_and_may_have_wrapped_use_index64
  s[blockIdx.x * blockDim.x + threadIdx.x] = 0;  // flags: -O0
#else
  s[cs::index64{blockIdx.x} * blockDim.x + threadIdx.x] = 0;
#endif

#ifdef MISTAKE_pointer_offset     // expect: offset_is_32_bit_and_may_have_wrapped_use_index64
  *(s.begin() + b * stride) = 0;  // flags: -O0
#else
  *(s.begin() + offset + 1) = 0;
#endif
}

__global__ void renumber(cs::index_span<int> old_numbers, cs::device_span<int> numbers) {
#ifdef MISTAKE_assign_to_table  // expect: an index_span is read-only
  old_numbers[0] = 1;
#else
  numbers[0] = cs::narrow<int>(old_numbers[0] + 1);
#endif

#ifdef MISTAKE_add_to_table  // expect: an index_span is read-only
  old_numbers[0] += 1;
#else
  numbers[0] += 1;
#endif
}

cs::device_span<float> row(cs::device_span<float> s, int b, int stride) {
#ifdef MISTAKE_host_slice  // expect: is not a constant expression
  // not our words: g++ does not name the consteval function that it could not evaluate
  return s.subspan(b * stride, stride);  // flags: -O0
#else
  return s.subspan(cs::index64{b} * stride, stride);
#endif
}
