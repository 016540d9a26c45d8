#include <vector>

__global__ void saxpy(float a, const float* x, float* y, long n) {
  const long i = long{blockIdx.x} * blockDim.x + threadIdx.x;
  if (i < n) y[i] += a * x[i];
}

int main() {
  std::vector<float> host(1 << 20, 1.0f);
  float* x = nullptr;
  float* y = nullptr;
  cudaMalloc(&x, 4 << 20);
  cudaMalloc(&y, 4 << 20);
  cudaMemcpy(x, host.data(), 4 << 20, cudaMemcpyHostToDevice);
  cudaMemcpy(y, host.data(), 4 << 20, cudaMemcpyHostToDevice);
  saxpy<<<4096, 256>>>(3.0f, x, y, 1 << 20);
  cudaMemcpy(host.data(), y, 4 << 20, cudaMemcpyDeviceToHost);
  return host[0] == 4 ? 0 : 1;
}
