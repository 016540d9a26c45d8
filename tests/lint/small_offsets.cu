// Correct 32-bit arithmetic, with a few near misses that must still be reported.
#include <cooperative_groups.h>

#include <array>
#include <cuda/std/span>
#include <cudasafe/launch.hpp>
#include <cudasafe/layout.hpp>
#include <cudasafe/memory.hpp>
#include <cudasafe/tma.hpp>
#include <random>
#include <vector>

namespace cs = cudasafe;
namespace tma = cudasafe::tma;

constexpr int side = 16;

__host__ __device__ constexpr int area_of(int rows, int width) { return rows * width; }

template <int Items>
__global__ void bounded(cs::device_span<float> x, float* raw, int n, unsigned key) {
  const int area = side * side;
  x[side * side] = raw[area * Items] + raw[area_of(side, Items)];
  raw[threadIdx.y * blockDim.x + threadIdx.x] = 0;
  const int lane = threadIdx.x % 32;
  int warp = threadIdx.x / warpSize;
  x[cs::block_index() * area + warp * 32 + lane * Items] = 0;
  for (int k = 0; k < Items; ++k) raw[k * blockDim.x + threadIdx.x] = 0;
  for (int k = 0; k < n; ++k) raw[k * blockDim.x] = 0;  // lint: wrapped-offset
  raw[n % 8 * side] = 0;
  raw[(n + 31) / 32 * 32] = 0;
  raw[n / 2 * 4096] = 0;  // lint: wrapped-offset
  raw[key * 31 % n] = raw[(key * 2654435761U) >> 20];
  const std::uint64_t seed = key * 7;
  raw[0] = seed;
}
template __global__ void bounded<4>(cs::device_span<float>, float*, int, unsigned);

__global__ void guarded(cs::device_mdspan<float, cs::dims<2>> m, float* raw, int rows, int width) {
  const int row = blockIdx.y * blockDim.y + threadIdx.y;
  const int column = blockIdx.x * blockDim.x + threadIdx.x;
  if (row >= rows || column >= width) return;
  m(row, column) = 0;
  raw[row * width + column] = 0;  // lint: wrapped-offset
  const int step = gridDim.x * blockDim.x;
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < rows; i += step) raw[i] = 0;
}

template <class T>
struct dynamic_shared {
  __device__ operator T*() {
    extern __shared__ char bytes[];
    return reinterpret_cast<T*>(bytes);
  }
};

struct staging {
  __device__ float& at(int row, int width) const { return cells[row * width]; }
  float* cells;
};

struct stages {
  float cells[2][64];
};

__device__ float inner_sum(const float* cells, int row, int width) { return cells[row * width]; }
__device__ float outer_sum(const float* cells, int width) { return inner_sum(cells, 1, width); }
__device__ float either(const float* cells, int row, int width) {
  return cells[row * width];  // lint: wrapped-offset
}

__global__ void shared_memory(cs::shared_span<float> given, cs::shared_ref<stages> both, float* raw,
                              int row, int width) {
  __shared__ float fixed[side * side];
  __shared__ int picks[side];
  __shared__ float* rows[side];
  extern __shared__ float sized[];
  fixed[row * width] = sized[row * width] + given[row * width] + given.data()[row * width];
  given.subspan(row * width, width * 2)[0] = both->cells[0][row * width];

  float* second = sized + row * width;
  auto* third = reinterpret_cast<int*>(&second[width * 2]);
  float* later;
  later = row > 0 ? fixed : second;
  float* converted = dynamic_shared<float>();
  third[row * width] = later[row * width] + converted[row * width];

  float *a = sized + row, *b = a + row, *c = b + row, *d = c + row, *e = d + row, *f = e + row;
  float* buffers[] = {sized, sized + width};
  f[row * width] = buffers[row % 2][row * width];

  const std::size_t at = row * width;
  fixed[at] = staging{second}.at(row, width) + outer_sum(second, width);
  for (auto i : cs::block_stride(row * width)) given[i] = 0;
  fixed[0] = either(fixed, row, width) + either(raw, row, width);
  (raw + picks[0])[row * width] = 0;  // lint: wrapped-offset
  rows[0][row * width] = 0;           // lint: wrapped-offset
}

using box = tma::tile<float, cs::extents<side, side>>;
using box_map = tma::tensor_map<tma::tiled, box>;

__global__ void tiles(const __grid_constant__ box_map map, int row, int step) {
  __shared__ box tile;
  __shared__ tma::barrier_state state;
  tma::barrier barrier(state);
  barrier.load(tile, tma::tile_from(map, {blockIdx.x * side, row * step}));
  tile(row * step, 0) = tile.view().sub<8, 8>(row * step)(0, row << step);
}

__global__ void tile_coordinates(cs::device_mdspan<float, cs::dims<2>> m,
                                 cs::device_mdspan<float, cs::dims<1>> line) {
  const int column = blockIdx.x * side + threadIdx.x;
  m(blockIdx.y * side + threadIdx.y, column) = 0;
  line(blockIdx.x * side + threadIdx.x) = 0;  // lint: wrapped-offset
}

__global__ void narrow_views(cs::device_mdspan<float, cs::dims32<2>> m, int row, int step) {
  m(blockIdx.x * blockDim.x + threadIdx.x, row * step) = 0;
  cs::slice(m, row * step, cs::full_extent)(row * step) = 0;
}

__device__ float dot(const float* row, int i, int step) { return row[i * step]; }

template <class T>
__global__ void spans32(cs::device_span32<T> x, cs::device_span32<const T> y, int row, int width) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  x[i] = y[row * width + i] + *(y + row * width);
  const std::size_t wide = row * width;
  x.subspan(row * width, width * 2)[wide] = x.first(row * width).last(width * 2)[0];
  T* converted = x + row * width;
  const auto* vectors = reinterpret_cast<const float4*>(&y[row * width]);
  converted[row * width] = x.data()[row * width] + vectors[row * width].x + dot(y, i, width);
  x += row * width;
}

float host_code(cs::stream_ref stream, cs::device_buffer<float>& x, int row, int width) {
  cs::launch(stream, {cs::blocks{row}, cs::threads{width * 2}}, spans32<float>, x, x, row * 2,
             width);
  const cs::shared<float> request(row * width);
  const std::mt19937 random(row * width);
  const std::vector<float> host(cs::index64{row} * width);
  const std::array<float, 64> table{};
  return host[row * width] + table[row * width];
}

template <int Step>
__device__ float strided(const float* cells, int i) {
  return cells[i * Step];
}
__device__ float defined_below(const float* cells, int i);
__device__ std::size_t flatten(int row, int width) { return row * width; }

__global__ void helpers(cs::device_span32<float> x, int row, int width) {
  extern __shared__ float cells[];
  x[flatten(row, width)] = strided<4>(cells, row) + defined_below(cells, row);
  for (auto i : cs::grid_stride(row * width)) x[i] = 0;
}

__device__ float defined_below(const float* cells, int i) { return cells[i * i]; }

using grid2 = cs::device_mdspan<float, cs::dims<2>>;

__global__ void tiled_loops(grid2 m, cs::device_mdspan<float, cs::dims<1>> line, float* raw,
                            int count, int step) {
  for (int t = 0; t < count; ++t) {
    m(threadIdx.y, t * side + threadIdx.x) = 0;
    cs::slice(m, cs::range{t * side, t * side + side}, cs::full_extent)(0, 0) = 0;
    line(t * side) = 0;                              // lint: wrapped-offset
    raw[t * side] = 0;                               // lint: wrapped-offset
    cs::slice(line, cs::range{0, t * side})(0) = 0;  // lint: wrapped-offset
    m(t * count * step, 0) = 0;                      // lint: wrapped-offset
  }
  const int across = blockIdx.x % count;
  m(blockIdx.y * step + threadIdx.y, across * side + threadIdx.x) = 0;
  cs::tile(m, {side, side}, {blockIdx.x * step + 1, 0})(0, 0) = 0;
  const int column = blockIdx.x * blockDim.x + threadIdx.x;
  if (column < count) m(0, column * step - 1) = m(0, 2 * column + 1);
  m(blockIdx.x * blockDim.x + threadIdx.x, 0) = 0;  // lint: wrapped-offset
}

__global__ void lanes(cs::device_span<float> x) {
  const cs::index64 i = cs::thread_index();
  const int lane = cs::narrow<int>(i % 32);
  const int row = cs::narrow<int>(i / 32);
  x[i + lane * 4] = 0;
  x[i + row * 4] = 0;  // lint: wrapped-offset
  const auto block = cooperative_groups::this_thread_block();
  const auto warp = cooperative_groups::tiled_partition<32>(block);
  x[i + warp.meta_group_rank() * warp.size() + warp.thread_rank() * 4] = 0;
  x[i + block.thread_index().y * block.group_dim().x + block.thread_rank() * 4] = 0;
  x[i + block.group_index().x * block.size()] = 0;  // lint: wrapped-offset
}

__device__ void carve(float* cells, int width, float*& left, float** right) {
  left = cells;
  *right = cells + width;
}

__global__ void more_shared(cs::device_span<float> x, float* raw, int rows, int width) {
  extern __shared__ float cells[];
  const cs::index64 start = cs::block_index() * rows * width;
  for (int i = threadIdx.x; i < rows * width; i += blockDim.x) cells[i] = x[start + i];
  for (int i = 0; i < rows * width; ++i) cells[i % 8] = raw[i];  // lint: wrapped-offset
  const int cell = threadIdx.y * width + threadIdx.x;
  cells[cell + 1] = x[start + cell];
  int reused = threadIdx.x;
  cells[reused] = 0;
  reused = rows * width;  // lint: wrapped-offset
  raw[reused] = 0;

  const std::size_t keys = rows * width;
  const std::size_t values = keys + rows * width;
  const std::size_t end = (values + 15) & ~15;
  cells[end] = 0;
  const cs::index64 count = rows * width;
  for (cs::index64 i = 0; i < count; ++i) cells[i] = 0;

  const cuda::std::span<float> near(cells, 64), far(raw, 64);
  near[rows * width] = near.subspan(rows * width)[0];
  far[rows * width] = 0;  // lint: wrapped-offset

  float *stages[2], *planes[2], *left, *right;
  for (int i = 0; i < 2; ++i) stages[i] = cells + i * width;
  for (int i = 0; i < 2; ++i) planes[i] = raw + int(cells[i]);
  carve(cells, width, left, &right);
  stages[1][rows * width] = left[rows * width] + right[rows * width];
  planes[1][rows * width] = 0;  // lint: wrapped-offset
}

__global__ void mixed(cs::device_span32<float> x, cs::device_span<float> y) {}

void launch_sizes(cs::stream_ref stream, cs::device_buffer<float>& x, int rows, int width) {
  const std::size_t bytes = rows * width * sizeof(float);
  const cs::config config{cs::blocks{1}, cs::threads{32}, cs::shared_bytes{bytes}};
  const std::size_t most = rows * width * sizeof(float);
  cudaFuncSetAttribute(helpers, cudaFuncAttributeMaxDynamicSharedMemorySize, most);
  int resident = 0;
  cudaOccupancyMaxActiveBlocksPerMultiprocessor(&resident, helpers, 32, rows * width * 4);

  cs::launch(stream, cs::cover(rows * width), helpers, x, rows, width);
  const cs::config cells{cs::blocks{rows * width}, cs::threads{32}};
  cs::launch(stream, cells, spans32<float>, x, x, rows, width);
  cs::launch(stream, cs::cover(rows * width), mixed, x, x);  // lint: wrapped-offset
}

__device__ long search(const long* table, long key);

__global__ void loaded(float* raw, const long* table, long stride, int row) {
  const int stored = table[row * stride];
  const long at = row * stride;
  const int fetched = __ldg(table + at);
  const int found = search(table, at);
  long hash = row * stride;
  hash %= 64;
  const int bucket = hash;
  raw[stored] = raw[fetched] + raw[found] + raw[bucket];
}

template <class T>
void launch_any(cs::stream_ref stream, cs::device_span32<T> x, int rows, int width) {
  cs::launch(stream, cs::cover(rows * width), spans32<T>, x, x, rows, width);
}
template void launch_any<float>(cs::stream_ref, cs::device_span32<float>, int, int);
