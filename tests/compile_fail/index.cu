// Offsets that could wrap.
//
// most lines: 12
//
// After a failed consteval call, nvcc hides later errors and reports false ones. So the cases with
// a 32-bit offset have a flag, which makes each of them compile alone.
#include <cudasafe/memory/device_span32.hpp>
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

#ifdef MISTAKE_subscript  // expect: offset_is_32_bit_and_may_have_wrapped_use_index64_or_device_span32
  s[b * stride] = 0;      // flags: -O0
#else
  s[offset] = s[0] + s[static_cast<unsigned char>(b)] + s[static_cast<std::size_t>(b)];
#endif

#ifdef MISTAKE_thread_index  // expect: offset_is_32_bit_and_may_have_wrapped_use_index64_or_device_span32
  s[blockIdx.x * blockDim.x + threadIdx.x] = 0;  // flags: -O0
#else
  s[cs::index64{blockIdx.x} * blockDim.x + threadIdx.x] = 0;
#endif

#ifdef MISTAKE_pointer_offset  // expect: offset_is_32_bit_and_may_have_wrapped_use_index64_or_device_span32
  *(s.begin() + b * stride) = 0;  // flags: -O0
#else
  *(s.begin() + offset + 1) = 0;
#endif
}

__global__ void moved(cs::device_span<float> s, cs::device_span32<float> s32, int b) {
#ifdef MISTAKE_variable  // expect: compute it as an index64, or take a device_span32
  s[b] = 0;
#else
  s32[b] = s[0];
#endif

#ifdef MISTAKE_span_plus  // expect: is not a pointer; write x.subspan(n)
  (s + b)[0] = 0;
#else
  (s32 + b)[0] = 0;
#endif

#ifdef MISTAKE_span_advance  // expect: is not a pointer; write x.subspan(n)
  s += cs::index64{b};
#else
  s32 += cs::index64{b};
#endif

#ifdef MISTAKE_in_lambda    // expect: use_index64_or_device_span32
  [&] { s[b * 2] = 0; }();  // flags: -O0
#else
  [&] { s32[b * 2] = 0; }();
#endif
}

#ifdef MISTAKE_in_host_device  // expect: use_index64_or_device_span32
__host__ __device__ inline float at(cs::device_span<float> s, int b) {
  return s[b * 2];
}  // flags: -O0
#else
__host__ __device__ inline float at(cs::device_span32<float> s, int b) { return s[b * 2]; }
#endif

#ifdef MISTAKE_in_template  // expect: use_index64_or_device_span32
template <class T>          // flags: -O0
__device__ T doubled(cs::device_span<T> s, int b) {
  return s[b * 2];
}
#else
template <class T>
__device__ T doubled(cs::device_span32<T> s, int b) {
  return s[b * 2];
}
#endif

__global__ void call(cs::device_span<float> s, int b) { s[0] = at(s, b) + doubled<float>(s, b); }

// Asking about a subscript evaluates nothing, so it is no mistake.
static_assert(requires(cs::device_span<float> s, int b) { s[b]; });

float read_on_host([[maybe_unused]] cs::device_span32<float> s) {
#ifdef MISTAKE_host_decay  // expect: host code cannot access device memory
  const float* raw = s + 1;
  return *raw;
#else
  return static_cast<float>((s + 1).size());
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
#ifdef MISTAKE_host_slice                // expect: use_index64_or_device_span32
  return s.subspan(b * stride, stride);  // flags: -O0
#else
  return s.subspan(cs::index64{b} * stride, stride);
#endif
}
