// Host access to __device__ and __constant__ variables.
#pragma once

#include <cudasafe/memory/borrow.hpp>

namespace cudasafe::inline CUDASAFE_ABI {

/// Returns a view of a `__device__` or `__constant__` variable on `gpu`, for `copy`, `fill` and
/// `to_host`. The view of an array has all its elements, flattened, and that of any other variable
/// has one element.
///
/// @throws usage_error if the variable is neither `__device__` nor `__constant__`.
///
/// ```cpp
/// cs::copy(stream, std::array{1, 2, 3, 40}, cs::symbol(table));
/// ```
template <class Variable>
  requires std::is_object_v<Variable>
[[nodiscard]] device_span<std::remove_all_extents_t<Variable>> symbol(device gpu,
                                                                      Variable& variable,
                                                                      source_line where = {}) {
  using value = std::remove_all_extents_t<Variable>;
  static_assert(detail::require_gpu_safe<value>());
  static_assert(
      !detail::holds_views<value>,
      "cudasafe: a variable cannot keep the owners of views alive; pass them as arguments");
  const device_guard guard(gpu, where);
  const detail::relaxed_capture_guard relaxed;
  void* address = nullptr;
  const cudaError_t status =
      detail::clear_last_error(cudaGetSymbolAddress(&address, static_cast<const void*>(&variable)));
  if (status == cudaErrorInvalidSymbol)
    detail::fail("the variable is neither __device__ nor __constant__", {}, where);
  detail::require(status, "finding a device variable", where);
  constexpr std::size_t element_bytes = sizeof(value);
  return detail::make_span(static_cast<value*>(address), sizeof(Variable) / element_bytes,
                           detail::foreign_token({gpu.id()}));
}

/// Returns a view of the variable on the current device.
template <class Variable>
  requires std::is_object_v<Variable>
[[nodiscard]] device_span<std::remove_all_extents_t<Variable>> symbol(Variable& variable,
                                                                      source_line where = {}) {
  return symbol(device::current(where), variable, where);
}

}  // namespace cudasafe::inline CUDASAFE_ABI
