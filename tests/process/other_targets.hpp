// Code shared by files that are compiled for different GPUs, and with or without checks.
#pragma once

#include <cudasafe/graph.hpp>
#include <cudasafe/heap.hpp>
#include <cudasafe/layout.hpp>

#include "support/gpu.hpp"

struct report_checks {
  __device__ void operator()(cs::index64 /*i*/, cs::device_span<int> out) const {
    out[0] = CUDASAFE_CHECKED;
  }
};

inline const std::vector<double> expected_from_library_kernels{0.1, 0.3, 0.2, 0.1};

// This function is inline, so the linker keeps the copy from other_gpu.cu, which it sees first.
inline std::vector<double> use_library_kernels(cs::stream_ref stream) {
  cs::arena_heap arena(stream, 1024);
  const cs::block_shelf<int, cs::arena_ref> shelf(stream, arena, 4);
  arena.reset(stream);

  cs::device_buffer<double> values(stream, 4, 0.1);
  cs::fill(stream, values.subspan(1, 1), 0.2);
  cs::graph graph;
  graph.add_fill({}, values.subspan(2, 1), 0.3);
  graph.instantiate().launch(stream);
  cs::device_mdarray<double, cs::dims<2>, cs::column_major> transposed(stream, {2, 2});
  cs::copy(stream, cs::as_mdspan(values, {2, 2}), transposed);
  return cs::to_host(stream, transposed.view().flat());
}

__global__ void count_stale(const int* value, int expected, int* stale);
