// Tests kernels that are loaded or compiled at run time.
#include <cudasafe/graph.hpp>
#include <cudasafe/interop/nvrtc.hpp>
#include <cudasafe/texture.hpp>
#include <cudasafe/tuning.hpp>
#include <fstream>
#include <iterator>
#include <optional>

#include "support/gpu.hpp"

namespace {

using adder = void(int*, long, int);
constexpr cs::config one_warp{cs::blocks{1}, cs::threads{32}};

constexpr std::string_view set_ptx = R"(.version 7.0
.target sm_75
.address_size 64
.visible .entry set(.param .u64 to, .param .f32 value) {
  .reg .u64 address; .reg .f32 number;
  ld.param.u64 address, [to]; ld.param.f32 number, [value]; st.f32 [address], number; ret;
})";

std::string fatbin() {
  std::ifstream file(KERNELS_FATBIN, std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

std::string cubin(int capability) {
  nvrtcProgram program = nullptr;
  const std::string flag = "-arch=sm_" + std::to_string(capability);
  const char* const flags[] = {flag.c_str()};
  std::size_t bytes = 0;
  cs::check(nvrtcCreateProgram(
      &program,
      "extern \"C\" __global__ void one(int* x) { __shared__ int s[9000]; s[*x] = 1; *x = s[0]; }",
      "", 0, nullptr, nullptr));
  cs::check(nvrtcCompileProgram(program, 1, flags));
  cs::check(nvrtcGetCUBINSize(program, &bytes));
  std::string image(bytes, '\0');
  cs::check(nvrtcGetCUBIN(program, image.data()));
  cs::check(nvrtcDestroyProgram(&program));
  return image;
}

}  // namespace

TEST_CASE("kernels load from a fatbin, a cubin and PTX") {
  const cs::stream stream;
  const cs::library library = cs::library::from_file(KERNELS_FATBIN);
  CHECK(library.kernel_names() ==
        std::vector<std::string>{"add", "math::scale", "math::scale", "math::scale"});
  cs::device_buffer<int> values(stream, 20, 1);
  cs::launch(stream, one_warp, library.kernel<adder>("add"), values, values.size(), 5);
  CHECK(all_equal(cs::to_host(stream, values), 6));
  CHECK(cs::to_host(stream, library.variable<int>("calls")) == std::vector{0, 1});

  cs::device_buffer<double> reals(stream, 32, 2.0);
  cs::launch(stream, one_warp, library.kernel<void(double*, double)>("math::scale"), reals, 4.0);
  CHECK(all_equal(cs::to_host(stream, reals), 8.0));

  cs::device_buffer<float> one(stream, 1, 0.0f);
  cs::launch(stream, one_thread, cs::library(set_ptx).kernel<void(float*, float)>("set"), one,
             1.5f);
  CHECK(cs::to_host(stream, one)[0] == 1.5f);

  cs::device_buffer<int> zero(stream, 1, 0);
  cs::launch(stream, one_thread,
             cs::library(cubin(stream.device().compute_capability())).kernel<void(int*)>("one"),
             zero);
  CHECK(cs::to_host(stream, zero)[0] == 1);
}

TEST_CASE("a signature is compared with all that the image shows" * UNSANITIZED) {
  const cs::library library(fatbin());
  CHECK_REFUSED("it has 3 parameters, not 2", library.kernel<void(int*, long)>("add"));
  CHECK_REFUSED("parameter 2 is 8 bytes at offset 8, not int",
                library.kernel<void(int*, int, int)>("add"));
  CHECK_REFUSED("signature is not", library.kernel<void(int*, float)>("math::scale"));
  CHECK_REFUSED("signature is not", library.kernel<void(const float*, float)>("math::scale"));
  CHECK_REFUSED("signature is not", library.kernel<void(long, float)>("math::scale"));
  CHECK_NOTHROW((void)library.kernel<void(int*, float*)>("math::scale"));
  CHECK_NOTHROW((void)library.kernel<void(float*, float)>("_ZN4math5scaleEPff"));
  CHECK_REFUSED("no such kernel (name scale, it has", library.kernel<adder>("scale"));
  CHECK_REFUSED("no such variable", library.variable<int>("nothing"));
  CHECK_REFUSED("", library.variable<int4>("calls"));
  CHECK_REFUSED("parameter 2 is a floating-point number, not int",
                cs::library(set_ptx).kernel<void(float*, int)>("set"));
  CHECK_REFUSED("parameter 1 is an integer or a pointer, not double",
                cs::library(set_ptx).kernel<void(double, float)>("set"));
  CHECK(cudaPeekAtLastError() == cudaSuccess);
}

TEST_CASE("a bad image is refused" * UNSANITIZED) {
  const int capability = cs::device::current().compute_capability();
  for (const std::string& whole : {fatbin(), cubin(capability)}) {
    for (const std::size_t kept :
         {std::size_t{8}, std::size_t{64}, whole.size() / 2, whole.size() - 8})
      CHECK_REFUSED("truncated", cs::library(whole.substr(0, kept)));
  }
  CHECK_REFUSED("not a cubin", cs::library(std::string()));
  CHECK_REFUSED("use library::from_file", cs::library("kernels.cubin"));
  CHECK_REFUSED("cannot be opened", cs::library::from_file("no such file"));
  CHECK_REFUSED("cannot be loaded on this device", cs::library(cubin(capability == 75 ? 90 : 75)));
  CHECK_REFUSED("line 6", cs::library(set_ptx.substr(0, set_ptx.size() - 12)));
  CHECK(cudaPeekAtLastError() == cudaSuccess);
}

TEST_CASE("source compiles, with templates, headers and options") {
  const cs::stream stream;
  const cs::library library = cs::compile(
      R"(#include "factor.h"
      struct pair { int a; float b; };
      template <class T> __global__ void scale(T* __restrict__ x, unsigned long long n) { if (threadIdx.x < n) x[threadIdx.x] *= FACTOR * factor; }
      extern "C" __global__ void take(const double* x, pair p, float* y) { *y = *x + p.a + p.b; }
      extern "C" __global__ void spread(int* x) { extern __shared__ int s[]; s[15000] = 7; *x = s[15000]; })",
      {.kernels = {"scale<short>", "take"},
       .flags = {"-DFACTOR=3"},
       .headers = {{"factor.h", "constexpr int factor = 5;"}}});
  cs::device_buffer<short> values(stream, 7, short{2});
  cs::launch(stream, one_warp, library.kernel<void(short*, std::size_t)>("scale<short>"), values,
             values.size());
  CHECK(all_equal(cs::to_host(stream, values), short{30}));

  struct own_pair {
    int a;
    float b;
  };
  cs::device_buffer<float> sum(stream, 1, 0.0f);
  cs::launch(stream, one_thread, library.kernel<void(const double*, own_pair, float*)>("take"),
             cs::device_buffer<double>(stream, 1, 1.0), own_pair{2, 4}, sum);
  CHECK(cs::to_host(stream, sum)[0] == 7);
  CHECK_REFUSED("parameter 1 is double const*, not float const*",
                library.kernel<void(const float*, own_pair, float*)>("take"));

  const auto spread = library.kernel<void(int*)>("spread");
  const cs::config large = one_thread.with(cs::shared_bytes{60004});
  cs::device_buffer<int> seven(stream, 1, 0);
  cs::launch(stream, large, spread, seven);
  CHECK(cs::to_host(stream, seven)[0] == 7);
  CHECK(cs::occupancy_of(stream, large, spread, seven).shared_bytes == 60004);
  CHECK_REFUSED("too much shared memory",
                cs::launch(stream, one_thread.with(cs::shared_bytes{1 << 20}), spread, seven));

  CHECK(cs::compile("__global__ void k() {}", {.flags = {"-arch=compute_75"}}).kernel_names() ==
        std::vector<std::string>{"k"});
  const std::string log = message_of<cs::compile_error>(
      [] { (void)cs::compile("\n__global__ void k() { oops; }", {.name = "k.cu"}); });
  CHECK_SAYS(log, "k.cu(2): error: identifier \"oops\" is undefined");
  CHECK_REFUSED("--oops", cs::compile("", {.flags = {"--oops"}}));
  CHECK_REFUSED("absent", cs::compile("", {.kernels = {"absent"}}));
}

TEST_CASE("a loaded kernel takes a texture's handle, and is replayed") {
  const cs::stream stream;
  cs::loaded_kernel<void(cudaTextureObject_t, float*)> fetch;
  fetch = cs::compile(R"(__global__ void fetch(cudaTextureObject_t t, float* out) {
                           out[threadIdx.x] += tex1D<float>(t, threadIdx.x + 0.5f); })")
              .kernel<void(cudaTextureObject_t, float*)>("fetch");
  cs::tex::array<float, cs::tex::d1> texels;
  texels = {stream, {32}};
  cs::copy(stream, std::vector(32, 1.5f), texels);
  const cs::tex::texture table(texels, {.filter = cs::tex::linear});
  cs::device_buffer<float> out(stream, 32, 0.0f);
  const auto step = [](cs::stream_ref on, const auto& kernel,
                       cs::tex::texture_view<float, cs::tex::d1> view,
                       cs::device_span<float> sums) {
    cs::launch(on, one_warp, kernel, cs::unsafe::trust(view.native(), view), sums);
  };
  cs::replay_cache cache;
  for (int i = 0; i < 2; ++i) cache.run(stream, step, fetch, table, out);
  CHECK(cache.captures() == 1);
  CHECK(all_equal(cs::to_host(stream, out), 3.0f));
  CHECK(cs::library(std::string(set_ptx).c_str()).kernel_names().size() == 1);
}

TEST_CASE("a reused handle does not inherit the limits of an unloaded kernel") {
  const cs::stream stream;
  cs::device_buffer<int> value(stream, 1, 0);
  for (int round = 1; round <= 8; ++round) {
    const int threads = round % 2 == 0 ? 32 : 64;
    const auto set = cs::compile(
                         "extern \"C\" __global__ void __launch_bounds__(N) set(int* x) { if "
                         "(!threadIdx.x) *x += N; }",
                         {.flags = {"-DN=" + std::to_string(threads)}})
                         .kernel<void(int*)>("set");
    cs::launch(stream, {cs::blocks{1}, cs::threads{threads}}, set, value);
    CHECK_REFUSED("too many threads",
                  cs::launch(stream, {cs::blocks{1}, cs::threads{threads + 1}}, set, value));
    stream.synchronize();
  }
  CHECK(cs::to_host(stream, value)[0] == 384);
}

TEST_CASE("work and graphs keep a library loaded" * UNSANITIZED) {
  const cs::stream stream;
  cs::device_buffer<int> values(stream, 32, 0);
  const cs::graph_exec exec =
      cs::capture(stream, [&](cs::recorder& rec) {
        cs::launch(rec, one_warp, cs::library(fatbin()).kernel<adder>("add"), values, 32, 1);
      }).instantiate();
  std::optional add = cs::library(fatbin()).kernel<adder>("add");
  cs::launch(stream, one_warp, *add, values, 32, 10);
  stall blocked(stream);
  cs::launch(stream, one_warp, *add, values, 32, 100);
  add.reset();
  exec.launch(stream);
  blocked.release();
  CHECK(all_equal(cs::to_host(stream, values), 111));
}
