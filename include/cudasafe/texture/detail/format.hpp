// The element types that a texture can hold, and their channel formats.
#pragma once

#include <cudasafe/detail/arguments/numbers.hpp>

namespace cudasafe::inline CUDASAFE_ABI::detail {

struct texel_format {
  int channels = 0;  // 0 if the type is no texel
  int bits = 0;
  cudaChannelFormatKind kind = cudaChannelFormatKindNone;

  [[nodiscard]] cudaChannelFormatDesc native() const noexcept {
    return {bits, channels > 1 ? bits : 0, channels > 2 ? bits : 0, channels > 3 ? bits : 0, kind};
  }
};

template <class T>
CUDASAFE_HOST_DEVICE consteval texel_format format_of() {
  if constexpr (one_of<T, char, signed char, unsigned char, short, unsigned short, int, unsigned,
                       float>) {
    return {1, 8 * sizeof(T),
            std::is_floating_point_v<T> ? cudaChannelFormatKindFloat
            : std::is_signed_v<T>       ? cudaChannelFormatKindSigned
                                        : cudaChannelFormatKindUnsigned};
  } else if constexpr (one_of<T, char2, char4, uchar2, uchar4, short2, short4, ushort2, ushort4,
                              int2, int4, uint2, uint4, float2, float4>) {
    constexpr texel_format one = format_of<decltype(T::x)>();
    return {8 * sizeof(T) / one.bits, one.bits, one.kind};
  } else if constexpr (one_of<T, __half, __half2>) {
    return {std::is_same_v<T, __half> ? 1 : 2, 16, cudaChannelFormatKindFloat};
  } else {
    return {};
  }
}

template <class T>
CUDASAFE_HOST_DEVICE consteval bool require_texel() {
  static_assert(format_of<T>().channels != 0,
                "cudasafe: a texel is a float, a __half or an integer of up to 32 bits, or a "
                "vector of 2 or 4 of them; pad three channels to four, and keep a double in an "
                "int2");
  return true;
}

template <int Channels>
using float_vector =
    std::conditional_t<Channels == 1, float, std::conditional_t<Channels == 2, float2, float4>>;

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
