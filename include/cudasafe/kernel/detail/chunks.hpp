// Loads runs of elements as 16-byte vectors, whatever their alignment.
#pragma once

#include <cstdint>
#include <cstring>
#include <cudasafe/memory/fill.hpp>
#include <numeric>

namespace cudasafe::inline CUDASAFE_ABI::detail {

inline constexpr std::size_t vector_bytes = sizeof(uint4);

// The fewest elements that make whole vectors of each of the types.
template <element... Types>
inline constexpr std::size_t chunk_length = [] {
  std::size_t common = vector_bytes;
  ((common = std::gcd(common, sizeof(Types))), ...);
  return vector_bytes / common;
}();

// `Length` consecutive elements, in registers.
template <element T, std::size_t Length>
class chunk {
  static constexpr int vectors = Length * sizeof(T) / vector_bytes;
  static constexpr int words = 4 * vectors;

 public:
  chunk() = default;

  // If `first` is not aligned to a vector, this loads the aligned vectors round the elements, and
  // shifts them. So it may read up to 15 bytes on either side.
  __device__ __forceinline__ explicit chunk(const T* first) {
    const auto skew = static_cast<unsigned>(
        alignof(T) >= vector_bytes ? 0 : reinterpret_cast<std::uintptr_t>(first) % vector_bytes);
    const auto* const aligned =
        reinterpret_cast<const uint4*>(reinterpret_cast<const char*>(first) - skew);
    std::uint32_t loaded[words + 4];
#pragma unroll
    for (int i = 0; i <= vectors; ++i) {
      const uint4 vector = i < vectors || skew != 0 ? aligned[i] : uint4{};
      std::memcpy(&loaded[4 * i], &vector, sizeof vector);
    }
    // Registers cannot be indexed at run time, so each bit of the skew selects one fixed shift.
#pragma unroll
    for (int i = 0; i < words + 2; ++i) loaded[i] = (skew & 8) != 0 ? loaded[i + 2] : loaded[i];
#pragma unroll
    for (int i = 0; i < words + 1; ++i) loaded[i] = (skew & 4) != 0 ? loaded[i + 1] : loaded[i];
#pragma unroll
    for (int i = 0; i < words; ++i)
      words_[i] = alignof(T) >= 4 ? loaded[i] : __funnelshift_r(loaded[i], loaded[i + 1], 8 * skew);
  }

  [[nodiscard]] __device__ __forceinline__ T get(std::size_t i) const {
    raw_element_for<T> bytes;
    std::memcpy(&bytes, reinterpret_cast<const char*>(words_) + i * sizeof(T), sizeof(T));
    return from_bytes<T>(bytes);
  }

  __device__ __forceinline__ void set(std::size_t i, const T& value) {
    std::memcpy(reinterpret_cast<char*>(words_) + i * sizeof(T), &value, sizeof(T));
  }

  // `first` must be aligned to a vector.
  __device__ __forceinline__ void store(T* first) const {
#pragma unroll
    for (int i = 0; i < vectors; ++i) {
      reinterpret_cast<uint4*>(first)[i] = {words_[4 * i], words_[4 * i + 1], words_[4 * i + 2],
                                            words_[4 * i + 3]};
    }
  }

 private:
  std::uint32_t words_[words];
};

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
