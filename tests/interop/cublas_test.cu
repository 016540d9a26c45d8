// Tests the typed GEMM, and the owner of other libraries' handles.
#include <cuda_bf16.h>

#include <atomic>
#include <complex>
#include <cudasafe/graph.hpp>
#include <cudasafe/interop/cublas.hpp>
#include <optional>

#include "support/gpu.hpp"

namespace {

namespace blas = cs::blas;
using cs::index64;
using exact = std::complex<double>;

// Small integers, whose products and sums are exact in every type.
template <class T>
std::vector<T> small_values(index64 count, unsigned seed) {
  std::mt19937 random(seed);
  const auto next = [&] { return static_cast<float>(random() % 5) - 2; };
  std::vector<T> values(count);
  for (T& value : values) {
    if constexpr (requires { value.imag(); }) {
      value = {next(), next()};
    } else {
      value = static_cast<T>(next());
    }
  }
  return values;
}

template <class T>
std::vector<exact> exactly(const std::vector<T>& values) {
  std::vector<exact> wide;
  for (const T& value : values) {
    if constexpr (requires { value.imag(); }) {
      wide.emplace_back(value);
    } else {
      wide.emplace_back(static_cast<float>(value));
    }
  }
  return wide;
}

// Operands are row-major. One that is shorter than the batch repeats.
std::vector<exact> host_gemm(const std::vector<exact>& a, const std::vector<exact>& b,
                             std::vector<exact> c, const cs::coords<3>& mnk, double alpha = 1,
                             double beta = 0) {
  const auto [m, n, k] = mnk;
  for (index64 i = 0; i < c.size(); ++i) {
    exact sum = 0;
    for (index64 j = 0; j < k; ++j)
      sum += a[(i / n * k + j) % a.size()] * b[(i / (m * n) * k * n + j * n + i % n) % b.size()];
    c[i] = alpha * sum + (beta == 0 ? 0 : beta * c[i]);
  }
  return c;
}

template <class T, class Layout = cs::row_major, std::size_t Rank>
auto random_array(cs::stream_ref stream, const index64 (&shape)[Rank], unsigned seed) {
  cs::coords<Rank> sizes;
  for (std::size_t axis = 0; axis < Rank; ++axis) sizes[axis] = shape[axis];
  cs::device_mdarray<T, cs::dims<Rank>, Layout> array(stream, sizes);
  cs::copy(stream, small_values<T>(array.size(), seed), array);
  return array;
}

template <class A, class B, class C>
void check_gemm(cs::stream_ref stream, const blas::handle& handle, const A& a, const B& b, C&& c,
                int alpha = 2, int beta = -1) {
  const auto read = [&](const auto& matrix) { return exactly(cs::to_host(stream, matrix)); };
  const std::vector<exact> expected = host_gemm(
      read(a), read(b), read(c),
      {c.extent(c.rank() - 2), c.extent(c.rank() - 1), a.extent(a.rank() - 1)}, alpha, beta);
  blas::gemm(stream, handle, a, b, c, alpha, beta);
  CHECK(read(c) == expected);
}

template <class In, class Out>
void check_types(cs::stream_ref stream, const blas::handle& handle) {
  check_gemm(stream, handle, random_array<In>(stream, {12, 20}, 1),
             random_array<In, cs::column_major>(stream, {20, 8}, 2),
             random_array<Out>(stream, {12, 8}, 3));
}

}  // namespace

TEST_CASE("gemm derives its transposes and leading dimensions from any layouts") {
  const cs::stream stream;
  const blas::handle handle(stream);
  const auto each_layout = [&](index64 rows, index64 columns, unsigned seed, auto use) {
    auto padded = random_array<float, cs::pitched>(stream, {rows, columns}, seed);
    auto turned = random_array<float, cs::column_major>(stream, {rows, columns}, seed);
    using any = cs::device_mdspan<float, cs::dims<2>, cs::strided>;
    for (const any view : {any(padded.view()), any(turned.view())}) use(view);
  };
  for (const cs::coords<3> size :
       {cs::coords<3>{5, 7, 3}, {1, 4, 6}, {4, 1, 6}, {4, 6, 1}, {1, 1, 1}, {3, 2, 0}, {0, 2, 3}}) {
    INFO(size[0].value(), "x", size[1].value(), "x", size[2].value());
    each_layout(size[0], size[2], 1, [&](auto a) {
      each_layout(size[2], size[1], 2, [&](auto b) {
        each_layout(size[0], size[1], 3, [&](auto c) { check_gemm(stream, handle, a, b, c); });
      });
    });
  }
}

TEST_CASE("gemm derives its types") {
  const cs::stream stream;
  const blas::handle handle(stream, {.workspace_bytes = 0, .allow_tf32 = true});
  check_types<__half, __half>(stream, handle);
  check_types<__nv_bfloat16, __nv_bfloat16>(stream, handle);
  check_types<__nv_bfloat16, float>(stream, handle);
  check_types<float, float>(stream, handle);
  check_types<double, double>(stream, handle);
  check_types<std::int8_t, std::int32_t>(stream, handle);
  check_types<std::complex<float>, std::complex<float>>(stream, handle);
  const auto square = random_array<std::int8_t>(stream, {16, 16}, 1);
  auto row = random_array<std::int32_t>(stream, {1, 16}, 2);
  auto column = random_array<std::int32_t>(stream, {16, 1}, 3);
  check_gemm(stream, handle, random_array<std::int8_t>(stream, {1, 16}, 4), square, row);
  check_gemm(stream, handle, square, random_array<std::int8_t>(stream, {16, 1}, 5), column);
}

TEST_CASE("gemm takes cuBLAS's complex types, and a scalar of rank 0") {
  const cs::stream stream;
  const blas::handle handle(stream);
  const auto check_complex = [&]<class T>(T one_two) {
    const cs::device_mdarray<T, cs::dims<2>> a(stream, {2, 3}, one_two);
    const cs::device_mdarray<T, cs::dims<2>> b(stream, {3, 2}, T{3, -1});
    cs::device_mdarray<T, cs::dims<2>> c(stream, {2, 2}, T{1, 0});
    blas::gemm(stream, handle, a, b, c, T{0, 1}, 2);
    for (const T found : cs::to_host(stream, c))
      CHECK(exact(found.x, found.y) == exact(0, 3) * exact(1, 2) * exact(3, -1) + 2.0);
  };
  check_complex(cuComplex{1, 2});
  check_complex(cuDoubleComplex{1, 2});

  const cs::device_mdarray<float, cs::dims<2>> twos(stream, {2, 2}, 2.0f);
  cs::device_mdarray<float, cs::dims<2>> c(stream, {2, 2}, 1.0f);
  const auto two = cs::slice(twos.view(), 1, 1);
  blas::gemm(stream, handle, twos, twos, c, two, two);
  CHECK(all_equal(cs::to_host(stream, c), 18.0f));
  CHECK_REFUSED("one element", blas::gemm(stream, handle, twos, twos, c, twos, twos));
}

TEST_CASE("gemm takes batches, pointer arrays and scalars on the device") {
  const cs::stream stream;
  const blas::handle handle(stream);
  const auto a = random_array<float>(stream, {3, 4, 8}, 1);
  const auto b = random_array<float>(stream, {3, 8, 5}, 2);
  auto c = random_array<float>(stream, {3, 4, 5}, 3);
  check_gemm(stream, handle, a, b, c);
  check_gemm(stream, handle, a, random_array<float>(stream, {8, 5}, 4), c);
  auto interleaved = random_array<float>(stream, {4, 3, 5}, 3);
  check_gemm(stream, handle, a, b, cs::permute<1, 0, 2>(interleaved.view()));

  const auto read = [&](const auto& matrix) { return exactly(cs::to_host(stream, matrix)); };
  const std::vector<exact> expected = host_gemm(read(a), read(b), read(c), {4, 5, 8}, 3, 2);
  const auto thirds = [](auto array) {
    const index64 third = array.size() / 3;
    return std::array{array.flat().first(third), array.flat().subspan(third, third),
                      array.flat().last(third)};
  };
  const cs::device_ptr_array<const float> x(stream, thirds(a.view()));
  const cs::device_ptr_array<const float> y(stream, thirds(b.view()));
  cs::device_ptr_array<float> z(stream, thirds(c.view()));
  const cs::device_buffer<float> beta(stream, 2, 2.0f);
  blas::gemm(stream, handle, blas::as_matrices(x, {4, 8}),
             blas::as_matrices<cs::column_major>(y, {5, 8}).transposed(),
             blas::as_matrices(z, {4, 5}), cs::device_object<float>(stream, 3), beta.last(1));
  CHECK(read(c) == expected);
  check_gemm(stream, handle, a, b, c, 1, 0);

  CHECK_REFUSED("shorter than a matrix", blas::as_matrices(z, {3, 7}));
  CHECK_REFUSED("one element", blas::gemm(stream, handle, a, b, c, beta, beta));
  const auto shifted = c.view().flat().subspan(1, 20);
  cs::device_ptr_array<float> odd(stream, {shifted, shifted, shifted});
  CHECK_REFUSED("aligned",
                blas::gemm(stream, handle, blas::as_matrices(x, {4, 8}),
                           blas::as_matrices(y, {8, 5}), blas::as_matrices(odd, {4, 5})));
}

TEST_CASE("gemm refuses shapes that would reach other memory") {
  const cs::stream stream;
  const blas::handle handle(stream);
  cs::device_buffer<float> all(stream, 256, 0.0f);
  const auto at = [&](index64 first, index64 rows, index64 columns) {
    return cs::as_mdspan(all.subspan(first, rows * columns), {rows, columns});
  };
  const auto gemm = [&](auto a, auto b, auto c) { blas::gemm(stream, handle, a, b, c); };
  CHECK_REFUSED("A as (M, K)", gemm(at(0, 2, 3), at(16, 4, 2), at(32, 2, 2)));
  CHECK_REFUSED("A as (M, K)", gemm(at(0, 2, 3), at(16, 3, 4), at(32, 4, 2)));
  CHECK_REFUSED("must not overlap", gemm(at(0, 2, 2), at(16, 2, 2), at(3, 2, 2)));
  const auto scaled = [&](index64 alpha, index64 beta) {
    blas::gemm(stream, handle, at(0, 2, 2), at(16, 2, 2), at(32, 2, 2), all.subspan(alpha, 1),
               all.subspan(beta, 1));
  };
  CHECK_REFUSED("operand alpha", scaled(35, 36));
  CHECK_REFUSED("operand beta", scaled(36, 32));
  scaled(31, 36);
  CHECK_REFUSED("a stride of 1",
                gemm(cs::as_mdspan(all, {2, 2}, {8, 2}), at(16, 2, 2), at(32, 2, 2)));
  CHECK_REFUSED("a stride of 1",
                gemm(at(0, 2, 2), at(16, 2, 2), cs::as_mdspan(all.subspan(32), {2, 2}, {0, 1})));
  CHECK_REFUSED("one size",
                gemm(cs::as_mdspan(all.first(8), {2, 2, 2}), at(16, 2, 2), at(32, 2, 2)));
  CHECK_REFUSED("repeats its elements", gemm(at(0, 2, 2), at(16, 2, 2),
                                             cs::as_mdspan(all.subspan(32), {2, 2, 2}, {0, 2, 1})));
  CHECK_REFUSED("repeats its elements", gemm(at(0, 2, 2), at(16, 2, 2),
                                             cs::as_mdspan(all.subspan(32), {2, 2, 2}, {3, 4, 1})));
  const cs::device_mdarray<std::int8_t, cs::dims<2>> odd(stream, {7, 7}, std::int8_t{1});
  cs::device_mdarray<int, cs::dims<2>> sums(stream, {7, 7});
  CHECK_REFUSED("multiples of 4 bytes", blas::gemm(stream, handle, odd, odd, sums));
  CHECK_REFUSED("does not fit", blas::gemm(stream, handle, odd, odd, sums, 1L << 32));
  // Two halves of one matrix's columns do not overlap.
  gemm(cs::as_mdspan(all, {2, 2}, {4, 1}), at(16, 2, 2),
       cs::as_mdspan(all.subspan(2), {2, 2}, {4, 1}));
}

TEST_CASE("a graph outlives its handle, and streams take turns at the workspace" * UNSANITIZED) {
  const cs::stream first;
  const cs::stream second;
  // cuBLAS splits so long a K, through the workspace.
  const auto a = random_array<__nv_bfloat16>(first, {16, 1 << 16}, 1);
  const auto b = random_array<__nv_bfloat16, cs::column_major>(first, {1 << 16, 16}, 2);
  cs::device_mdarray<float, cs::dims<2>> c(first, {16, 16}, NAN);
  cs::device_mdarray<float, cs::dims<2>> d(first, {16, 16}, NAN);
  const auto read = [&](const auto& matrix) { return exactly(cs::to_host(first, matrix)); };
  const std::vector<exact> expected = host_gemm(read(a), read(b), read(c), {16, 16, 1 << 16});
  std::optional<blas::handle> handle(std::in_place, first);
  blas::gemm(second, *handle, a, b, d);
  second.synchronize();
  cs::replay_cache cache;
  const auto multiply = [](cs::stream_ref on, const blas::handle& through, auto& x, auto& y,
                           auto& z) { blas::gemm(on, through, x, y, z); };
  const cs::graph_exec exec =
      cs::capture(first, [&](cs::recorder& rec) { multiply(rec, *handle, a, b, c); }).instantiate();
  for (int i = 0; i < 2; ++i) cache.run(first, multiply, *handle, a, b, c);
  CHECK(cache.captures() == 1);

  stall blocked(first);
  blas::gemm(first, *handle, a, b, c);
  blas::gemm(second, *handle, a, b, d);
  usleep(20'000);
  CHECK_FALSE(second.query());
  handle.reset();
  cs::fill(first, c, NAN);
  exec.launch(first);
  blocked.release();
  second.synchronize();
  CHECK(read(c) == expected);
  CHECK(read(d) == expected);
}

TEST_CASE("an owned handle and what it keeps outlive their work" * UNSANITIZED) {
  const cs::stream stream;
  static std::atomic<int> destroyed;
  cs::device_buffer<int> out(stream, 1024, 0);
  stall blocked(stream);
  {
    cs::owned_handle<int> plan(
        stream, [](int* made) { *made = 17; }, [](int handle) { destroyed = handle; });
    cs::device_buffer<int> workspace(cs::stream(), 1024, 5);
    const int* const kept = plan.keep(workspace);
    cs::enqueue(
        stream,
        [&](cudaStream_t on, int handle, int* to) {
          CHECK(handle == 17);
          return cudaMemcpyAsync(to, kept, 4096, cudaMemcpyDefault, on);
        },
        plan, out);
  }
  const cs::stream other;
  const cs::device_buffer<int> successor(other, 1024, -1);
  other.synchronize();
  CHECK(destroyed == 0);
  blocked.release();
  CHECK(all_equal(cs::to_host(stream, out), 5));
  CHECK(eventually([] { return destroyed == 17; }));

  const cs::owned_handle<cublasHandle_t> raw(stream, cublasCreate, cublasDestroy);
  cs::device_buffer<float> values(stream, 8, 2.0f);
  cs::enqueue(
      stream,
      [](cudaStream_t on, cublasHandle_t handle, float* x) {
        const float three = 3;
        cs::check(cublasSetStream(handle, on));
        return cublasSscal(handle, 8, &three, x, 1);
      },
      raw, values);
  CHECK(all_equal(cs::to_host(stream, values), 6.0f));
  CHECK_THROWS_AS(cs::owned_handle<int>(
                      stream, [](int*) { return 3; }, [](int) { std::abort(); }),
                  cs::library_error);
}
