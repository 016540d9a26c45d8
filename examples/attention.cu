// Runs causal attention on a sequence whose length is not a multiple of the tile size.
#include "matmul/attention.hpp"
#include "matmul/checks.hpp"
#include "requirements.hpp"

namespace cs = cudasafe;

int main() {
  require_gpu(hopper);
  const cs::stream stream;
  const bool right = matmul::attention_is_right(
      stream, {2, 333, 3, 128}, true, [&](const auto& q, const auto& k, const auto& v, auto& out) {
        attention::forward(stream, q, k, v, out, attention::mask::causal);
      });
  return verdict(right, "attention agrees with fp64");
}
