// How launch, for_each and enqueue convert, check and track their arguments.
#include <cuda_fp16.h>

#include "support/gpu.hpp"

namespace {

__global__ void legacy(const float* __restrict__ from, float* to, const float* absent,
                       unsigned count, std::size_t skip, double scale) {
  if (threadIdx.x < count && absent == nullptr)
    to[threadIdx.x] = static_cast<float>(from[threadIdx.x + skip] * scale);
}

struct settings {
  float3 offset;
  __half scale;
  cs::device_span<float> out;
};

struct negate {
  __device__ float operator()(float value) const { return -value; }
};

template <class Function>
__global__ void apply(settings given, Function function) {
  given.out[0] = function(given.offset.z * static_cast<float>(given.scale));
}

// A user's own view and owner. The view has private members, so cudasafe cannot inspect it.
class image_view {
 public:
  explicit image_view(cs::device_span<int> pixels) : pixels_(pixels) {}
  [[nodiscard]] __device__ int& first() const { return pixels_[0]; }

 private:
  friend cs::argument_traits<image_view>;
  cs::device_span<int> pixels_;
};

struct image {
  cs::device_buffer<int> pixels;
};

__global__ void brighten(image_view picture) { ++picture.first(); }

struct raw_holder {
  int* pointer;
};

__global__ void set_through(raw_holder holder) { *holder.pointer = 9; }

}  // namespace

template <>
struct cs::argument_traits<image_view> {
  static void views(const image_view& value, auto& visit) { visit(value.pixels_); }
};

template <>
struct cs::argument_traits<image> {
  static image_view view(image& owner) { return image_view(owner.pixels); }
};

TEST_CASE("an existing kernel gets owners and views through raw pointers") {
  const cs::stream stream;
  const auto from = cs::to_device(stream, {1.0f, 2.0f, 3.0f});
  cs::device_buffer<float> to(stream, 3, -1.0f);
  cs::launch(stream, cs::cover(3), legacy, from, to.subspan(1, 2), nullptr, 2, cs::index64{1},
             0.5f);
  CHECK(cs::to_host(stream, to) == std::vector{-1.0f, 1.0f, 1.5f});
  CHECK_REFUSED("value -2",
                cs::launch(stream, cs::cover(3), legacy, from, to, nullptr, -2, 0, 0.5));
  CHECK_REFUSED("value -1",
                cs::launch(stream, cs::cover(3), legacy, from, to, nullptr, 2, -1, 0.5));
}

TEST_CASE("structs, vector types and functors pass") {
  const cs::stream stream;
  cs::device_buffer<float> out(stream, 1, 0.0f);
  cs::launch(stream, one_thread, apply<negate>, settings{{1, 2, 3}, __half(2.0f), out}, negate{});
  CHECK(cs::to_host(stream, out)[0] == -6);
}

TEST_CASE("users' types convert and are tracked through argument_traits") {
  const cs::stream stream;
  image picture{cs::to_device(stream, {4})};
  cs::launch(stream, one_thread, brighten, picture);
  CHECK(cs::to_host(stream, picture.pixels)[0] == 5);
  const image_view stale(picture.pixels);
  picture.pixels = {};
  CHECK_REFUSED("owner has been destroyed", cs::launch(stream, one_thread, brighten, stale));
}

TEST_CASE("trust passes anything, and tracks the owners that it is given") {
  const cs::stream stream;
  auto value = cs::to_device(stream, {0});
  const auto trusted = cs::unsafe::trust(raw_holder{cs::unsafe::raw_pointer(value)}, value);
  cs::launch(stream, one_thread, set_through, trusted);
  CHECK(cs::to_host(stream, value)[0] == 9);
  value = {};
  CHECK_REFUSED("owner has been destroyed", cs::launch(stream, one_thread, set_through, trusted));
}

namespace {

void fill_with_squares(cs::stream_ref stream, cs::device_buffer<long>& out) {
  cs::for_each(
      stream, out.size(),
      [] __device__(cs::index64 i, cs::device_span<long> squares, int bias) {
        squares[i] = i * i + bias;
      },
      out, 1);
}

}  // namespace

TEST_CASE("for_each runs a lambda over checked arguments") {
  const cs::stream stream;
  cs::device_buffer<long> out(stream, 100'001, -1);
  fill_with_squares(stream, out);
  const std::vector<long> result = cs::to_host(stream, out);
  CHECK(result[0] == 1);
  CHECK(result.back() == 10'000'000'001);
}

TEST_CASE("enqueue passes raw values, and checks the status") {
  const cs::stream stream;
  cs::device_buffer<char> bytes(stream, 3, 0);
  cs::enqueue(
      stream,
      [](cudaStream_t on, void* to, std::size_t count) {
        return cudaMemsetAsync(to, 4, count, on);
      },
      bytes, bytes.size());
  CHECK(all_equal(cs::to_host(stream, bytes), char{4}));

  bool plain = false;
  cs::enqueue(
      stream,
      [&](cudaStream_t, auto pointer, auto count) {
        plain = std::is_same_v<decltype(pointer), const char*> &&
                std::is_same_v<decltype(count), std::int64_t>;
      },
      std::as_const(bytes), bytes.size());
  CHECK(plain);

  enum library_status : unsigned char { success, not_supported = 15 };
  CHECK_SAYS(message_of<cs::library_error>(
                 [&] { cs::enqueue(stream, [](cudaStream_t) { return not_supported; }); }),
             "(status 15) at " __FILE__);
  CHECK_THROWS_AS(cs::enqueue(stream, [](cudaStream_t) { return cudaErrorInvalidValue; }),
                  cs::cuda_error);
}

TEST_CASE("an earlier failure is neither blamed on a launch nor cleared by it" * UNSANITIZED) {
  const cs::stream stream;
  cs::device_buffer<int> values(stream, 1, 0);
  CHECK(cudaSetDevice(1000) == cudaErrorInvalidDevice);
  cs::launch(stream, one_thread, add<>, values, 1);
  CHECK(cs::to_host(stream, values)[0] == 1);
  CHECK(cudaGetLastError() == cudaErrorInvalidDevice);
}
