// Judges the captures of a `__host__ __device__` lambda, whose alignment does not show them.
#pragma once

#include <cudasafe/detail/arguments/inspect.hpp>

namespace cudasafe::inline CUDASAFE_ABI::detail {

template <class T>
concept host_device_lambda =
#if defined(__NVCC__) && defined(__CUDACC_EXTENDED_LAMBDA__)
    __nv_is_extended_host_device_lambda_closure_type(T);
#else
    false;
#endif

// nvcc adds a pointer of its own to such a lambda. But it gives the host compiler a placeholder
// type, whose template arguments end with the captures, so that pass makes the decision. The
// placeholder has a destructor, so one of an unknown form is refused.
template <class Lambda>
inline constexpr bool has_small_captures = copies_as_bytes<Lambda>;

template <template <bool, bool, bool, class, class, class...> class Placeholder, bool Mutable,
          bool Converts, bool Noexcept, class Tag, class Signature, class... Captures>
inline constexpr bool
    has_small_captures<Placeholder<Mutable, Converts, Noexcept, Tag, Signature, Captures...>> =
        ((too_small_for_pointers<Captures> && inspect<Captures>().problem == flaw::none) && ...);

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
