// Numbers, small classes, functors and lambdas as arguments and elements.
#include <cuda_fp16.h>

#include <cuda/atomic>

#include "support/gpu.hpp"

namespace {

template <class T>
// NOLINTNEXTLINE(performance-unnecessary-value-param): a kernel cannot take a reference
__global__ void store(cs::device_span<T> out, T value) {
  out[0] = value;
}

template <class T, class Argument>
T received_as(Argument argument) {
  const cs::stream stream;
  cs::device_buffer<T> out(stream, 1, random_vector<T>(1)[0]);
  cs::launch(stream, one_thread, store<T>, out, argument);
  return cs::to_host(stream, out)[0];
}

class vec3 {
 public:
  vec3() = default;
  __host__ __device__ vec3(float x, float y, float z) : values_{x, y, z} {}
  [[nodiscard]] __host__ __device__ float sum() const {
    return values_[0] + values_[1] + values_[2];
  }

 private:
  float values_[3]{};
};

struct tagged {
  int tag;
  union {
    float real;
    unsigned bits;
  };
};

__global__ void count_threads(cs::device_span<cuda::atomic<int, cuda::thread_scope_device>> count) {
  count[0].fetch_add(1);
}

__global__ void count_empty(cs::device_span<int> out, cs::device_span<const float> a,
                            cs::noalias_span<const float> b, cs::index_span<int> c) {
  out[0] = (a.empty() ? 1 : 0) + (b.data() == nullptr ? 2 : 0) + (c.size() == 0 ? 4 : 0);
}

struct affine {
  cs::device_span<const float> in;
  double scale;
  __device__ void operator()(cs::index64 i, cs::device_span<float> out) const {
    out[i] = static_cast<float>(scale * in[i]);
  }
};

template <class Function>
__global__ void transform(cs::device_span<float> values, Function function, float offset) {
  for (const cs::index64 i : cs::grid_stride(values.size()))
    values[i] = function(values[i]) + offset;
}

void apply_lambdas(cs::stream_ref stream, cs::device_buffer<float>& values, float scale,
                   int shift) {
  using span = cs::device_span<float>;
  cs::for_each(
      stream, values.size(),
      [=] __device__(cs::index64 i, span v) { v[i] = v[i] * scale + static_cast<float>(shift); },
      values);
  cs::for_each(
      stream, values.size(), [=] __device__(cs::index64 i, span v) { v[i] += scale; }, values);
  const auto on_device = [scale] __device__(float value) { return value * scale; };
  cs::launch(stream, one_thread, transform<std::remove_const_t<decltype(on_device)>>, values,
             on_device, 1);
  const auto anywhere = [shift] __host__
                        __device__(float value) { return value - static_cast<float>(shift); };
  cs::launch(stream, one_thread, transform<std::remove_const_t<decltype(anywhere)>>, values,
             anywhere, 2);
  const span view = values;
  cs::for_each(stream, 1,
               cs::unsafe::trust([view] __device__(cs::index64 i) { view[i] = -view[i]; }, view));
}

}  // namespace

// Like a fixed-size Eigen vector: a range with a copy constructor.
struct fixed_vector {
  fixed_vector() = default;
  __host__ __device__ fixed_vector(double x, double y) : values{x, y} {}
  __host__ __device__ fixed_vector(const fixed_vector& other)
      : values{other.values[0], other.values[1]} {}
  fixed_vector& operator=(const fixed_vector&) = default;
  __host__ __device__ ~fixed_vector() {
  }  // NOLINT(modernize-use-equals-default): it must not be trivial
  [[nodiscard]] const double* begin() const { return values; }
  [[nodiscard]] const double* end() const { return values + 2; }
  double values[2]{};
};

template <>
struct cs::argument_traits<fixed_vector> {};

TEST_CASE("an int passes to any number that holds it exactly") {
  CHECK(received_as<float>(0) == 0.0f);
  CHECK(received_as<float>(1 << 30) == 1073741824.0f);
  CHECK(received_as<unsigned char>(255) == 255);
  CHECK(received_as<short>(-32768) == -32768);
  CHECK(received_as<int>(7U) == 7);
  CHECK(static_cast<float>(received_as<__half>(2048)) == 2048.0f);
  CHECK_REFUSED("value 256", received_as<unsigned char>(256));
  CHECK_REFUSED("value -1", received_as<unsigned char>(-1));
  CHECK_REFUSED("value 2147483648", received_as<int>(1U << 31));
  CHECK_REFUSED("would be rounded", received_as<float>((1 << 24) + 1));
  CHECK_REFUSED("would be rounded", received_as<float>(INT32_MAX));
  CHECK_REFUSED("would be rounded", received_as<__half>(2049));
  CHECK_REFUSED("would be rounded", received_as<__half>(1 << 20));
}

TEST_CASE("classes that are too small to hold a pointer need no traits") {
  CHECK(received_as<vec3>(vec3(1, 2, 4)).sum() == 7);
  CHECK(received_as<tagged>(tagged{3, {1.0f}}).bits == 0x3f800000);

  const cs::stream stream;
  cs::device_buffer<int> zero(stream, 1, 0);
  cs::launch(stream, cs::cover(512), count_threads,
             zero.view().as<cuda::atomic<int, cuda::thread_scope_device>>());
  CHECK(cs::to_host(stream, zero)[0] == 512);
}

TEST_CASE(
    "a range with a copy constructor is a plain element once argument_traits vouches for it") {
  const cs::stream stream;
  const std::vector<fixed_vector> host{{1, 2}, {3, 4}};
  cs::device_buffer<fixed_vector> values = cs::to_device(stream, host);
  cs::launch(stream, one_thread, store<fixed_vector>, values, fixed_vector(5, 6));
  CHECK(cs::to_host(stream, values.view().as<double>()) == std::vector<double>{5, 6, 3, 4});
  CHECK(cs::to_host(stream, cs::device_buffer<fixed_vector>(stream, host))[1].values[1] == 4);
}

TEST_CASE("nullptr passes as an empty span") {
  const cs::stream stream;
  cs::device_buffer<int> out(stream, 1, -1);
  cs::launch(stream, one_thread, count_empty, out, nullptr, nullptr, nullptr);
  CHECK(cs::to_host(stream, out)[0] == 7);
}

TEST_CASE("for_each takes a functor with state, and checks its views") {
  const cs::stream stream;
  auto in = cs::to_device(stream, {1.0f, 2.0f, 3.0f});
  cs::device_buffer<float> out(stream, 3, -1.0f);
  const affine body{in, 0.5};
  cs::for_each(stream, 3, body, out);
  in = {};
  CHECK(cs::to_host(stream, out) == std::vector{0.5f, 1.0f, 1.5f});
  CHECK_REFUSED("has been destroyed", cs::for_each(stream, 3, body, out));
}

TEST_CASE("lambdas may capture small numbers") {
  const cs::stream stream;
  auto values = cs::to_device(stream, {1.0f, 2.0f});
  apply_lambdas(stream, values, 3.0f, 10);
  CHECK(cs::to_host(stream, values) == std::vector{-41.0f, 50.0f});
}
