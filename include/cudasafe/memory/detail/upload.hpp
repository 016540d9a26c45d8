// Allocates device storage, and initializes it with a copy of a range.
#pragma once

#include <cudasafe/memory/copy.hpp>

namespace cudasafe::inline CUDASAFE_ABI::detail {

template <flat_range Range>
storage upload(stream_ref stream, Range& range, source_line where) {
  using value = std::remove_const_t<flat_element<Range>>;
  static_assert(host_range<Range> || !holds_views<value>,
                "cudasafe: use clone() for device elements that hold views");
  const endpoint from = endpoint_at(range, where);
  storage fresh = device_storage<value>(handle_of(stream), from.count, where);
  fresh.keep_views_of(static_cast<const value*>(from.address), from.count, where);
  copy_bytes(handle_of(stream), from, endpoint_of(fresh.span<value>(where)), where,
             fresh.block() ? &*fresh.block() : nullptr);
  return fresh;
}

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
