// The view of an owner that no kernel can take, so that a `replay_cache` can key on it.
#pragma once

#include <cudasafe/detail/lifetime/token.hpp>
#include <cudasafe/memory/argument_traits.hpp>

namespace cudasafe::inline CUDASAFE_ABI::detail {

// It holds no pointer, so that `enqueue` cannot change the owner's handle.
struct owner_identity {
  token key;
};

}  // namespace cudasafe::inline CUDASAFE_ABI::detail

template <>
struct cudasafe::argument_traits<cudasafe::detail::owner_identity> {
  template <class Visit>
  static void views(const detail::owner_identity& value, Visit& visit) {
    visit(value.key);
  }
};
