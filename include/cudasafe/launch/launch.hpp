// Launches a kernel on a stream.
#pragma once

#include <cudasafe/launch/detail/launch_plan.hpp>
#include <cudasafe/launch/detail/parameters.hpp>
#include <cudasafe/runtime/stream.hpp>

#if CUDASAFE_SANITIZE && defined(__CUDACC__)
#include <cudasafe/launch/detail/shared_poison.hpp>
#endif

namespace cudasafe::inline CUDASAFE_ABI {
namespace detail {

struct launch_on {
  const stream_handle& stream;

  void operator()(const kernel_call& call) const {
    submission work(stream, call.used, work_kind::kernel, call.where);
    launch_plan plan(call.kernel, call.shape, *stream.context, call.where);
    if (plan.empty()) return;
    cudaLaunchConfig_t& native = plan.native();
    native.stream = work.stream();
    work.declare({operation_kind::kernel, plan.kernel_name(), plan.has_fresh_shared_memory()});
    // Call the driver directly, because the runtime would look the kernel up again, which costs as
    // much as all our checks. CUlaunchConfig has the same layout as cudaLaunchConfig_t.
    static auto* const start =
        driver_function<cudaError_t(const cudaLaunchConfig_t*, cudaFunction_t, void**, void**)>(
            "cuLaunchKernelEx", call.where);
    require(start(&native, plan.function(), call.arguments, nullptr), "launching", call.where,
            {{"kernel", plan.kernel_name()},
             {"blocks along x", native.gridDim.x},
             {"threads along x", native.blockDim.x}});
    process_state<diagnostics>().note_launch(plan.kernel_name(), call.where);
  }
};

}  // namespace detail

/// Enqueues `kernel` on the stream. Owners convert to the kernel's view or raw-pointer parameters,
/// and their memory stays alive until it has finished. Raw-pointer arguments and narrowing
/// conversions do not compile. A grid with no blocks launches nothing.
///
/// @pre Work on other streams that conflicts with the kernel has been ordered with `wait`.
/// @throws usage_error if `shape` does not suit the kernel or the device, a view's owner has been
///   destroyed, the device cannot access an argument's memory, an integer does not fit its
///   parameter, or a `noalias_span` overlaps a writable `device_span`. Nothing is enqueued.
/// @throws cuda_error if CUDA cannot load or launch the kernel, or earlier work has faulted.
///
/// ```cpp
/// cs::launch(stream, cs::cover(y.size()), saxpy, 3.0f, x, y);
/// ```
template <class... Parameters, class... Arguments>
void launch(detail::stream_at stream, const config& shape, void (*kernel)(Parameters...),
            Arguments&&... arguments) {
  detail::with_kernel_call(shape, kernel, stream.where,
                           detail::launch_on{detail::handle_of(stream.stream)}, arguments...);
}

template <class Kernel = detail::unresolved, class... Arguments>
  requires(detail::refuse_unresolved<Kernel, Arguments...>())
void launch(detail::stream_at, const config&, Kernel, Arguments&&...);

}  // namespace cudasafe::inline CUDASAFE_ABI
