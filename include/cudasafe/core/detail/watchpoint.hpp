// What a sanitized thread does between its subscript and its access.
//
// It posts the element in a table, waits, and takes it down again. If it finds the element already
// posted, two threads are about to access it, and nothing can be ordering them. If the element
// changes meanwhile, another thread has written it with nothing to order that. Neither conclusion
// needs to know how the kernel synchronizes.
#pragma once

#include <cudasafe/core/detail/watch_schedule.hpp>
#include <cudasafe/detail/ptx/sync.hpp>

namespace cudasafe::inline CUDASAFE_ABI::detail {

// The context's tables, or null if the host has not set it.
[[maybe_unused]] static __device__ watch_tables* tables_address;

[[maybe_unused]] static const registered_module module_of_watches([](fault_record* const* record,
                                                                     cudaStream_t stream) {
  watch_tables* const tables = process_state<context_watches>().tables_of(*record, stream);
  return cudaMemcpyToSymbolAsync(tables_address, static_cast<const void*>(&tables), sizeof(void*),
                                 0, cudaMemcpyHostToDevice, stream);
});

// Finds `key` in an open hash table, or adds it and sets `is_new`. Returns `size` if it is full.
template <class Key>
  requires std::is_unsigned_v<Key>
__device__ __forceinline__ unsigned find_or_add(Key* keys, unsigned size, Key key, unsigned hash,
                                                bool& is_new) {
#pragma unroll 1
  for (unsigned probe = 0; probe < 32; ++probe) {
    const unsigned place = (hash + probe) % size;
    Key found = *static_cast<volatile Key*>(keys + place);
    if (found == 0) found = atomicCAS(keys + place, Key{0}, key);
    is_new = found == 0;
    if (is_new || found == key) return place;
  }
  return size;
}

__device__ __forceinline__ void copy_text(char* to, int size, const char* text) {
#pragma unroll 1
  for (int i = 0; text != nullptr && i < size - 1 && text[i] != '\0'; ++i) to[i] = text[i];
}

__device__ __forceinline__ void announce(watch_log& log, volatile unsigned& ready) {
  __threadfence_system();
  ready = 1;
  __threadfence_system();
  *static_cast<volatile unsigned*>(&log.has_news) = 1;
}

// Logs the finding, unless one with the same sites is known.
__device__ __forceinline__ void log_finding(watch_tables& tables, unsigned site, unsigned other,
                                            bool changed, bool unwritten, bool is_shared,
                                            std::int64_t index) {
  const unsigned key =
      1 | site << 1 | other << 13 | (changed ? 1 << 25 : 0) | (unwritten ? 1 << 26 : 0);
  bool is_new = false;
  const unsigned place =
      find_or_add(tables.finding_keys, watch_log::finding_count, key, scramble(key), is_new);
  if (!is_new) return;
  watch_finding& finding = tables.log->findings[place];
  finding.site = static_cast<std::uint16_t>(site);
  finding.other_site = static_cast<std::uint16_t>(other);
  finding.changed = changed;
  finding.unwritten = unwritten;
  finding.is_shared = is_shared;
  finding.index = index;
  finding.grid_size = gridDim;
  finding.block_size = blockDim;
  finding.block = blockIdx;
  finding.thread = threadIdx;
  announce(*tables.log, finding.ready);
}

// An element's words. One with more than four is not compared.
class element_words {
 public:
  __device__ element_words(const char* element, element_kind kind) {
#pragma unroll
    for (unsigned i = 0; i < most; ++i) words_[i] = load(element, kind, i);
  }

  // Another thread may be writing a member that this one will not touch, so a struct counts as
  // changed only if all its words are.
  [[nodiscard]] __device__ bool differ_from(const char* element, element_kind kind) const {
    unsigned changed_bytes = 0;
#pragma unroll
    for (unsigned i = 0; i < most; ++i)
      changed_bytes += words_[i] != load(element, kind, i) ? kind.word_bytes : 0;
    return kind.has_members ? changed_bytes == kind.bytes : changed_bytes > 0;
  }

 private:
  static constexpr unsigned most = 4;

  __device__ static std::uint32_t load(const char* element, element_kind kind, unsigned word) {
    if (word * kind.word_bytes >= kind.bytes) return 0;
    if (kind.word_bytes == 4) return reinterpret_cast<const volatile std::uint32_t*>(element)[word];
    if (kind.word_bytes == 2) return reinterpret_cast<const volatile std::uint16_t*>(element)[word];
    return reinterpret_cast<const volatile std::uint8_t*>(element)[word];
  }

  std::uint32_t words_[most];
};

// An entry of `watch_tables::elements` has the element's key above these bits, which hold the site
// and whether it can only read, or only make atomic updates.
inline constexpr int watcher_bits = 14;

// Global addresses have at most 49 bits. A shared address means nothing without its block.
__device__ __forceinline__ std::uint64_t element_key(const char* element, bool is_shared) {
  constexpr std::uint64_t shared_bit = std::uint64_t{1} << 49;
  const auto address = reinterpret_cast<std::uintptr_t>(element);
  if (!is_shared) return address % shared_bit;
  const std::uint64_t block = ptx::grid_id() * 0x4F1BBCDD + block_in_grid();
  return shared_bit | (block << 18 | address % (1 << 18)) % shared_bit;
}

// Waits before the element, and returns the watcher bits of a thread that was there too, or 0.
__device__ __forceinline__ unsigned wait_at(watch_tables& tables, std::uint64_t key,
                                            unsigned watcher, std::uint32_t wait) {
  const std::uint32_t start = cycles();
  const std::uint32_t lanes = __activemask();
  const int first_lane = __ffs(static_cast<int>(__match_any_sync(lanes, key))) - 1;
  unsigned met = __shfl_sync(lanes, watcher, first_lane);
  unsigned long long* posted = nullptr;
  if (static_cast<int>(lane()) == first_lane) {
    met = 0;
    // Neighbors get neighboring entries, so that a warp's atomics share cache lines.
    const auto word = static_cast<std::uint32_t>(key >> 2);
    const std::uint32_t spread = static_cast<std::uint32_t>(key >> 16) * 4 + key % 4;
#pragma unroll 1
    for (std::uint32_t way = 0; way < 2 && met == 0; ++way) {
      const std::uint32_t place = word + scramble(2 * spread + way) * 16;
      unsigned long long* entry = tables.elements + place % watch_tables::element_count;
      const unsigned long long found = posted == nullptr
                                           ? atomicCAS(entry, 0, key << watcher_bits | watcher)
                                           : *static_cast<volatile unsigned long long*>(entry);
      if (posted == nullptr && found == 0) posted = entry;
      if (found >> watcher_bits == key && entry != posted) met = found % (1 << watcher_bits);
    }
  }
  for (std::uint32_t waited = 0; (waited = cycles() - start) < wait;)
    __nanosleep(::min(::max((wait - waited) / 4, 100U), 4000U));
  // Using the result makes the thread wait until the entry is gone, before it can signal another.
  if (posted != nullptr && atomicExch(posted, 0) == 0) met = 0;
  return met;
}

[[maybe_unused]] static __device__ __noinline__ void watch_element(
    const char* element, element_kind kind, std::int64_t index, const char* file, int line,
    int column, const char* function) {
  watch_tables* const tables = tables_address;
  const bool is_shared = ptx::is_shared(element);
  if (tables == nullptr || (!is_shared && !ptx::is_global(element))) return;
  const auto name = static_cast<std::uint32_t>(reinterpret_cast<std::uintptr_t>(file));
  const std::uint32_t place = static_cast<std::uint32_t>(line) << 10 ^ column;
  const std::uint32_t hash =
      scramble(name + __builtin_bit_cast(std::uint32_t, kind) * 0x10001 + scramble(place));
  const std::uint32_t wait = choose_wait(*tables, hash, kind, is_shared);
  const bool unwritten = (kind.is_const || wait != 0) && holds_poison(element, kind, is_shared);
  if (wait == 0 && !unwritten) return;

  bool is_new = false;
  const unsigned site = find_or_add(tables->site_keys, watch_log::site_count,
                                    (0ULL + hash) << 32 | place | 1U << 31, hash, is_new);
  if (site == watch_log::site_count) return;
  const unsigned use = kind.is_const ? 1 : (kind.is_atomic ? 2 : 3);
  unsigned met = 0;
  bool changed = false;
  if (wait != 0) {
    const element_words before(element, kind);
    met = wait_at(*tables, element_key(element, is_shared), site << 2 | use, wait);
    changed = !kind.is_atomic && before.differ_from(element, kind);
  }
  if (is_new) {
    watched_site& entry = tables->log->sites[site];
    entry.line = line;
    entry.column = column;
    entry.kind = kind;
    copy_text(entry.file, sizeof entry.file, file);
    copy_text(entry.function, sizeof entry.function, function);
    announce(*tables->log, entry.ready);
  }
  const bool may_conflict = met != 0 && (use == 3 || met % 4 != use);
  if (may_conflict || changed || unwritten) {
    log_finding(*tables, site, may_conflict ? met >> 2 : watch_finding::no_site, changed, unwritten,
                is_shared, index);
  }
}

template <class T>
consteval element_kind kind_of() {
  // A class of two bytes, such as __half, is one number.
  constexpr bool has_members = !std::is_scalar_v<T> && (sizeof(T) > 2 || alignof(T) < sizeof(T));
  constexpr std::size_t widest = has_members && sizeof(T) <= 4 ? 1 : 4;
  return {sizeof(T),
          alignof(T) < widest ? alignof(T) : widest,
          std::is_const_v<T>,
          false,
          has_members,
          std::is_floating_point_v<T>,
          std::is_integral_v<T> && sizeof(T) == 4,
          0};
}

template <class T>
__device__ __forceinline__ void watch(T& element, std::int64_t index, check_site site) {
  // Volatile elements are meant for concurrent use, and so are those that cannot be copied.
  if constexpr (!std::is_volatile_v<T> && std::is_copy_constructible_v<T> && sizeof(T) < 1 << 16) {
    constexpr element_kind of_type = kind_of<T>();
    element_kind kind = of_type;
    kind.is_atomic = site.is_atomic;
    watch_element(reinterpret_cast<const char*>(__builtin_addressof(element)), kind, index,
                  site.where.file(), site.where.line(), site.column, site.function);
  }
}

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
