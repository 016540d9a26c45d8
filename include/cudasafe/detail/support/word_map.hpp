// A hash map from 64-bit words to 64-bit words. It is not a template, so it is compiled only once.
#pragma once

#include <cstdint>
#include <cudasafe/detail/support/list.hpp>

namespace cudasafe::inline CUDASAFE_ABI::detail {

inline std::uint64_t word_of(const void* pointer) noexcept {
  return reinterpret_cast<std::uintptr_t>(pointer);
}

template <class T>
  requires std::is_object_v<T>
T* pointer_in(std::uint64_t word) noexcept {
  return reinterpret_cast<T*>(word);  // NOLINT(performance-no-int-to-ptr): it was a pointer
}

// Fibonacci hashing: the high bits of the result depend on all bits of `word`.
constexpr std::uint64_t hash_of(std::uint64_t word) noexcept { return word * 0x9E3779B97F4A7C15; }

// The entries are stored in a dense list, in no particular order. A small map is searched linearly;
// a large one also has a hash index into that list, with linear probing.
class word_map {
 public:
  struct entry {
    std::uint64_t key;
    std::uint64_t value;
  };

  [[nodiscard]] std::size_t size() const noexcept { return entries_.size(); }
  [[nodiscard]] const entry* begin() const noexcept { return entries_.begin(); }
  [[nodiscard]] const entry* end() const noexcept { return entries_.end(); }

  // Returns zero if the key is absent.
  [[nodiscard]] std::uint64_t get(std::uint64_t key) const noexcept {
    const entry* found = find(key);
    return found != nullptr ? found->value : 0;
  }

  // Inserts a zero if the key is absent.
  CUDASAFE_OUTLINED std::uint64_t& operator[](std::uint64_t key) {
    if (entry* found = find(key)) return found->value;
    entries_.push_back({key, 0});
    if (size() > searched_linearly && 2 * size() > index_.size()) {
      rebuild_index();
    } else if (!index_.empty()) {
      index_[bucket_of(key)] = size();
    }
    return entries_.back().value;
  }

  // The last entry takes the erased one's place.
  CUDASAFE_OUTLINED void erase(std::uint64_t key) noexcept {
    entry* found = find(key);
    if (found == nullptr) return;
    if (!index_.empty()) {
      const std::size_t erased = bucket_of(key);
      index_[bucket_of(entries_.back().key)] = index_[erased];
      index_[erased] = 0;
      *found = entries_.back();
      close_gap(erased);
    } else {
      *found = entries_.back();
    }
    entries_.pop_back();
  }

  void clear() noexcept {
    entries_.clear();
    index_.clear();
  }

 private:
  static constexpr std::size_t searched_linearly = 8;

  [[nodiscard]] CUDASAFE_OUTLINED entry* find(std::uint64_t key) const noexcept {
    if (!index_.empty()) {
      const std::uint64_t number = index_[bucket_of(key)];
      return number != 0 ? &entries_[number - 1] : nullptr;
    }
    for (entry& candidate : entries_) {
      if (candidate.key == key) return &candidate;
    }
    return nullptr;
  }

  // The bucket that holds `key`, or the empty one where it would go.
  [[nodiscard]] CUDASAFE_OUTLINED std::size_t bucket_of(std::uint64_t key) const noexcept {
    const std::size_t mask = index_.size() - 1;
    std::size_t bucket = hash_of(key) >> 32 & mask;
    while (index_[bucket] != 0 && entries_[index_[bucket] - 1].key != key)
      bucket = (bucket + 1) & mask;
    return bucket;
  }

  // Reinserts the entries whose probe sequence passed through the bucket that is now empty.
  void close_gap(std::size_t bucket) noexcept {
    while (index_[bucket = (bucket + 1) & (index_.size() - 1)] != 0) {
      const std::uint64_t number = std::exchange(index_[bucket], 0);
      index_[bucket_of(entries_[number - 1].key)] = number;
    }
  }

  CUDASAFE_COLD void rebuild_index() {
    const std::size_t buckets = index_.empty() ? 4 * searched_linearly : 2 * index_.size();
    index_.clear();
    while (index_.size() < buckets) index_.push_back(0);
    for (std::size_t number = 1; number <= size(); ++number)
      index_[bucket_of(entries_[number - 1].key)] = number;
  }

  list<entry> entries_;
  list<std::uint64_t> index_;  // positions in `entries_`, counted from 1
};

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
