// How much of a device a launch can fill.
#pragma once

#include <cudasafe/launch/launch.hpp>

namespace cudasafe::inline CUDASAFE_ABI {

/// What a launch would take of its device.
struct occupancy {
  int blocks_per_multiprocessor;  ///< That can run at once, without regard to clusters.
  index64 resident_blocks;        ///< That can run at once on the whole device.
  double fraction;                ///< Of a multiprocessor's warps that those blocks have.
  int registers;                  ///< Of each thread.
  index64 shared_bytes;           ///< Of each block, static and dynamic together.
  int best_block_size;  ///< The largest with the highest occupancy, at that shared memory.
};

namespace detail {

inline occupancy measure_occupancy(const kernel_call& call, context_record& context) {
  constexpr const char* operation = "computing occupancy";
  const source_line where = call.where;
  const context_guard guard(context, where);
  const relaxed_capture_guard relaxed;
  launch_shape shape = call.shape;
  // A grid of no blocks suits every cluster.
  shape.grid = size3{0, 0, 0};
  shape.from_occupancy = false;
  shape.longest_span32 = no_span32;
  launch_plan plan(call.kernel, shape, context, where);
  const cudaLaunchConfig_t& native = plan.native();
  cudaFuncAttributes attributes{};
  require(cudaFuncGetAttributes(&attributes, call.kernel), operation, where);
  const auto blocks_of = [&](int threads) {
    int count = 0;
    require(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&count, call.kernel, threads,
                                                          native.dynamicSmemBytes),
            operation, where);
    return count;
  };
  constexpr int warp = 32;
  int best = 0;
  for (int most = 0, threads = warp; threads <= attributes.maxThreadsPerBlock; threads += warp) {
    if (const int running = blocks_of(threads) * threads; running >= most) {
      most = running;
      best = threads;
    }
  }
  const int threads = narrow<int>(shape.block.x * shape.block.y * shape.block.z);
  const int blocks = blocks_of(threads);
  const kernel_limits& limits = limits_of(call.kernel, shape.loaded, context, where);
  if (limits.fixed_cluster.x != 0) shape.set(cluster{limits.fixed_cluster});
  const index64 resident = plan.resident_blocks(shape, limits, where);
  return {
      blocks,
      resident,
      static_cast<double>((blocks * round_up(threads, warp)).value()) /
          device_from_id(context.device).attribute(cudaDevAttrMaxThreadsPerMultiProcessor, where),
      attributes.numRegs,
      index64{attributes.sharedSizeBytes} + native.dynamicSmemBytes,
      best > 0 ? best : attributes.maxThreadsPerBlock};
}

struct measure_into {
  occupancy& result;
  context_record& context;

  void operator()(const kernel_call& call) const { result = measure_occupancy(call, context); }
};

}  // namespace detail

/// Returns the occupancy of the launch with the same arguments, whose grid is ignored. They matter
/// because they can set the block's size and its shared memory. Nothing is enqueued.
///
/// @throws usage_error if the block or cluster does not suit the kernel or the device.
///
/// ```cpp
/// const cs::occupancy filled = cs::occupancy_of(stream, cs::cover(count), look_up, table, out);
/// ```
template <class Kernel, class... Arguments>
  requires std::is_function_v<std::remove_pointer_t<Kernel>> || std::is_class_v<Kernel>
[[nodiscard]] occupancy occupancy_of(detail::stream_at stream, const config& shape,
                                     const Kernel& kernel, Arguments&&... arguments) {
  occupancy result{};
  detail::context_record& context =
      detail::context_of(detail::handle_of(stream.stream), stream.where);
  // This call is unqualified, so that it also finds the overload for a loaded kernel.
  with_kernel_call(shape, kernel, stream.where, detail::measure_into{result, context},
                   arguments...);
  return result;
}

}  // namespace cudasafe::inline CUDASAFE_ABI
