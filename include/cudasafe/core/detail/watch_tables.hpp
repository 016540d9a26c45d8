// The memory through which sanitized kernels find races, and tell the host.
#pragma once

#include <cudasafe/core/detail/checked_modules.hpp>
#include <cudasafe/core/detail/poison.hpp>
#include <cudasafe/core/error_handler.hpp>
#include <cudasafe/detail/support/list.hpp>

namespace cudasafe::inline CUDASAFE_ABI::detail {

// A subscript in the user's source.
struct watched_site {
  unsigned ready;
  int line;
  int column;
  element_kind kind;
  char file[368];
  char function[128];
};

// What one thread saw at an element. Whether that is a mistake is for the host to judge.
struct watch_finding {
  static constexpr std::uint16_t no_site = 0xFFF;

  unsigned ready;
  std::uint16_t site;
  std::uint16_t other_site;  // where another thread was at the same element, at the same time
  bool changed;              // the element changed while this thread waited before it
  bool unwritten;            // the element held the poison
  bool is_shared;
  std::int64_t index;
  uint3 grid_size;
  uint3 block_size;
  uint3 block;
  uint3 thread;
};

// In host memory that the GPU can write, so the host reads it with no CUDA call.
struct watch_log {
  static constexpr unsigned site_count = watch_finding::no_site;
  static constexpr unsigned finding_count = 1 << 14;

  unsigned has_news;
  watched_site sites[site_count];
  watch_finding findings[finding_count];
};

// In device memory. All start as zeros.
struct watch_tables {
  static constexpr unsigned element_count = 1 << 21;
  static constexpr unsigned most_multiprocessors = 256;
  static constexpr unsigned counter_count = 1 << 10;

  watch_log* log;
  // The elements that threads are waiting before, each with its site.
  alignas(256) unsigned long long elements[element_count];
  // How often each multiprocessor has visited a site in one launch, and in how many launches.
  unsigned long long visits[most_multiprocessors][counter_count];
  unsigned launches[most_multiprocessors][counter_count];
  // Open hash tables, whose positions are those in the log.
  unsigned long long site_keys[watch_log::site_count];
  unsigned finding_keys[watch_log::finding_count];
};

// The tables of each context. They are never freed.
class context_watches {
 public:
  static constexpr process_part part = process_part::watch_tables;

  struct entry {
    const fault_record* context;  // identifies the context
    watch_tables* tables;
    watch_log* log;  // the host's address
    entry* older;
  };

  [[nodiscard]] entry* newest() const noexcept { return newest_.load(); }

  // The context must be current. Returns null if the memory cannot be had.
  CUDASAFE_COLD watch_tables* tables_of(const fault_record* context, cudaStream_t stream) noexcept {
    const scoped_lock lock(mutex_);
    for (const entry* known = newest(); known != nullptr; known = known->older) {
      if (known->context == context) return known->tables;
    }
    constexpr std::align_val_t page{4096};
    auto* const fresh = new (std::nothrow) entry{context, nullptr, nullptr, newest()};
    if (fresh == nullptr) return nullptr;
    fresh->log = new (page, std::nothrow) watch_log{};
    if (fresh->log == nullptr || !allocate(*fresh, stream)) {
      report(error(message("the sanitizer has no memory for its tables, and will not watch kernels",
                           {}, nowhere())
                       .text()));
      fresh->tables = nullptr;
    }
    newest_.store(fresh);
    return fresh->tables;
  }

 private:
  static bool allocate(entry& fresh, cudaStream_t stream) noexcept {
    const auto succeeds = [](cudaError_t status) {
      return clear_last_error(status) == cudaSuccess;
    };
    void* log = nullptr;
    return succeeds(cudaHostRegister(fresh.log, sizeof(watch_log), cudaHostRegisterMapped)) &&
           succeeds(cudaHostGetDevicePointer(&log, fresh.log, 0)) &&
           succeeds(cudaMalloc(reinterpret_cast<void**>(&fresh.tables), sizeof(watch_tables))) &&
           succeeds(cudaMemsetAsync(fresh.tables, 0, sizeof(watch_tables), stream)) &&
           succeeds(cudaMemcpyAsync(static_cast<void*>(&fresh.tables->log),
                                    static_cast<void*>(&log), sizeof log, cudaMemcpyHostToDevice,
                                    stream)) &&
           succeeds(cudaStreamSynchronize(stream));
  }

  mutex mutex_;
  atomic<entry*> newest_;
};

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
