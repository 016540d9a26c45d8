// Pointer arrays, jagged arrays and uploaded structs.
#include <list>
#include <numeric>
#include <ranges>

#include "support/gpu.hpp"

namespace {

__global__ void sum_rows(cs::device_rows<const int> rows, cs::device_span<int> sums) {
  for (const cs::index64 row : cs::grid_stride(rows.size())) {
    sums[row] = 0;
    for (int column = 0; column < rows[row].size(); ++column) sums[row] += rows(row, column);
  }
}

__global__ void first_of_each(int** rows, int* firsts) {
  firsts[threadIdx.x] = rows[threadIdx.x][0];
}

struct leaf {
  int scale;
  cs::device_span<const int> values[2];
};

struct branch {
  cs::device_span<const leaf> leaves;
  cs::device_ptr<const branch> next;
};

__global__ void sum_tree(cs::device_ptr<const branch> at, cs::device_ptr<int> sum) {
  for (; at; at = at->next) {
    for (const leaf& each : at->leaves)
      *sum += each.scale * (each.values[0][0] + each.values[1][0]);
  }
}

template <class Rows>
std::vector<int> row_sums(cs::stream_ref stream, const Rows& rows) {
  cs::device_buffer<int> sums(stream, rows.size(), -1);
  cs::launch(stream, cs::cover(rows.size()), sum_rows, rows, sums);
  return cs::to_host(stream, sums);
}

}  // namespace

TEST_CASE("a jagged array goes up in one allocation and comes back, empty rows included") {
  const cs::stream stream;
  std::mt19937 random(1);
  std::vector<std::vector<int>> rows(500);
  std::vector<int> expected;
  for (std::vector<int>& row : rows) {
    row.resize(random() % 3 == 0 ? 0 : random() % 40);
    for (int& value : row) value = static_cast<int>(random() % 1000);
    expected.push_back(std::accumulate(row.begin(), row.end(), 0));
  }
  auto jagged = cs::to_device(stream, rows);
  CHECK(row_sums(stream, jagged) == expected);
  cs::fill(stream, jagged.row(7), 3);
  std::ranges::fill(rows[7], 3);
  CHECK(cs::to_host(stream, jagged) == rows);
  CHECK_REFUSED("index 500, size 500", jagged.row(500));
}

TEST_CASE("a jagged array takes any range of ranges") {
  const cs::stream stream;
  const std::list<std::list<int>> linked = {{1, 2}, {}, {3}};
  const auto triangle =
      std::views::iota(0, 4) | std::views::transform([](int n) { return std::views::iota(0, n); });
  CHECK(row_sums(stream, cs::device_jagged(stream, linked)) == std::vector{3, 0, 3});
  CHECK(row_sums(stream, cs::device_jagged(stream, triangle)) == std::vector{0, 0, 1, 3});
  CHECK(row_sums(stream, cs::device_jagged<int>(stream, {{}, {}})) == std::vector{0, 0});
  CHECK(cs::to_host(stream, cs::to_device(stream, std::vector<std::vector<int>>{})).empty());
}

TEST_CASE("a pointer array takes buffers and slices, and is a table of bare pointers") {
  const cs::stream stream;
  std::vector<cs::device_buffer<int>> buffers;
  buffers.push_back(cs::to_device(stream, {1, 2, 3}));
  buffers.push_back(cs::to_device(stream, {10, 20}));
  cs::device_ptr_array<int> whole(stream, buffers);
  const cs::device_ptr_array<const int> parts(stream, {buffers[0].subspan(1, 2), {}, buffers[1]});
  buffers.clear();
  const cs::device_buffer<int> intruder(stream, 100, -5);

  CHECK(row_sums(stream, parts) == std::vector{5, 0, 30});
  cs::device_buffer<int> firsts(stream, 2, -1);
  cs::launch(stream, {cs::blocks{1}, cs::threads{2}}, first_of_each, whole, firsts);
  CHECK(cs::to_host(stream, firsts) == std::vector{1, 10});
}

TEST_CASE("structs of views keep their targets, to any depth") {
  const cs::stream stream;
  const cs::index64 before = bytes_in_use();
  {
    cs::device_object<branch> tree(stream, {});
    for (int depth = 1; depth <= 100; ++depth) {
      const auto values = cs::to_device(stream, {depth, 1});
      const leaf one{2, {values.subspan(0, 1), values.subspan(1, 1)}};
      const auto original = cs::to_device(stream, {one, one});
      const auto leaves = original.clone(stream);
      tree = cs::to_device(stream, branch{leaves, tree});
    }
    cs::device_object<int> sum(stream, 0);
    cs::launch(stream, one_thread, sum_tree, tree, sum);
    CHECK(cs::to_host(stream, sum) == 4 * (5050 + 100));
    CHECK(cs::to_host(stream, tree).leaves.size() == 2);
    CHECK_REFUSED("owner has been destroyed", cs::to_device(stream, cs::to_host(stream, tree)));
  }
  stream.synchronize();
  CHECK(bytes_in_use() == before);
}
