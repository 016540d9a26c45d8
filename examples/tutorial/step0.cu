// The tutorial's program in raw CUDA, with five bugs. It replaces each pixel of an image by the
// mean of itself and its right neighbor.
#include <cstdio>
#include <numeric>
#include <string>
#include <vector>

__global__ void smooth(float* image, int width) {
  int at = blockIdx.x * width + threadIdx.x;
  image[at] = (image[at] + image[at + 1]) / 2;
}

int main(int argc, char** argv) {
  const int width = argc > 2 ? std::stoi(argv[1]) : 2000;
  const int height = argc > 2 ? std::stoi(argv[2]) : 1000;
  std::vector<float> pixels(width * height);
  std::iota(pixels.begin(), pixels.end(), 0.0f);

  float* image = nullptr;
  cudaMalloc(&image, pixels.size() * sizeof(float));
  cudaMemcpy(image, pixels.data(), pixels.size() * sizeof(float), cudaMemcpyHostToDevice);
  smooth<<<height, width>>>(image, width);
  cudaMemcpy(pixels.data(), image, pixels.size() * sizeof(float), cudaMemcpyDeviceToHost);
  cudaFree(image);
  std::printf("the first pixel is %g\n", pixels[0]);
}
