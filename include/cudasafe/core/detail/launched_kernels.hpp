// The kernels that the process has launched, by which a failed check's report names its kernel.
//
// Device code cannot learn which kernel it runs in. It knows the function that made the check, and
// the sizes of its grid and block.
#pragma once

#include <cuda_runtime_api.h>

#include <cstdint>
#include <cudasafe/detail/support/threads.hpp>
#include <cudasafe/detail/support/word_map.hpp>

namespace cudasafe::inline CUDASAFE_ABI::detail {

// Remembers a kernel's launch shapes in a Bloom filter, so its size is fixed.
class launched_kernel {
 public:
  explicit launched_kernel(const char* mangled) noexcept : name(mangled) {}

  void add_shape(dim3 grid, dim3 block) noexcept {
    const unsigned bit = bit_of(grid, block);
    if (!has(bit)) shapes_[bit / 64].fetch_or(std::uint64_t{1} << bit % 64);
  }
  [[nodiscard]] bool may_have_had(dim3 grid, dim3 block) const noexcept {
    return has(bit_of(grid, block));
  }

  const char* name;
  launched_kernel* older = nullptr;

 private:
  static constexpr int hash_bits = 9;

  static unsigned bit_of(dim3 grid, dim3 block) noexcept {
    const auto packed = [](dim3 size) {
      return std::uint64_t{size.x} << 32 | std::uint64_t{size.y} << 16 | size.z;
    };
    return static_cast<unsigned>(
        hash_of(hash_of(packed(grid) % 1'000'000'007) + packed(block) % 998'244'353) >>
        (64 - hash_bits));
  }
  [[nodiscard]] bool has(unsigned bit) const noexcept {
    return (shapes_[bit / 64].load() >> bit % 64 & 1) != 0;
  }

  atomic<std::uint64_t> shapes_[(1 << hash_bits) / 64];
};

// Entries are never removed. Two threads may add the same kernel, which is harmless.
class launched_kernels {
 public:
  // `name` must stay valid until the process ends.
  CUDASAFE_COLD launched_kernel& find_or_add(const char* name) {
    atomic<launched_kernel*>& bucket = buckets_[hash_of(word_of(name)) >> (64 - bucket_bits)];
    for (launched_kernel* known = bucket.load(); known != nullptr; known = known->older) {
      if (known->name == name) return *known;
    }
    auto* const fresh = new launched_kernel(name);
    fresh->older = bucket.load();
    while (!bucket.compare_exchange(fresh->older, fresh)) {
    }
    return *fresh;
  }

  template <std::invocable<const launched_kernel&> Visit>
  void for_each(Visit visit) const {
    for (const atomic<launched_kernel*>& bucket : buckets_) {
      for (const launched_kernel* known = bucket.load(); known != nullptr; known = known->older)
        visit(*known);
    }
  }

 private:
  static constexpr int bucket_bits = 8;

  atomic<launched_kernel*> buckets_[1 << bucket_bits];
};

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
