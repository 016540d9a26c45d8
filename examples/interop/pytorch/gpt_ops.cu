// The layer norm and the attention of train_gpt.py, as PyTorch operators.
#include <cudasafe/interop/torch_operator.hpp>

#include "../../matmul/attention.hpp"
#include "../../matmul/attention_backward.hpp"
#include "layer_norm_training.hpp"

namespace cs = cudasafe;

namespace {

using attention::const_tensor;
using attention::tensor;

attention::mask mask_of(bool causal) {
  return causal ? attention::mask::causal : attention::mask::none;
}

void attend(cs::stream_ref stream, const_tensor q, const_tensor k, const_tensor v, bool causal,
            tensor out, attention::statistics log_sum_exp) {
  attention::forward(stream, q, k, v, out, mask_of(causal), log_sum_exp);
}

void attend_backward(cs::stream_ref stream, const_tensor d_out, const_tensor q, const_tensor k,
                     const_tensor v, const_tensor out,
                     cs::device_mdspan<const float, cs::dims<3>> log_sum_exp, bool causal,
                     tensor dq, tensor dk, tensor dv) {
  attention::backward(stream, {q, k, v, out, log_sum_exp, mask_of(causal)}, d_out, dq, dk, dv);
}

}  // namespace

TORCH_LIBRARY(cudasafe_gpt, library) {
  using training::layer_norm;
  using training::layer_norm_backward;
  cs::define_operator<
      "layer_norm(x[..., d], weight[d], bias[d], epsilon) -> (y[..., d], mean[...], scale[...])">(
      library, layer_norm<float>, layer_norm<at::BFloat16>);
  cs::define_operator<
      "layer_norm_backward(dy[..., d], x[..., d], weight[d], mean[...], scale[...])"
      " -> (dx[..., d], d_weight[d], d_bias[d])">(library, layer_norm_backward<float>,
                                                  layer_norm_backward<at::BFloat16>);
  cs::define_operator<
      "attention(q[b, s, h, d], k[b, t, g, d], v[b, t, g, d], causal)"
      " -> (out[b, s, h, d], log_sum_exp[b, h, s])">(library, attend);
  cs::define_operator<
      "attention_backward(d_out[b, s, h, d], q[b, s, h, d], k[b, t, g, d], v[b, t, g, d],"
      " out[b, s, h, d], log_sum_exp[b, h, s], causal)"
      " -> (dq[b, s, h, d], dk[b, t, g, d], dv[b, t, g, d])">(library, attend_backward);
}
