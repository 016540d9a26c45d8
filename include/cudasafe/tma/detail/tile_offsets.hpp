// Computes where a tile's elements lie in shared memory: its panels, alignment and swizzle.
#pragma once

#include <cstdint>
#include <cudasafe/tma/tile_layout.hpp>

namespace cudasafe::inline CUDASAFE_ABI::detail {

inline constexpr std::uint32_t max_box_extent = 256;
inline constexpr std::uint32_t box_alignment = 128;  // Applies to a box in shared memory.
inline constexpr std::uint32_t chunk_bytes = 16;
inline constexpr std::size_t max_shared_bytes = std::size_t{227} * 1024;

// Returns the largest divisor of `size`, up to `limit`, such that this many units of `unit_bytes`
// are a multiple of `alignment` bytes. Returns 0 if there is none.
consteval std::uint32_t largest_part(std::size_t size, std::uint32_t limit, std::size_t unit_bytes,
                                     std::size_t alignment) {
  for (std::uint32_t part = limit; part > 0; --part) {
    if (size % part == 0 && part * unit_bytes % alignment == 0) return part;
  }
  return 0;
}

template <tma::static_extents Extents>
consteval std::size_t rows_of() {
  std::size_t rows = 1;
  for (std::size_t axis = 0; axis + 1 < Extents::rank(); ++axis)
    rows *= Extents::static_extent(axis);
  return rows;
}

consteval std::uint32_t panel_width(std::size_t columns, std::size_t element_bytes,
                                    std::uint32_t span) {
  if (span != 0) return static_cast<std::uint32_t>(span / element_bytes);
  if (columns <= max_box_extent) return static_cast<std::uint32_t>(columns);
  // Panels of whole 128-byte lines need no padding between them.
  const std::uint32_t aligned = largest_part(columns, max_box_extent, element_bytes, box_alignment);
  return aligned != 0 ? aligned : largest_part(columns, max_box_extent, element_bytes, chunk_bytes);
}

// All axes except the last are flattened into rows. A TMA box cannot be wider than the swizzle span
// or 256 elements, so the columns are split into panels of one box's width. The panels are stored
// one after another.
template <tma::tile_element T, tma::static_extents Extents, tma::swizzle Swizzle>
struct tile_layout {
  static_assert(Extents::rank() >= 1 && Extents::rank() <= 5, "cudasafe: a tile has 1 to 5 axes");
  static constexpr std::uint32_t span = static_cast<std::uint32_t>(Swizzle);
  static constexpr std::uint32_t rows = rows_of<Extents>();
  static constexpr std::uint32_t columns = Extents::static_extent(Extents::rank() - 1);
  static constexpr std::uint32_t row_bytes = columns * sizeof(T);
  static_assert(rows > 0 && columns > 0, "cudasafe: a tile cannot be empty");
  static_assert(row_bytes % chunk_bytes == 0,
                "cudasafe: a tile's rows must be a multiple of 16 bytes; round the last extent up");
  static_assert(span == 0 || row_bytes % chunk_bytes != 0 || row_bytes % (span + (span == 0)) == 0,
                "cudasafe: a tile's rows must be a multiple of the swizzle span, or TMA spreads "
                "them out; use widest_swizzle or swizzled_tile");

  static constexpr std::uint32_t panel_columns = row_bytes % chunk_bytes == 0 && columns > 0
                                                     ? panel_width(columns, sizeof(T), span)
                                                     : 1;
  static constexpr std::uint32_t panel_row_bytes = panel_columns * sizeof(T);
  static constexpr std::uint32_t panels = (columns + panel_columns - 1) / panel_columns;

  // The hardware derives the swizzle from the absolute address, and the pattern repeats every 8
  // spans.
  static constexpr std::uint32_t alignment = span == 0 ? box_alignment : 8 * span;
  static constexpr std::uint32_t panel_bytes =
      (rows * panel_row_bytes + alignment - 1) / alignment * alignment;
  static constexpr std::uint32_t footprint = panels * panel_bytes;
  static constexpr std::uint32_t payload_bytes = rows * row_bytes;
  static_assert(rows_of<Extents>() * row_bytes <= max_shared_bytes && footprint <= max_shared_bytes,
                "cudasafe: the tile is larger than a block's 227 KiB of shared memory");

  CUDASAFE_HOST_DEVICE static constexpr std::uint32_t unswizzled_offset(
      std::uint32_t row, std::uint32_t column) noexcept {
    if constexpr (panels == 1)
      return row * panel_row_bytes + column * std::uint32_t{sizeof(T)};
    else
      return column / panel_columns * panel_bytes + row * panel_row_bytes +
             column % panel_columns * std::uint32_t{sizeof(T)};
  }

  // The swizzle XORs the index of the 16-byte chunk with the low bits of the index of the 128-byte
  // line.
  CUDASAFE_HOST_DEVICE static constexpr std::uint32_t offset(std::uint32_t row,
                                                             std::uint32_t column) noexcept {
    if constexpr (span == 0) {
      return unswizzled_offset(row, column);
    } else {
      const std::uint32_t flips = row * span / 128 % (span / chunk_bytes) * chunk_bytes;
      return column / panel_columns * panel_bytes + row * span +
             (column % panel_columns * std::uint32_t{sizeof(T)} ^ flips);
    }
  }
};

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
