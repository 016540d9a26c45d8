// A layer norm and its gradients. Each row is a whole number of octets, and has one warp.
#pragma once

#include <cudasafe/kernel.hpp>
#include <cudasafe/launch.hpp>
#include <cudasafe/layout.hpp>

namespace training {

namespace cs = cudasafe;

/// Eight elements, which a thread loads or stores at once.
template <cs::element T>
struct alignas(16) octet {
  T values[8];
};

template <cs::element T>
using matrix = cs::device_mdspan<T, cs::dims<2>>;

inline constexpr int warps = 8;
using row_block = cs::block_of<32 * warps>;

/// Each row's mean, and the reciprocal of its standard deviation.
template <cs::element Float>
struct moments {
  cs::device_span<Float> mean;
  cs::device_span<Float> scale;
};

// The later passes find the row in L1.
template <cs::element T>
__global__ void normalize(row_block block, matrix<const octet<T>> x,
                          cs::device_span<const octet<T>> weight,
                          cs::device_span<const octet<T>> bias, float epsilon, matrix<octet<T>> y,
                          moments<float> saved) {
  const cs::warp_group warp = block.warp();
  const cs::index64 row = cs::block_index() * warps + warp.index();
  if (row >= x.extent(0)) return;
  const auto mean_of = [&](auto term) {
    float sum = 0;
    for (const cs::index64 j : warp.stride(x.extent(1))) {
      const octet<T> in = x(row, j);
      for (const float value : in.values) sum += term(value);
    }
    return warp.sum(sum) / static_cast<float>(8 * x.extent(1));
  };
  const float mean = mean_of([](float value) { return value; });
  const float scale =
      rsqrtf(mean_of([&](float value) { return (value - mean) * (value - mean); }) + epsilon);
  for (const cs::index64 j : warp.stride(x.extent(1))) {
    const octet<T> w = weight[j];
    const octet<T> b = bias[j];
    octet<T> out = x(row, j);
    for (int i = 0; i < 8; ++i)
      out.values[i] = (out.values[i] - mean) * scale * w.values[i] + b.values[i];
    y(row, j) = out;
  }
  if (warp.thread_rank() != 0) return;
  saved.mean[row] = mean;
  saved.scale[row] = scale;
}

template <cs::element T>
__global__ void input_gradient(row_block block, matrix<const octet<T>> dy, matrix<const octet<T>> x,
                               cs::device_span<const octet<T>> weight, moments<const float> saved,
                               matrix<octet<T>> dx) {
  const cs::warp_group warp = block.warp();
  const cs::index64 row = cs::block_index() * warps + warp.index();
  if (row >= x.extent(0)) return;
  const float mean = saved.mean[row];
  const float scale = saved.scale[row];
  // Calls `use` with the gradient of each normalized value of an octet, and with that value.
  const auto for_octet = [&](cs::index64 j, auto use) {
    const octet<T> in = x(row, j);
    const octet<T> above = dy(row, j);
    const octet<T> w = weight[j];
    for (int i = 0; i < 8; ++i)
      use(i, static_cast<float>(above.values[i]) * w.values[i], (in.values[i] - mean) * scale);
  };
  float sum = 0;
  float product = 0;
  for (const cs::index64 j : warp.stride(x.extent(1))) {
    for_octet(j, [&](int /*i*/, float gradient, float normal) {
      sum += gradient;
      product += gradient * normal;
    });
  }
  const auto columns = static_cast<float>(8 * x.extent(1));
  sum = warp.sum(sum) / columns;
  product = warp.sum(product) / columns;
  for (const cs::index64 j : warp.stride(x.extent(1))) {
    octet<T> out;
    for_octet(j, [&](int i, float gradient, float normal) {
      out.values[i] = scale * (gradient - sum - normal * product);
    });
    dx(row, j) = out;
  }
}

// Each thread sums one octet of columns over every n-th row, for one of n parts.
template <cs::element T>
__global__ void partial_gradients(cs::index_space<2> space, matrix<const octet<T>> dy,
                                  matrix<const octet<T>> x, moments<const float> saved,
                                  matrix<octet<float2>> parts) {
  for (const auto [part, j] : cs::grid_stride(space)) {
    octet<float2> sums = {};
#pragma unroll 4
    for (cs::index64 row = part; row < x.extent(0); row += parts.extent(0)) {
      const octet<T> in = x(row, j);
      const octet<T> above = dy(row, j);
      for (int i = 0; i < 8; ++i) {
        sums.values[i].x += above.values[i] * (in.values[i] - saved.mean[row]) * saved.scale[row];
        sums.values[i].y += above.values[i];
      }
    }
    parts(part, j) = sums;
  }
}

template <cs::element T>
__global__ void sum_parts(row_block block, matrix<const float2> parts, cs::device_span<T> d_weight,
                          cs::device_span<T> d_bias) {
  const cs::index64 column = cs::block_index();
  float2 sums = {};
  for (const cs::index64 part : block.stride(parts.extent(0))) {
    const float2 next = parts(part, column);
    sums = {sums.x + next.x, sums.y + next.y};
  }
  sums = {block.sum(sums.x), block.sum(sums.y)};
  if (block.thread_rank() != 0) return;
  d_weight[column] = sums.x;
  d_bias[column] = sums.y;
}

template <cs::element T>
void layer_norm(cs::stream_ref stream, matrix<const T> x, cs::device_span<const T> weight,
                cs::device_span<const T> bias, float epsilon, matrix<T> y,
                cs::device_span<float> mean, cs::device_span<float> scale) {
  using eight = octet<T>;
  cs::launch(stream, cs::blocks{cs::ceil_div(x.extent(0), warps)}, normalize<T>,
             x.template as<eight>(), weight.template as<eight>(), bias.template as<eight>(),
             epsilon, y.template as<eight>(), moments<float>{mean, scale});
}

template <cs::element T>
void layer_norm_backward(cs::stream_ref stream, matrix<const T> dy, matrix<const T> x,
                         cs::device_span<const T> weight, cs::device_span<const float> mean,
                         cs::device_span<const float> scale, matrix<T> dx,
                         cs::device_span<T> d_weight, cs::device_span<T> d_bias) {
  using eight = octet<T>;
  const auto [rows, columns] = x.shape();
  const moments<const float> saved{mean, scale};
  cs::launch(stream, cs::blocks{cs::ceil_div(rows, warps)}, input_gradient<T>,
             dy.template as<eight>(), x.template as<eight>(), weight.template as<eight>(), saved,
             dx.template as<eight>());
  // About 64 thousand threads fill the GPU.
  const cs::index64 count = cs::min(rows, cs::ceil_div(8 << 16, cs::max(columns, 1)));
  cs::device_mdarray<float2, cs::dims<2>> parts(stream, {count, columns});
  const auto octets = parts.view().as<octet<float2>>();
  cs::launch(stream, cs::cover(octets.size()), partial_gradients<T>, octets.shape(),
             dy.template as<eight>(), x.template as<eight>(), saved, octets);
  cs::launch(stream, cs::blocks{columns}, sum_parts<T>, parts, d_weight, d_bias);
}

}  // namespace training
