// Stops a kernel whose check has failed, after recording why.
#pragma once

#include <cudasafe/core/detail/checked_modules.hpp>

#ifdef __CUDACC__
#include <cudasafe/detail/ptx/sync.hpp>

namespace cudasafe::inline CUDASAFE_ABI::detail {

// The address of the context's fault_record, or 0 if the host has not set it. The first thread to
// fail swaps it for `record_taken`.
[[maybe_unused]] static __device__ unsigned long long record_address;
inline constexpr unsigned long long record_taken = 1;

__device__ __forceinline__ void store_record(fault_record& record, const char* rule, fact first,
                                             fact second, check_site site) {
  record.first = first.number;
  record.second = second.number;
  record.line = site.where.line();
  record.grid_size = gridDim;
  record.block_size = blockDim;
  record.block = blockIdx;
  record.thread = threadIdx;
  // Every check has a copy of this code, so the loops stay rolled.
#pragma unroll 1
  for (int which = 0; which < fault_record::text_count; ++which) {
    const char* const text = which == fault_record::rule          ? rule
                             : which == fault_record::first_name  ? first.name
                             : which == fault_record::second_name ? second.name
                             : which == fault_record::file        ? site.where.file()
                                                                  : site.function;
#pragma unroll 1
    for (int i = 0; text != nullptr && i < fault_record::text_bytes - 1 && text[i] != '\0'; ++i)
      record.texts[which][i] = text[i];
  }
  __threadfence_system();
}

// A trap stops every thread at once, so all but the one that writes the record wait for its trap.
//
// This is inline, although that slows compiling. A call costs a simple kernel a dozen registers and
// slows wgmma, and one to printf makes ptxas serialize the multiplies. ptxas is sensitive even to
// the form of these parameters, so run the `checked` benchmarks after any change.
[[noreturn]] static __device__ __forceinline__ void report_and_trap(
    const char* rule, const char* first_name, std::int64_t first, const char* second_name,
    std::int64_t second, const char* file, int line, const char* function) {
  const unsigned long long address = atomicExch(&record_address, record_taken);
  if (address == 0) __trap();
  // NOLINTNEXTLINE(performance-no-int-to-ptr): atomicExch takes no pointers
  auto* const record = reinterpret_cast<fault_record*>(address);
  // A kernel from another file may have failed at the same time.
  if (address != record_taken && atomicExch(&record->claimed, 1) == 0) {
    store_record(*record, rule, {first_name, first}, {second_name, second},
                 {{}, file, line, function});
    __trap();
  }
  for (;;) ptx::sleep_nanoseconds(1000);
}

[[noreturn]] __device__ __forceinline__ void trap(const char* rule, fact first, fact second,
                                                  check_site site) {
  report_and_trap(rule, first.name, first.number, second.name, second.number, site.where.file(),
                  site.where.line(), site.function);
}

// Registering a file makes the library load its module in each context that it uses. So only a file
// that can fail a check instantiates this.
template <int = 0>
static const registered_module this_module([](fault_record* const* record, cudaStream_t stream) {
  return cudaMemcpyToSymbolAsync(record_address, static_cast<const void*>(record),
                                 sizeof record_address, 0, cudaMemcpyHostToDevice, stream);
});

#if CUDASAFE_CHECKED
[[maybe_unused]] static const registered_module* const module_of_checks = &this_module<>;
#endif

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
#endif
