// Tests arrays, textures and surfaces.
#include <cuda_fp16.h>

#include <cudasafe/graph.hpp>
#include <cudasafe/texture.hpp>
#include <optional>

#include "support/gpu.hpp"

namespace {

namespace tex = cs::tex;
using cs::index64;

// Each texel's coordinates, from x outward.
template <tex::geometry Geometry, class View, class Use>
__device__ void with_coordinates(View view, index64 i, Use use) {
  const tex::extent size = view.size();
  const index64 x = i % size.width;
  const index64 row = i / size.width;
  if constexpr (Geometry == tex::d1) use(x);
  if constexpr (Geometry == tex::d2 || Geometry == tex::layered_d1) use(x, row);
  if constexpr (Geometry == tex::d3 || Geometry == tex::layered_d2)
    use(x, row % size.height, row / size.height);
  if constexpr (Geometry == tex::cubemap) use(x, row % size.width, row / size.width);
  if constexpr (Geometry == tex::layered_cubemap)
    use(x, row % size.width, row / size.width % 6, row / size.width / 6);
}

template <class T, tex::geometry Geometry>
__global__ void swap_texels(tex::surface_view<T, Geometry> surface, cs::device_span<T> values) {
  for (const index64 i : cs::grid_stride(values.size())) {
    with_coordinates<Geometry>(surface, i, [&](auto... at) {
      const T old = surface.read(at...);
      surface.write(values[i], at...);
      values[i] = old;
    });
  }
}

// The direction to a texel's center, as the CUDA programming guide defines the faces.
__device__ float3 direction(index64 x, index64 y, index64 face, index64 width) {
  const auto centered = [&](index64 i) {
    return (2 * static_cast<float>(i.value()) + 1) / static_cast<float>(width.value()) - 1;
  };
  const float s = centered(x);
  const float t = centered(y);
  const float3 all[] = {{1, -t, -s}, {-1, -t, s}, {s, 1, t}, {s, -1, -t}, {s, -t, 1}, {-s, -t, -1}};
  return all[face.value()];
}

template <class T, tex::geometry Geometry>
__global__ void fetch_texels(tex::texture_view<T, Geometry> texture, cs::device_span<T> values) {
  for (const index64 i : cs::grid_stride(values.size())) {
    if constexpr (Geometry == tex::cubemap || Geometry == tex::layered_cubemap) {
      with_coordinates<Geometry>(texture, i,
                                 [&](index64 x, index64 y, index64 face, auto... layer) {
                                   const float3 to = direction(x, y, face, texture.size().width);
                                   values[i] = texture(to.x, to.y, to.z, layer...);
                                 });
    } else {
      with_coordinates<Geometry>(texture, i, [&](auto... at) { values[i] = texture(at...); });
    }
  }
}

template <class T, tex::geometry Geometry>
void check_geometry(const tex::extent& size) {
  INFO("geometry ", static_cast<int>(Geometry));
  const cs::stream stream;
  tex::array<T, Geometry> array(stream, size);
  CHECK(array.size() == size);
  const index64 count = cs::index_space(array.shape()).size();
  const std::vector<T> first = random_vector<T>(count, 1);
  const std::vector<T> second = random_vector<T>(count, 2);
  cs::copy(stream, first, array);
  auto values = cs::to_device(stream, second);
  cs::launch(stream, cs::cover(count), swap_texels<T, Geometry>, tex::surface<T, Geometry>(array),
             values);
  CHECK(same_bytes(cs::to_host(stream, values), first));
  CHECK(same_bytes(cs::to_host(stream, array), second));

  tex::array<T, Geometry> other(stream, size);
  cs::copy(stream, array, other);
  cs::launch(stream, cs::cover(count), fetch_texels<T, Geometry>, tex::texture<T, Geometry>(other),
             values);
  CHECK(same_bytes(cs::to_host(stream, values), second));
}

template <class View>
__global__ void sample(View texture, cs::device_span<const float3> at,
                       cs::device_span<typename View::result_type> values) {
  for (const index64 i : cs::grid_stride(values.size()))
    values[i] = texture.at_level(at[i].z, at[i].x, at[i].y);
}

// Fetches at (x, y, level).
template <class Texture>
auto samples(cs::stream_ref stream, const Texture& texture, const std::vector<float3>& at) {
  using view = decltype(texture.view());
  cs::device_buffer<typename view::result_type> values(stream, at.size());
  cs::launch(stream, cs::cover(at.size()), sample<view>, texture, cs::to_device(stream, at),
             values);
  return cs::to_host(stream, values);
}

__global__ void fetch_buffer(tex::texture_view<int, tex::buffer> texture,
                             cs::device_span<int> values) {
  for (const index64 i : cs::grid_stride(values.size())) values[i] = texture[i];
}

}  // namespace

TEST_CASE("copies, surfaces and textures agree on every geometry") {
  check_geometry<unsigned char, tex::d1>({.width = 301});
  check_geometry<uchar4, tex::d2>({.width = 37, .height = 21});
  check_geometry<short, tex::d3>({.width = 9, .height = 7, .depth = 5});
  check_geometry<int2, tex::layered_d1>({.width = 33, .layers = 4});
  check_geometry<uint4, tex::layered_d2>({.width = 5, .height = 11, .layers = 3});
  check_geometry<int, tex::cubemap>({.width = 8});
  check_geometry<short2, tex::layered_cubemap>({.width = 4, .layers = 3});
  check_geometry<int, tex::d3>({.width = 1, .height = 1, .depth = 1});
}

TEST_CASE("an array copies to and from a view of any layout") {
  const cs::stream stream;
  const std::vector<int> values = random_vector<int>(5 * 6 * 7);
  const auto flat = cs::to_device(stream, values);
  const auto whole = cs::as_mdspan(flat, {5, 6, 7});
  const auto check = [&](auto view) {
    tex::array<int, tex::d3> array(stream, {view.extent(2), view.extent(1), view.extent(0)});
    cs::copy(stream, view, array);
    CHECK(cs::to_host(stream, array) == cs::to_host(stream, view));
    cs::device_mdarray<int, cs::dims<3>, cs::pitched> padded(stream, view.shape(), -1);
    cs::device_mdarray<int, cs::dims<3>, cs::column_major> turned(stream, view.shape(), -1);
    cs::copy(stream, array, padded);
    cs::copy(stream, array, turned);
    CHECK(cs::to_host(stream, padded) == cs::to_host(stream, view));
    CHECK(cs::to_host(stream, turned) == cs::to_host(stream, view));
  };
  check(whole);
  check(cs::permute<2, 0, 1>(whole));
  check(cs::as_mdspan(flat, {5, 2, 3}, {42, 7, 1}));
  check(cs::as_mdspan(flat, {5, 1, 3}, {42, 0, 1}));
  check(cs::as_mdspan(flat, {2, 3, 4}, {0, 0, 1}));

  tex::array<int, tex::d2> image(stream, {.width = 7, .height = 30});
  tex::array<int, tex::d2> other(stream, {.width = 30, .height = 7});
  CHECK_REFUSED("the same shape", cs::copy(stream, cs::as_mdspan(flat, {7, 30}), image));
  CHECK_REFUSED("the same size", cs::copy(stream, flat.first(7), image));
  CHECK_REFUSED("the same shape", cs::copy(stream, other, image));
  CHECK_REFUSED("must not overlap", cs::copy(stream, image, image));
}

TEST_CASE("a texture filters, addresses and converts as its options say") {
  const cs::stream stream;
  tex::array<float, tex::d2> image(stream, {.width = 2, .height = 2});
  cs::copy(stream, std::vector<float>{1, 3, 9, 27}, image);
  using texture = tex::texture<float, tex::d2>;
  using floats = std::vector<float>;
  CHECK(samples(stream, texture(image, {.filter = tex::linear}),
                {{1, 0.5, 0}, {0.5, 0.75, 0}, {1, 1, 0}, {9, 9, 0}}) == floats{2, 3, 10, 27});
  CHECK(samples(stream, texture(image, {.address = tex::border, .border_color = {5, 0, 0, 0}}),
                {{-1, 0, 0}, {1, 0, 0}}) == floats{5, 3});
  CHECK(
      samples(stream,
              texture(image, {.address = {tex::wrap, tex::mirror}, .normalized_coordinates = true}),
              {{1.25, 0.25, 0}, {0.25, 1.25, 0}}) == floats{1, 9});

  tex::array<uchar2, tex::d2> bytes(stream, {.width = 2, .height = 1});
  cs::copy(stream, std::vector<uchar2>{{0, 255}, {255, 255}}, bytes);
  const float2 mixed =
      samples(stream, tex::texture<uchar2, tex::d2, tex::as_float>(bytes, {.filter = tex::linear}),
              {{1, 0, 0}})[0];
  CHECK(mixed.x == doctest::Approx(0.5).epsilon(1e-3));
  CHECK(mixed.y == 1);

  tex::array<__half, tex::d2> halves(stream, {.width = 1, .height = 1});
  cs::copy(stream, std::vector<__half>{2.5f}, halves);
  CHECK(samples(stream, tex::texture<__half, tex::d2>(halves), {{0, 0, 0}}) == floats{2.5});

  CHECK_REFUSED("need normalized coordinates", texture(image, {.address = tex::wrap}));
  CHECK_REFUSED("from 1 to 16", texture(image, {.anisotropy = 17}));
  CHECK_REFUSED("integers is zero",
                tex::texture<uchar2, tex::d2>(bytes, {.border_color = {1, 0, 0, 0}}));
}

TEST_CASE("a mipmap has its levels") {
  const cs::stream stream;
  tex::mipmapped_array<float, tex::d2> mipmap(stream, {.width = 9, .height = 3});
  REQUIRE(mipmap.levels() == 4);
  CHECK(mipmap.level(2).size() == tex::extent{2, 1});
  for (int i = 0; i < 4; ++i) {
    cs::device_buffer<float> values(stream, cs::index_space(mipmap.level(i).shape()).size(),
                                    8.0f * static_cast<float>(i));
    if (i % 2 == 0) {
      cs::copy(stream, values, mipmap.level(i));
    } else {
      cs::launch(stream, cs::cover(values.size()), swap_texels<float, tex::d2>,
                 tex::surface<float, tex::d2>(mipmap.level(i)), values);
    }
  }
  const tex::texture<float, tex::d2> blended(
      mipmap, {.normalized_coordinates = true, .mipmap_filter = tex::linear});
  CHECK(samples(stream, blended, {{0.5, 0.5, 0}, {0.5, 0.5, 1.25}, {0.5, 0.5, 3}, {0.5, 0.5, 9}}) ==
        std::vector<float>{0, 10, 24, 24});
  CHECK_REFUSED("no such level", mipmap.level(4));
  CHECK_REFUSED("needs normalized", tex::texture<float, tex::d2>(mipmap, {}));
  CHECK_REFUSED("levels 5, limit 4", tex::mipmapped_array<float, tex::d2>(stream, {9, 3}, 5));
  const tex::mipmapped_array<int, tex::layered_d2> layered(stream,
                                                           {.width = 4, .height = 4, .layers = 64});
  CHECK(layered.levels() == 3);
  CHECK(layered.level(2).size() == tex::extent{1, 1, 0, 64});
  CHECK(cs::to_host(stream, layered.level(1)).size() == 256);
}

TEST_CASE("a texture reads a buffer or a pitched view in place") {
  const cs::stream stream;
  const std::vector<int> values = random_vector<int>(37 * 21);
  const auto flat = cs::to_device(stream, values);
  cs::device_buffer<int> out(stream, flat.size(), -1);
  cs::launch(stream, cs::cover(out.size()), fetch_buffer, tex::texture<int, tex::buffer>(flat),
             out);
  CHECK(cs::to_host(stream, out) == values);

  cs::device_mdarray<int, cs::dims<2>, cs::pitched> padded(stream, {21, 37});
  cs::copy(stream, flat, padded);
  cs::fill(stream, out, -1);
  using image = tex::texture<int, tex::d2>;
  cs::launch(stream, cs::cover(out.size()), fetch_texels<int, tex::d2>, image(padded), out);
  CHECK(cs::to_host(stream, out) == values);
  cs::launch(stream, cs::cover(777), fetch_texels<int, tex::d2>,
             image(cs::as_mdspan(flat, {1, 777})), out);
  CHECK(cs::to_host(stream, out) == values);

  CHECK_REFUSED("pitch in bytes 148", image(cs::as_mdspan(flat, {21, 37})));
  CHECK_REFUSED("bytes past alignment 4", image(cs::as_mdspan(flat.subspan(1, 64), {2, 32})));
  CHECK_REFUSED("is empty", image(cs::as_mdspan(flat.first(0), {0, 32})));
  CHECK_REFUSED("bytes past alignment 4", tex::texture<int, tex::buffer>(flat.subspan(1)));
  CHECK_REFUSED("elements 0", tex::texture<int, tex::buffer>(flat.first(0)));
}

TEST_CASE("an array can be as large as the device allows, and no larger" * UNSANITIZED) {
  const cs::stream stream;
  const cudaDeviceProp most = stream.device().properties();
  const auto check = [&]<tex::geometry Geometry>(tex::extent size, index64 tex::extent::* along) {
    tex::array<char, Geometry> largest(stream, size);
    const tex::texture<char, Geometry> texture(largest);
    CHECK(texture.view().size() == size);
    size.*along += 1;
    CHECK_REFUSED("larger than the device allows", tex::array<char, Geometry>(stream, size));
  };
  check.operator()<tex::d1>({most.maxTexture1D}, &tex::extent::width);
  check.operator()<tex::d2>({most.maxTexture2D[0], 1}, &tex::extent::width);
  check.operator()<tex::d2>({1, most.maxTexture2D[1]}, &tex::extent::height);
  check.operator()<tex::d3>({1, 1, most.maxTexture3DAlt[2]}, &tex::extent::depth);
  check.operator()<tex::d3>({most.maxTexture3D[0], 1, 1}, &tex::extent::width);
  check.operator()<tex::layered_d1>({1, 0, 0, most.maxTexture1DLayered[1]}, &tex::extent::layers);
  check.operator()<tex::layered_d2>({most.maxTexture2DLayered[0], 1, 0, 1}, &tex::extent::width);
  check.operator()<tex::layered_cubemap>({1, 0, 0, most.maxTextureCubemapLayered[1] / 6},
                                         &tex::extent::layers);

  tex::array<char, tex::d1> widest(stream, {most.maxSurface1D});
  const tex::surface<char, tex::d1> allowed(widest);
  if (most.maxSurface1D < most.maxTexture1D) {
    tex::array<char, tex::d1> wider(stream, {most.maxSurface1D + 1});
    CHECK_REFUSED("allows for a surface", tex::surface<char, tex::d1>(wider));
  }
  CHECK_REFUSED("0 along the others", tex::array<char, tex::d2>(stream, {4}));
  CHECK_REFUSED("0 along the others", tex::array<char, tex::cubemap>(stream, {4, 4}));
  CHECK_REFUSED("positive", tex::array<char, tex::d1>(stream, {-1}));
  CHECK_THROWS_AS((tex::array<int4, tex::d3>(stream, {8192, 8192, 8192})), cs::out_of_memory);
  CHECK(cudaPeekAtLastError() == cudaSuccess);
}

TEST_CASE("a texture keeps its memory, and work keeps the texture" * UNSANITIZED) {
  const cs::stream stream;
  const cs::stream other;
  const std::vector<int> values = random_vector<int>(1 << 16);
  cs::device_buffer<int> out(stream, values.size(), -1);
  cs::launch(stream, cs::cover(1), fetch_buffer, tex::texture<int, tex::buffer>(out), out.first(0));
  std::optional<tex::texture<int, tex::buffer>> texture(std::in_place,
                                                        cs::to_device(other, values));
  const auto stale = texture->view();
  stall blocked(stream);
  cs::launch(stream, cs::cover(out.size()), fetch_buffer, *texture, out);
  texture.reset();
  const cs::device_buffer<int> successor(other, values.size(), 0);
  other.synchronize();
  blocked.release();
  CHECK(cs::to_host(stream, out) == values);
  CHECK_REFUSED("owner has been destroyed",
                cs::launch(stream, cs::cover(1), fetch_buffer, stale, out));
}

TEST_CASE("a graph keeps the arrays, textures and surfaces that its capture made") {
  const cs::stream stream;
  cs::device_buffer<int> in(stream, 64 * 48);
  cs::device_buffer<int> out(stream, in.size());
  const cs::graph_exec exec = cs::capture(stream, [&](cs::recorder& rec) {
                                tex::array<int, tex::d2> image(rec, {64, 48});
                                cs::copy(rec, in, image);
                                cs::launch(rec, cs::cover(in.size()), fetch_texels<int, tex::d2>,
                                           tex::texture<int, tex::d2>(image), out);
                              }).instantiate();
  for (const unsigned seed : {1U, 2U}) {
    const std::vector<int> values = random_vector<int>(in.size(), seed);
    cs::copy(stream, values, in);
    exec.launch(stream);
    CHECK(cs::to_host(stream, out) == values);
  }
}
