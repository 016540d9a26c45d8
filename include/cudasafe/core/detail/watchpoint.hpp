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
  watch_tables* const own = process_state<context_watches>().tables_of(*record, stream);
  return cudaMemcpyToSymbolAsync(tables_address, static_cast<const void*>(&own), sizeof(void*), 0,
                                 cudaMemcpyHostToDevice, stream);
});

// Knowing the address space makes each atomic one instruction.
static __device__ __forceinline__ watch_tables& tables() {
  watch_tables* const address = tables_address;
  __builtin_assume(__isGlobal(address) != 0);
  return *address;
}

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

static __device__ __forceinline__ void announce(volatile unsigned& ready) {
  __threadfence_system();
  ready = 1;
  __threadfence_system();
  *static_cast<volatile unsigned*>(&tables().log->has_news) = 1;
}

// One thread's visit to an element. A kernel needs as many registers as its own code and these
// functions together, and with more than 64 it cannot launch 1024 threads. So the visit is kept in
// local memory, which `volatile` ensures, and each step is a small function.
struct element_visit {
  const char* element;
  const char* file;
  const char* function;
  std::int64_t index;
  unsigned long long earlier_visits;
  std::uint32_t place;  // the line, above 10 bits of column
  std::uint32_t kind_bits;
  std::uint32_t site_hash;
  std::uint32_t chance;
  std::uint32_t wait;
  unsigned site;
  unsigned met;  // the watcher bits of a thread that was there too, or 0
  std::uint32_t words[4];
  bool is_shared;
  bool is_alone;
  bool is_new_site;
  bool changed;
  bool unwritten;

  [[nodiscard]] __device__ element_kind kind() const volatile {
    const std::uint32_t bits = kind_bits;
    return __builtin_bit_cast(element_kind, bits);
  }

  // The site, and whether it can only read (1), only make atomic updates (2), or do anything (3).
  [[nodiscard]] __device__ unsigned watcher() const volatile {
    return site << 2 | (kind().is_const ? 1 : (kind().is_atomic ? 2 : 3));
  }
};

#define CUDASAFE_WATCH_STEP [[maybe_unused]] static __device__ __noinline__

CUDASAFE_WATCH_STEP void find_site(volatile element_visit& visit) {
  const std::uint32_t hash = visit.site_hash;
  bool is_new = false;
  visit.site = find_or_add(tables().site_keys, watch_log::site_count,
                           (0ULL + hash) << 32 | visit.place | 1U << 31, hash, is_new);
  visit.is_new_site = is_new;
}

CUDASAFE_WATCH_STEP void log_site(const volatile element_visit& visit) {
  watched_site& entry = tables().log->sites[visit.site];
  entry.line = static_cast<int>(visit.place >> 10);
  entry.column = static_cast<int>(visit.place % 1024);
  entry.kind = visit.kind();
  copy_text(entry.file, sizeof entry.file, visit.file);
  copy_text(entry.function, sizeof entry.function, visit.function);
  announce(entry.ready);
}

// Takes a place in the log for what the visit has found. Returns null if it has found nothing, or
// if the same is known of the same sites.
CUDASAFE_WATCH_STEP volatile watch_finding* claim_finding(const volatile element_visit& visit) {
  const unsigned use = visit.watcher() % 4;
  const bool may_conflict = visit.met != 0 && (use == 3 || visit.met % 4 != use);
  if (!may_conflict && !visit.changed && !visit.unwritten) return nullptr;
  const unsigned other = may_conflict ? visit.met >> 2 : watch_finding::no_site;
  const unsigned key = 1 | visit.site << 1 | other << 13 | (visit.changed ? 1 << 25 : 0) |
                       (visit.unwritten ? 1 << 26 : 0);
  bool is_new = false;
  const unsigned place =
      find_or_add(tables().finding_keys, watch_log::finding_count, key, scramble(key), is_new);
  if (!is_new) return nullptr;
  volatile watch_finding* const finding = tables().log->findings + place;
  finding->other_site = static_cast<std::uint16_t>(other);
  return finding;
}

CUDASAFE_WATCH_STEP void log_finding(const volatile element_visit& visit,
                                     volatile watch_finding& finding) {
  finding.site = static_cast<std::uint16_t>(visit.site);
  finding.changed = visit.changed;
  finding.unwritten = visit.unwritten;
  finding.is_shared = visit.is_shared;
  finding.index = visit.index;
  const auto set = [](volatile uint3& to, uint3 from) {
    to.x = from.x, to.y = from.y, to.z = from.z;
  };
  set(finding.grid_size, gridDim);
  set(finding.block_size, blockDim);
  set(finding.block, blockIdx);
  set(finding.thread, threadIdx);
  announce(finding.ready);
}

// Reads up to four of the element's words, and notes whether they differ from the last reading.
// Another thread may be writing a member that this one will not touch, so a struct counts as
// changed only if all its words are.
CUDASAFE_WATCH_STEP void read_element(volatile element_visit& visit) {
  const element_kind kind = visit.kind();
  unsigned changed_bytes = 0;
#pragma unroll 1
  for (unsigned i = 0; i < 4 && i * kind.word_bytes < kind.bytes; ++i) {
    const volatile void* const at = visit.element + std::size_t{i} * kind.word_bytes;
    const std::uint32_t word =
        kind.word_bytes == 4   ? *static_cast<const volatile std::uint32_t*>(at)
        : kind.word_bytes == 2 ? *static_cast<const volatile std::uint16_t*>(at)
                               : *static_cast<const volatile std::uint8_t*>(at);
    changed_bytes += word != visit.words[i] ? kind.word_bytes : 0;
    visit.words[i] = word;
  }
  visit.changed =
      !kind.is_atomic && (kind.has_members ? changed_bytes == kind.bytes : changed_bytes > 0);
}

// An entry of `watch_tables::elements` has the element's key above the bits of its watcher.
inline constexpr int watcher_bits = 14;

// Global addresses have at most 49 bits. A shared address means nothing without its block.
__device__ __forceinline__ std::uint64_t element_key(const char* element, bool is_shared) {
  constexpr std::uint64_t shared_bit = std::uint64_t{1} << 49;
  const auto address = reinterpret_cast<std::uintptr_t>(element);
  if (!is_shared) return address % shared_bit;
  const std::uint64_t block = ptx::grid_id() * 0x4F1BBCDD + block_in_grid();
  return shared_bit | (block << 18 | address % (1 << 18)) % shared_bit;
}

// Posts the element, unless another thread has. Returns the entry to take down, or null.
CUDASAFE_WATCH_STEP unsigned long long* post_element(volatile element_visit& visit) {
  const std::uint64_t key = element_key(visit.element, visit.is_shared);
  visit.met = 0;
  unsigned long long* posted = nullptr;
#pragma unroll 1
  for (std::uint32_t way = 0; way < 2 && visit.met == 0; ++way) {
    // Neighbors get neighboring entries, so that a warp's atomics share cache lines.
    const std::uint32_t spread = static_cast<std::uint32_t>((key >> 16) * 8 + key % 4 * 2) + way;
    const std::uint32_t place = static_cast<std::uint32_t>(key >> 2) + scramble(spread) * 16;
    unsigned long long* entry = tables().elements + place % watch_tables::element_count;
    if (entry == posted) continue;
    const unsigned long long found =
        posted == nullptr ? atomicCAS(entry, 0, key << watcher_bits | visit.watcher())
                          : *static_cast<volatile unsigned long long*>(entry);
    if (posted == nullptr && found == 0) posted = entry;
    if (found >> watcher_bits == key) visit.met = found % (1 << watcher_bits);
  }
  return posted;
}

// The lanes must share these, so this comes before the counting, in which they can run apart.
CUDASAFE_WATCH_STEP void draw_chance(volatile element_visit& visit) {
  visit.chance = scramble(cycles() + scramble(this_warp()));
  visit.is_alone = __popc(__activemask()) <= 2;
  visit.wait = usual_wait();
}

CUDASAFE_WATCH_STEP void count_at_site(volatile element_visit& visit) {
  visit.earlier_visits = visit_site(tables(), visit.site_hash).word();
}

CUDASAFE_WATCH_STEP void choose_wait(volatile element_visit& visit) {
  visit.wait =
      cycles_to_wait(site_visits(visit.earlier_visits), visit.wait, visit.chance, visit.is_alone,
                     visit.kind().is_const && !visit.is_shared, visit.is_shared);
}

static __device__ __forceinline__ void wait_at_element(volatile element_visit& visit) {
  draw_chance(visit);
  count_at_site(visit);
  choose_wait(visit);
  visit.wait = visit.wait + cycles();
  read_element(visit);
  unsigned long long* const posted = post_element(visit);
  for (int left = 0; (left = static_cast<int>(visit.wait - cycles())) > 0;)
    ptx::sleep_nanoseconds(static_cast<unsigned>(::min(::max(left / 4, 100), 4000)));
  // Using the result makes the thread wait until the entry is gone, before it can signal another.
  if (posted != nullptr && atomicExch(posted, 0) == 0) visit.met = 0;
  read_element(visit);
}

// Most calls return after a few instructions. `hash` is a constant that the caller's compiler
// folds.
CUDASAFE_WATCH_STEP void watch_element(const char* element, element_kind kind, std::int64_t index,
                                       const char* file, std::uint32_t place, std::uint32_t hash,
                                       const char* function) {
  if (tables_address == nullptr) return;
  hash += static_cast<std::uint32_t>(reinterpret_cast<std::uintptr_t>(file));
  const bool waits = is_watched_now(tables(), hash);
  // By the time that a site is hot, shared memory has no poison left.
  const bool is_shared = ptx::is_shared(element);
  if (!waits && (is_shared || !kind.is_const)) return;
  if (!is_shared && !ptx::is_global(element)) return;
  const bool unwritten = holds_poison(element, kind, is_shared);
  if (!waits && !unwritten) return;

  volatile element_visit visit;
  visit.element = element;
  visit.file = file;
  visit.function = function;
  visit.index = index;
  visit.place = place;
  visit.kind_bits = __builtin_bit_cast(std::uint32_t, kind);
  visit.site_hash = hash;
  visit.is_shared = is_shared;
  visit.unwritten = unwritten;
  find_site(visit);
  if (visit.site == watch_log::site_count) return;
  wait_at_element(visit);
  if (visit.is_new_site) log_site(visit);
  if (volatile watch_finding* const finding = claim_finding(visit)) log_finding(visit, *finding);
}

#undef CUDASAFE_WATCH_STEP

template <class T>
consteval element_kind element_kind_of() {
  // A class of two bytes, such as __half, is one number.
  constexpr bool has_members = !std::is_scalar_v<T> && (sizeof(T) > 2 || alignof(T) < sizeof(T));
  constexpr std::size_t widest = has_members && sizeof(T) <= 4 ? 1 : 4;
  return {sizeof(T),          alignof(T) < widest ? alignof(T) : widest,
          std::is_const_v<T>, false,
          has_members,        std::is_floating_point_v<T>,
          int32_element<T>,   0};
}

template <class T>
__device__ __forceinline__ void watch(T& element, std::int64_t index, check_site site) {
  // Volatile elements are meant for concurrent use, and so are those that cannot be copied.
  if constexpr (!std::is_volatile_v<T> && std::is_copy_constructible_v<T> && sizeof(T) < 1 << 16) {
    constexpr element_kind of_type = element_kind_of<T>();
    element_kind kind = of_type;
    kind.is_atomic = site.is_atomic;
#ifdef __clang__
    site.column = 0;  // The host expects the places that nvcc gives.
#endif
    const auto place = static_cast<std::uint32_t>(site.where.line() << 10 |
                                                  (site.column < 1024 ? site.column : 0));
    watch_element(
        reinterpret_cast<const char*>(__builtin_addressof(element)), kind, index, site.where.file(),
        place, scramble(scramble(place) + __builtin_bit_cast(std::uint32_t, kind)), site.function);
  }
}

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
