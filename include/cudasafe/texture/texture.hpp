// The owner of a texture object.
#pragma once

#include <cudasafe/layout/device_mdspan.hpp>
#include <cudasafe/texture/array.hpp>
#include <cudasafe/texture/texture_view.hpp>

namespace cudasafe::inline CUDASAFE_ABI::tex {

/// Owns a texture object over texels of type `T`, and keeps their memory alive. A kernel receives
/// it as a `texture_view` with the same template arguments.
///
/// ```cpp
/// const tex::texture<float, tex::d2> smooth(image, {.filter = tex::linear});
/// ```
template <element T, geometry Geometry, read_mode Read = as_stored>
class texture {
  static_assert(detail::require_readable<T, Read>());
  using rows = device_mdspan<const T, dims<2>, pitched>;

 public:
  /// The type of the options.
  using sampler_type = sampler<detail::fetches_floats<T, Read>>;

  /// Creates a texture over an `array`, or over one level of a mipmap.
  ///
  /// @throws usage_error if the options contradict each other, or the array has been destroyed.
  template <detail::viewed_as<array_view<const T, Geometry>> Source>
  explicit texture(const Source& source, const sampler_type& options = {}, source_line where = {}) {
    const array_view<const T, Geometry> texels = detail::view_of(source, where);
    detail::resource_refs memory;
    detail::view_collector{memory}(texels);
    create(memory, detail::describe_array(texels.native()), options, texels.size(), where);
  }

  /// Creates a texture over all levels of a mipmap.
  ///
  /// @throws usage_error also unless the coordinates are normalized.
  template <geometry Same>
    requires(Same == Geometry)
  explicit texture(const mipmapped_array<T, Same>& source,
                   const sampler_type& options = {.normalized_coordinates = true},
                   source_line where = {}) {
    if (!options.normalized_coordinates)
      detail::fail("a texture over a mipmap needs normalized coordinates", {}, where);
    detail::resource_refs memory;
    for (index64 i = 0; i < source.levels(where); ++i)
      detail::view_collector{memory}(source.level(i, where));
    cudaResourceDesc described{};
    described.resType = cudaResourceTypeMipmappedArray;
    described.res.mipmap.mipmap = detail::access::inside(source)->mipmap;
    create(memory, described, options, source.level(0, where).size(), where,
           narrow<int>(source.levels(where)));
  }

  /// Creates a texture over a row-major or pitched view of shape (height, width).
  ///
  /// @throws usage_error also if the view is empty or too large, or if its start or its pitch is
  ///   misaligned. A `pitched` `device_mdarray` is always aligned.
  template <detail::viewed_as<rows> Source>
    requires(Geometry == d2)
  explicit texture(const Source& source, const sampler_type& options = {}, source_line where = {}) {
    const rows texels = detail::view_of(source, where);
    const extent size{.width = texels.extent(1), .height = texels.extent(0)};
    detail::resource_refs memory;
    detail::view_collector{memory}(texels);
    const device gpu = detail::device_from_id(detail::home_of(memory, where).device);
    create(
        memory,
        detail::describe_pitched(detail::access::inside(texels).data, size,
                                 texels.stride(0) * sizeof(T), detail::format_of<T>(), gpu, where),
        options, size, where);
  }

  /// Creates a texture over a buffer or span, which has no filter and no address modes.
  ///
  /// @throws usage_error if the span is empty, too long or misaligned.
  template <detail::viewed_as<device_span<const T>> Source>
    requires(Geometry == buffer)
  explicit texture(const Source& source, source_line where = {}) {
    const device_span<const T> texels = detail::view_of(source, where);
    detail::resource_refs memory;
    detail::view_collector{memory}(texels);
    create(memory,
           detail::describe_buffer(detail::access::inside(texels).data, texels.size(),
                                   detail::format_of<T>(), detail::home_of(memory, where), where),
           {}, {.width = texels.size()}, where);
  }

  template <detail::owner_type Source>
    requires(!detail::viewed_as<Source, array_view<const T, Geometry>> &&
             !(Geometry == d2 && detail::viewed_as<Source, rows>) &&
             !(Geometry == buffer && detail::viewed_as<Source, device_span<const T>>) &&
             !std::same_as<Source, texture>)
  CUDASAFE_REFUSE(
      "a texture needs memory of its own texel type and geometry; a buffer takes tex::buffer, and "
      "a pitched view tex::d2")
  explicit texture(const Source&, const sampler_type& = {});

  /// Makes an empty one, to be assigned to.
  texture() = default;
  CUDASAFE_MOVE_ONLY(texture);

  /// The view that a kernel takes. A launch also converts the texture to it.
  [[nodiscard]] texture_view<T, Geometry, Read> view(source_line where = {}) const& {
    return detail::access::make_on_host<texture_view<T, Geometry, Read>>(
        inside_.checked("texture", where).ref);
  }
  CUDASAFE_TEMPORARY_VIEW texture_view<T, Geometry, Read> view() const&&;

  /// Converts to the view.
  operator texture_view<T, Geometry, Read>() const& { return view(); }
  CUDASAFE_TEMPORARY_VIEW operator texture_view<T, Geometry, Read>() const&&;

 private:
  void create(detail::resource_refs& memory, const cudaResourceDesc& source,
              const sampler_type& options, const extent& size, source_line where, int levels = 1) {
    cudaTextureDesc sampling = detail::describe_sampler(options, Read, where);
    sampling.maxMipmapLevelClamp = static_cast<float>(levels - 1);
    inside_ = detail::create_object(memory, source, &sampling, size, where);
  }

  detail::owner<detail::texture_object> inside_;
};

/// A texture over an array takes its texel type and geometry.
template <element T, geometry Geometry>
texture(const array<T, Geometry>&, const sampler<detail::fetches_floats<T, as_stored>>& = {})
    -> texture<T, Geometry>;

}  // namespace cudasafe::inline CUDASAFE_ABI::tex

template <cudasafe::element T, cudasafe::tex::geometry Geometry, cudasafe::tex::read_mode Read>
struct cudasafe::argument_traits<cudasafe::tex::texture<T, Geometry, Read>>
    : cudasafe::detail::owner_of_view {};
