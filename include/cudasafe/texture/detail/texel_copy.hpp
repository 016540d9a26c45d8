// Submits a cudaMemcpy3D to or from a CUDA array.
#pragma once

#include <cudasafe/memory/transfer.hpp>
#include <cudasafe/texture/array.hpp>

namespace cudasafe::inline CUDASAFE_ABI::detail {

// One end of a cudaMemcpy3D.
struct array_copy_end {
  cudaArray_t array = nullptr;
  cudaPitchedPtr linear{};
  token key;
  memory_access touched;
  bool foreign_host = false;
};

inline array_copy_end array_end(const array_level& level, access_mode mode) noexcept {
  return {.array = level.native, .key = level.key, .touched = level.touched(mode)};
}

inline void copy_texels(stream_ref stream, const array_copy_end& from, const array_copy_end& to,
                        cudaExtent size, source_line where) {
  const bool with_host = from.foreign_host || to.foreign_host;
  {
    resource_refs used;
    used.add(from.key, from.touched);
    used.add(to.key, to.touched);
    submission work(handle_of(stream), used, work_kind::kernel, where);
    if (with_host) work.refuse_capture(CUDASAFE_PAGEABLE_RULE);
    const cudaMemcpy3DParms parameters{from.array, {},        from.linear, to.array,
                                       {},         to.linear, size,        cudaMemcpyDefault};
    work.declare({operation_kind::copy});
    require(cudaMemcpy3DAsync(&parameters, work.stream()), "copying an array", where);
  }
  if (with_host) stream.synchronize(where);
}

template <element T, tex::geometry Geometry>
cudaExtent copied_extent(const tex::array_view<T, Geometry>& array) noexcept {
  const cudaExtent size = native_extent(Geometry, array.size());
  return {size.width, size.height == 0 ? 1 : size.height, size.depth == 0 ? 1 : size.depth};
}

template <element From, element To, tex::geometry FromGeometry, tex::geometry ToGeometry>
void copy_between_arrays(stream_ref stream, const tex::array_view<From, FromGeometry>& from,
                         const tex::array_view<To, ToGeometry>& to, source_line where) {
  static_assert(require_copyable<From, To>());
  static_assert(FromGeometry == ToGeometry,
                "cudasafe: a copy needs the same geometry at both ends; go through a buffer");
  for (std::size_t axis = 0; axis != rank_of_geometry<FromGeometry>; ++axis) {
    if (from.shape()[axis] == to.shape()[axis]) continue;
    fail("a copy needs the same shape at both ends",
         {{"axis", axis}, {"from", from.shape()[axis]}, {"to", to.shape()[axis]}}, where);
  }
  if (from.native() == to.native()) fail("the ends of a copy must not overlap", {}, where);
  copy_texels(stream, array_end(access::inside(from), access_mode::read),
              array_end(access::inside(to), access_mode::write), copied_extent(from), where);
}

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
