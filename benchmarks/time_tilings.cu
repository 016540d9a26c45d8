// Usage: time_tilings <seed> <shapes in each class>. Times every tiling and split on random shapes, and
// prints the table from which fit_cost_model.py fits the weights in cost_model.hpp.
#include <cudasafe/graph.hpp>
#include <cudasafe/runtime/timed_event.hpp>
#include <iostream>

#include "cold_inputs.hpp"
#include "matmul/conv.hpp"
#include "matmul/gemm.hpp"
#include "shapes.hpp"
#include <cublas_v2.h>

namespace cs = cudasafe;
using namespace matmul;
using enum pairing;

#if PART == 0
using all_tilings = tiling_list<tiling<128, 256, 2, rows>, tiling<256, 128, 2, columns>, tiling<256, 192, 2, columns>, tiling<128, 224, 2, rows>,
  tiling<128, 192, 2, rows>, tiling<128, 160, 2, rows>, tiling<128, 144, 2, rows>, tiling<128, 128, 2, rows>, tiling<128, 96, 2, columns>,
  tiling<128, 64, 2, columns, 128>, tiling<64, 128, 1, none>, tiling<64, 64, 1, none, 128>, tiling<64, 32, 1, none, 128>, tiling<64, 256, 1, none>,
  tiling<128, 128, 2, none>, tiling<192, 192, 3, rows>, tiling<192, 128, 3, columns>, tiling<64, 96, 1, none, 128>, tiling<64, 48, 1, none, 128>,
  tiling<128, 256, 2, none>, tiling<256, 160, 2, columns>, tiling<64, 64, 1, columns, 128>, tiling<64, 64, 1, none, 64, 110>,
  tiling<128, 192, 2, none>, tiling<128, 64, 2, none, 128>, tiling<128, 128, 1, none, 64, 110>>;
#else
using all_tilings = tiling_list<tiling<128, 256, 2, rows>, tiling<192, 128, 3, columns>, tiling<192, 128, 3, none>, tiling<256, 64, 2, none>,
  tiling<256, 128, 2, rows>, tiling<128, 128, 2, none>, tiling<128, 64, 2, none>, tiling<64, 64, 1, none>, tiling<64, 128, 1, none>,
  tiling<128, 160, 2, rows>, tiling<256, 192, 2, rows>, tiling<128, 192, 2, rows>, tiling<64, 32, 1, none>, tiling<256, 160, 2, rows>,
  tiling<128, 256, 2, none>, tiling<128, 96, 2, none>>;
#endif

namespace {
cs::stream& stream() { static cs::stream s; return s; }

template <class Run>
double microseconds(int calls, Run run) {
  static const auto evict = bench::l2_evictor(stream());
  auto exec = cs::capture(stream(), [&](cs::recorder&) { for (int i = 0; i < calls; ++i) run(); }).instantiate();
  double best = 1e30;
  for (int round = 0; round < 2; ++round) {
    cs::timed_event start, stop;
    evict();
    stream().record(start);
    exec.launch(stream());
    stream().record(stop);
    stream().synchronize();
    best = std::min(best, std::chrono::duration<double>(cs::elapsed(start, stop)).count() * 1e6 / calls);
  }
  return best;
}

template <class... Tilings, class Run, class Check>
void sweep(tiling_list<Tilings...>, const std::string& name, cs::index64 m, cs::index64 n, cs::index64 k, int calls, Run run, Check check) {
  double best = 1e30;
  std::function<void()> fastest;
  const auto one = [&]<class T>(T t) {
    const cs::index64 tiles = cs::ceil_div(m, T::rows * T::cluster_rows) * cs::ceil_div(n, T::columns * T::cluster_columns) * T::cluster_rows * T::cluster_columns;
    const cs::index64 steps = cs::ceil_div(k, T::depth);
    if (tiles > 132 * 5 && T::rows * T::columns < 128 * 128 && k > 512 && n >= 256 && m >= 256) return;
    if (m <= 64 && T::rows > 128) return;
    std::vector<cs::wgmma::k_split> splits{{}};
    const cs::index64 left = tiles % 132;
    if (left != 0 && steps >= 4) {
      const cs::index64 most = cs::min(132 / left, steps / 2);
      if (most >= 2) splits.push_back(cs::wgmma::split_k(most, 132));
      if (most >= 4) splits.push_back(cs::wgmma::split_k(most / 2, 132));
      if (most < 4 && 132 % left != 0 && left < 120) splits.push_back(cs::wgmma::stream_k(132));
    }
    for (const auto split : splits) {
      const auto call = [=] { run(t, split); };
      const bool right = check(call);
      const double time = microseconds(calls, call);
      std::printf("%s,%d,%d,%d,%d,%d,%d,%d,%ld,%.2f%s\n", name.c_str(), T::rows, T::columns, T::consumers, T::cluster_rows, T::cluster_columns, T::depth, int(T::stage_count), long(split.parts.value()), time, right ? "" : ",WRONG");
      std::fflush(stdout);
      if (time < best) best = time, fastest = call;
    }
  };
  (one(Tilings{}), ...);
  std::printf("#ahead %s", name.c_str());
  for (int ahead : {0, 2, 8, 16, 4}) {
    prefetched_steps = ahead;
    std::printf(" %d:%.2f", ahead, microseconds(calls, fastest));
  }
  std::puts("");
}
int calls_of(double flop) { return int(std::clamp(1e11 / flop, 1.0, 8.0)); }
}  // namespace

int main(int, char** argv) {
  const std::string words = argv[1]; std::seed_seq sequence(words.begin(), words.end()); std::mt19937 random(sequence);
  const auto end = std::chrono::steady_clock::now() + std::chrono::seconds(std::stoi(argv[2]));
#if PART == 0
  cublasHandle_t blas = nullptr;
  cs::device_buffer<char> workspace(stream(), 256 << 20);
  cs::check(cublasCreate(&blas));
  cs::check(cublasSetStream(blas, stream().native()));
  cs::check(cublasSetWorkspace(blas, cs::unsafe::raw_pointer(workspace), workspace.size()));
#endif
  for (int i = 0; std::chrono::steady_clock::now() < end; ++i) {
#if PART == 0
    const int kinds[] = {1, 2, 3, 4, 0, 1, 2, 3, 5, 2, 1, 5};
    const int kind = kinds[i % 12];
    const bench::gemm_class any = kind < 5 ? bench::gemm_classes[std::size_t(kind)] : bench::gemm_class{"any", {64, 4096, 8}, {256, 8192, 8}, {256, 8192, 8}};
    const auto s = any.draw(random);
    if (s.flop() > 6e11) { --i; continue; }
    const int calls = calls_of(s.flop());
    bench::cold_input<bf16, 2> a(stream(), {s.m, s.k}, calls, 1), b(stream(), {s.n, s.k}, calls, 2);
    cs::device_buffer<bf16> c(stream(), cs::index64{s.m} * s.n), expected(stream(), c.size());
    const auto theirs = [&, z = cs::unsafe::raw_pointer(expected)] {
      const float one = 1, zero = 0;
      cs::check(cublasGemmEx(blas, CUBLAS_OP_T, CUBLAS_OP_N, s.n, s.m, s.k, &one, b.next_pointer(), CUDA_R_16BF, s.k, a.next_pointer(), CUDA_R_16BF, s.k, &zero, z, CUDA_R_16BF, s.n, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT));
    };
    theirs();
    const std::string name = std::string(any.name) + "," + s.name();
    std::printf("#base %s %.2f\n", name.c_str(), microseconds(calls, theirs));
    sweep(all_tilings{}, name, s.m, s.n, s.k, calls, [&]<class T>(T, cs::wgmma::k_split split) { gemm_with<T>(stream(), a.next(), b.next(), cs::as_mdspan(c, {s.m, s.n}), {}, split); },
      [&](auto call) { return bench::produces(stream(), call, c, expected, 0.02f, 0.005f * std::sqrt(float(s.k)))(); });
    std::printf("#base %s %.2f\n", name.c_str(), microseconds(calls, theirs));
#else
    const auto s = bench::draw_conv(random, 1 + i % 3 * 2);
    const int calls = calls_of(s.flop());
    bench::cold_input<bf16, 4> a(stream(), s.images(), calls, 1), b(stream(), s.weights(), calls, 2);
    cs::device_buffer<bf16> c(stream(), cs::index_space(s.result()).size()), expected(stream(), c.size());
    conv_with<tiling<128, 256, 2, rows>>(stream(), a.next(), b.next(), cs::as_mdspan(expected, s.result()), s.window());
    sweep(all_tilings{}, "conv," + s.name(), c.size() / s.filters, s.filters, s.channels * s.taps * s.taps, calls, [&]<class T>(T, cs::wgmma::k_split split) { conv_with<T>(stream(), a.next(), b.next(), cs::as_mdspan(c, s.result()), s.window(), {}, split); },
      [&](auto call) { return bench::produces(stream(), call, c, expected, 0.02f, 0.05f)(); });
#endif
  }
}
