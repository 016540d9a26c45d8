// The option that makes a stream wait for conflicting work by itself.
#pragma once

#include <cudasafe/ordering/detail/stream_ordering.hpp>
#include <cudasafe/runtime/stream.hpp>

namespace cudasafe::inline CUDASAFE_ABI {

/// Give this to a `stream`'s constructor. Work on that stream then waits for earlier work on other
/// such streams, if both touch the same bytes and one of them writes. Other work still overlaps.
///
/// ```cpp
/// const cs::stream upload(cs::auto_order);
/// const cs::stream compute(cs::auto_order);
/// ```
inline constexpr auto_order_t auto_order =
    detail::access::make<auto_order_t>(&detail::stream_ordering::instance);

}  // namespace cudasafe::inline CUDASAFE_ABI
