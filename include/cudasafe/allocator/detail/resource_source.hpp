// Allocates from a memory resource of the user's, and gives the memory back when that is safe.
#pragma once

#include <cudasafe/memory/detail/foreign_memory.hpp>
#include <cudasafe/runtime/detail/user_object.hpp>
#include <memory>
#include <optional>

namespace cudasafe::inline CUDASAFE_ABI::detail {

inline constexpr std::size_t resource_alignment = 256;

// The interface of CCCL from 3.1, and of RMM from 25.12.
template <class T>
concept stream_first_resource = requires(T& from, cudaStream_t stream, void* block, std::size_t n) {
  { from.allocate(stream, n, n) } -> std::same_as<void*>;
  from.deallocate(stream, block, n, n);
};

// That of their earlier versions.
template <class T>
concept stream_last_resource = requires(T& from, cudaStream_t stream, void* block, std::size_t n) {
  { from.allocate_async(n, n, stream) } -> std::same_as<void*>;
  from.deallocate_async(block, n, n, stream);
};

template <class T>
concept caching_allocator = requires(T& from, cudaStream_t stream, std::size_t bytes) {
  { from.allocate_owned(stream, bytes).get() } -> std::convertible_to<void*>;
};

template <class T>
concept resource_object =
    stream_first_resource<T> || stream_last_resource<T> || caching_allocator<T>;

template <class T>
using pointed_to = std::remove_reference_t<decltype(*std::declval<T&>())>;

template <class T>
concept resource_or_pointer = resource_object<T> || resource_object<pointed_to<T>>;

// Braces refuse a narrowing conversion, so these hold only if every `Size` fits the parameter.
template <class T, class Size>
concept allocates_size =
    requires(T& from, cudaStream_t stream, Size n) { from.allocate(stream, {n}, 1); } ||
    requires(T& from, cudaStream_t stream, Size n) { from.allocate_async({n}, 1, stream); } ||
    requires(T& from, cudaStream_t stream, Size n) { from.allocate_owned(stream, {n}); };

template <class T, class Size>
concept frees_size = requires(T& from, cudaStream_t stream, void* block, Size n) {
  from.deallocate(stream, block, {n}, 1);
} || requires(T& from, cudaStream_t stream, void* block, Size n) {
  from.deallocate_async(block, {n}, 1, stream);
};

// A parameter whose type is deduced takes no braces, and narrows nothing.
template <class T>
concept narrows_sizes =
    (allocates_size<T, std::uint8_t> && !allocates_size<T, std::size_t> &&
     !allocates_size<T, std::int64_t>) ||
    (frees_size<T, std::uint8_t> && !frees_size<T, std::size_t> && !frees_size<T, std::int64_t>);

template <class T>
concept narrowing_resource =
    narrows_sizes<T> || (!resource_object<T> && narrows_sizes<pointed_to<T>>);

struct pool_resource {
  void* allocate(cudaStream_t stream, std::size_t bytes, std::size_t /*alignment*/) const {
    void* block = nullptr;
    const cudaError_t status =
        clear_last_error(cudaMallocFromPoolAsync(&block, bytes, pool, stream));
    if (status == cudaErrorMemoryAllocation) return nullptr;
    require(status, "allocating from a pool", nowhere(), {{"bytes", bytes}});
    return block;
  }
  static cudaError_t deallocate(cudaStream_t stream, void* block, std::size_t /*bytes*/,
                                std::size_t /*alignment*/) noexcept {
    return cudaFreeAsync(block, stream);
  }

  cudaMemPool_t pool;
};

// Memory from a resource. It keeps the resource alive.
class resource_block : public foreign_memory {
 public:
  explicit resource_block(std::shared_ptr<block_source> from) noexcept
      : foreign_memory(disposal::at_once, {}), from_(std::move(from)) {
    // While it lives, no other resource has its bytes.
    is_foreign = false;
    runs_user_code = true;
    taken_from = from_.get();
  }

  // Sets `address` and `rule`.
  virtual void take(cudaStream_t stream, std::size_t wanted) = 0;

 private:
  std::shared_ptr<block_source> from_;
};

template <resource_object Resource>
class block_of_resource final : public resource_block {
 public:
  block_of_resource(std::shared_ptr<block_source> from, Resource& given) noexcept
      : resource_block(std::move(from)), resource_(given) {}

  void take(cudaStream_t stream, std::size_t wanted) override {
    if constexpr (stream_first_resource<Resource>) {
      address = resource_.allocate(stream, wanted, resource_alignment);
    } else {
      address = resource_.allocate_async(wanted, resource_alignment, stream);
    }
    if (address != nullptr) rule = disposal::in_stream_order;
  }

  cudaError_t free_on(cudaStream_t stream) noexcept override {
    const auto size = static_cast<std::size_t>(bytes);
    try {
      if constexpr (std::is_same_v<Resource, pool_resource>) {
        // A failed free is tried again, which would not be safe with the user's resource.
        return resource_.deallocate(stream, address, size, resource_alignment);
      } else if constexpr (stream_first_resource<Resource>) {
        resource_.deallocate(stream, address, size, resource_alignment);
      } else {
        resource_.deallocate_async(address, size, resource_alignment, stream);
      }
    } catch (const std::exception& failure) {
      report(error(message("a memory resource threw while it freed a buffer",
                           {{"saying", failure.what()}}, made_at)
                       .text()));
    }
    return cudaSuccess;
  }

 private:
  Resource& resource_;
};

template <resource_object Resource>
  requires caching_allocator<Resource>
class block_of_resource<Resource> final : public resource_block {
  using handle = decltype(std::declval<Resource&>().allocate_owned(cudaStream_t{}, 0));

 public:
  block_of_resource(std::shared_ptr<block_source> from, Resource& given) noexcept
      : resource_block(std::move(from)), resource_(given) {}

  void take(cudaStream_t stream, std::size_t wanted) override {
    address = handle_.emplace(resource_.allocate_owned(stream, wanted)).value.get();
    if (address != nullptr) rule = disposal::after_other_streams;
  }

 private:
  Resource& resource_;
  std::optional<user_object<handle>> handle_;
};

// Returns false if the resource has returned null, or if it has thrown and `may_retry`.
inline bool try_take(const stream_handle& stream, resource_block& block, index64 bytes,
                     bool may_retry, source_line where) {
  resource_refs none;
  submission work(stream, none, work_kind::allocation, where);
  if (work.capture().active) {
    // As with the library's pool, the graph gets no allocation node.
    work.join_capture();
    return try_take(service_stream(*stream.context, where), block, bytes, may_retry, where);
  }
  const relaxed_capture_guard relaxed;
  try {
    block.take(work.stream(), static_cast<std::size_t>(bytes));
  } catch (const cuda_error&) {
    throw;
  } catch (const std::exception&) {
    // Resources do not agree on the exception that says that they are full.
    if (!may_retry) throw;
  }
  if (block.address == nullptr) return false;
  block.context = stream.context;
  block.bytes = bytes;
  work.prepares(block);
  return true;
}

inline void take_block(const stream_handle& stream, resource_block& block, index64 bytes,
                       source_line where) {
  if (try_take(stream, block, bytes, true, where)) return;
  finish_pending_releases(where);
  if (!try_take(stream, block, bytes, false, where)) fail_to_allocate(stream.device, bytes, where);
}

inline void check_block(resource_block& block, source_line where) {
  cudaPointerAttributes found{};
  require(cudaPointerGetAttributes(&found, block.address), "examining a pointer", where);
  const bool on_device = found.type == cudaMemoryTypeDevice;
  if ((on_device ? found.device != block.device : found.type != cudaMemoryTypeManaged) ||
      word_of(block.address) % resource_alignment != 0) {
    fail(
        "a memory resource must return managed memory or memory of the stream's device, aligned to "
        "256 bytes",
        {{"stream's device", block.device},
         on_device ? fact{"memory's device", found.device} : fact{"memory", "not on a device"},
         {"bytes past alignment", word_of(block.address) % resource_alignment}},
        where);
  }
  if (on_device)
    block.place(
        {found.device, device::count(where) > 1 ? pool_behind(block.address, where) : nullptr});
}

template <resource_or_pointer Held>
class resource_source final : public block_source,
                              public std::enable_shared_from_this<resource_source<Held>> {
 public:
  explicit resource_source(Held given) : held_(std::move(given)) {}

  owner<memory_block> allocate(const stream_handle& stream, index64 bytes,
                               source_line where) override {
    using block_type = block_of_resource<std::remove_reference_t<decltype(target())>>;
    owner<block_type> block = owner<block_type>::make(this->shared_from_this(), target());
    block->device = stream.device;
    if (bytes == 0) return block;
    take_block(stream, *block, bytes, where);
    check_block(*block, where);
    return block;
  }

 private:
  auto& target() noexcept {
    if constexpr (resource_object<Held>) {
      return held_.value;
    } else {
      return *held_.value;
    }
  }

  user_object<Held> held_;
};

// Stands for a device's default resource, which another thread may replace during an allocation.
class default_source final : public block_source {
 public:
  static default_source& of(int device) {
    atomic<block_source*>& slot = record_of(device).default_source;
    if (block_source* none = nullptr; slot.load() == nullptr) {
      auto fresh = std::make_unique<default_source>();
      if (slot.compare_exchange(none, fresh.get())) return *fresh.release();
    }
    return static_cast<default_source&>(*slot.load());
  }

  std::shared_ptr<block_source> exchange(std::shared_ptr<block_source> next) {
    const scoped_lock lock(mutex_);
    return std::exchange(current_, std::move(next));
  }

  owner<memory_block> allocate(const stream_handle& stream, index64 bytes,
                               source_line where) override {
    std::shared_ptr<block_source> chosen;
    if (const scoped_lock lock(mutex_); true) chosen = current_;
    return chosen ? chosen->allocate(stream, bytes, where) : owner<memory_block>();
  }

 private:
  mutex mutex_;
  std::shared_ptr<block_source> current_;
};

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
