// Runs causal attention on a length that the tiles do not divide.
#include "matmul/attention.hpp"
#include "matmul/checks.hpp"
#include "requirements.hpp"

namespace cs = cudasafe;

int main() {
  require_gpu(hopper);
  const cs::stream stream;
  const bool right = matmul::attention_is_right(
      stream, {2, 333, 3, 128}, true, [&](const auto& q, const auto& k, const auto& v, auto& out) {
        attending::attention(stream, q, k, v, out, attending::mask::causal);
      });
  return verdict(right, "attention agrees with fp64");
}
