// Raw allocation in device code, which heap/no_raw_malloc.hpp refuses.
//
// A case that ptxas refuses must have flags or no line, which keeps it out of the joint
// compilation. There it would hide the host compiler's errors for the other files.
#include <cstdlib>

#ifdef MISTAKE_raw_above_include  // expect: cudasafe_refuses_malloc_and_new_in_device_code
__global__ void early(int** out) { *out = new int; }  // no line: only ptxas sees this call
#else
#include <cudasafe/heap/malloc_heap.hpp>  // only here, since it would slow every case down
__global__ void early(cudasafe::malloc_ref heap) { const auto block = heap.allocate<int>(1); }
#endif

#include <cudasafe/heap/no_raw_malloc.hpp>
#include <nv/target>

struct alignas(64) cache_line {
  int words[16];
};

__global__ void c_functions([[maybe_unused]] void* storage, void** out) {
#ifdef MISTAKE_raw_malloc  // expect: cudasafe_refuses_malloc_and_new_in_device_code
  out[0] = malloc(64);     // flags: -arch=sm_75
#else
  out[0] = storage;
#endif

#ifdef MISTAKE_raw_aligned_malloc  // expect: malloc and new in device code return null
  out[1] = __nv_aligned_device_malloc(64, 16);
#else
  out[1] = storage;
#endif
}

#ifdef MISTAKE_raw_in_system_header  // expect: cudasafe_refuses_malloc_and_new_in_device_code
#include <cuda/std/cstdlib>
__global__ void through_libcudacxx(void** out) {
  *out = cuda::std::aligned_alloc(16, 64);  // no line: only ptxas sees a call in a system header
}
#else
__global__ void through_libcudacxx(void* storage, void** out) { *out = storage; }
#endif

// The twins use placement new, which allocates nothing.
template <class T>
__host__ __device__ T* create([[maybe_unused]] void* storage) {
#ifdef MISTAKE_raw_new_array  // expect: cudasafe_refuses_malloc_and_new_in_device_code
  return new T[16];           // flags: -G
#else
  return new (storage) T[16];
#endif
}

__global__ void new_expressions(void* storage, void** out) {
  out[0] = create<int>(storage);

#ifdef MISTAKE_raw_new_aligned  // expect: cudasafe_refuses_malloc_and_new_in_device_code
  out[1] = new cache_line;      // flags: -arch=sm_75
#else
  out[1] = new (storage) cache_line;
#endif

#ifdef MISTAKE_raw_new_aligned_array  // expect: cudasafe_refuses_malloc_and_new_in_device_code
  out[2] = new cache_line[2];         // flags: -arch=sm_75
#else
  out[2] = new (storage) cache_line[2];
#endif

  // A build of only PTX never runs ptxas, so it needs the warning to be an error.
#ifdef MISTAKE_raw_new_in_ptx         // expect: malloc and new in device code return null
  out[3] = [] { return new int; }();  // flags: -arch=compute_75 --Werror=deprecated-declarations
#else
  out[3] = [&] { return new (storage) int; }();
#endif
}

// Host code may allocate in every way.
inline __host__ __device__ void* on_either_side([[maybe_unused]] void* storage) {
  NV_IF_ELSE_TARGET(NV_IS_HOST, (return malloc(64);), (return storage;))
}

__global__ void on_device(void* storage, void** out) { *out = on_either_side(storage); }

void on_host(void** out) {
  out[0] = malloc(64);
  out[1] = new int;
  out[2] = new cache_line[2];
  out[3] = new (std::nothrow) int[16];
  out[4] = [] { return std::malloc(64); }();
}
