// CuTe tensors made from views: their types, their elements, and offsets above 2^31.
#include <cudasafe/interop/cute.hpp>
#include <cudasafe/layout.hpp>

#include "support/gpu.hpp"

namespace {

using cute::_;
using cute::_1;
using cute::_4;
using cute::_8;
using std::int64_t;

template <int64_t Value>
using wide = cute::C<Value>;

template <class Tensor, class Shape, class Stride>
constexpr bool has_layout =
    std::is_same_v<typename Tensor::layout_type, cute::Layout<Shape, Stride>> &&
    cute::is_gmem<typename Tensor::engine_type>::value;

template <class Extents, class Layout = cs::row_major>
using tensor = cs::cute_tensor<int, Extents, Layout>;
using two_wide = cute::tuple<int64_t, int64_t>;

static_assert(has_layout<cs::cute_span<int>, int64_t, wide<1>>);
static_assert(has_layout<tensor<cs::dims<2>>, two_wide, cute::Stride<int64_t, wide<1>>>);
static_assert(
    has_layout<tensor<cs::dims<2>, cs::column_major>, two_wide, cute::Stride<wide<1>, int64_t>>);
static_assert(has_layout<tensor<cs::dims<2>, cs::strided>, two_wide, two_wide>);
static_assert(std::is_same_v<tensor<cs::dims<2>, cs::pitched>, tensor<cs::dims<2>>>);
static_assert(std::is_same_v<tensor<cs::dims32<2>>, tensor<cs::dims<2>>>);
static_assert(has_layout<tensor<cs::extents<4, cs::dynamic, 8>>, cute::Shape<_4, int64_t, _8>,
                         cute::Stride<int64_t, wide<8>, wide<1>>>);
static_assert(decltype(cute::size(tensor<cs::extents<65536, 65536>>{}))::value == 1LL << 32);

// The type of the offset that CuTe computes for `Coord`.
template <class Layout, class Coord>
using offset_type = decltype(Layout{}(Coord{}));
template <class Tensor, class Tiler>
using tiled_layout = decltype(cute::zipped_divide(typename Tensor::layout_type{}, Tiler{}));

// A tile's offset is 64-bit even along a unit stride, where CuTe's own `_1` gives an int.
using int_pair = cute::Coord<int, int>;
using usual_span = decltype(cute::make_tensor(cute::gmem_ptr<int*>{}, int64_t{}));
static_assert(std::is_same_v<offset_type<tiled_layout<usual_span, _8>, int_pair>, int>);
static_assert(std::is_same_v<offset_type<tiled_layout<cs::cute_span<int>, _8>, int_pair>, int64_t>);
static_assert(std::is_same_v<
              offset_type<tensor<cs::extents<cs::dynamic, 8>>::layout_type, int_pair>, int64_t>);

// An index64 is a coordinate too, and stays 64-bit beside CuTe's int constants.
static_assert(cs::index64{1 << 30} * _8{} == 1LL << 33 && _8{} - cs::index64{3} == 5);
static_assert(cs::index64{1LL << 32} > _8{} && cs::index64{1LL << 32} != cute::_0{});
static_assert(cute::Layout<cute::Shape<_4, _8>, cute::Stride<_8, _1>>{}(cs::index64{6}) == 17);

// CuTe still copies four adjacent elements as one 16-byte vector.
using four_of_span = decltype(cute::local_tile(cs::cute_span<int>{}, _4{}, 0));
static_assert(decltype(cute::max_common_vector(four_of_span{}, four_of_span{}))::value == 4);

// Writes a tensor of rank 2 to `out`, row by row.
template <class Matrix>
__device__ void write_rows(const Matrix& in, cs::cute_span<int> out) {
  int next = 0;
  for (int row = 0; row < cute::size<0>(in); ++row) {
    for (int column = 0; column < cute::size<1>(in); ++column) out(next++) = in(row, column);
  }
}

template <class Matrix>
__global__ void flatten_tensor(Matrix in, cs::cute_span<int> out) {
  write_rows(in, out);
}

template <class View>
__global__ void flatten_view(View in, cs::device_span<int> out) {
  write_rows(cs::to_cute(in), cs::to_cute(out));
}

__global__ void copy_scalar(cs::device_mdspan<const int, cs::dims<0>> in,
                            cs::device_span32<int> out) {
  cs::to_cute(out)(0) = cs::to_cute(in)(0);
}

__global__ void copy_vectors(cs::cute_span<const int> in, cs::cute_span<int> out) {
  for (const cs::index64 i : cs::grid_stride(cute::size(in) / 4))
    cute::copy_aligned(cute::local_tile(in, _4{}, i), cute::local_tile(out, _4{}, i));
}

constexpr int huge_rows = 600'000;
constexpr int huge_columns = 4096;
constexpr int ways = 6;

// Reads one element in each of `ways` ways, with only int coordinates.
__global__ void read_huge(
    cs::device_mdspan<const std::uint8_t, cs::dims<2>> view,
    cs::cute_tensor<const std::uint8_t, cs::extents<cs::dynamic, huge_columns>> fixed, int row,
    int column, cs::cute_span<int> out) {
  using tile = cute::Shape<_8, _8>;
  const cute::Tensor matrix = cs::to_cute(view);
  out(0) = matrix(row, column);
  out(1) = fixed(row, column);
  out(2) = fixed(row, _)(column);
  out(3) =
      cute::local_tile(fixed, tile{}, cute::make_coord(row / 8, column / 8))(row % 8, column % 8);
  out(4) = cute::local_partition(fixed, cute::Layout<tile>{}, row % 8 + column % 8 * 8)(row / 8,
                                                                                        column / 8);
  out(5) = cute::local_tile(cs::to_cute(view.flat()), cute::Int<huge_columns>{}, row)(column);
}

// Tensor types that kernels written without cudasafe take.
template <class T, class Shape, class Stride>
using their_tensor =
    cute::Tensor<cute::ViewEngine<cute::gmem_ptr<T*>>, cute::Layout<Shape, Stride>>;

template <class Tensor>
__global__ void ignore(Tensor /*tensor*/) {}

// The elements of `values` at the given strides, row by row.
std::vector<int> rows_of(const std::vector<int>& values, cs::coords<2> shape, cs::coords<2> steps) {
  std::vector<int> rows;
  for (int row = 0; row < shape[0]; ++row) {
    for (int column = 0; column < shape[1]; ++column)
      rows.push_back(values.at(row * steps[0] + column * steps[1]));
  }
  return rows;
}

template <class In, class Out, class View>
std::vector<int> flattened(cs::stream_ref stream, void (*kernel)(In, Out), const View& view) {
  cs::device_buffer<int> out(stream, view.size(), -1);
  cs::launch(stream, one_thread, kernel, view, out);
  return cs::to_host(stream, out);
}

// Converts the view both in a launch and in a kernel.
template <cs::mdspan_view View>
void check_elements(cs::stream_ref stream, const View& view, const std::vector<int>& expected) {
  using matrix =
      cs::cute_tensor<const int, typename View::extents_type, typename View::layout_type>;
  CHECK(flattened(stream, flatten_tensor<matrix>, view) == expected);
  CHECK(flattened(stream, flatten_view<View>, view) == expected);
}

}  // namespace

TEST_CASE("a CuTe tensor has the elements of its view, in every layout") {
  const cs::stream stream;
  const std::vector<int> v = random_vector<int>(35);
  const auto values = cs::to_device(stream, v);
  const auto matrix = cs::as_mdspan(values, {5, 7});
  check_elements(stream, matrix, v);
  check_elements(stream, cs::narrow_view(matrix), v);
  check_elements(stream, cs::as_mdspan<cs::column_major>(values, {5, 7}),
                 rows_of(v, {5, 7}, {1, 5}));
  check_elements(stream, cs::as_mdspan(values, {3, 4}, {11, 2}), rows_of(v, {3, 4}, {11, 2}));
  check_elements(stream, cs::as_mdspan(values, {3, 4}, {0, 1}), rows_of(v, {3, 4}, {0, 1}));

  cs::device_mdarray<int, cs::extents<cs::dynamic, 7>, cs::pitched> padded(stream, {5, 7}, -1);
  cs::copy(stream, matrix, padded);
  check_elements(stream, padded.view(), v);

  const cs::device_mdarray<int, cs::dims<0>> scalar(stream, cs::coords<0>{}, v[0]);
  CHECK(flattened(stream, copy_scalar, scalar.view()) == std::vector{v[0]});
}

TEST_CASE("CuTe copies vectors between spans, with an index64 as the tile's coordinate") {
  const cs::stream stream;
  const std::vector<int> v = random_vector<int>(4000);
  const auto in = cs::to_device(stream, v);
  cs::device_buffer<int> out(stream, in.size(), -1);
  cs::launch(stream, cs::cover(300), copy_vectors, in, out);
  CHECK(cs::to_host(stream, out) == v);

  const cs::device_span<int> stale = out;
  out = {};
  CHECK_REFUSED("owner has been destroyed",
                cs::launch(stream, one_thread, copy_vectors, in, stale));
}

TEST_CASE("a launch checks a CuTe tensor's static extents and strides") {
  const cs::stream stream;
  const std::vector<int> v = random_vector<int>(32);
  const auto values = cs::to_device(stream, v);
  const auto kernel =
      flatten_tensor<their_tensor<const int, cute::Shape<int, _8>, cute::Stride<int, _1>>>;
  CHECK(flattened(stream, kernel, cs::as_mdspan(values, {4, 8})) == v);
  CHECK(flattened(stream, kernel, cs::as_mdspan(values, {2, 8}, {20, 1})) ==
        rows_of(v, {2, 8}, {20, 1}));
  cs::device_buffer<int> out(stream, 32);
  CHECK_REFUSED("an extent differs from the static one",
                cs::launch(stream, one_thread, kernel, cs::as_mdspan(values, {8, 4}), out));
  CHECK_REFUSED(
      "a stride differs from the CuTe tensor's static one",
      cs::launch(stream, one_thread, kernel, cs::as_mdspan<cs::column_major>(values, {4, 8}), out));
}

TEST_CASE("CuTe's offsets above 2^31 are right, or the launch is refused" * UNSANITIZED) {
  constexpr int64_t size = int64_t{huge_rows} * huge_columns;
  if (cs::device::current().free_memory() < size + (1 << 28)) {
    not_run("it needs 2.8 GB of GPU memory");
    return;
  }
  const cs::stream stream;
  cs::device_buffer<std::uint8_t> bytes(stream, size, std::uint8_t{0});
  const auto matrix = cs::as_mdspan(bytes, {huge_rows, huge_columns});

  // Row 524,288 starts at offset 2^31.
  for (const int row : {3, 524'287, 524'288, huge_rows - 1}) {
    std::vector<std::uint8_t> line =
        random_vector<std::uint8_t>(huge_columns, static_cast<unsigned>(row));
    for (std::uint8_t& byte : line) byte |= 1;  // so that it differs from the other rows
    const auto uploaded = cs::to_device(stream, line);
    cs::copy(stream, uploaded, bytes.subspan(int64_t{row} * huge_columns, huge_columns));
    for (const int column : {0, 1237, huge_columns - 1}) {
      cs::device_buffer<int> out(stream, ways, -1);
      cs::launch(stream, one_thread, read_huge, matrix, matrix, row, column, out);
      CHECK(cs::to_host(stream, out) ==
            std::vector<int>(ways, line.at(static_cast<std::size_t>(column))));
    }
  }

  const auto int_strides = ignore<their_tensor<std::uint8_t, two_wide, cute::Stride<int, _1>>>;
  const auto int_extents = ignore<their_tensor<std::uint8_t, int_pair, two_wide>>;
  const auto unit_stride = ignore<their_tensor<std::uint8_t, int64_t, _1>>;
  CHECK_REFUSED("would wrap", cs::launch(stream, one_thread, int_strides, matrix));
  CHECK_REFUSED("would wrap", cs::launch(stream, one_thread, int_extents, matrix));
  CHECK_REFUSED("would wrap", cs::launch(stream, one_thread, unit_stride, bytes));

  // The largest offset here is the largest int. CUTLASS's own strides serve the whole matrix.
  const cs::device_span<std::uint8_t> two_gib = bytes.subspan(0, int64_t{1} << 31);
  cs::launch(stream, one_thread, int_strides, cs::as_mdspan(two_gib, {524'288, huge_columns}));
  cs::launch(stream, one_thread, unit_stride, two_gib);
  cs::launch(stream, one_thread,
             ignore<their_tensor<std::uint8_t, two_wide, cute::Stride<int64_t, _1>>>, matrix);
  stream.synchronize();
}
