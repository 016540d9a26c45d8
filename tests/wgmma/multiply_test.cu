// Every form of the instruction. Inputs are small integers, so results are exact.
#include <cudasafe/wgmma.hpp>

#include "tma/reference.hpp"

namespace {

namespace wgmma = cs::wgmma;
using bf16 = __nv_bfloat16;
using e4m3 = __nv_fp8_e4m3;
using e5m2 = __nv_fp8_e5m2;
using numbers = cs::device_mdspan<const float, cs::dims<2>, cs::strided>;
using results = cs::device_mdspan<float, cs::dims<2>>;

struct matrix {
  matrix(cs::stream_ref stream, int rows, int columns, unsigned seed)
      : device(stream, {rows, columns}), host(device.size()) {
    std::mt19937 random(seed);
    for (float& value : host) value = static_cast<float>(random() % 5) - 2;
    cs::copy(stream, host, device);
  }

  cs::device_mdarray<float, cs::dims<2>> device;
  std::vector<float> host;
};

// Launches `kernel(a, b, c)`, which should give the top left (m, n) of `times` a * b.
template <class Kernel, class... Extra>
void check_product(Kernel kernel, int m, int n, int k, float times, Extra... extra) {
  const cs::stream stream;
  const matrix a(stream, m, k, 1);
  const matrix b(stream, k, n, 2);
  cs::device_mdarray<float, cs::dims<2>> c(stream, {m, n}, NAN);
  cs::launch(stream, one_block, kernel, a.device, b.device, c, extra...);
  std::vector<float> expected(c.size());
  for (index64 i = 0; i < c.size() * k; ++i)
    expected[i / k] += times * a.host[i / k / n * k + i % k] * b.host[i % k * n + i / k % n];
  CAPTURE(n);
  CHECK(cs::to_host(stream, c) == expected);
}

template <class View>
__device__ __noinline__ void put(View tile, numbers values) {
  for (const index64 i : cs::block_stride(values.size()))
    element_of(tile, i) =
        static_cast<View::value_type>(values(i / View::extent(1), i % View::extent(1)));
  __syncthreads();
}

template <class Accumulator>
__device__ void get(Accumulator& sum, results c) {
  float* const first = &c(0, 0);
  sum.for_each([&](int row, int column, float value) {
    first[(row * c.extent(1) + column).value()] = value;
  });
}

enum class form : std::uint8_t { k_major, transposed, registers };

template <class A, class B, int M, int N, int K, form AForm, form BForm>
struct operands {
  std::conditional_t<AForm == form::transposed, tma::swizzled_tile<A, K, M>,
                     tma::swizzled_tile<A, M, K>>
      a;
  std::conditional_t<BForm == form::transposed, tma::swizzled_tile<B, K, N>,
                     tma::swizzled_tile<B, N, K>>
      b;
};

template <class A, class B, int M, int N, int K, form AForm, form BForm>
__global__ void multiply(numbers a, numbers b, results c,
                         cs::shared_ref<operands<A, B, M, N, K, AForm, BForm>> tiles) {
  put(tiles->a.view(), AForm == form::transposed ? cs::permute<1, 0>(a) : a);
  put(tiles->b.view(), BForm == form::transposed ? b : cs::permute<1, 0>(b));
  wgmma::warpgroup group;
  wgmma::accumulator<M, N> sum(group);
  const auto times_b = [&](const auto& left) {
    if constexpr (BForm == form::transposed) {
      sum.multiply(left, tiles->b);
    } else {
      sum.multiply(left, wgmma::transposed(tiles->b));
    }
  };
  if constexpr (AForm == form::registers) {
    times_b(wgmma::register_operand<A, M, K>(tiles->a));
  } else if constexpr (AForm == form::transposed) {
    times_b(wgmma::transposed(tiles->a));
  } else {
    times_b(tiles->a);
  }
  get(sum, c);
}

template <class A, int M, int N, int K, form AForm = form::k_major, form BForm = form::k_major,
          class B = A>
void check_form() {
  CAPTURE(K);
  check_product(multiply<A, B, M, N, K, AForm, BForm>, M, N, K, 1,
                cs::shared<operands<A, B, M, N, K, AForm, BForm>>());
}

// Quarters of A by rows and along K, and of B along K and by half-panels, with two in flight.
__global__ void by_slices(numbers a, numbers b, results c) {
  __shared__ tma::swizzled_tile<bf16, 128, 128> a_tile;
  __shared__ tma::swizzled_tile<bf16, 128, 64> b_tile;
  put(a_tile.view(), a);
  put(b_tile.view(), b);
  wgmma::warpgroup group;
  for (int i = 0; i < 2; ++i) {
    wgmma::accumulator<64, 32> left(group);
    wgmma::accumulator<64, 32> right(group);
    for (int k = 0; k < 4; ++k)
      left.start(a_tile.view().sub<64, 32>(i, k), b_tile.view().sub<32, 32>(k, 0));
    right.start(a_tile.view().sub<64, 128>(i), b_tile.view().sub<128, 32>(0, 1));
    group.wait<1>();
    left.for_each([&](int row, int column, float value) { c(64 * i + row, column) = value; });
    group.wait();
    right.for_each([&](int row, int column, float value) { c(64 * i + row, 32 + column) = value; });
  }
}

// A goes through an accumulator, then a register operand. Then it goes through a tile, in two
// parts.
template <class T>
__global__ void through_conversions(numbers a, numbers b, results c) {
  __shared__ tma::swizzled_tile<T, 64, 64> a_tile;
  __shared__ tma::swizzled_tile<T, 24, 64> b_tile;
  put(b_tile.view(), cs::permute<1, 0>(b));
  wgmma::warpgroup group;
  wgmma::accumulator<64, 64> held(group);
  wgmma::accumulator<64, 24> sum(group);
  held.for_each([&](int row, int column, float& value) { value = a(row, column); });
  sum.multiply(held.to_operand<T>(), wgmma::transposed(b_tile));
  for (int part = 0; part < 2; ++part)
    held.store(a_tile.view().template sub<64, 32>(0, part), part);
  __syncthreads();
  sum.multiply(a_tile, wgmma::transposed(b_tile));
  get(sum, c);
}

// Each row, less its own sum, through a store whose width is an odd number of octets.
__global__ void centre_rows(numbers in, results out) {
  __shared__ tma::swizzled_tile<__half, 128, 24> tile;
  wgmma::warpgroup group;
  wgmma::accumulator<128, 24> values(group);
  values.for_each([&](int row, int column, float& value) { value = in(row, column); });
  auto sums = values.reduce_rows([](float a, float b) { return a + b; });
  sums.for_each([](int row, float& sum) { sum += static_cast<float>(row); });
  values.for_each([](int /*row*/, int /*column*/, float& value, float sum) { value -= sum; }, sums);
  values.store(tile);
  __syncthreads();
  for (const index64 i : cs::block_stride(out.size())) out.flat()[i] = element_of(tile.view(), i);
}

}  // namespace

TEST_CASE("every legal N") {
  []<int... I>(std::integer_sequence<int, I...>) {
    (check_form<bf16, 64, 8 * (I + 1), 16>(), ...);
  }(std::make_integer_sequence<int, 32>{});
}

TEST_CASE("every type and swizzle, with K wider than one panel") {
  check_form<__half, 128, 96, 192>();
  check_form<bf16, 64, 192, 96>();
  check_form<float, 64, 24, 64>();
  check_form<e4m3, 64, 24, 256>();
  check_form<e4m3, 64, 8, 96, form::k_major, form::k_major, e5m2>();
}

TEST_CASE("transposed operands, in every swizzle") {
  check_form<bf16, 128, 192, 48, form::transposed, form::transposed>();
  check_form<__half, 64, 96, 32, form::k_major, form::transposed>();
  check_form<bf16, 64, 48, 32, form::registers, form::transposed>();
}

TEST_CASE("A from registers") {
  check_form<__half, 128, 24, 32, form::registers>();
  check_form<float, 64, 24, 16, form::registers>();
  check_form<e5m2, 64, 24, 64, form::registers>();
}

TEST_CASE("slices keep their parent's panels") { check_product(by_slices, 128, 64, 128, 1); }

TEST_CASE_TEMPLATE("accumulators become operands and tiles", T, bf16, __half, float, e4m3, e5m2) {
  check_product(through_conversions<T>, 64, 24, 64, 2);
}

TEST_CASE("rows reduce, and their values come back to their elements") {
  const cs::stream stream;
  const matrix in(stream, 128, 24, 3);
  cs::device_mdarray<float, cs::dims<2>> out(stream, {128, 24}, NAN);
  cs::launch(stream, one_block, centre_rows, in.device, out);
  std::vector<float> expected = in.host;
  for (int row = 0; row < 128; ++row) {
    const auto first = in.host.begin() + index64{row} * 24;
    for (int column = 0; column < 24; ++column)
      expected[row * 24 + column] -= std::accumulate(first, first + 24, static_cast<float>(row));
  }
  CHECK(cs::to_host(stream, out) == expected);
}

namespace {

__global__ void count_tiles(const __grid_constant__ wgmma::tile_order order,
                            cs::device_mdspan<int, cs::dims<2>> visits) {
  for (const auto [i, j] : order) {
    if (i < visits.extent(0) && j < visits.extent(1)) atomicAdd(&visits(i, j), 1);
  }
}

}  // namespace

TEST_CASE("a tile order deals each tile once") {
  const cs::stream stream;
  for (const cs::coords<2> tiles : {cs::coords{1, 1}, cs::coords{37, 5}, cs::coords{301, 77}}) {
    for (const cs::coords<2> cluster : {cs::coords{1, 1}, cs::coords{2, 1}, cs::coords{2, 4}}) {
      cs::device_mdarray<int, cs::dims<2>> visits(stream, tiles, 0);
      const wgmma::tile_order order(tiles, cluster);
      cs::launch(stream, order.grid(cs::threads{1}), count_tiles, order, visits);
      CHECK(all_equal(cs::to_host(stream, visits), 1));
    }
  }
}
