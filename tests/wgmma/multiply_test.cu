// Tests every form of the wgmma instruction.
#include "wgmma/products.hpp"

namespace {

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

// Multiplies sub-tiles: A is split by rows and along K, and B along K and into half-panels. Two
// accumulators have multiplies in flight at once.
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

// Puts A in an accumulator, and multiplies it twice: first as a register operand, and then from a
// tile that it is stored to in two parts.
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

// Evaluates the same expression of the elements after each of three multiplies, which ptxas must
// not merge. The result is 1 + 2 + 3 times the product.
__global__ void running_sums(numbers a, numbers b, results c, float zero) {
  __shared__ tma::swizzled_tile<bf16, 64, 16> a_tile;
  __shared__ tma::swizzled_tile<bf16, 8, 16> b_tile;
  put(a_tile.view(), a);
  put(b_tile.view(), cs::permute<1, 0>(b));
  wgmma::warpgroup group;
  wgmma::accumulator<64, 8> sum(group);
  float seen[3][4];
#pragma unroll
  for (auto& own : seen) {
    sum.multiply(a_tile, wgmma::transposed(b_tile));
    int i = 0;
    sum.for_each([&](int /*row*/, int /*column*/, float value) { own[i++] = value + zero; });
  }
  int i = 0;
  sum.for_each([&](int row, int column, float /*value*/) {
    c(row, column) = seen[0][i] + seen[1][i] + seen[2][i];
    ++i;
  });
}

// Subtracts from each element its row's sum and row number. The store's width is an odd multiple of
// 8 columns, so it needs both forms of stmatrix.
__global__ void center_rows(numbers in, results out) {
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

// Adds the same product `times` times, with `multiply` or with `start`.
template <bool Waits>
__global__ void long_sum(numbers a, numbers b, results c, int times) {
  __shared__ tma::swizzled_tile<e4m3, 64, 32> a_tile;
  __shared__ tma::swizzled_tile<e4m3, 40, 32> b_tile;
  put(a_tile.view(), a);
  put(b_tile.view(), cs::permute<1, 0>(b));
  wgmma::warpgroup group;
  wgmma::accumulator<64, 40> sum(group);
  for (int i = 0; i < times; ++i) {
    if constexpr (Waits) {
      sum.multiply(a_tile, wgmma::transposed(b_tile));
    } else {
      sum.start(a_tile, wgmma::transposed(b_tile));
      group.wait();
    }
  }
  get(sum, c);
}

// Keeps one register operand through a loop that also makes another of the same size.
__global__ void keep_operand(numbers a, numbers b, results c, int rounds) {
  __shared__ tma::swizzled_tile<bf16, 64, 32> left;
  __shared__ tma::swizzled_tile<bf16, 32, 32> right;
  __shared__ tma::swizzled_tile<bf16, 32, 32> identity;
  for (const index64 i : cs::block_stride(32 * 32))
    identity(i / 32, i % 32) = i / 32 == i % 32 ? 1.0f : 0.0f;
  put(left.view(), a);
  put(right.view(), b);
  wgmma::warpgroup group;
  const wgmma::register_operand<bf16, 64, 32> kept(left);
  wgmma::accumulator<64, 32> sum(group);
#pragma unroll 1
  for (int round = 0; round < rounds; ++round) {
    wgmma::accumulator<64, 32> product(group);
    product.multiply(kept, right);
    if (round == rounds - 1) {
      product.for_each([](int, int, float& value) { value *= 2; });
      __syncthreads();
    }
    sum.multiply(product.to_operand<bf16>(), identity);
  }
  get(sum, c);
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
  check_form<e4m3, 128, 72, 160>();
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

TEST_CASE("elements that are read between multiplies have the value of that moment") {
  check_product(running_sums, 64, 8, 16, 6, 0.0f);
}

TEST_CASE_TEMPLATE("accumulators become operands and tiles", T, bf16, __half, float, e4m3, e5m2) {
  check_product(through_conversions<T>, 64, 24, 64, 2);
}

TEST_CASE("rows reduce, and their values come back to their elements") {
  const cs::stream stream;
  const matrix in(stream, 128, 24, 3);
  cs::device_mdarray<float, cs::dims<2>> out(stream, {128, 24}, NAN);
  cs::launch(stream, one_block, center_rows, in.device, out);
  std::vector<float> expected = in.host;
  for (int row = 0; row < 128; ++row) {
    const auto first = in.host.begin() + index64{row} * 24;
    for (int column = 0; column < 24; ++column)
      expected[row * 24 + column] -= std::accumulate(first, first + 24, static_cast<float>(row));
  }
  CHECK(cs::to_host(stream, out) == expected);
}

TEST_CASE("multiply adds fp8 products in float, and start to 14 bits" * UNSANITIZED) {
  check_product(long_sum<true>, 64, 40, 32, 20'000, 20'000);

  const cs::stream stream;
  const cs::device_mdarray<float, cs::dims<2>> a(stream, {64, 32}, 1);
  const cs::device_mdarray<float, cs::dims<2>> b(stream, {32, 40}, 1);
  cs::device_mdarray<float, cs::dims<2>> c(stream, {64, 40}, NAN);
  cs::launch(stream, one_block, long_sum<true>, a, b, c, 2048);
  CHECK(all_equal(cs::to_host(stream, c), 65'536.0f));
  cs::launch(stream, one_block, long_sum<false>, a, b, c, 2048);
  CHECK(all_equal(cs::to_host(stream, c), 16'384.0f));
}

TEST_CASE("a register operand survives a loop that makes another") {
  check_product(keep_operand, 64, 32, 32, 4, 3);
}
