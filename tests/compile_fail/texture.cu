// Textures and surfaces.
#include <cudasafe/launch.hpp>
#include <cudasafe/texture.hpp>

namespace cs = cudasafe;
namespace tex = cudasafe::tex;

__global__ void read_image(tex::texture_view<float, tex::d2> image,
                           tex::texture_view<float, tex::layered_d2> layers,
                           tex::texture_view<int, tex::buffer> table, cs::device_span<float> out) {
#ifdef MISTAKE_fetch_rank  // expect: the number of coordinates is not the geometry's
  out[0] = image(0.5f, 0.5f, 0.5f);
#else
  out[0] = image(0.5f, 0.5f);
#endif

#ifdef MISTAKE_float_layer  // expect: the last coordinate is the layer
  out[1] = layers(0.5f, 0.5f, 0.5f);
#else
  out[1] = layers(0.5f, 0.5f, 1);
#endif

#ifdef MISTAKE_image_index  // expect: only a texture over a buffer takes an index
  out[2] = image[3];
#else
  out[2] = image(3, 0);
#endif

#ifdef MISTAKE_buffer_coordinate  // expect: a texture over a buffer takes an index
  out[3] = static_cast<float>(table(0.5f));
#else
  out[3] = static_cast<float>(table[threadIdx.x]);
#endif
}

__global__ void write_image(tex::surface_view<const int, tex::d3> in,
                            tex::surface_view<int, tex::d3> out) {
#ifdef MISTAKE_surface_rank  // expect: a surface takes x, y and z
  const int value = in.read(1, 2);
#else
  const int value = in.read(1, 2, 3);
#endif

#ifdef MISTAKE_const_surface  // expect: a surface_view of const texels is read-only
  in.write(value, 1, 2, 3);
#else
  out.write(value, 1, 2, 3);
#endif
}

__global__ void take_floats(tex::texture_view<float, tex::d2> /*image*/) {}

void create(cs::stream_ref stream, tex::array<unsigned char, tex::d2>& bytes,
            tex::array<int, tex::d2>& words, tex::array<float, tex::d2>& floats,
            [[maybe_unused]] tex::array<float, tex::layered_d1>& lines) {
#ifdef MISTAKE_three_channels  // expect: pad three channels to four
  const tex::array<float3, tex::d2> colors(stream, {8, 8});
#else
  const tex::array<float4, tex::d2> colors(stream, {8, 8});
#endif

#ifdef MISTAKE_linear_integers  // expect: integers cannot be filtered linearly
  const tex::texture<unsigned char, tex::d2> smooth(bytes, {.filter = tex::linear});
#else
  const tex::texture<unsigned char, tex::d2, tex::as_float> smooth(bytes, {.filter = tex::linear});
#endif

#ifdef MISTAKE_normalized_words  // expect: only integers of 8 or 16 bits
  const tex::texture<int, tex::d2, tex::as_float> counts(words);
#else
  const tex::texture<int, tex::d2> counts(words);
#endif

#ifdef MISTAKE_other_texels  // expect: memory of its own texel type and geometry
  const tex::texture<float, tex::d2> image(words);
#else
  const tex::texture<float, tex::d2> image(floats);
#endif

#ifdef MISTAKE_fetch_type  // expect: does not convert to the parameter's
  cs::launch(stream, cs::cover(1), take_floats, counts);
#else
  cs::launch(stream, cs::cover(1), take_floats, image);
#endif

#ifdef MISTAKE_copy_geometry  // expect: the same geometry at both ends
  cs::copy(stream, floats, lines);
#else
  cs::copy(stream, floats, floats);
#endif
}
