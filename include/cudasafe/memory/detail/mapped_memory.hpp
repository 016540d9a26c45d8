// Device memory in a range of virtual addresses that can be remapped.
#pragma once

#include <cudasafe/core/narrow.hpp>
#include <cudasafe/detail/lifetime/capture_order.hpp>

namespace cudasafe::inline CUDASAFE_ABI::detail {

// A resource whose `address` holds a buffer's elements.
using memory_block = resource;

// The driver's virtual memory management functions, looked up at run time.
struct virtual_memory {
  static constexpr process_part part = process_part::virtual_memory;
  using handle = unsigned long long;
  using flags = unsigned long long;

  // This has the layout of CUmemAllocationProp.
  struct properties {
    cudaMemAllocationType type;
    cudaMemAllocationHandleType exported_as;
    cudaMemLocation location;
    void* reserved[2];
  };

  static properties on(int device,
                       cudaMemAllocationHandleType exported_as = cudaMemHandleTypeNone) noexcept {
    return {cudaMemAllocationTypePinned, exported_as, {cudaMemLocationTypeDevice, device}, {}};
  }

  cudaError_t (*granularity)(std::size_t*, const properties*,
                             int) = driver_lookup{"cuMemGetAllocationGranularity"};
  cudaError_t (*reserve)(void**, std::size_t, std::size_t, void*,
                         flags) = driver_lookup{"cuMemAddressReserve"};
  cudaError_t (*unreserve)(void*, std::size_t) = driver_lookup{"cuMemAddressFree"};
  cudaError_t (*create)(handle*, std::size_t, const properties*,
                        flags) = driver_lookup{"cuMemCreate"};
  cudaError_t (*release)(handle) = driver_lookup{"cuMemRelease"};
  cudaError_t (*map)(void*, std::size_t, std::size_t, handle, flags) = driver_lookup{"cuMemMap"};
  cudaError_t (*unmap)(void*, std::size_t) = driver_lookup{"cuMemUnmap"};
  cudaError_t (*set_access)(void*, std::size_t, const cudaMemAccessDesc*,
                            std::size_t) = driver_lookup{"cuMemSetAccess"};
};

// A physical allocation, which lives while any range maps it. The driver can only map all of it.
struct physical_memory {
  virtual_memory::handle handle;
  std::size_t bytes;
  int device;
  atomic<int> references{1};

  // Returns null if the device is out of memory.
  CUDASAFE_COLD static physical_memory* create(
      int device, std::size_t bytes, source_line where,
      cudaMemAllocationHandleType exported_as = cudaMemHandleTypeNone) {
    const virtual_memory::properties wanted = virtual_memory::on(device, exported_as);
    virtual_memory::handle made = 0;
    const cudaError_t status = process_state<virtual_memory>().create(&made, bytes, &wanted, 0);
    if (status == cudaErrorMemoryAllocation) return nullptr;
    require(status, "allocating device memory", where, {{"bytes", bytes}, {"device", device}});
    return adopt(made, bytes, device);
  }

  static physical_memory* adopt(virtual_memory::handle made, std::size_t bytes, int device) {
    record_of(device).mapped_bytes.fetch_add(static_cast<std::int64_t>(bytes));
    return new physical_memory{made, bytes, device};
  }

  CUDASAFE_COLD void release() noexcept {
    if (references.fetch_add(-1) > 1) return;
    report_if_failed(process_state<virtual_memory>().release(handle), "freeing device memory");
    record_of(device).mapped_bytes.fetch_add(-static_cast<std::int64_t>(bytes));
    delete this;
  }
};

// A range of virtual addresses, which lives while any buffer lies in it.
class address_range {
 public:
  // `capacity` is the number of bytes of virtual address space to reserve, and `size` is how many
  // of them are for buffers.
  address_range(context_record& owning, std::size_t size, std::size_t capacity, source_line where)
      : home(owning), bytes(size), capacity_(capacity) {
    require(driver_.reserve(&start_, capacity, 0, nullptr, 0), "reserving device addresses", where);
  }
  address_range(const address_range&) = delete;
  address_range& operator=(const address_range&) = delete;

  void retain() noexcept { references_.fetch_add(1); }

  CUDASAFE_COLD void release() noexcept {
    if (references_.fetch_add(-1) > 1) return;
    const context_scope scope(home);
    const relaxed_capture_guard relaxed;
    unmap();
    report_if_failed(driver_.unreserve(start_, capacity_), "freeing device addresses");
    delete this;
  }

  // Maps `part` after the parts that are already mapped, and takes over the caller's reference.
  CUDASAFE_COLD cudaError_t append(physical_memory& part) {
    void* const end = at(mapped_);
    cudaError_t status = driver_.map(end, part.bytes, 0, part.handle, 0);
    if (status != cudaSuccess) return part.release(), status;
    for (std::uint64_t users = peers_.load() | device_bit(home.device);
         users != 0 && status == cudaSuccess; users &= users - 1)
      status = grant_access(__builtin_ctzll(users), end, part.bytes);
    if (status != cudaSuccess) return driver_.unmap(end, part.bytes), part.release(), status;
    parts_.push_back(&part);
    mapped_ += part.bytes;
    return cudaSuccess;
  }

  CUDASAFE_COLD void unmap() noexcept {
    for (; !parts_.empty(); parts_.pop_back()) {
      mapped_ -= parts_.back()->bytes;
      report_if_failed(driver_.unmap(at(mapped_), parts_.back()->bytes), "freeing device memory");
      parts_.back()->release();
    }
  }

  // Peer access to mapped memory must be granted for each address range.
  CUDASAFE_COLD void open_to(int peer, source_line where) {
    if ((peers_.load() & device_bit(peer)) != 0) return;
    const relaxed_capture_guard relaxed;
    if (mapped_ > 0) require(grant_access(peer, start_, mapped_), "enabling peer access", where);
    peers_.fetch_or(device_bit(peer));
  }

  [[nodiscard]] void* at(std::size_t offset) const noexcept {
    return static_cast<char*>(start_) + offset;
  }
  [[nodiscard]] std::size_t capacity() const noexcept { return capacity_; }
  [[nodiscard]] std::size_t mapped() const noexcept { return mapped_; }
  [[nodiscard]] const list<physical_memory*>& parts() const noexcept { return parts_; }

  context_record& home;
  const std::size_t bytes;
  capture_history uses;              // of all its buffers
  atomic<int> occupants;             // its live buffers, plus one while it accepts more
  std::uint64_t retired_before = 0;  // how many ranges of its capture were free at its creation

 private:
  ~address_range() = default;

  cudaError_t grant_access(int user, void* start, std::size_t length) const noexcept {
    const cudaMemAccessDesc access{{cudaMemLocationTypeDevice, user},
                                   cudaMemAccessFlagsProtReadWrite};
    return driver_.set_access(start, length, &access, 1);
  }

  const virtual_memory& driver_ = process_state<virtual_memory>();
  void* start_ = nullptr;
  std::size_t capacity_;
  std::size_t mapped_ = 0;
  list<physical_memory*> parts_;
  atomic<std::uint64_t> peers_;
  atomic<int> references_;
};

// A buffer's memory inside an address range.
class mapped_memory final : public memory_block {
 public:
  mapped_memory(address_range& whole, std::size_t offset, std::size_t size)
      : memory_block(disposal::after_uses), range(whole) {
    range.retain();
    address = range.at(offset);
    bytes = static_cast<std::int64_t>(size);
    context = &range.home;
    history = &uses_in_capture;
    uses_in_capture.enclosing = &range.uses;
    place_on(range.home.device);
    custom_access_bits = device_bits;
  }

  CUDASAFE_COLD ~mapped_memory() override { range.release(); }

  CUDASAFE_COLD bool reachable_from(int peer, source_line where) override {
    uses_in_capture.incomplete.store(true);
    range.open_to(peer, where);
    return true;
  }

  address_range& range;
  capture_history uses_in_capture;
};

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
