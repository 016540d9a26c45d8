// Allocates and frees CUDA arrays.
#pragma once

#include <bit>
#include <cudasafe/detail/lifetime/context_bound.hpp>
#include <cudasafe/memory/detail/device_memory.hpp>
#include <cudasafe/texture/detail/array_limits.hpp>
#include <cudasafe/texture/detail/format.hpp>

namespace cudasafe::inline CUDASAFE_ABI::detail {

// One level of an array.
struct array_level {
  cudaArray_t native = nullptr;
  tex::extent size;
  token key;
  // An array has no addresses. For ordering and the sanitizer, its levels lie end to end from 0.
  std::int64_t first_byte = 0;
  std::int64_t bytes = 0;

  [[nodiscard]] memory_access touched(access_mode mode) const noexcept {
    return {first_byte, bytes, mode};
  }
};

inline tex::extent level_extent(const tex::extent& base, int level) noexcept {
  const auto halved = [&](index64 size) { return size == 0 ? size : max(size >> level, 1); };
  return {halved(base.width), halved(base.height), halved(base.depth), base.layers};
}

inline int most_levels(const tex::extent& size) noexcept {
  return static_cast<int>(
      std::bit_width(static_cast<std::uint64_t>(max(size.width, max(size.height, size.depth)))));
}

class array_memory final : public context_bound {
 public:
  using context_bound::context_bound;

  ~array_memory() override {
    destroy_with("freeing an array", [&] {
      if (mipmap != nullptr) return cudaFreeMipmappedArray(mipmap);
      return levels.empty() ? cudaSuccess : cudaFreeArray(levels[0].native);
    });
  }

  // `mipmap_levels` is 0 for an array that is not mipmapped.
  void allocate(token key, tex::geometry kind, texel_format format, const tex::extent& size,
                int mipmap_levels, source_line where) {
    const cudasafe::device gpu = device_from_id(device);
    check_extent(kind, size, mipmap_levels > 0, gpu, where);
    const context_guard guard(*context, where);
    const relaxed_capture_guard relaxed;
    made_at = where;
    allows_surfaces = surface_limits(kind).allow(native_extent(kind, size), gpu, where);
    cudaArray_t plain = nullptr;
    const auto create = [&] {
      return clear_last_error(try_create(plain, kind, format, size, mipmap_levels));
    };
    cudaError_t status = create();
    if (status == cudaErrorMemoryAllocation) {
      finish_pending_releases(where);
      trim_pool(device, 0, where);
      status = create();
    }
    const auto bytes_of = [&](const tex::extent& level) {
      const cudaExtent native = native_extent(kind, level);
      return native.width * max(native.height, 1) * max(native.depth, 1) * format.channels *
             format.bits / 8;
    };
    if (status == cudaErrorMemoryAllocation) fail_to_allocate(device, bytes_of(size), where);
    require(status, "allocating an array", where, {{"bytes", bytes_of(size)}});
    std::int64_t total = 0;
    for (int i = 0; i == 0 || i < mipmap_levels; ++i) {
      array_level level{plain, level_extent(size, i), key, total};
      total += level.bytes = bytes_of(level.size);
      if (mipmap_levels > 0) {
        require(cudaGetMipmappedArrayLevel(&level.native, mipmap, static_cast<unsigned>(i)),
                "finding a mipmap's level", where);
      }
      levels.push_back(level);
    }
  }

  cudaMipmappedArray_t mipmap = nullptr;
  list<array_level> levels;
  bool allows_surfaces = false;

 private:
  cudaError_t try_create(cudaArray_t& plain, tex::geometry kind, texel_format format,
                         const tex::extent& size, int mipmap_levels) {
    const geometry_traits has(kind);
    const cudaChannelFormatDesc channels = format.native();
    const unsigned flags = (has.layered ? cudaArrayLayered : 0U) |
                           (has.cube ? cudaArrayCubemap : 0U) |
                           (allows_surfaces ? cudaArraySurfaceLoadStore : 0U);
    if (mipmap_levels == 0)
      return cudaMalloc3DArray(&plain, &channels, native_extent(kind, size), flags);
    return cudaMallocMipmappedArray(&mipmap, &channels, native_extent(kind, size),
                                    static_cast<unsigned>(mipmap_levels), flags);
  }
};

inline owner<array_memory> allocate_array(const stream_handle& stream, tex::geometry kind,
                                          texel_format format, const tex::extent& size,
                                          int mipmap_levels, source_line where) {
  require_alive(stream, where);
  owner<array_memory> made = owner<array_memory>::make(context_of(stream, where));
  made->allocate(made.key(), kind, format, size, mipmap_levels, where);
  return made;
}

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
