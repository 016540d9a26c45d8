// The elementwise transform, for every alignment of its views and for lengths round its chunks.
#include <cudasafe/kernel.hpp>

#include "support/gpu.hpp"

namespace {

struct triple {
  int x, y, z;
};
struct large {
  unsigned char bytes[101];
};

// Mixes all the bytes of the inputs into all those of the result.
template <class Out>
struct mix {
  unsigned seed;

  template <class... In>
  __host__ __device__ Out operator()(const In&... values) const {
    unsigned state = seed;
    const auto absorb = [&](const auto& value) {
      unsigned char bytes[sizeof value];
      memcpy(bytes, &value, sizeof value);
      for (const unsigned char byte : bytes) state = state * 31 + byte;
    };
    (absorb(values), ...);
    unsigned char bytes[sizeof(Out)];
    for (unsigned char& byte : bytes)
      byte = static_cast<unsigned char>((state = state * 1664525 + 1) >> 24);
    Out result;
    memcpy(&result, bytes, sizeof result);
    return result;
  }
};

template <class Out, class A, class B>
void check_types(int offsets) {
  const cs::stream stream;
  constexpr int room = 3000;
  const std::vector<A> a = random_vector<A>(room, 1);
  const std::vector<B> b = random_vector<B>(room, 2);
  const std::vector<Out> poison = random_vector<Out>(room, 3);
  const auto device_a = cs::to_device(stream, a);
  const auto device_b = cs::to_device(stream, b);
  std::mt19937 random(4);
  for (cs::index64 at = 0; at < offsets; ++at) {
    for (const cs::index64 count :
         {cs::index64{at}, cs::index64{random() % 300}, cs::index64{2000 + random() % 900}}) {
      const cs::index64 out_at = random() % 17;
      // The second input ends where its allocation does, so memcheck sees any read past it.
      const cs::index64 b_at = room - count;
      auto out = cs::to_device(stream, poison);
      std::vector<Out> expected = poison;
      const mix<Out> function{7};
      for (cs::index64 i = 0; i < count; ++i)
        expected[out_at + i] = function(a[at + i], b[b_at + i]);
      cs::transform(stream, out.subspan(out_at, count), function, device_a.subspan(at, count),
                    device_b.last(count));
      INFO("offset ", at.value(), ", count ", count.value());
      CHECK(same_bytes(cs::to_host(stream, out), expected));
    }
  }
}

void saxpy(cs::stream_ref stream, float a, const cs::device_buffer<float>& x,
           cs::device_buffer<float>& y) {
  cs::transform(stream, y, [a] __device__(float p, float q) { return a * p + q; }, x, y);
}

}  // namespace

TEST_CASE("transform is right for any element sizes, alignments and lengths") {
  check_types<unsigned char, unsigned char, unsigned char>(17);
  check_types<int, short, long>(9);
  check_types<triple, int4, triple>(5);
  check_types<large, int, unsigned char>(2);
}

TEST_CASE("transform works in place, and refuses other overlaps and lengths") {
  const cs::stream stream;
  const cs::device_buffer<float> x(stream, 100'003, 2.0f);
  cs::device_buffer<float> y(stream, x.size(), 1.0f);
  saxpy(stream, 3, x, y);
  CHECK(all_equal(cs::to_host(stream, y), 7.0f));
  const mix<float> function{};
  CHECK_REFUSED("input 100002, output 100003", cs::transform(stream, y, function, x, x.subspan(1)));
  CHECK_REFUSED("must not overlap",
                cs::transform(stream, y.first(100), function, y.subspan(1, 100)));
  CHECK_REFUSED("must not overlap",
                cs::transform(stream, y.first(100), function, y.first(50).as<short>()));
}
