// Usage: time_tilings <seed> <shapes in each class>. Times every tiling and split of the GEMM on
// random shapes, beside the estimates of cost_model.hpp. Then says what the model's choices lose.
#include "cold_inputs.hpp"
#include "matmul/gemm.hpp"
#include "requirements.hpp"
#include "shapes.hpp"

namespace cs = cudasafe;
using matmul::bf16;

namespace {

struct trial {
  double estimated;
  double measured;
};

// Returns the speed of the model's choice, as a ratio to the fastest.
template <class... Tilings>
double try_all(matmul::tiling_list<Tilings...> /*all*/, cs::stream_ref stream,
               const bench::gemm_shape& shape) {
  const int calls = bench::calls_for(8 * shape.flop());
  bench::cold_input<bf16, 2> a(stream, {shape.m, shape.k}, calls, 1);
  bench::cold_input<bf16, 2> b(stream, {shape.n, shape.k}, calls, 2);
  cs::device_mdarray<bf16, cs::dims<2>> c(stream, {shape.m, shape.n});
  std::vector<trial> trials;
  const auto try_one = [&]<class Tiling>(Tiling /*tiling*/) {
    const matmul::tiled_problem<Tiling> tiled(matmul::describe(stream, a.next(), b.next()));
    for (const cs::wgmma::k_split split : tiled.splits()) {
      const double estimated = tiled.microseconds(split);
      if (std::isinf(estimated) || std::ranges::count(trials, estimated, &trial::estimated) > 0)
        continue;
      trials.push_back({estimated, bench::replayed_microseconds(stream, calls, [&] {
                          matmul::gemm_with<Tiling>(stream, a.next(), b.next(), c, {}, split);
                        })});
      std::printf("%s,%dx%d,%dx%d,%d,%ld,%.2f,%.2f\n", shape.name().c_str(), Tiling::rows,
                  Tiling::columns, Tiling::cluster_rows, Tiling::cluster_columns,
                  Tiling::is_swapped, split.parts.value(), estimated, trials.back().measured);
    }
  };
  (try_one(Tilings{}), ...);
  return std::ranges::min(trials, {}, &trial::measured).measured /
         std::ranges::min(trials, {}, &trial::estimated).measured;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) return verdict(false, "usage: time_tilings <seed> <shapes in each class>");
  require_gpu(hopper);
  const cs::stream stream;
  std::mt19937 random(std::stoul(argv[1]));
  const int count = std::stoi(argv[2]);
  std::puts("shape,tile,cluster,swapped,parts,estimated us,measured us");
  for (const bench::gemm_class& kind : bench::gemm_classes) {
    double logarithms = 0;
    for (int i = 0; i < count; ++i)
      logarithms += std::log(try_all(matmul::gemm_tilings{}, stream, kind.draw(random)));
    std::printf("# %s: the choice runs at %.3f of the fastest\n", kind.name,
                std::exp(logarithms / count));
  }
}
