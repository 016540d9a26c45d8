// A buffer's memory that has a range of virtual addresses to itself.
#pragma once

#include <cudasafe/memory/detail/device_memory.hpp>

namespace cudasafe::inline CUDASAFE_ABI::detail {

class range_memory final : public memory_block {
 public:
  range_memory() noexcept : memory_block(disposal::after_uses) {}
  ~range_memory() override {
    if (range != nullptr) range->release();
  }

  // Reserves addresses for `most` bytes, and maps nothing. `home` must be current.
  void reserve(context_record& home, index64 most, source_line where) {
    unit_ = mapping_unit(home.device);
    if (unit_ == 0)
      fail("the device has no virtual memory management", {{"device", home.device}}, where);
    constexpr std::int64_t address_space = std::int64_t{1} << 47;
    if (most >= address_space)
      fail("the size exceeds the address space", {{"bytes", most}, {"limit", address_space}},
           where);
    const std::size_t capacity = whole_units(max(most, 1));
    range = new address_range(home, capacity, capacity, where);
    range->retain();
    address = range->at(0);
    context = &home;
    made_at = where;
    place_on(home.device);
    custom_access_bits = device_bits;
  }

  // Maps new memory until at least `wanted` bytes are mapped.
  void grow_to(index64 wanted, cudaMemAllocationHandleType exported_as, source_line where) {
    const index64 mapped = range->mapped();
    if (wanted <= mapped) return;
    const context_guard guard(*context, where);
    const relaxed_capture_guard relaxed;
    const auto create = [&](index64 total) {
      return physical_memory::create(device, whole_units(total - mapped), where, exported_as);
    };
    // Mapping is slow, so growth in small steps takes an eighth more each time.
    physical_memory* part = create(min(max(wanted, mapped + mapped / 8), range->capacity()));
    if (part == nullptr) {
      finish_pending_releases(where);
      trim_pool(device, 0, where);
      part = create(wanted);
    }
    if (part == nullptr) fail_to_allocate(device, wanted - mapped, where);
    require(range->append(*part), "mapping device memory", where);
  }

  bool reachable_from(int peer, source_line where) override {
    range->open_to(peer, where);
    return true;
  }

  address_range* range = nullptr;
  bool is_imported = false;

 private:
  [[nodiscard]] std::size_t whole_units(index64 size) const noexcept {
    return static_cast<std::size_t>(round_up(size, unit_));
  }

  std::size_t unit_ = 0;
};

inline owner<range_memory> reserve_range(const stream_handle& stream, index64 most,
                                         source_line where) {
  require_alive(stream, where);
  context_record& home = context_of(stream, where);
  const context_guard guard(home, where);
  const relaxed_capture_guard relaxed;
  owner<range_memory> made = owner<range_memory>::make();
  made->reserve(home, most, where);
  return made;
}

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
