// The example convolution against cuDNN's fastest algorithm.
#include "cold_inputs.hpp"
#include "matmul/conv.hpp"
#include "shapes.hpp"

#ifdef HAVE_CUDNN
#include <cudnn.h>

namespace bench::conv_cases {
namespace {

using matmul::bf16;

class cudnn_layer {
 public:
  cudnn_layer(cs::stream_ref stream, const conv_shape& shape, const void* images,
              const void* filters, void* result)
      : result_(result), workspace_(stream, 1 << 30) {
    const auto [batch, side, channels, count, taps, stride] = shape;
    cs::check(cudnnCreate(&handle_));
    cs::check(cudnnSetStream(handle_, stream.native()));
    cs::check(cudnnCreateTensorDescriptor(&in_));
    cs::check(cudnnCreateTensorDescriptor(&out_));
    cs::check(cudnnCreateFilterDescriptor(&weights_));
    cs::check(cudnnCreateConvolutionDescriptor(&geometry_));
    cs::check(cudnnSetTensor4dDescriptor(in_, CUDNN_TENSOR_NHWC, CUDNN_DATA_BFLOAT16, batch,
                                         channels, side, side));
    cs::check(cudnnSetTensor4dDescriptor(out_, CUDNN_TENSOR_NHWC, CUDNN_DATA_BFLOAT16, batch, count,
                                         shape.output_side(), shape.output_side()));
    cs::check(cudnnSetFilter4dDescriptor(weights_, CUDNN_DATA_BFLOAT16, CUDNN_TENSOR_NHWC, count,
                                         channels, taps, taps));
    cs::check(cudnnSetConvolution2dDescriptor(geometry_, taps / 2, taps / 2, stride, stride, 1, 1,
                                              CUDNN_CROSS_CORRELATION, CUDNN_DATA_FLOAT));
    cs::check(cudnnSetConvolutionMathType(geometry_, CUDNN_TENSOR_OP_MATH));
    choose_fastest(stream, images, filters);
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

  void operator()(const void* images, const void* filters) {
    const float one = 1;
    const float zero = 0;
    cs::check(cudnnConvolutionForward(handle_, &one, in_, images, weights_, filters, geometry_,
                                      fastest_, scratch(), workspace_.size(), &zero, out_,
                                      result_));
  }

 private:
  // cuDNN's own ranking includes the time of its host code, and so misjudges small layers.
  void choose_fastest(cs::stream_ref stream, const void* images, const void* filters) {
    cudnnConvolutionFwdAlgoPerf_t found[2 * CUDNN_CONVOLUTION_FWD_ALGO_COUNT];
    int count = 0;
    cs::check(cudnnFindConvolutionForwardAlgorithmEx(handle_, in_, images, weights_, filters,
                                                     geometry_, out_, result_, std::size(found),
                                                     &count, found, scratch(), workspace_.size()));
    const auto use = [&](const cudnnConvolutionFwdAlgoPerf_t& choice) {
      cs::check(cudnnSetConvolutionMathType(geometry_, choice.mathType));
      fastest_ = choice.algo;
    };
    std::vector<double> times;
    for (int i = 0; i < count && found[i].status == CUDNN_STATUS_SUCCESS; ++i) {
      if (found[i].time - found[0].time > 1) break;  // in milliseconds
      use(found[i]);
      (*this)(images, filters);
      times.push_back(replayed_microseconds(stream, 2, [&] { (*this)(images, filters); }));
    }
    use(found[std::ranges::min_element(times) - times.begin()]);
  }

  void* scratch() { return cs::unsafe::raw_pointer(workspace_); }

  void* result_;
  cs::device_buffer<char> workspace_;
  cudnnHandle_t handle_ = nullptr;
  cudnnTensorDescriptor_t in_ = nullptr;
  cudnnTensorDescriptor_t out_ = nullptr;
  cudnnFilterDescriptor_t weights_ = nullptr;
  cudnnConvolutionDescriptor_t geometry_ = nullptr;
  cudnnConvolutionFwdAlgo_t fastest_{};
};

void run_case(cs::stream_ref stream, const std::string& group, const conv_shape& shape) {
  const std::string name = group + shape.name();
  if (!wanted(name)) return;
  const int calls = calls_for(shape.flop());
  cold_input<bf16, 4> images(stream, shape.images(), calls, 1);
  cold_input<bf16, 4> filters(stream, shape.weights(), calls, 2);
  cs::device_buffer<bf16> result(stream, cs::index_space(shape.result()).size());
  cs::device_buffer<bf16> expected(stream, result.size());
  cudnn_layer layer(stream, shape, images.next_pointer(), filters.next_pointer(),
                    cs::unsafe::raw_pointer(expected));
  const auto theirs = [&] { layer(images.next_pointer(), filters.next_pointer()); };
  theirs();
  const auto ours = [&] {
    matmul::conv(stream, images.next(), filters.next(), cs::as_mdspan(result, shape.result()),
                 shape.window());
  };
  compare(stream, {name,
                   "cuDNN",
                   "TFLOP/s",
                   1e-12 * shape.flop(),
                   clock::graph,
                   calls,
                   21,
                   ours,
                   theirs,
                   produces(stream, ours, result, expected, 0.02f),
                   {},
                   l2_evictor(stream)});
}

const registered group([](cs::stream_ref stream) {
  std::mt19937 random = shape_generator("conv");
  for (int i = 0; i < 18; ++i) run_case(stream, "conv/", draw_conv(random, 1 + i % 3 * 2));
  for (const int scale : {1, 2, 4, 8})
    run_case(stream, "conv_resnet/", {256, 56 / scale, 64 * scale, 64 * scale, 3, 1});
  run_case(stream, "conv_resnet/", {256, 56, 128, 128, 3, 2});
});

}  // namespace
}  // namespace bench::conv_cases
#else
const bench::registered group([](cudasafe::stream_ref /*stream*/) {
  if (bench::wanted("conv/")) std::puts("conv: skipped, because cuDNN was not found");
});
#endif
