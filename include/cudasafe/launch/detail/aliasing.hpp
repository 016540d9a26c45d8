// Checks that no noalias_span parameter of a launch overlaps a writable span parameter.
#pragma once

#include <cudasafe/memory/detail/endpoint.hpp>
#include <cudasafe/memory/noalias_span.hpp>

namespace cudasafe::inline CUDASAFE_ABI::detail {

template <class T>
concept noalias_type = std::same_as<T, noalias_span<typename T::element_type>>;

template <element T>
endpoint reachable_elements(device_span<T> elements) noexcept {
  return endpoint_of(elements);
}

// A device_span32 can also reach the elements before its position.
template <element T>
endpoint reachable_elements(device_span32<T> elements) noexcept {
  const auto& inside = access::inside(elements);
  return endpoint_of(make_span(inside.data - inside.position, inside.extent));
}

template <class Reader, class Writer>
void refuse_overlap(const Reader& reader, const Writer& writer, source_line where) {
  if constexpr (noalias_type<Reader> && (span_type<Writer> || span32_type<Writer>)) {
    if constexpr (!std::is_const_v<typename Writer::element_type>) {
      const endpoint read = endpoint_of(access::inside(reader));
      const endpoint written = reachable_elements(writer);
      if (overlap(read, written)) {
        fail("a noalias_span overlaps a view that the kernel can write; use a device_span",
             {{"bytes read", read.bytes()}, {"bytes writable", written.bytes()}}, where);
      }
    }
  }
}

template <class... Parameters>
void refuse_aliasing([[maybe_unused]] source_line where,
                     [[maybe_unused]] const Parameters&... parameters) {
  if constexpr ((noalias_type<Parameters> || ...)) {
    const auto against_all = [&](const auto& reader) {
      (refuse_overlap(reader, parameters, where), ...);
    };
    (against_all(parameters), ...);
  }
}

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
