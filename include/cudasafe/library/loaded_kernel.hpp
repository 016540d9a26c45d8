// A kernel of a library that was loaded at run time, and its launch.
#pragma once

#include <cudasafe/launch/launch.hpp>
#include <cudasafe/library/detail/library_state.hpp>

namespace cudasafe::inline CUDASAFE_ABI {

/// A kernel from `library::kernel`, whose signature is a function type such as `void(float*, int)`.
/// It keeps its library loaded.
template <detail::function_type Signature>
class loaded_kernel {
 public:
  /// Makes an empty kernel, to be assigned to.
  loaded_kernel() = default;
  CUDASAFE_MOVE_ONLY(loaded_kernel);

  /// The CUDA handle, which the library still owns.
  [[nodiscard]] cudaKernel_t native(source_line where = {}) const {
    (void)inside_.keeper.checked("loaded_kernel", where);
    return inside_.found.handle;
  }

 private:
  friend struct detail::access;
  loaded_kernel(detail::resource& library, const detail::found_kernel& found)
      : inside_{detail::owner<>::make(), found} {
    detail::keep(*inside_.keeper, library);
  }

  struct {
    detail::owner<> keeper;
    detail::found_kernel found;
  } inside_{};
};

template <detail::function_type Signature>
struct argument_traits<loaded_kernel<Signature>> {
  static detail::owner_identity view(const loaded_kernel<Signature>& kernel) {
    return {detail::access::inside(kernel).keeper.key()};
  }
};

namespace detail {

template <class... Parameters, class Use, class... Arguments>
void with_kernel_call(const config& shape, const loaded_kernel<void(Parameters...)>& kernel,
                      source_line where, Use use, Arguments&... arguments) {
  const auto complete = [&](kernel_call& call) {
    call.kernel = kernel.native(where);
    call.shape.loaded = &access::inside(kernel).found.identity;
    call.used.add(access::inside(kernel).keeper.key());
    use(call);
  };
  with_kernel_call(shape, static_cast<void (*)(Parameters...)>(nullptr), where, complete,
                   arguments...);
}

}  // namespace detail

/// Enqueues a loaded kernel. The config and the arguments are checked and kept alive as for any
/// other kernel, and so is its library.
///
/// ```cpp
/// cs::launch(stream, cs::cover(y.size()), saxpy, 3.0f, x, y, y.size());
/// ```
template <class... Parameters, class... Arguments>
void launch(detail::stream_at stream, const config& shape,
            const loaded_kernel<void(Parameters...)>& kernel, Arguments&&... arguments) {
  detail::with_kernel_call(shape, kernel, stream.where,
                           detail::launch_on{detail::handle_of(stream.stream)}, arguments...);
}

}  // namespace cudasafe::inline CUDASAFE_ABI
