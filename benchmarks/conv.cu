// The example convolution against cuDNN's fastest algorithm: 3x3 layers at batch 256, with as many
// filters as channels.
#include "data.hpp"
#include "matmul/conv.hpp"

#ifdef HAVE_CUDNN
#include <cudnn.h>

namespace bench::conv_cases {
namespace {

using matmul::bf16;
constexpr int batch = 256;

class cudnn_layer {
 public:
  cudnn_layer(cs::stream_ref stream, int side, int channels, int stride, const void* images,
              const void* filters, void* result)
      : images_(images), filters_(filters), result_(result), workspace_(stream, 1 << 30) {
    cs::check(cudnnCreate(&handle_));
    cs::check(cudnnSetStream(handle_, stream.native()));
    cs::check(cudnnCreateTensorDescriptor(&in_));
    cs::check(cudnnCreateTensorDescriptor(&out_));
    cs::check(cudnnCreateFilterDescriptor(&weights_));
    cs::check(cudnnCreateConvolutionDescriptor(&geometry_));
    cs::check(cudnnSetTensor4dDescriptor(in_, CUDNN_TENSOR_NHWC, CUDNN_DATA_BFLOAT16, batch,
                                         channels, side, side));
    cs::check(cudnnSetTensor4dDescriptor(out_, CUDNN_TENSOR_NHWC, CUDNN_DATA_BFLOAT16, batch,
                                         channels, side / stride, side / stride));
    cs::check(cudnnSetFilter4dDescriptor(weights_, CUDNN_DATA_BFLOAT16, CUDNN_TENSOR_NHWC, channels,
                                         channels, 3, 3));
    cs::check(cudnnSetConvolution2dDescriptor(geometry_, 1, 1, stride, stride, 1, 1,
                                              CUDNN_CROSS_CORRELATION, CUDNN_DATA_FLOAT));
    cs::check(cudnnSetConvolutionMathType(geometry_, CUDNN_TENSOR_OP_MATH));
    // cuDNN times all of its algorithms, and lists the fastest first.
    cudnnConvolutionFwdAlgoPerf_t timed[2 * CUDNN_CONVOLUTION_FWD_ALGO_COUNT];
    int found = 0;
    cs::check(cudnnFindConvolutionForwardAlgorithmEx(handle_, in_, images, weights_, filters,
                                                     geometry_, out_, result, std::size(timed),
                                                     &found, timed, scratch(), workspace_.size()));
    cs::check(cudnnSetConvolutionMathType(geometry_, timed[0].mathType));
    fastest_ = timed[0].algo;
  }
  cudnn_layer(const cudnn_layer&) = delete;
  cudnn_layer& operator=(const cudnn_layer&) = delete;

  ~cudnn_layer() {
    cudnnDestroyConvolutionDescriptor(geometry_);
    cudnnDestroyFilterDescriptor(weights_);
    cudnnDestroyTensorDescriptor(out_);
    cudnnDestroyTensorDescriptor(in_);
    cudnnDestroy(handle_);
  }

  void operator()() {
    const float one = 1;
    const float zero = 0;
    cs::check(cudnnConvolutionForward(handle_, &one, in_, images_, weights_, filters_, geometry_,
                                      fastest_, scratch(), workspace_.size(), &zero, out_,
                                      result_));
  }

 private:
  void* scratch() { return cs::unsafe::raw_pointer(workspace_); }

  const void* images_;
  const void* filters_;
  void* result_;
  cs::device_buffer<char> workspace_;
  cudnnHandle_t handle_ = nullptr;
  cudnnTensorDescriptor_t in_ = nullptr;
  cudnnTensorDescriptor_t out_ = nullptr;
  cudnnFilterDescriptor_t weights_ = nullptr;
  cudnnConvolutionDescriptor_t geometry_ = nullptr;
  cudnnConvolutionFwdAlgo_t fastest_{};
};

void run_case(cs::stream_ref stream, int side, int channels, int stride) {
  const std::string name = "conv/" + std::to_string(side) + "x" + std::to_string(side) + "x" +
                           std::to_string(channels) + (stride == 1 ? "" : "_stride2");
  if (!wanted(name)) return;
  const int out_side = side / stride;
  const auto images = random_buffer<bf16>(stream, cs::index64{batch} * side * side * channels, 1);
  const auto filters = random_buffer<bf16>(stream, cs::index64{channels} * 9 * channels, 2);
  cs::device_buffer<bf16> result(stream, images.size() / stride / stride);
  cs::device_buffer<bf16> expected(stream, result.size());
  cudnn_layer theirs(stream, side, channels, stride, cs::unsafe::raw_pointer(images),
                     cs::unsafe::raw_pointer(filters), cs::unsafe::raw_pointer(expected));
  theirs();
  const auto ours = [&] {
    matmul::conv(stream, cs::as_mdspan(images, {batch, side, side, channels}),
                 cs::as_mdspan(filters, {channels, 3, 3, channels}),
                 cs::as_mdspan(result, {batch, out_side, out_side, channels}),
                 {.padding = {1, 1}, .stride = {stride, stride}});
  };
  compare(stream, {name, "cuDNN", "TFLOP/s", 2e-12 * result.size() * 9 * channels, clock::graph, 8,
                   61, ours, std::ref(theirs), produces(stream, ours, result, expected, 0.02f)});
}

const registered group([](cs::stream_ref stream) {
  run_case(stream, 56, 64, 1);
  run_case(stream, 28, 128, 1);
  run_case(stream, 14, 256, 1);
  run_case(stream, 7, 512, 1);
  run_case(stream, 56, 128, 2);
});

}  // namespace
}  // namespace bench::conv_cases
#else
const bench::registered group([](cudasafe::stream_ref /*stream*/) {
  if (bench::wanted("conv/")) std::puts("conv: skipped, because cuDNN was not found");
});
#endif
