// The grid, block and options of a launch.
#pragma once

#include <cudasafe/core/detail/access.hpp>
#include <cudasafe/core/narrow.hpp>

namespace cudasafe::inline CUDASAFE_ABI {
namespace detail {

struct size3 {
  /// Sizes along two or three axes.
  constexpr explicit size3(index64 along_x, index64 along_y, index64 along_z = 1) noexcept
      : x(along_x), y(along_y), z(along_z) {}

  /// The sizes of a `dim3`.
  constexpr explicit size3(dim3 size) noexcept : size3(size.x, size.y, size.z) {}
  /// A size along x, with 1 along y and z.
  // This is a template because an integer converts equally well to dim3 and to index64.
  template <integer Integer>
  constexpr explicit size3(Integer along_x) noexcept : size3(along_x, 1) {}

  /// The size along x.
  index64 x;
  /// The size along y.
  index64 y;
  /// The size along z.
  index64 z;
};

}  // namespace detail

/// The number of blocks in a grid, along x, y and z.
struct blocks : detail::size3 {
  using size3::size3;
};

/// The number of threads in a block, along x, y and z.
struct threads : detail::size3 {
  using size3::size3;
};

/// A launch option that sets the number of blocks in a cluster, along x, y and z. It needs compute
/// capability 9.0.
struct cluster : detail::size3 {
  using size3::size3;
};

/// A launch option that reserves dynamic shared memory for a kernel that declares its own
/// `extern __shared__` array. Memory for `shared_span` parameters is added automatically.
struct shared_bytes {
  /// The number of bytes for each block.
  index64 count;
};

/// The type of `cooperative`.
struct cooperative_t {};
/// A launch option for a cooperative launch: all blocks run at once, so the grid can synchronize.
inline constexpr cooperative_t cooperative;

/// The type of `dependent`.
struct dependent_t {};
/// A launch option for a programmatic dependent launch. The kernel may start before the previous
/// one in its stream ends, and must call `wait_for_previous_kernel` before it accesses global
/// memory. It needs a device of compute capability 9.0. A kernel that was compiled for an older
/// architecture starts only after the previous one has ended.
inline constexpr dependent_t dependent;

namespace detail {

inline constexpr std::int64_t no_span32 = -1;

// Overaligned objects at the end of dynamic shared memory. Their `offset` is rounded up in the
// kernel, so the launch reserves the most padding that this could take.
struct aligned_tail {
  std::int32_t offset = 0;
  std::int32_t alignment = 0;  // 0 if there are none
  index64 bytes = 0;
};

// A kernel that was loaded at run time. Its handle can be reused once its library is unloaded, but
// its `serial` never is, and its `name` stays valid.
struct loaded_identity {
  std::uint64_t serial;
  const char* name;
};

struct launch_shape {
  size3 grid{0};
  size3 block{1};
  size3 cluster{1};
  index64 shared_bytes = 0;
  index64 longest_span32 = no_span32;  // the most elements of any device_span32 argument
  aligned_tail shared_tail = {};
  std::uint64_t multicasts = 0;  // see view_collector::note_multicast
  const loaded_identity* loaded = nullptr;
  bool clustered = false;
  bool cooperative = false;
  bool dependent = false;
  bool from_occupancy = false;   // if set, `grid.x` is only an upper limit
  bool may_start_early = false;  // `dependent`, wherever the kernel was compiled for it
  bool block_is_open = false;    // The caller named no block size, so a parameter may set it.
  index64 covered = -1;          // the count that `cover` was given with an open block

  void require_block(size3 needed, source_line where) {
    if (block_is_open) {
      block = needed;
      block_is_open = false;
      if (covered >= 0) grid.x = ceil_div(covered, needed.x * needed.y * needed.z);
    }
    if (block.x == needed.x && block.y == needed.y && block.z == needed.z) return;
    fail("the config's block is not the kernel's block_of; leave out threads{...}",
         {{"x", block.x},
          {"y", block.y},
          {"z", block.z},
          {"needed x", needed.x},
          {"y", needed.y},
          {"z", needed.z}},
         where);
  }

  constexpr void set(cudasafe::cluster size) noexcept {
    cluster = size;
    clustered = true;
  }
  constexpr void set(cudasafe::shared_bytes size) noexcept { shared_bytes = size.count; }
  constexpr void set(cooperative_t /*option*/) noexcept { cooperative = true; }
  constexpr void set(dependent_t /*option*/) noexcept { dependent = true; }
};

template <class T>
concept launch_option = requires(launch_shape shape, T option) { shape.set(option); };

inline constexpr std::int64_t max_blocks_x = 2147483647;
inline constexpr std::int64_t max_blocks_yz = 65535;
inline constexpr std::int64_t default_threads = 256;

}  // namespace detail

/// The grid size, block size and options of a launch. The launch checks them against the device and
/// the kernel.
///
/// ```cpp
/// cs::launch(stream, {cs::blocks{4, 2}, cs::threads{1}, cs::cluster{2, 2}}, cluster_size, size);
/// ```
class config {
 public:
  /// A grid of `grid` blocks with `block` threads each, followed by any options.
  template <detail::launch_option... Options>
  constexpr config(blocks grid, threads block, Options... options) noexcept
      : inside_{.grid = grid, .block = block} {
    (inside_.set(options), ...);
  }

  /// A grid of `grid` blocks, for a kernel whose `block_of` parameter gives their size.
  template <detail::launch_option... Options>
  constexpr config(blocks grid, Options... options) noexcept
      : config(grid, threads{0}, options...) {
    inside_.block_is_open = true;
  }

  template <detail::launch_option... Options>
  CUDASAFE_REFUSE("blocks and threads are swapped; write config{blocks{...}, threads{...}}")
  config(threads, blocks, Options...);

  CUDASAFE_REFUSE("name the grid and the block; write config{blocks{...}, threads{...}}")
  config(index64, index64);
  CUDASAFE_REFUSE("name the grid and the block; write config{blocks{...}, threads{...}}")
  config(std::same_as<dim3> auto, std::same_as<dim3> auto);

  /// Returns a copy with `options` added.
  template <detail::launch_option... Options>
  [[nodiscard]] constexpr config with(Options... options) const noexcept {
    config extended = *this;
    (extended.inside_.set(options), ...);
    return extended;
  }

 private:
  friend struct detail::access;
  detail::launch_shape inside_;
};

namespace detail {

inline index64 blocks_to_cover(index64 count, index64 block, source_line where) {
  expect(count >= 0, "a size must not be negative", {"size", count}, {}, where);
  expect(block > 0, "a block needs at least one thread along each axis", {"threads", block}, {},
         where);
  return ceil_div(count, block);
}

}  // namespace detail

/// Returns a config with enough blocks for at least `count` threads along x. The last block may
/// have extra threads, so the kernel must still check its index, as `grid_stride` does.
///
/// @throws usage_error if `count` is negative, or the block has no threads along x.
///
/// ```cpp
/// cs::launch(stream, cs::cover(y.size()), saxpy, 3.0f, x, y);
/// ```
[[nodiscard]] inline config cover(index64 count, threads block, source_line where = {}) {
  return {blocks{detail::blocks_to_cover(count, block.x, where)}, block};
}

/// The same, with blocks of the size of the kernel's `block_of` parameter, or else of 256 threads.
[[nodiscard]] inline config cover(index64 count, source_line where = {}) {
  config shape = cover(count, threads{detail::default_threads}, where);
  detail::access::inside(shape).block_is_open = true;
  detail::access::inside(shape).covered = count;
  return shape;
}

CUDASAFE_REFUSE(
    "a block's size is written threads{n}, as in cover(count, threads{256}) or cover(x, y, "
    "threads{32, 8})")
config cover(index64, index64);

/// Returns a config with enough blocks for at least `x` by `y` threads.
[[nodiscard]] inline config cover(index64 x, index64 y, threads block, source_line where = {}) {
  return {blocks{detail::blocks_to_cover(x, block.x, where),
                 detail::blocks_to_cover(y, block.y, where)},
          block};
}

/// Returns a config with enough blocks for at least `x` by `y` by `z` threads.
[[nodiscard]] inline config cover(index64 x, index64 y, index64 z, threads block,
                                  source_line where = {}) {
  return {
      blocks{detail::blocks_to_cover(x, block.x, where), detail::blocks_to_cover(y, block.y, where),
             detail::blocks_to_cover(z, block.z, where)},
      block};
}

/// Returns a config with as many blocks as the device can run at once, for grid-stride, persistent
/// and cooperative kernels. The launch computes that number from the kernel's occupancy, and caps
/// it at `limit` rounded up to whole clusters.
///
/// @pre `limit` has a size only along x. Otherwise the launch throws `usage_error`.
///
/// ```cpp
/// cs::launch(stream, cs::occupy(cs::threads{128}).with(cs::cooperative), meet, counts);
/// ```
[[nodiscard]] inline config occupy(threads block, blocks limit = blocks{detail::max_blocks_x}) {
  config shape(limit, block);
  detail::access::inside(shape).from_occupancy = true;
  return shape;
}

/// The same, with blocks of the size of the kernel's `block_of` parameter, or else of 256 threads.
[[nodiscard]] inline config occupy() {
  config shape = occupy(threads{detail::default_threads});
  detail::access::inside(shape).block_is_open = true;
  return shape;
}

}  // namespace cudasafe::inline CUDASAFE_ABI
