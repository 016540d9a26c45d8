// Checks a launch's shape against the kernel and the device, and builds its cudaLaunchConfig_t.
#pragma once

#include <cudasafe/detail/lifetime/observers.hpp>
#include <cudasafe/launch/config.hpp>
#include <cudasafe/launch/detail/kernel_limits.hpp>
#include <cudasafe/launch/shared_span.hpp>

namespace cudasafe::inline CUDASAFE_ABI::detail {

// The context must be current.
class launch_plan {
 public:
  launch_plan(const void* kernel, launch_shape shape, const context_record& context,
              source_line where) {
    kernel_limits& limits = limits_of(kernel, shape.loaded, context, where);
    name_ = limits.name;
    function_ = limits.function;
    shape.dependent = shape.dependent || (shape.may_start_early && limits.compiled_for >= 90);
    if (shape.block_is_open && shape.block.x == 0)
      fail("the kernel has no block_of parameter, so the config needs threads{...}", {}, where);
    check_block(shape.block, limits, where);
    check_grid(shape, where);
    if (shape.shared_tail.alignment != 0) drop_unused_padding(shape, limits);
    allow_shared_bytes(limits, shape.shared_bytes, where);
    fresh_shared_ = !shape.dependent && shape.shared_bytes + limits.static_shared_bytes > 0;
    native_.gridDim = to_dim3(shape.grid);
    native_.blockDim = to_dim3(shape.block);
    native_.dynamicSmemBytes = static_cast<std::size_t>(shape.shared_bytes);
    native_.attrs = attributes_;
    const bool plain =
        !shape.clustered && !shape.cooperative && !shape.dependent && !shape.from_occupancy;
    if (!plain || limits.fixed_cluster.x != 0 || shape.multicasts != 0)
      add_options(shape, limits, where);
    if (shape.longest_span32 != no_span32) check_32_bit_indices(shape.longest_span32, where);
    limits.launches->add_shape(native_.gridDim, native_.blockDim);
  }
  launch_plan(const launch_plan&) = delete;
  launch_plan& operator=(const launch_plan&) = delete;

  [[nodiscard]] bool empty() const noexcept {
    return native_.gridDim.x == 0 || native_.gridDim.y == 0 || native_.gridDim.z == 0;
  }
  [[nodiscard]] cudaLaunchConfig_t& native() noexcept { return native_; }
  [[nodiscard]] cudaFunction_t function() const noexcept { return function_; }
  [[nodiscard]] const char* kernel_name() const noexcept { return name_; }
  [[nodiscard]] bool has_fresh_shared_memory() const noexcept { return fresh_shared_; }

  [[nodiscard]] CUDASAFE_COLD index64 resident_blocks(const launch_shape& shape,
                                                      const kernel_limits& limits,
                                                      source_line where) const {
    const relaxed_capture_guard relaxed;
    int count = 0;
    index64 each = 0;
    if (shape.clustered) {
      cudaLaunchConfig_t one_cluster = native_;
      one_cluster.gridDim = to_dim3(shape.cluster);
      require(cudaOccupancyMaxActiveClusters(&count, limits.kernel, &one_cluster),
              "computing occupancy", where);
      each = volume(shape.cluster);
    } else {
      require(
          cudaOccupancyMaxActiveBlocksPerMultiprocessor(
              &count, limits.kernel, narrow<int>(volume(shape.block)), native_.dynamicSmemBytes),
          "computing occupancy", where);
      each = limits.multiprocessors;
    }
    if (count == 0)
      refuse("not even one block or cluster of this size fits on the device", shape.block,
             {"shared bytes", shape.shared_bytes}, where);
    return count * each;
  }

 private:
  static dim3 to_dim3(size3 size) noexcept {
    return {static_cast<unsigned>(size.x.value()), static_cast<unsigned>(size.y.value()),
            static_cast<unsigned>(size.z.value())};
  }

  static bool within(size3 size, index64 least, size3 most) noexcept {
    return size.x >= least && size.y >= least && size.z >= least && size.x <= most.x &&
           size.y <= most.y && size.z <= most.z;
  }

  static index64 volume(size3 size) noexcept { return size.x * size.y * size.z; }

  [[noreturn]] CUDASAFE_COLD static void refuse(const char* rule, size3 size, fact more,
                                                source_line where) {
    fail(rule, {{"x", size.x}, {"y", size.y}, {"z", size.z}, more}, where);
  }

  static void check_block(size3 block, const kernel_limits& limits, source_line where) {
    if (!within(block, 1, size3{1024, 1024, 64})) {
      refuse("a block has 1 to 1024 threads along x and y, and 1 to 64 along z", block, {}, where);
    }
    if (volume(block) > limits.threads) {
      refuse(sanitizer() == nullptr ? "too many threads in a block for this kernel"
                                    : "too many threads in a block for this kernel; the sanitizer "
                                      "needs more registers, so give the kernel __launch_bounds__",
             block, {"limit", limits.threads}, where);
    }
  }

  static void check_grid(const launch_shape& shape, source_line where) {
    if (!within(shape.grid, 0, size3{max_blocks_x, max_blocks_yz, max_blocks_yz})) {
      refuse(
          "a grid has 0 to 2147483647 blocks along x, and 0 to 65535 along y and z; use fewer, "
          "with grid_stride",
          shape.grid, {}, where);
    }
    if (shape.from_occupancy && (shape.grid.y != 1 || shape.grid.z != 1)) {
      refuse("a grid from occupancy lies along x", shape.grid, {}, where);
    }
  }

  // Dynamic shared memory follows the static, which starts at a multiple of 1 KiB. This relies on
  // that only if the block would not fit otherwise.
  static void drop_unused_padding(launch_shape& shape, const kernel_limits& limits) noexcept {
    const aligned_tail& tail = shape.shared_tail;
    const int most = limits.shared_bytes - limits.static_shared_bytes;
    if (shape.shared_bytes <= most || tail.alignment > 1024) return;
    const index64 base = round_up(limits.static_shared_bytes, shared_base_alignment);
    if (round_up(base + tail.offset, tail.alignment) + tail.bytes <= limits.shared_bytes)
      shape.shared_bytes = most;
  }

  // A kernel may take several maps, and use the one that suits its cluster.
  static void check_multicast(const launch_shape& shape, source_line where) {
    const index64 sizes[] = {shape.cluster.x, shape.cluster.y, shape.cluster.z};
    for (std::int64_t axis = 0; axis < 3; ++axis) {
      if ((shape.multicasts >> (16 * axis + sizes[axis].value() - 1) & 1) != 0) return;
    }
    const int first = __builtin_ctzll(shape.multicasts);
    fail(
        "a multicast map needs a cluster of as many blocks along its axis; launch with "
        "cluster{...}",
        {{"multicast", first % 16 + 1}, {"axis", first / 16}, {"cluster", sizes[first / 16]}},
        where);
  }

  // A thread's number in the grid must fit an int. So must the index at which a grid-stride loop
  // stops, which is up to one whole grid past the last element.
  void check_32_bit_indices(index64 size, source_line where) const {
    const auto count = [](dim3 sizes) { return volume(size3{sizes}); };
    const index64 grid = count(native_.gridDim);
    const index64 block = count(native_.blockDim);
    if (grid <= INT32_MAX && grid * block + max(size - 1, 0) <= INT32_MAX) return;
    fail(
        "the grid's threads, added to the size of a device_span32, could overflow a 32-bit index; "
        "use a device_span with index64 indices, or a smaller grid",
        {{"blocks", grid}, {"threads in a block", block}, {"size", size}, {"limit", INT32_MAX}},
        where);
  }

  cudaLaunchAttributeValue& add(cudaLaunchAttributeID id) noexcept {
    cudaLaunchAttribute& attribute = attributes_[native_.numAttrs++];
    attribute = {};
    attribute.id = id;
    return attribute.val;
  }

  CUDASAFE_COLD void add_options(launch_shape shape, const kernel_limits& limits,
                                 source_line where) {
    if ((shape.clustered || shape.dependent) && limits.compute_capability < 90) {
      fail("clusters and dependent launches need compute capability 9.0",
           {{"capability", limits.compute_capability}}, where);
    }
    if (limits.fixed_cluster.x != 0) adopt_fixed_cluster(shape, limits.fixed_cluster, where);
    if (shape.clustered) add_cluster(shape.cluster, limits, where);
    if (shape.multicasts != 0) check_multicast(shape, where);
    if (shape.from_occupancy) {
      shape.grid.x =
          min(round_up(shape.grid.x, shape.cluster.x), resident_blocks(shape, limits, where));
      native_.gridDim = to_dim3(shape.grid);
    }
    if (shape.grid.x % shape.cluster.x != 0 || shape.grid.y % shape.cluster.y != 0 ||
        shape.grid.z % shape.cluster.z != 0) {
      refuse("the cluster must divide the grid along each axis", shape.grid,
             {"blocks in a cluster", volume(shape.cluster)}, where);
    }
    if (shape.cooperative) {
      const index64 most = resident_blocks(shape, limits, where);
      if (volume(shape.grid) > most) {
        refuse("a cooperative grid must fit on the device at once; use occupy", shape.grid,
               {"limit", most}, where);
      }
      add(cudaLaunchAttributeCooperative).cooperative = 1;
    }
    // In a kernel that was compiled for an older GPU, wait_for_previous_kernel does nothing, so
    // such a kernel must not start early.
    if (shape.dependent && limits.compiled_for >= 90)
      add(cudaLaunchAttributeProgrammaticStreamSerialization)
          .programmaticStreamSerializationAllowed = 1;
  }

  static void adopt_fixed_cluster(launch_shape& shape, dim3 fixed, source_line where) {
    const size3 required{fixed.x, fixed.y, fixed.z};
    if (shape.clustered &&
        !(within(shape.cluster, 1, required) && volume(shape.cluster) == volume(required))) {
      refuse("the kernel was compiled for another cluster", required, {}, where);
    }
    shape.cluster = required;
    shape.clustered = true;
  }

  CUDASAFE_COLD void add_cluster(size3 cluster, const kernel_limits& limits, source_line where) {
    constexpr int portable = 8;
    constexpr int most = 16;
    if (!within(cluster, 1, size3{most, most, most}) || volume(cluster) > most) {
      refuse("a cluster has 1 to 16 blocks", cluster, {}, where);
    }
    if (volume(cluster) > portable) {
      require(
          cudaFuncSetAttribute(limits.kernel, cudaFuncAttributeNonPortableClusterSizeAllowed, 1),
          "allowing a large cluster", where);
    }
    const dim3 size = to_dim3(cluster);
    add(cudaLaunchAttributeClusterDimension).clusterDim = {size.x, size.y, size.z};
  }

  cudaLaunchConfig_t native_{};
  cudaLaunchAttribute attributes_[3];
  const char* name_;
  cudaFunction_t function_;
  bool fresh_shared_;
};

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
