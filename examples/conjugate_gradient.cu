// Shows a loop that runs entirely on the GPU, as a graph with a while node. It solves a sparse
// system by conjugate gradients, and the host never has to test for convergence.
#include <cmath>
#include <cudasafe/graph.hpp>
#include <cudasafe/memory.hpp>
#include <random>
#include <vector>

#include "requirements.hpp"

namespace cs = cudasafe;
using values = cs::device_span<double>;
using const_values = cs::device_span<const double>;

struct csr_matrix {
  cs::index_span<int> row_starts;
  cs::index_span<int> columns;
  const_values entries;
};

struct scalars {
  double rr;       // the residual's squared norm
  double next_rr;  // that norm for the next iteration, while it is being summed
  double pap;      // the dot product of p and Ap
  int iterations;
};

// Adds the warp's parts to `total` with one atomic. Every thread of the warp must call it.
__device__ void add_to(double& total, double part) {
  for (int distance = 16; distance > 0; distance /= 2)
    part += __shfl_down_sync(~0U, part, distance);
  if (threadIdx.x % 32 == 0) atomicAdd(&total, part);
}

__global__ void multiply(csr_matrix a, const_values p, values ap, cs::device_ptr<scalars> s) {
  double pap = 0;
  for (const cs::index64 row : cs::grid_stride(ap.size())) {
    double sum = 0;
    for (cs::index64 k = a.row_starts[row]; k < a.row_starts[row + 1]; ++k)
      sum += a.entries[k] * p[a.columns[k]];
    ap[row] = sum;
    pap += p[row] * sum;
  }
  add_to(s->pap, pap);
}

__global__ void step(const_values p, const_values ap, values x, values r,
                     cs::device_ptr<scalars> s) {
  const double alpha = s->rr / s->pap;
  double rr = 0;
  for (const cs::index64 i : cs::grid_stride(x.size())) {
    x[i] += alpha * p[i];
    r[i] -= alpha * ap[i];
    rr += r[i] * r[i];
  }
  add_to(s->next_rr, rr);
}

__global__ void turn(const_values r, values p, cs::device_ptr<const scalars> s) {
  for (const cs::index64 i : cs::grid_stride(p.size())) p[i] = r[i] + s->next_rr / s->rr * p[i];
}

__global__ void decide(cs::device_ptr<scalars> s, double goal, cs::condition more) {
  *s = {s->next_rr, 0, 0, s->iterations + 1};
  more.set(s->rr > goal && s->iterations < 10'000);
}

struct host_matrix {
  std::vector<int> row_starts{0};
  std::vector<int> columns;
  std::vector<double> entries;
};

// The five-point Laplacian on a square grid.
host_matrix laplacian(int side) {
  host_matrix a;
  const auto add = [&](bool inside, int column, double entry) {
    if (!inside) return;
    a.columns.push_back(column);
    a.entries.push_back(entry);
  };
  for (int i = 0; i < side * side; ++i) {
    add(i >= side, i - side, -1);
    add(i % side > 0, i - 1, -1);
    add(true, i, 4);
    add(i % side < side - 1, i + 1, -1);
    add(i < side * (side - 1), i + side, -1);
    a.row_starts.push_back(cs::narrow<int>(a.columns.size()));
  }
  return a;
}

int main() {
  require_gpu();
  const host_matrix a = laplacian(256);
  std::mt19937 random(1);
  std::vector<double> b(a.row_starts.size() - 1);
  double bb = 0;
  for (double& value : b) {
    value = std::uniform_real_distribution(-1.0, 1.0)(random);
    bb += value * value;
  }

  const cs::stream stream;
  const auto row_starts = cs::to_device(stream, a.row_starts);
  const auto columns = cs::to_device(stream, a.columns);
  const auto entries = cs::to_device(stream, a.entries);
  auto r = cs::to_device(stream, b);
  auto p = r.clone(stream);
  cs::device_buffer<double> x(stream, b.size(), 0.0);
  cs::device_object<scalars> s(stream, {.rr = bb, .next_rr = 0, .pap = 0, .iterations = 0});

  const cs::graph solve = cs::capture(stream, [&](cs::recorder& rec) {
    cs::device_buffer<double> ap(rec, x.size());  // the graph keeps it
    const cs::condition more = rec.make_condition(true);
    rec.run_while(more, [&](cs::recorder& loop) {
      const cs::config grid = cs::cover(x.size());
      cs::launch(loop, grid, multiply, csr_matrix{row_starts, columns, entries}, p, ap, s);
      cs::launch(loop, grid, step, p, ap, x, r, s);
      cs::launch(loop, grid, turn, r, p, s);
      cs::launch(loop, {cs::blocks{1}, cs::threads{1}}, decide, s, bb * 1e-20, more);
    });
  });
  solve.instantiate().launch(stream);

  const std::vector<double> solution = cs::to_host(stream, x);
  double error = 0;
  for (std::size_t row = 0; row < b.size(); ++row) {
    double residual = b[row];
    for (int k = a.row_starts[row]; k < a.row_starts[row + 1]; ++k)
      residual -= a.entries[k] * solution[a.columns[k]];
    error += residual * residual;
  }
  std::printf("%d iterations, relative residual %.1e\n", cs::to_host(stream, s).iterations,
              std::sqrt(error / bb));
  return verdict(std::sqrt(error / bb) < 1e-9, "the solution satisfies the system");
}
