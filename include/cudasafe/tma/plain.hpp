// Values that a pipeline's producer hands to its consumers, beside the tiles.
#pragma once

#include <cudasafe/core/detail/access.hpp>
#include <cudasafe/memory/device_span.hpp>

namespace cudasafe::inline CUDASAFE_ABI::tma {

/// An entry of `stages` that holds one `T`, such as a scale or a description of the work. The
/// producer passes the value in place of a region, and each consumer thread gets a copy.
///
/// ```cpp
/// __shared__ tma::stages<2, line, tma::plain<label>> stages;
/// // ...
/// producer.load(tma::tile_at(map, {i}), label{i, -1.0 * i});
/// // ...
/// const auto [tile, seen] = consumer.wait();
/// ```
template <element T>
class plain {
  static_assert(std::is_trivially_copyable_v<T> && std::is_default_constructible_v<T>,
                "cudasafe: a plain value must be trivially copyable, with a default constructor");

 public:
  /// The type of the value.
  using value_type = T;

 private:
  friend struct detail::access;
  alignas(alignof(T) > 4 ? alignof(T) : 4) std::uint32_t inside_[(sizeof(T) + 3) / 4];
};

}  // namespace cudasafe::inline CUDASAFE_ABI::tma

namespace cudasafe::inline CUDASAFE_ABI::detail {

template <class T>
inline constexpr bool is_plain = false;
template <element T>
inline constexpr bool is_plain<tma::plain<T>> = true;

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
