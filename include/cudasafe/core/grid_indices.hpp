// Thread and block indices in 64 bits, and ranges for grid-stride loops.
#pragma once

#include <cstdint>
#include <cudasafe/core/detail/thread_index.hpp>
#include <cudasafe/core/index64.hpp>
#include <cudasafe/detail/ptx/loop.hpp>

namespace cudasafe::inline CUDASAFE_ABI {

/// An axis of a grid or block.
enum class axis : std::uint8_t { x, y, z };

namespace detail {

template <class Vector>
__device__ unsigned along(axis which, const Vector& vector) {
  return which == axis::x ? vector.x : which == axis::y ? vector.y : vector.z;
}

}  // namespace detail

/// The block's index in the grid: `blockIdx` as an `index64`.
[[nodiscard]] __device__ inline index64 block_index(axis which = axis::x) {
  return detail::along(which, blockIdx);
}

/// The number of blocks in the grid along an axis: `gridDim` as an `index64`.
[[nodiscard]] __device__ inline index64 block_count(axis which = axis::x) {
  return detail::along(which, gridDim);
}

/// The thread's index in its block: `threadIdx` as an `index64`, which subscripts accept.
[[nodiscard]] __device__ inline index64 thread_index_in_block(axis which = axis::x) {
  return detail::along(which, threadIdx);
}

/// The thread's index in the grid. Unlike `blockIdx.x * blockDim.x + threadIdx.x`, it cannot wrap
/// around.
[[nodiscard]] __device__ inline index64 thread_index(axis which = axis::x) {
  return block_index(which) * detail::along(which, blockDim) + thread_index_in_block(which);
}

/// The number of threads in the grid along an axis.
[[nodiscard]] __device__ inline index64 thread_count(axis which = axis::x) {
  return block_count(which) * detail::along(which, blockDim);
}

/// A position in two dimensions.
struct index2 {
  index64 x;
  index64 y;
};

/// A position in three dimensions.
struct index3 {
  index64 x;
  index64 y;
  index64 z;
};

namespace detail {

struct range_end {};

// The indices from `at` to below `limit`, in steps of `step`. Like nested_range, it is its own
// iterator, because it exists only for range-based for loops.
struct strided_range {
  index64 at;
  index64 step;
  index64 limit;

  [[nodiscard]] __device__ strided_range begin() const { return *this; }
  [[nodiscard]] __device__ static range_end end() { return {}; }
  __device__ index64 operator*() const { return at; }
  __device__ void operator++() { at += step; }
  __device__ bool operator!=(range_end /*end*/) const { return at < limit; }
};

// Unrolling a loop with a run-time step costs a 64-bit division and many registers, which is most
// of the work when `cover` gives each thread one element. It pays only by starting several
// iterations' loads at once, which a store that may alias them rules out. So this is unrolled only
// if the loop's body stores nothing to global memory, as in a reduction.
struct grid_range {
  strided_range indices;
  ptx::zero_in_memory zero;

  [[nodiscard]] __device__ grid_range begin() const { return *this; }
  [[nodiscard]] __device__ static range_end end() { return {}; }
  __device__ index64 operator*() const { return *indices; }
  __device__ void operator++() { indices.at += indices.step | zero.load(); }
  __device__ bool operator!=(range_end last) const { return indices != last; }
};

__device__ inline index2 join(index64 x, index64 y) { return {x, y}; }
__device__ inline index3 join(index2 plane, index64 z) { return {plane.x, plane.y, z}; }

// Runs through `Inner` once for each index of `outer`.
template <class Inner>
struct nested_range {
  Inner first;
  strided_range outer;
  Inner inner = first;

  [[nodiscard]] __device__ nested_range begin() const { return *this; }
  [[nodiscard]] __device__ static range_end end() { return {}; }
  __device__ auto operator*() const { return join(*inner, *outer); }
  __device__ void operator++() {
    ++inner;
    if (inner != end()) return;
    inner = first;
    ++outer;
  }
  __device__ bool operator!=(range_end last) const { return inner != last && outer != last; }
};

}  // namespace detail

/// A grid-stride loop over the indices below `count`. The grid's threads along `which` visit each
/// index once between them, whatever the grid's size. Threads that differ only along another axis
/// visit the same indices; `flat_grid_stride` divides them among all.
///
/// ```cpp
/// for (const cs::index64 i : cs::grid_stride(chunk.size())) sum += chunk[i];
/// ```
[[nodiscard]] __device__ inline detail::grid_range grid_stride(index64 count,
                                                               axis which = axis::x) {
  return {{thread_index(which), thread_count(which), count}, {}};
}

/// A grid-stride loop over all of the grid's threads, along every axis. They visit each index below
/// `count` once between them, whatever the shapes of the grid and the block.
[[nodiscard]] __device__ inline detail::grid_range flat_grid_stride(index64 count) {
  const index64 block =
      block_index() +
      block_count() * (block_index(axis::y) + block_count(axis::y) * block_index(axis::z));
  const index64 blocks = block_count() * block_count(axis::y) * block_count(axis::z);
  return {{block * detail::threads_in_block() + detail::thread_in_block(),
           blocks * detail::threads_in_block(), count},
          {}};
}

/// A two-dimensional grid-stride loop, which yields `index2`s. `x` varies fastest.
[[nodiscard]] __device__ inline detail::nested_range<detail::strided_range> grid_stride(index64 x,
                                                                                        index64 y) {
  return {grid_stride(x).indices, grid_stride(y, axis::y).indices};
}

/// A three-dimensional grid-stride loop, which yields `index3`s. `x` varies fastest.
[[nodiscard]] __device__ inline detail::nested_range<detail::nested_range<detail::strided_range>>
grid_stride(index64 x, index64 y, index64 z) {
  return {grid_stride(x, y), grid_stride(z, axis::z).indices};
}

/// A block-stride loop: the threads of each block along `which` visit all the indices below `count`
/// between them.
[[nodiscard]] __device__ inline detail::strided_range block_stride(index64 count,
                                                                   axis which = axis::x) {
  return {detail::along(which, threadIdx), detail::along(which, blockDim), count};
}

/// A loop that divides `count` items of work, such as rows or tiles, among the grid's blocks. All
/// threads of a block see the same indices.
[[nodiscard]] __device__ inline detail::strided_range block_share(index64 count,
                                                                  axis which = axis::x) {
  return {block_index(which), block_count(which), count};
}

}  // namespace cudasafe::inline CUDASAFE_ABI
