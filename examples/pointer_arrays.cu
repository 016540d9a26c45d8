// Shows device arrays of pointers, jagged arrays, and a device struct that contains views. It
// evaluates a layer of neurons whose inputs come from arrays of different lengths and types.
#include <cudasafe/launch.hpp>
#include <cudasafe/memory.hpp>
#include <random>
#include <vector>

#include "requirements.hpp"

namespace cs = cudasafe;

struct layer {
  cs::device_span<const float> weights;  // one row for each neuron
  cs::device_span<const float> thresholds;
  cs::device_span<int> outputs;
  cs::device_rows<const float> real_inputs;
  cs::device_rows<const unsigned> bit_inputs;  // 32 inputs in each word
};

__global__ void evaluate(cs::device_ptr<const layer> net) {
  for (const cs::index64 neuron : cs::grid_stride(net->outputs.size())) {
    cs::index64 weight = neuron * (net->weights.size() / net->outputs.size());
    float sum = 0;
    for (int input = 0; input < net->real_inputs.size(); ++input) {
      for (const float value : net->real_inputs[input]) sum += net->weights[weight++] * value;
    }
    for (int input = 0; input < net->bit_inputs.size(); ++input) {
      for (const unsigned word : net->bit_inputs[input]) {
        for (int bit = 0; bit < 32; ++bit)
          sum += net->weights[weight++] * static_cast<float>(word >> bit & 1);
      }
    }
    net->outputs[neuron] = sum > net->thresholds[neuron] ? 1 : 0;
  }
}

// The values are small integers, so that sums are exact in any order.
std::vector<float> random_values(std::mt19937& random, std::size_t count) {
  std::vector<float> values(count);
  for (float& value : values) value = static_cast<float>(random() % 17) - 8;
  return values;
}

int main() {
  require_gpu();
  std::mt19937 random(1);
  constexpr std::size_t neurons = 1000;
  const std::vector<float> image = random_values(random, 784);
  const std::vector<float> sound = random_values(random, 33);
  const std::vector<std::vector<unsigned>> flags = {{0xdeadbeef, 0x12345678, 0x0f0f0f0f},
                                                    {0x80000001}};

  std::vector<float> inputs = image;
  inputs.insert(inputs.end(), sound.begin(), sound.end());
  for (const std::vector<unsigned>& words : flags) {
    for (std::size_t bit = 0; bit < 32 * words.size(); ++bit)
      inputs.push_back(static_cast<float>(words[bit / 32] >> bit % 32 & 1));
  }
  const std::vector<float> weights = random_values(random, neurons * inputs.size());
  const std::vector<float> thresholds = random_values(random, neurons);

  cs::stream stream;
  cs::device_buffer<int> outputs(stream, neurons, -1);
  // The layer keeps alive the memory that it refers to, so these buffers can go out of scope.
  const cs::device_object<layer> net = [&] {
    const auto device_weights = cs::to_device(stream, weights);
    const auto device_thresholds = cs::to_device(stream, thresholds);
    const auto device_image = cs::to_device(stream, image);
    const auto device_sound = cs::to_device(stream, sound);
    const cs::device_ptr_array<const float> reals(stream, {device_image, device_sound});
    const cs::device_jagged<unsigned> bits(stream, flags);
    return cs::to_device(stream, layer{device_weights, device_thresholds, outputs, reals, bits});
  }();
  cs::launch(stream, cs::cover(neurons), evaluate, net);

  std::vector<int> expected;
  for (std::size_t neuron = 0; neuron < neurons; ++neuron) {
    float sum = 0;
    for (std::size_t i = 0; i < inputs.size(); ++i)
      sum += weights[neuron * inputs.size() + i] * inputs[i];
    expected.push_back(sum > thresholds[neuron] ? 1 : 0);
  }
  return verdict(cs::to_host(stream, outputs) == expected, "all 1,000 neurons agree with the host");
}
