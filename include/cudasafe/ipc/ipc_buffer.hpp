// A buffer that can be sent to another process.
//
// It is built on virtual memory, and not on cudaIpcGetMemHandle, because then each process holds a
// reference of its own. So none can free the memory under another.
#pragma once

#include <cudasafe/core/detail/type_name.hpp>
#include <cudasafe/ipc/detail/channel.hpp>
#include <cudasafe/memory/detail/range_memory.hpp>
#include <cudasafe/memory/device_buffer.hpp>
#include <optional>

namespace cudasafe::inline CUDASAFE_ABI {
namespace detail {

inline constexpr cudaMemAllocationHandleType shared_as = cudaMemHandleTypePosixFileDescriptor;

inline buffer_description describe_elements(const std::string& type, index64 element_bytes,
                                            int device, source_line where) {
  buffer_description described{.element_bytes = element_bytes};
  buffer_description::current.copy(described.signature, sizeof described.signature);
  std::memcpy(described.device_uuid, device_from_id(device).properties(where).uuid.bytes,
              sizeof described.device_uuid);
  type.copy(described.type, sizeof described.type - 1);
  for (const char letter : type)
    described.type_hash = described.type_hash * 1'000'003 + static_cast<unsigned char>(letter);
  return described;
}

inline void export_memory(stream_ref stream, int socket, const storage& elements,
                          const std::string& type, index64 element_bytes, source_line where) {
  elements.require_not_moved_from(where);
  const auto& memory = static_cast<const range_memory&>(*elements.block());
  if (memory.is_imported)
    fail("only the process that allocated a buffer can export it", {{"elements", elements.count()}},
         where);
  {
    resource_refs used;
    used.add(elements.block().key());
    const submission after_initialization(handle_of(stream), used, work_kind::other, where);
    after_initialization.refuse_capture("a buffer cannot be exported under capture");
  }
  stream.synchronize(where);
  buffer_description described = describe_elements(type, element_bytes, memory.device, where);
  described.mapped_bytes = index64{memory.range->mapped()};
  described.count = elements.count();
  const context_guard guard(*memory.context, where);
  const relaxed_capture_guard relaxed;
  int number = -1;
  require(
      driver_function<cudaError_t(int*, virtual_memory::handle, cudaMemAllocationHandleType,
                                  virtual_memory::flags)>("cuMemExportToShareableHandle", where)(
          &number, memory.range->parts()[0]->handle, shared_as, 0),
      "exporting a buffer", where);
  send_buffer(socket, described, file_descriptor(number), where);
}

inline void check_description(const buffer_description& sent, const buffer_description& own,
                              std::optional<index64> count, source_line where) {
  if (sent.type_hash != own.type_hash || sent.element_bytes != own.element_bytes) {
    fail("the exported buffer has another element type",
         {{"exported", sent.type},
          {"of bytes", sent.element_bytes},
          {"imported", own.type},
          {"of bytes", own.element_bytes}},
         where);
  }
  if (count && *count != sent.count) {
    fail("the exported buffer has another size", {{"exported", sent.count}, {"expected", *count}},
         where);
  }
  if (sent.count < 0 || sent.count > sent.mapped_bytes / own.element_bytes) {
    fail("the exported buffer's size exceeds its memory",
         {{"elements", sent.count}, {"bytes", sent.mapped_bytes}}, where);
  }
  if (std::memcmp(sent.device_uuid, own.device_uuid, sizeof own.device_uuid) != 0)
    fail("the exported buffer is on another GPU than the stream", {}, where);
}

inline storage import_memory(stream_ref stream, int socket, const std::string& type,
                             index64 element_bytes, std::optional<index64> count,
                             source_line where) {
  const int device = stream.device(where).id();
  buffer_description sent;
  const file_descriptor file = receive_buffer(socket, sent, where);
  check_description(sent, describe_elements(type, element_bytes, device, where), count, where);
  owner<range_memory> memory = reserve_range(handle_of(stream), sent.mapped_bytes, where);
  const context_guard guard(*memory->context, where);
  const relaxed_capture_guard relaxed;
  virtual_memory::handle handle = 0;
  cudaError_t status =
      driver_function<cudaError_t(virtual_memory::handle*, void*, cudaMemAllocationHandleType)>(
          "cuMemImportFromShareableHandle", where)(
          &handle, pointer_in<char>(static_cast<std::uint64_t>(file.number)), shared_as);
  if (status == cudaSuccess)
    status =
        memory->range->append(*physical_memory::adopt(handle, memory->range->capacity(), device));
  if (status != cudaSuccess && status != cudaErrorMemoryAllocation && !ends_all_work(status)) {
    fail("the handle is not GPU memory of the stated size",
         {{"bytes", sent.mapped_bytes}, {"status", cudaGetErrorName(status)}}, where);
  }
  require(status, "importing a buffer", where);
  memory->is_imported = true;
  return {std::move(memory), sent.count};
}

}  // namespace detail

/// Owns device memory that `export_buffer` can send to other processes. It has the members and the
/// lifetime rules of a `device_buffer`. The memory lives until every process has released it or
/// ended, in whatever way.
///
/// ```cpp
/// cs::ipc_buffer<int> values(stream, length, 0);
/// ```
template <element T>
class ipc_buffer : public detail::buffer_base<T> {
  static_assert(detail::require_reinterpretable<std::byte, T>());

 public:
  /// Allocates `count` uninitialized elements on the stream's device, in units of 2 MiB.
  ///
  /// @throws usage_error if `count` is negative, or the size in bytes overflows.
  /// @throws out_of_memory if the device has too little memory.
  ipc_buffer(stream_ref stream, index64 count, source_line where = {})
      : detail::buffer_base<T>(allocate(detail::handle_of(stream), count, where)) {}

  /// Allocates `count` copies of `value`.
  ipc_buffer(stream_ref stream, index64 count, const T& value, source_line where = {})
      : ipc_buffer(stream, count, where) {
    detail::fill_new_storage(detail::handle_of(stream), this->inside_, value, where);
  }
  CUDASAFE_MOVE_ONLY(ipc_buffer);

 private:
  friend struct detail::access;
  explicit ipc_buffer(detail::storage elements) noexcept
      : detail::buffer_base<T>(std::move(elements)) {}

  static detail::storage allocate(const detail::stream_handle& stream, index64 count,
                                  source_line where) {
    const index64 bytes = detail::bytes_for<T>(count, where);
    detail::owner<detail::range_memory> memory = detail::reserve_range(stream, bytes, where);
    memory->grow_to(max(bytes, 1), detail::shared_as, where);
    detail::storage elements(std::move(memory), count);
    if (detail::sanitizer() != nullptr && count > 0)
      detail::poison_block(stream, elements.block(), bytes, detail::int32_element<T>, where);
    return elements;
  }
};

template <element T>
struct argument_traits<ipc_buffer<T>> : detail::owner_of_view {};

/// Synchronizes the stream, so that the receiver sees what it has written, and then sends `buffer`
/// through a connected Unix domain socket. The sender may then destroy the buffer, or end. Later
/// accesses by the two processes are not ordered.
///
/// @throws usage_error if `socket` is no such socket, its other end is closed, the stream is
///   capturing, or the buffer was imported, which CUDA cannot export again.
template <element T>
void export_buffer(stream_ref stream, int socket, const ipc_buffer<T>& buffer,
                   source_line where = {}) {
  detail::export_memory(stream, socket, detail::access::inside(buffer), detail::type_name<T>(),
                        sizeof(T), where);
}

template <element T>
CUDASAFE_REFUSE("only an ipc_buffer can be exported; allocate one, or copy into one")
void export_buffer(stream_ref, int, const device_buffer<T>&);

/// Waits for the next buffer that `export_buffer` has sent through `socket`, and maps it on the
/// stream's device. If `count` is given, the buffer must have that size.
///
/// @throws usage_error if the socket's other end is closed, if the message is not such a buffer, or
///   if its element type, size or GPU differs.
///
/// ```cpp
/// cs::ipc_buffer<int> values = cs::import_buffer<int>(stream, socket, length);
/// ```
template <element T>
[[nodiscard]] ipc_buffer<T> import_buffer(stream_ref stream, int socket,
                                          std::optional<index64> count = std::nullopt,
                                          source_line where = {}) {
  return detail::access::make_on_host<ipc_buffer<T>>(
      detail::import_memory(stream, socket, detail::type_name<T>(), sizeof(T), count, where));
}

}  // namespace cudasafe::inline CUDASAFE_ABI
