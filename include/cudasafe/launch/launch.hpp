#pragma once

#include <cudasafe/launch/detail/launch_plan.hpp>
#include <cudasafe/launch/detail/parameters.hpp>
#include <cudasafe/runtime/stream.hpp>

namespace cudasafe::inline CUDASAFE_ABI {
namespace detail {

struct launch_on {
  const stream_handle& stream;

  void operator()(const kernel_call& call) const {
    const submission work(stream, call.used, work_kind::kernel, call.where);
    launch_plan plan(call.kernel, call.shape, *stream.context, call.where);
    if (plan.empty()) return;
    cudaLaunchConfig_t& native = plan.native();
    native.stream = work.stream();
    // The runtime would look the kernel up again, which costs as much as all our checks. The
    // driver's configuration has the same layout as the runtime's.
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

/// Launches `kernel`. Owners convert to its view or pointer parameters, and their memory stays
/// until it has run. Host pointers and narrowing do not compile. An empty grid does nothing.
template <class... Parameters, class... Arguments>
void launch(detail::stream_at stream, const config& shape, void (*kernel)(Parameters...),
            Arguments&&... arguments) {
  detail::with_kernel_call(shape, kernel, stream.where,
                           detail::launch_on{detail::handle_of(stream.stream)}, arguments...);
}

}  // namespace cudasafe::inline CUDASAFE_ABI
