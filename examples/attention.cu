// Runs causal, grouped-query attention forward and backward, on a sequence whose length is not a
// multiple of the tile size.
#include "matmul/attention.hpp"
#include "matmul/attention_backward.hpp"
#include "matmul/attention_reference.hpp"
#include "requirements.hpp"

namespace cs = cudasafe;
using array = cs::device_mdarray<__nv_bfloat16, cs::dims<4>>;

int main() {
  require_gpu(hopper);
  const cs::stream stream;
  matmul::attention_problem problem(stream, {2, 333, 4, 128}, /*keys=*/333, /*kv_heads=*/2);
  problem.solve([](cs::index64 /*batch*/, cs::index64 position) { return position + 1; });
  const array& q = problem.q.on_device;
  const array& k = problem.k.on_device;
  const array& v = problem.v.on_device;

  array out(stream, q.shape(), NAN);
  cs::device_mdarray<float, cs::dims<3>> log_sum_exp(stream, {2, 4, 333});
  attention::forward(stream, q, k, v, out, attention::mask::causal, log_sum_exp);

  array dq(stream, q.shape(), NAN);
  array dk(stream, k.shape(), NAN);
  array dv(stream, v.shape(), NAN);
  attention::backward(stream, {q, k, v, out, log_sum_exp, attention::mask::causal},
                      problem.d_out.on_device, dq, dk, dv);

  const bool right = matmul::attention_agrees(cs::to_host(stream, out), problem.out) &&
                     matmul::attention_agrees(cs::to_host(stream, dq), problem.dq, 2e-2) &&
                     matmul::attention_agrees(cs::to_host(stream, dk), problem.dk, 2e-2) &&
                     matmul::attention_agrees(cs::to_host(stream, dv), problem.dv, 2e-2);
  return verdict(right, "attention and its gradients agree with fp64");
}
