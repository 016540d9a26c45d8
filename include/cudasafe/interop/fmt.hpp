// Lets fmt 9 and earlier print an index64. Later versions need no header.
#pragma once

#include <fmt/format.h>

#include <cudasafe/core/index64.hpp>

#if FMT_VERSION < 100000
/// @cond
template <std::same_as<cudasafe::index64> Index, class Char>
struct fmt::formatter<Index, Char> : fmt::formatter<std::int64_t, Char> {
  template <class Context>
  auto format(Index index, Context& context) const {
    return fmt::formatter<std::int64_t, Char>::format(index.value(), context);
  }
};
/// @endcond
#endif
