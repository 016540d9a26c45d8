// Raw tensor maps, and raw pointers into swizzled tiles.
#include <cuda.h>

#include <cudasafe/tma.hpp>

namespace cs = cudasafe;
namespace tma = cudasafe::tma;

using swizzled = tma::swizzled_tile<float, 32, 32>;
using plain = tma::tile<float, cs::extents<32, 32>>;
using typed_map = tma::tensor_map<tma::tiled, swizzled>;

__global__ void takes_raw(const __grid_constant__ CUtensorMap map) {}  // lint: raw-tensor-map
__global__ void takes_typed(const __grid_constant__ typed_map map) {}

struct operands {
  const CUtensorMap* raw;  // lint: raw-tensor-map
  typed_map typed;
};

__device__ void own_load(const void* map);
__device__ void typed_load(const typed_map* map);

__global__ void erases_type(const __grid_constant__ typed_map map) {
  own_load(&map);  // lint: raw-tensor-map
  typed_load(&map);
  asm volatile("prefetch.tensormap [%0];" ::"l"(&map));  // lint: raw-tensor-map
}

__device__ float second_of(const float* row) { return row[1]; }
__device__ float only(const float* cell) { return *cell; }

__global__ void addresses(int i, int j) {
  __shared__ swizzled tile;
  __shared__ swizzled stages[2];
  __shared__ plain rows;
  (&tile(i, 0))[j] = 0;  // lint: swizzled-pointer
  tile(i, j) = 0;
  (&rows(i, 0))[j] = 0;

  float* row = &tile.view()(i, 0);
  *(row + j) = 0;  // lint: swizzled-pointer
  ++row;           // lint: swizzled-pointer
  row[0] = *row;
  reinterpret_cast<float4*>(&tile(i, 0))[j] = {};  // lint: swizzled-pointer
  tile.view().as<float4>(i, j) = {};
  auto* flat = reinterpret_cast<float*>(&tile);
  flat[i * 32 + j] = 0;                            // lint: swizzled-pointer
  (*(stages + i))(i, j) = second_of(&tile(i, 0));  // lint: swizzled-pointer
  float copied[8];
  memcpy(copied, &tile(i, 0), 32);  // lint: swizzled-pointer
  memcpy(copied, &tile(i, 0), 16);
  atomicAdd(&tile(i, j), only(&tile(i, j)) + second_of(&rows(i, 0)));
}
