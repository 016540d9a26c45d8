// Multi-dimensional arrays, and copies and fills between layouts.
#include <array>
#include <cudasafe/graph.hpp>
#include <cudasafe/layout.hpp>

#include "support/gpu.hpp"

namespace {

using cs::index64;

// A random order of axes, with random gaps between elements and rows.
struct random_layout {
  random_layout(std::mt19937& random, const index64 (&shape)[4]) {
    std::array order = {0, 1, 2, 3};
    if (random() % 3 != 0) std::ranges::shuffle(order, random);
    start = random() % 2 * (random() % 5);
    size = random() % 6 == 0 ? 2 : 1;
    for (int i = 3; i >= 0; --i) {
      strides[order[i]] = size;
      size *= cs::max(shape[order[i]], 1) + (random() % 3 == 0 ? random() % 5 : 0);
    }
  }

  template <class T>
  auto on_device(cs::device_buffer<T>& buffer, const index64 (&shape)[4]) const {
    return cs::as_mdspan(buffer.subspan(start, size), shape, strides);
  }

  template <class T>
  auto on_host(std::vector<T>& values, const index64 (&shape)[4]) const {
    const cuda::std::array<std::int64_t, 4> steps{strides[0], strides[1], strides[2], strides[3]};
    const cs::dims<4> sizes(shape[0].value(), shape[1].value(), shape[2].value(), shape[3].value());
    return cuda::std::mdspan(values.data() + start,
                             cuda::std::layout_stride::mapping(sizes, steps));
  }

  [[nodiscard]] index64 offset(index64 number, const index64 (&shape)[4]) const {
    index64 result = start;
    for (int axis = 3; axis >= 0; number /= shape[axis--])
      result += number % shape[axis] * strides[axis];
    return result;
  }

  cs::coords<4> strides;
  index64 start;
  index64 size;
};

}  // namespace

TEST_CASE_TEMPLATE("copies and fills between random layouts touch exactly their elements", T, char,
                   float, std::array<short, 3>) {
  const cs::stream stream;
  for (unsigned seed = 0; seed < 200; ++seed) {
    std::mt19937 random(seed);
    constexpr index64 choices[] = {1, 2, 3, 4, 16, 33, 70, 160, 600, 0};
    index64 shape[4] = {1, 1, 1, 1};
    for (index64& extent : shape) extent = choices[random() % (seed % 20 == 0 ? 10 : 9)];
    while (shape[0] * shape[1] * shape[2] * shape[3] > 60'000)
      shape[random() % 4] = 1 + random() % 3;
    const random_layout from(random, shape);
    const random_layout to(random, shape);
    std::vector<T> source = random_vector<T>(from.start + from.size, seed);
    std::vector<T> target = random_vector<T>(to.start + to.size, seed + 1);
    auto device_source = cs::to_device(stream, source);
    auto device_target = cs::to_device(stream, target);

    const unsigned way = seed % 5;
    std::vector<T> expected = target;
    for (index64 i = 0; i < shape[0] * shape[1] * shape[2] * shape[3]; ++i)
      expected[to.offset(i, shape)] = source[way == 0 ? index64{0} : from.offset(i, shape)];
    if (way == 0) {
      cs::fill(stream, to.on_device(device_target, shape), source[0]);
    } else if (way == 1) {
      cs::copy(stream, from.on_host(source, shape), to.on_device(device_target, shape));
    } else if (way == 2) {
      cs::copy(stream, from.on_device(device_source, shape), to.on_host(target, shape));
    } else {
      cs::copy(stream, from.on_device(device_source, shape), to.on_device(device_target, shape));
    }
    CAPTURE(seed);
    REQUIRE(same_bytes(way == 2 ? target : cs::to_host(stream, device_target), expected));
  }
}

TEST_CASE("arrays of each layout give their elements in row-major order") {
  const cs::stream stream;
  const std::vector<float> values = {1, 2, 3, 4, 5, 6};
  cs::device_mdarray<float, cs::extents<2, 3>> rows(stream);
  cs::device_mdarray<float, cs::extents<2, cs::dynamic_extent>, cs::layout_left> columns(
      stream, {2, 3}, -1);
  cs::device_mdarray<float, cs::dims<2>, cs::pitched> padded(stream, {2, 3}, -1);
  cs::copy(stream, values, rows);
  cs::copy(stream, rows, columns);
  cs::copy(stream, columns, padded);
  CHECK(cs::to_host(stream, padded) == values);
  CHECK(cs::to_host(stream, columns.view().flat()) == std::vector<float>{1, 4, 2, 5, 3, 6});
  CHECK(padded.stride(0) == 32);
  CHECK(padded.strides() == cs::coords{32, 1});
  CHECK(!padded.empty());

  cs::copy(stream, cs::broadcast(cs::slice(rows.view(), 1, cs::full_extent), {2, 3}), padded);
  CHECK(cs::to_host(stream, padded) == std::vector<float>{4, 5, 6, 4, 5, 6});
  CHECK(cs::to_host(stream, cs::slice(rows.view(), 0, 1)) == std::vector<float>{2});
}

TEST_CASE("the copy engine is used where the layouts allow it") {
  const cs::stream stream;
  cs::device_mdarray<float, cs::dims<3>> dense(stream, {4, 5, 1000});
  cs::device_mdarray<float, cs::dims<3>> other(stream, {4, 5, 1000});
  cs::device_mdarray<float, cs::dims<3>, cs::pitched> padded(stream, {4, 5, 1000});
  const auto node_type = [&](auto from, auto to) {
    const cs::graph graph =
        cs::capture(stream, [&](cs::recorder& rec) { cs::copy(rec, from, to); });
    cudaGraphNode_t node = nullptr;
    std::size_t count = 1;
    cudaGraphNodeType type{};
    cs::check(cudaGraphGetNodes(graph.native(), &node, &count));
    cs::check(cudaGraphNodeGetType(node, &type));
    return type;
  };
  CHECK(node_type(cs::permute<2, 0, 1>(dense.view()), cs::permute<2, 0, 1>(other.view())) ==
        cudaGraphNodeTypeMemcpy);
  CHECK(node_type(dense.view(), padded.view()) == cudaGraphNodeTypeMemcpy);
  CHECK(node_type(cs::permute<1, 0, 2>(dense.view()), cs::reshape(other.view(), {5, 4, 1000})) ==
        cudaGraphNodeTypeKernel);
}

TEST_CASE("bad arrays and copies are refused") {
  const cs::stream stream;
  cs::device_mdarray<float, cs::dims<2>> square(stream, {3, 3});
  cs::device_mdarray<float, cs::dims<2>> wide(stream, {3, 4});
  const index64 huge = index64{1} << 31;
  CHECK_REFUSED("extent -1", cs::device_mdarray<float, cs::dims<2>>(stream, {3, -1}));
  CHECK_REFUSED("overflows", cs::device_mdarray<float, cs::dims<2>>(stream, {huge, huge}));
  CHECK_REFUSED("static 2", cs::device_mdarray<float, cs::extents<2>>(stream, {3}));
  CHECK_REFUSED("offset 2494316543, bits 32",
                cs::device_mdarray<float, cs::dims32<5>>(stream, {4, 31, 12, 52384, 32}));
  CHECK_REFUSED("axis 1, from 3, to 4", cs::copy(stream, square, wide));
  CHECK_REFUSED("range 8, array 9", cs::copy(stream, std::vector<float>(8), square));
  CHECK_REFUSED("overlap", cs::copy(stream, cs::permute<1, 0>(square.view()), square));
  CHECK_REFUSED("repeats",
                cs::copy(stream, square, cs::as_mdspan(wide.view().flat(), {3, 3}, {0, 1})));

  const auto stale = cs::permute<1, 0>(wide.view());
  wide = {stream, {1, 1}};
  CHECK_REFUSED("owner has been destroyed", cs::fill(stream, stale, 0));
}
