// Chooses CUDA's texture or surface function for a geometry.
#pragma once

#include <cudasafe/texture/geometry.hpp>

#ifdef __CUDA_ARCH__
namespace cudasafe::inline CUDASAFE_ABI::detail {

// A geometry ignores the coordinates that it lacks.
template <class T, tex::geometry Geometry>
__device__ __forceinline__ T fetch(cudaTextureObject_t from, float3 at, int layer) {
  if constexpr (Geometry == tex::d1)
    return tex1D<T>(from, at.x);
  else if constexpr (Geometry == tex::d2)
    return tex2D<T>(from, at.x, at.y);
  else if constexpr (Geometry == tex::d3)
    return tex3D<T>(from, at.x, at.y, at.z);
  else if constexpr (Geometry == tex::layered_d1)
    return tex1DLayered<T>(from, at.x, layer);
  else if constexpr (Geometry == tex::layered_d2)
    return tex2DLayered<T>(from, at.x, at.y, layer);
  else if constexpr (Geometry == tex::cubemap)
    return texCubemap<T>(from, at.x, at.y, at.z);
  else
    return texCubemapLayered<T>(from, at.x, at.y, at.z, layer);
}

template <class T, tex::geometry Geometry>
__device__ __forceinline__ T fetch(cudaTextureObject_t from, float3 at, int layer, float level) {
  if constexpr (Geometry == tex::d1)
    return tex1DLod<T>(from, at.x, level);
  else if constexpr (Geometry == tex::d2)
    return tex2DLod<T>(from, at.x, at.y, level);
  else if constexpr (Geometry == tex::d3)
    return tex3DLod<T>(from, at.x, at.y, at.z, level);
  else if constexpr (Geometry == tex::layered_d1)
    return tex1DLayeredLod<T>(from, at.x, layer, level);
  else if constexpr (Geometry == tex::layered_d2)
    return tex2DLayeredLod<T>(from, at.x, at.y, layer, level);
  else if constexpr (Geometry == tex::cubemap)
    return texCubemapLod<T>(from, at.x, at.y, at.z, level);
  else
    return texCubemapLayeredLod<T>(from, at.x, at.y, at.z, layer, level);
}

// A surface only moves bytes, so one type serves each size.
template <std::size_t Bytes>
using surface_word = std::conditional_t<
    Bytes == 1, unsigned char,
    std::conditional_t<
        Bytes == 2, unsigned short,
        std::conditional_t<Bytes == 4, unsigned, std::conditional_t<Bytes == 8, uint2, uint4>>>>;

// `at.x` counts bytes, and the last coordinate of a layered cubemap counts faces.
template <class Word, tex::geometry Geometry>
__device__ __forceinline__ Word read_surface(cudaSurfaceObject_t from, int3 at) {
  if constexpr (Geometry == tex::d1)
    return surf1Dread<Word>(from, at.x);
  else if constexpr (Geometry == tex::d2)
    return surf2Dread<Word>(from, at.x, at.y);
  else if constexpr (Geometry == tex::d3)
    return surf3Dread<Word>(from, at.x, at.y, at.z);
  else if constexpr (Geometry == tex::layered_d1)
    return surf1DLayeredread<Word>(from, at.x, at.y);
  else if constexpr (Geometry == tex::layered_d2)
    return surf2DLayeredread<Word>(from, at.x, at.y, at.z);
  else if constexpr (Geometry == tex::cubemap)
    return surfCubemapread<Word>(from, at.x, at.y, at.z);
  else
    return surfCubemapLayeredread<Word>(from, at.x, at.y, at.z);
}

template <tex::geometry Geometry, class Word>
__device__ __forceinline__ void write_surface(cudaSurfaceObject_t to, int3 at, Word value) {
  if constexpr (Geometry == tex::d1)
    surf1Dwrite(value, to, at.x);
  else if constexpr (Geometry == tex::d2)
    surf2Dwrite(value, to, at.x, at.y);
  else if constexpr (Geometry == tex::d3)
    surf3Dwrite(value, to, at.x, at.y, at.z);
  else if constexpr (Geometry == tex::layered_d1)
    surf1DLayeredwrite(value, to, at.x, at.y);
  else if constexpr (Geometry == tex::layered_d2)
    surf2DLayeredwrite(value, to, at.x, at.y, at.z);
  else if constexpr (Geometry == tex::cubemap)
    surfCubemapwrite(value, to, at.x, at.y, at.z);
  else
    surfCubemapLayeredwrite(value, to, at.x, at.y, at.z);
}

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
#endif
