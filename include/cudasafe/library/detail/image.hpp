// Checks that an image is whole. The driver takes no size, and would read past a truncated one.
#pragma once

#include <elf.h>

#include <cstring>
#include <cudasafe/core/error.hpp>
#include <string_view>

namespace cudasafe::inline CUDASAFE_ABI::detail {

class image_reader {
 public:
  image_reader(std::string_view image, source_line where) noexcept : image_(image), where_(where) {}

  void require_range(std::uint64_t offset, std::uint64_t bytes) const {
    if (offset <= image_.size() && bytes <= image_.size() - offset) return;
    fail("the image is truncated: a part of it lies past its end",
         {{"part at", offset}, {"part's bytes", bytes}, {"image's bytes", image_.size()}}, where_);
  }

  // nvcc 13.0 crashes on std::semiregular of the unnamed structs in elf.h.
  template <class Header>
    requires std::is_trivially_copyable_v<Header>
  [[nodiscard]] Header read(std::uint64_t offset) const {
    require_range(offset, sizeof(Header));
    Header header;
    std::memcpy(&header, image_.data() + offset, sizeof header);
    return header;
  }

 private:
  std::string_view image_;
  source_line where_;
};

inline void check_cubin(const image_reader& image) {
  const auto file = image.read<Elf64_Ehdr>(0);
  image.require_range(file.e_phoff, std::uint64_t{file.e_phnum} * file.e_phentsize);
  image.require_range(file.e_shoff, std::uint64_t{file.e_shnum} * file.e_shentsize);
  for (std::uint64_t i = 0; i < file.e_shnum; ++i) {
    const auto section = image.read<Elf64_Shdr>(file.e_shoff + i * file.e_shentsize);
    // CUDA's own kinds of section include some that have a size but no contents.
    if (section.sh_type != SHT_NOBITS && section.sh_type < SHT_LOPROC)
      image.require_range(section.sh_offset, section.sh_size);
  }
}

struct fatbin_header {
  static constexpr std::string_view magic = "\x50\xED\x55\xBA";

  std::uint32_t signature;
  std::uint16_t version;
  std::uint16_t header_bytes;
  std::uint64_t payload_bytes;
};

// Returns whether the image is PTX.
inline bool check_image(std::string_view image, source_line where) {
  const image_reader reader(image, where);
  if (image.starts_with(ELFMAG)) return check_cubin(reader), false;
  if (image.starts_with(fatbin_header::magic)) {
    const auto header = reader.read<fatbin_header>(0);
    return reader.require_range(header.header_bytes, header.payload_bytes), false;
  }
  if (image.substr(0, image.find('\0')).find(".version") == std::string_view::npos) {
    fail("the image is not a cubin, a fatbin or PTX; for a path, use library::from_file",
         {{"bytes", image.size()}}, where);
  }
  return true;
}

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
