// Checks an array's extent against its geometry, and against the device's limits.
#pragma once

#include <cudasafe/runtime/device.hpp>
#include <cudasafe/texture/geometry.hpp>

namespace cudasafe::inline CUDASAFE_ABI::detail {

// CUDA's form of an extent, in which the depth also counts layers and faces.
inline cudaExtent native_extent(tex::geometry kind, const tex::extent& size) noexcept {
  const geometry_traits has(kind);
  const index64 slices = has.cube ? cube_faces * max(size.layers, 1) : size.depth + size.layers;
  return {static_cast<std::size_t>(size.width),
          static_cast<std::size_t>(has.cube ? size.width : size.height),
          static_cast<std::size_t>(slices)};
}

inline void check_members(tex::geometry kind, const tex::extent& size, source_line where) {
  const geometry_traits has(kind);
  const auto suits = [](index64 value, bool needed) {
    return needed ? value > 0 && value <= INT32_MAX : value == 0;
  };
  if (suits(size.width, true) && suits(size.height, has.axes > 1 && !has.cube) &&
      suits(size.depth, has.axes > 2) && suits(size.layers, has.layered))
    return;
  fail(
      "an array needs a positive 32-bit size along each axis of its geometry, and 0 along the "
      "others; a cubemap's faces have only a width",
      {{"width", size.width},
       {"height", size.height},
       {"depth", size.depth},
       {"layers", size.layers}},
      where);
}

// The attributes that limit the members of a native extent. One that is 0 is not looked at.
struct extent_limits {
  cudaDeviceAttr width;
  cudaDeviceAttr height = width;
  cudaDeviceAttr depth = width;

  [[nodiscard]] bool allow(cudaExtent size, device gpu, source_line where) const {
    const auto within = [&](std::size_t value, cudaDeviceAttr limit) {
      return value == 0 || index64{value} <= gpu.attribute(limit, where);
    };
    return within(size.width, width) && within(size.height, height) && within(size.depth, depth);
  }
};

inline extent_limits texture_limits(tex::geometry kind, bool mipmapped) noexcept {
  switch (kind) {
    case tex::d2:
      if (mipmapped)
        return {cudaDevAttrMaxTexture2DMipmappedWidth, cudaDevAttrMaxTexture2DMipmappedHeight};
      return {cudaDevAttrMaxTexture2DWidth, cudaDevAttrMaxTexture2DHeight};
    case tex::d3:
      return {cudaDevAttrMaxTexture3DWidth, cudaDevAttrMaxTexture3DHeight,
              cudaDevAttrMaxTexture3DDepth};
    case tex::layered_d1:
      return {.width = cudaDevAttrMaxTexture1DLayeredWidth,
              .depth = cudaDevAttrMaxTexture1DLayeredLayers};
    case tex::layered_d2:
      return {cudaDevAttrMaxTexture2DLayeredWidth, cudaDevAttrMaxTexture2DLayeredHeight,
              cudaDevAttrMaxTexture2DLayeredLayers};
    case tex::cubemap:
      return {cudaDevAttrMaxTextureCubemapWidth};
    case tex::layered_cubemap:
      return {.width = cudaDevAttrMaxTextureCubemapLayeredWidth,
              .depth = cudaDevAttrMaxTextureCubemapLayeredLayers};
    default:
      return {mipmapped ? cudaDevAttrMaxTexture1DMipmappedWidth : cudaDevAttrMaxTexture1DWidth};
  }
}

inline extent_limits surface_limits(tex::geometry kind) noexcept {
  switch (kind) {
    case tex::d2:
      return {cudaDevAttrMaxSurface2DWidth, cudaDevAttrMaxSurface2DHeight};
    case tex::d3:
      return {cudaDevAttrMaxSurface3DWidth, cudaDevAttrMaxSurface3DHeight,
              cudaDevAttrMaxSurface3DDepth};
    case tex::layered_d1:
      return {.width = cudaDevAttrMaxSurface1DLayeredWidth,
              .depth = cudaDevAttrMaxSurface1DLayeredLayers};
    case tex::layered_d2:
      return {cudaDevAttrMaxSurface2DLayeredWidth, cudaDevAttrMaxSurface2DLayeredHeight,
              cudaDevAttrMaxSurface2DLayeredLayers};
    case tex::cubemap:
      return {cudaDevAttrMaxSurfaceCubemapWidth};
    case tex::layered_cubemap:
      return {.width = cudaDevAttrMaxSurfaceCubemapLayeredWidth,
              .depth = cudaDevAttrMaxSurfaceCubemapLayeredLayers};
    default:
      return {cudaDevAttrMaxSurface1DWidth};
  }
}

[[noreturn]] CUDASAFE_COLD inline void refuse_extent(const char* rule, cudaExtent size,
                                                     extent_limits limits, device gpu,
                                                     source_line where) {
  const auto shown = [](const char* name, std::size_t along, auto value) {
    return along == 0 ? fact{} : fact{name, value};
  };
  fail(rule,
       {{"width", size.width},
        {"limit", gpu.attribute(limits.width, where)},
        shown("height", size.height, size.height),
        shown("limit", size.height, gpu.attribute(limits.height, where)),
        shown("depth, layers or faces", size.depth, size.depth),
        shown("limit", size.depth, gpu.attribute(limits.depth, where))},
       where);
}

inline void check_extent(tex::geometry kind, const tex::extent& size, bool mipmapped, device gpu,
                         source_line where) {
  check_members(kind, size, where);
  const cudaExtent native = native_extent(kind, size);
  const extent_limits limits = texture_limits(kind, mipmapped);
  // A volume may be deeper if it is narrower.
  constexpr extent_limits deep{cudaDevAttrMaxTexture3DWidthAlt, cudaDevAttrMaxTexture3DHeightAlt,
                               cudaDevAttrMaxTexture3DDepthAlt};
  if (!limits.allow(native, gpu, where) && !(kind == tex::d3 && deep.allow(native, gpu, where)))
    refuse_extent("the array is larger than the device allows", native, limits, gpu, where);
}

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
