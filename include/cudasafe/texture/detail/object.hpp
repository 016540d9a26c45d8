// Creates and destroys texture and surface objects, which keep their memory alive.
#pragma once

#include <cudasafe/texture/detail/array_memory.hpp>
#include <cudasafe/texture/sampler.hpp>

namespace cudasafe::inline CUDASAFE_ABI::detail {

// What a kernel gets of a texture or surface.
struct object_ref {
  unsigned long long handle = 0;
  token key;
  int width = 0;
  int height = 0;
  int depth = 0;
  int layers = 0;

  // The object counts as one byte at this address, in which a view of its memory is stored.
  static constexpr std::intptr_t stands_at = 1;

  void add_to(resource_refs& refs, access_mode mode) const {
    refs.add(key, {stands_at, 1, access_mode::read, true, mode});
  }

  [[nodiscard]] CUDASAFE_HOST_DEVICE tex::extent size() const noexcept {
    return {width, height, depth, layers};
  }
};

class texture_object final : public context_bound {
 public:
  using context_bound::context_bound;

  ~texture_object() override {
    if (ref.handle == 0) return;
    destroy_with("destroying a texture or surface", [&] {
      return is_surface ? cudaDestroySurfaceObject(ref.handle)
                        : cudaDestroyTextureObject(ref.handle);
    });
  }

  object_ref ref;
  bool is_surface = false;
};

// The context in which to make an object over `memory`, which is acquired here.
inline context_record& home_of(resource_refs& memory, source_line where) {
  memory.acquire(where);
  if (memory.entries().empty()) return default_context(where);
  const resource& item = *memory.entries().front().item;
  if (item.context != nullptr) return *item.context;
  return item.device >= 0 ? context_on(item.device, where) : default_context(where);
}

// Makes a surface if `sampling` is null.
inline owner<texture_object> create_object(resource_refs& memory, const cudaResourceDesc& source,
                                           const cudaTextureDesc* sampling, const tex::extent& size,
                                           source_line where) {
  context_record& home = home_of(memory, where);
  const context_guard guard(home, where);
  const relaxed_capture_guard relaxed;
  owner<texture_object> made = owner<texture_object>::make(home);
  made->made_at = where;
  made->is_surface = sampling == nullptr;
  for (resource_refs::entry& kept : memory.entries())
    kept.touched.stored_at = object_ref::stands_at;
  memory.give_to(*made, home.device, where);
  unsigned long long handle = 0;
  require(sampling == nullptr ? cudaCreateSurfaceObject(&handle, &source)
                              : cudaCreateTextureObject(&handle, &source, sampling, nullptr),
          "creating a texture or surface", where);
  made->ref = {handle,
               made.key(),
               narrow<int>(size.width),
               narrow<int>(size.height),
               narrow<int>(size.depth),
               narrow<int>(size.layers)};
  return made;
}

inline cudaResourceDesc describe_array(cudaArray_t array) noexcept {
  cudaResourceDesc source{};
  source.resType = cudaResourceTypeArray;
  source.res.array.array = array;
  return source;
}

// CUDA would silently replace each option that this refuses.
template <bool Floats>
cudaTextureDesc describe_sampler(const tex::sampler<Floats>& options, tex::read_mode read,
                                 source_line where) {
  cudaTextureDesc sampling{};
  const tex::address_mode modes[] = {options.address.x, options.address.y, options.address.z};
  for (int axis = 0; axis < 3; ++axis) {
    if (!options.normalized_coordinates && (modes[axis] == tex::wrap || modes[axis] == tex::mirror))
      fail("tex::wrap and tex::mirror need normalized coordinates", {{"axis", axis}}, where);
    sampling.addressMode[axis] = static_cast<cudaTextureAddressMode>(modes[axis]);
  }
  std::memcpy(sampling.borderColor, &options.border_color, sizeof sampling.borderColor);
  for (int channel = 0; channel < 4; ++channel) {
    if (!Floats && sampling.borderColor[channel] != 0)
      fail("the border of a texture of integers is zero", {{"channel", channel}}, where);
  }
  if (options.anisotropy < 1 || options.anisotropy > 16)
    fail("the anisotropy is from 1 to 16", {{"anisotropy", options.anisotropy}}, where);
  sampling.maxAnisotropy = static_cast<unsigned>(options.anisotropy);
  sampling.filterMode = access::inside(options.filter);
  sampling.mipmapFilterMode = access::inside(options.mipmap_filter);
  sampling.readMode = read == tex::as_float ? cudaReadModeNormalizedFloat : cudaReadModeElementType;
  sampling.normalizedCoords = options.normalized_coordinates ? 1 : 0;
  // Otherwise the blend between two levels is only approximate.
  sampling.disableTrilinearOptimization = 1;
  return sampling;
}

inline void check_texture_start(const void* first, device gpu, source_line where) {
  const int alignment = gpu.attribute(cudaDevAttrTextureAlignment, where);
  if (const index64 excess = index64{word_of(first)} % alignment; excess != 0) {
    fail(
        "a texture's memory is misaligned; start at a multiple of the alignment, as a buffer does "
        "unless its memory resource aligns it to less",
        {{"bytes past alignment", excess}, {"alignment", alignment}}, where);
  }
}

inline cudaResourceDesc describe_buffer(const void* first, index64 count, texel_format format,
                                        context_record& home, source_line where) {
  const cudaChannelFormatDesc channels = format.native();
  const context_guard guard(home, where);
  std::size_t most = 0;
  require(cudaDeviceGetTexture1DLinearMaxWidth(&most, &channels, home.device),
          "reading a texture limit", where);
  if (count < 1 || count > most) {
    fail("a texture over a buffer is empty, or longer than the device allows",
         {{"elements", count}, {"limit", most}}, where);
  }
  check_texture_start(first, device_from_id(home.device), where);
  cudaResourceDesc source{};
  source.resType = cudaResourceTypeLinear;
  source.res.linear = {const_cast<void*>(first), channels,
                       static_cast<std::size_t>(count * format.channels * format.bits / 8)};
  return source;
}

inline cudaResourceDesc describe_pitched(const void* first, const tex::extent& size, index64 pitch,
                                         texel_format format, device gpu, source_line where) {
  const int alignment = gpu.attribute(cudaDevAttrTexturePitchAlignment, where);
  const cudaExtent native = native_extent(tex::d2, size);
  constexpr extent_limits limits{cudaDevAttrMaxTexture2DLinearWidth,
                                 cudaDevAttrMaxTexture2DLinearHeight};
  if (size.width == 0 || size.height == 0 || !limits.allow(native, gpu, where)) {
    refuse_extent("a texture over a view is empty, or larger than the device allows", native,
                  limits, gpu, where);
  }
  const index64 row_bytes = size.width * format.channels * format.bits / 8;
  if (size.height == 1) pitch = round_up(row_bytes, alignment);
  const int most = gpu.attribute(cudaDevAttrMaxTexture2DLinearPitch, where);
  if (pitch % alignment != 0 || pitch > most || pitch < row_bytes) {
    fail("a texture's pitch is misaligned or out of range; use a pitched device_mdarray",
         {{"pitch in bytes", pitch}, {"alignment", alignment}, {"limit", most}}, where);
  }
  check_texture_start(first, gpu, where);
  cudaResourceDesc source{};
  source.resType = cudaResourceTypePitch2D;
  source.res.pitch2D = {const_cast<void*>(first), format.native(), native.width, native.height,
                        static_cast<std::size_t>(pitch)};
  return source;
}

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
