// 32-bit values that become offsets. A line that ends in `lint:` must be reported by that check,
// and no other line may be.
#include <algorithm>
#include <cudasafe/launch.hpp>
#include <cudasafe/layout.hpp>
#include <cudasafe/memory.hpp>
#include <memory>
#include <numeric>
#include <vector>

namespace cs = cudasafe;
using span = cs::device_span<float>;
using matrix = cs::device_mdspan<float, cs::dims<2>>;

__global__ void thread_indices(span x, float* raw, std::size_t size) {
  cs::index64 i = blockIdx.x * blockDim.x + threadIdx.x;  // lint: wrapped-offset
  cs::index64 j = cs::thread_index();
  x[i] = x[j];

  const int k = blockIdx.x * 256 + threadIdx.x;  // lint: wrapped-offset
  if (k < size) raw[k] = 0;
  const std::size_t wide = std::size_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (wide < size) raw[wide] = 0;
  const unsigned warp = (blockIdx.x * blockDim.x + threadIdx.x) >> 5;  // lint: wrapped-offset
  raw[warp] = 0;
}

__global__ void spellings(span x, matrix m, float* raw, int row, int width, unsigned bits) {
  const cs::index64 i = cs::thread_index();
  x[i + row * width] = 0;  // lint: wrapped-offset
  x[i + cs::index64{row} * width] = 0;
  x[static_cast<std::size_t>(row * width)] = 0;  // lint: wrapped-offset
  x[static_cast<std::size_t>(row) * width] = 0;
  x[cs::index64{row << bits}] = 0;  // lint: wrapped-offset
  x[cs::index64{row} << bits] = 0;
  x[row * width * i] = 0;  // lint: wrapped-offset
  x[i * row * width] = 0;
  x[cs::min(row * width, i)] = 0;  // lint: wrapped-offset
  m(row * 2, 0) = 0;               // lint: wrapped-offset
  m(row, width) = 0;
  m({0, row * width}) = 0;                                 // lint: wrapped-offset
  cs::slice(m, row * width, cs::full_extent)(0) = 0;       // lint: wrapped-offset
  x.subspan(0, row * width)[0] = 0;                        // lint: wrapped-offset
  for (auto j : cs::grid_stride(row * width)) x[j] = 0;    // lint: wrapped-offset
  for (auto j : cs::block_stride(row * width)) x[j] = 0;   // lint: wrapped-offset
  for (cs::index64 j = 0; j < row * width; ++j) x[j] = 0;  // lint: wrapped-offset
  x.data()[row * width] = 0;                               // lint: wrapped-offset
  *(raw + row * width) = 0;                                // lint: wrapped-offset
  raw[row > 0 ? row * width : 0] = 0;                      // lint: wrapped-offset
  raw[row * width > 0 ? 1 : 0] = 0;
  raw[(row * width) & ~3] = 0;                        // lint: wrapped-offset
  raw[threadIdx.x * width] = 0;                       // lint: wrapped-offset
  raw[threadIdx.x * (1 << 24)] = 0;                   // lint: wrapped-offset
  reinterpret_cast<float4*>(raw)[row * width].x = 0;  // lint: wrapped-offset
  raw += row * width;                                 // lint: wrapped-offset
}

__global__ void variables(span x, float* raw, int row, int width) {
  const int first = row * width;  // lint: wrapped-offset
  const int second = first + 1;
  const int& third = second;
  const auto fourth = third - 1;
  x[cs::index64{fourth}] = 0;

  int assigned;
  assigned = row * width;  // lint: wrapped-offset
  int scaled = row;
  scaled *= width;  // lint: wrapped-offset
  std::uint32_t summed = 0;
  summed += row * width;  // lint: wrapped-offset
  raw[assigned] = raw[scaled] + raw[summed];

  const int corners[] = {0, row * width};  // lint: wrapped-offset
  raw[corners[1]] = 0;
  cs::index64 position = 0;
  position += row * width;  // lint: wrapped-offset
  x[position] = 0;
  const int total = row * width;  // lint: wrapped-offset
  for (int i = 0; i < total; ++i) raw[i] = 0;

  const int area = row * width;
  raw[row] = area;
}

#define FLAT(row, width) ((row) * (width))

struct cursor {
  __device__ cursor(int row, int width) : start(row * width) {}  // lint: wrapped-offset
  __device__ float& get(float* raw) const { return raw[start]; }
  int start;
};

struct window {
  int start;
};

struct settings {
  int stride;
  int seed;
};

__host__ __device__ int flatten(int row, int width) {
  return row * width;  // lint: wrapped-offset
}
__device__ std::size_t flatten_late(int row, int width) {
  return row * width;  // lint: wrapped-offset
}
__device__ int area(int rows, int width) { return rows * width; }
__device__ void locate(int row, int width, int& result) {
  result = row * width;  // lint: wrapped-offset
}
__device__ void clear_at(float* raw, int at) { raw[at] = 0; }
__device__ void store(float* raw, int number) { raw[0] = number; }
__device__ float uncalled(const float* raw, int row, int width) {
  return raw[row * width];  // lint: wrapped-offset
}

template <class View, class Index>
__device__ void clear_row(View x, Index row, Index width) {
  x[cs::index64{row * width}] = 0;  // lint: wrapped-offset
}

__global__ void indirect(span x, float* raw, int row, int width, settings given) {
  raw[FLAT(row, width)] = 0;  // lint: wrapped-offset
  raw[flatten(row, width)] = area(row, width);
  clear_at(raw, row * width);  // lint: wrapped-offset
  store(raw, row * width);
  cursor(row, width).get(raw) = 0;
  const window part{row * width};  // lint: wrapped-offset
  raw[part.start] = 0;
  raw[given.stride] = given.seed;
  clear_row(x, row, width);
  const auto at = [=](int i) { return i * width; };        // lint: wrapped-offset
  const auto generic = [=](auto i) { return i * width; };  // lint: wrapped-offset
  raw[at(row)] = raw[generic(row)];
  int found = 0;
  locate(row, width, found);
  raw[found] = 0;
}

__global__ void cut(span x, matrix m, float* raw, int row) {
  const int start = row * m.stride(0).value();  // lint: wrapped-offset
  const int checked = cs::narrow<int>(row * m.stride(0));
  const int lane = (cs::thread_index() % 32).value();
  raw[start] = raw[checked] + raw[lane];

  for (int i = 0; i < x.size(); ++i) x[cs::index64{i}] = 0;  // lint: wrapped-offset
  for (cs::index64 i = 0; i < x.size(); ++i) x[i] = 0;

  const float rounded = cs::thread_index();
  const double exact = cs::thread_index();
  x[static_cast<long>(rounded)] = 0;  // lint: wrapped-offset
  x[static_cast<long>(exact)] = 0;
}

__global__ void fill(float* raw, int count, int number) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) raw[i] = number;
}

void sizes(cs::stream_ref stream, int rows, int width, settings& given) {
  cs::device_buffer<float> x(stream, rows * width);  // lint: wrapped-offset
  cs::device_buffer<long> y(stream, cs::index64{rows} * width, rows * width);
  cs::device_mdarray<float, cs::dims<2>> z(stream, {rows * 2, width});  // lint: wrapped-offset
  const auto config = cs::cover(rows * width);                          // lint: wrapped-offset
  cs::launch(stream, config, fill, x, rows * width, 0);                 // lint: wrapped-offset
  cs::launch(stream, config, fill, x, rows, rows * width);
  const std::size_t bytes = rows * width * sizeof(float);  // lint: wrapped-offset
  const std::size_t right = sizeof(float) * rows * width;
  const std::vector<float> host(rows * width);  // lint: wrapped-offset
  delete[] new float[rows * width];             // lint: wrapped-offset
  given.stride = rows * width;                  // lint: wrapped-offset
  given.seed = rows * width;
}

__device__ int flatten_below(int row, int width);
__device__ void clear_below(float* raw, int at);
__device__ void locate_through(int row, int width, int* result) {
  *result = row * width;  // lint: wrapped-offset
}

struct place {
  int start;
  int tag;
};

__global__ void declared_first(float* raw, int row, int width) {
  raw[flatten_below(row, width)] = 0;
  clear_below(raw, row * width);  // lint: wrapped-offset
  int found = 0;
  locate_through(row, width, &found);
  const place wrong{.start = row * width, .tag = 0};  // lint: wrapped-offset
  const place right{.start = row, .tag = row * width};
  raw[found] = raw[wrong.start] + raw[right.start];
  raw[__mul24(row, width)] = 0;                      // lint: wrapped-offset
  *(float*)((std::uintptr_t)raw + row * width) = 0;  // lint: wrapped-offset
}

__device__ int flatten_below(int row, int width) {
  return row * width;  // lint: wrapped-offset
}
__device__ void clear_below(float* raw, int at) { raw[at] = 0; }

template <class T>
__global__ void never_instantiated(cs::device_span<T> x, T* raw, int row, int width) {
  x[std::size_t(row * width)] = 0;  // lint: wrapped-offset
  raw[row * width] = 0;             // lint: wrapped-offset
}

struct image {
  image(int rows, int width) : pixels(rows * width) {}  // lint: wrapped-offset
  cs::index64 pixels;
};

void reserve(std::size_t bytes);

void more_sizes(int rows, int width) {
  reserve(rows * width);                     // lint: wrapped-offset
  const cs::dims<2> shape(rows * width, 3);  // lint: wrapped-offset
  const cs::blocks cells{rows * width};      // lint: wrapped-offset
  const cs::blocks waves{rows * 4};
  reserve(rows * width);  // NOLINT(custom-cudasafe-wrapped-offset): at most 64 by 64
}

int halved(int n) { return (n + 1) / 2; }

int formulas(int rows, int width) {
  reserve(halved(rows * width));  // lint: wrapped-offset
  reserve(halved(rows));
  return halved(rows * rows);
}

__device__ float element(const float* raw, int at) { return raw[at]; }

__global__ void cut_later(float* raw, const long* table, int width, int last) {
  const long wide = long{blockIdx.x} * width;
  const long next = wide + 1;
  const int narrowed = wide;  // lint: wrapped-offset
  const int loaded = table[wide];
  const int column = wide % width;
  raw[narrowed] = raw[loaded] + raw[column];
  raw[0] = element(raw, next);                 // lint: wrapped-offset
  raw[std::clamp(last * width, 0, last)] = 0;  // lint: wrapped-offset
}

void cut_sizes(cs::stream_ref stream, const std::vector<long>& shape, int rows, int width) {
  const int bytes = rows * sizeof(float);  // lint: wrapped-offset
  const int few = 16 * sizeof(float);
  reserve(bytes + few);
  const auto first = shape.begin(), last = shape.end();
  reserve(std::accumulate(first, last, 1, std::multiplies<>()));  // lint: wrapped-offset
  reserve(std::accumulate(first, last, 1L, std::multiplies<>()));
  reserve(std::accumulate(first, last, 1L, std::multiplies<int>()));  // lint: wrapped-offset

  using buffer = cs::device_buffer<float>;
  std::vector<buffer> buffers;
  buffers.emplace_back(stream, rows * width);  // lint: wrapped-offset
  buffers.emplace_back(stream, rows, rows * width);
  const auto owned = std::make_unique<buffer>(stream, rows * width);  // lint: wrapped-offset
  const auto number = std::make_unique<int>(rows * width);
}
