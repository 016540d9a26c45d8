// Shows a replay cache, for a step whose size and rate change now and then, and a branch that the
// GPU takes by itself.
#include <cudasafe/graph.hpp>
#include <cudasafe/memory.hpp>

#include "random_values.hpp"
#include "requirements.hpp"

namespace cs = cudasafe;

__global__ void scale(cs::device_span<float> values, float factor) {
  for (const cs::index64 i : cs::grid_stride(values.size())) values[i] *= factor;
}

__global__ void test_sign(cs::device_span<const float> values, cs::condition is_negative) {
  is_negative.set(values[0] < 0);
}

void step(cs::stream_ref stream, cs::device_span<float> values, float rate) {
  for (int i = 0; i < 2; ++i) cs::launch(stream, cs::cover(values.size()), scale, values, rate);
}

int main() {
  require_gpu();
  const cs::stream stream;
  std::vector<float> expected = random_values(4096, 1);
  auto state = cs::to_device(stream, expected);

  cs::replay_cache cache;
  for (int round = 0; round < 12; ++round) {
    const cs::index64 size = round % 2 == 0 ? 4096 : 1000;
    const float rate = round < 6 ? 2.0f : 0.25f;
    cache.run(stream, step, state.first(size), rate);
    for (cs::index64 i = 0; i < size; ++i) expected[i] *= rate * rate;
  }

  const cs::graph branch = cs::capture(stream, [&](cs::recorder& rec) {
    const cs::condition is_negative = rec.make_condition(false);
    cs::launch(rec, {cs::blocks{1}, cs::threads{1}}, test_sign, state, is_negative);
    rec.run_if(
        is_negative, [&](cs::recorder& body) { step(body, state, 2.0f); },
        [&](cs::recorder& otherwise) { step(otherwise, state, 0.5f); });
  });
  branch.instantiate().launch(stream);
  const float factor = expected[0] < 0 ? 4.0f : 0.25f;
  for (float& value : expected) value *= factor;

  return verdict(cs::to_host(stream, state) == expected && cache.captures() == 4,
                 "12 steps from 4 graphs, and the branch");
}
