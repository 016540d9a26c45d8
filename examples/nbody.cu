// Shows a shared array that is reused in a loop, and swapping buffers while a kernel is in flight.
// It is an all-pairs N-body simulation, in which each block reads the bodies one tile at a time.
#include <cmath>
#include <cudasafe/kernel.hpp>
#include <random>
#include <utility>
#include <vector>

#include "requirements.hpp"

namespace cs = cudasafe;

constexpr int tile_size = 256;
constexpr int steps = 2;
constexpr float dt = 0.05f;
constexpr float softening = 0.01f;  // keeps the distance from a body to itself above zero

// A body has its position in x, y and z, and its mass in w. The new positions go to `moved`,
// because other blocks are still reading `bodies`.
__global__ void advance(cs::block_of<tile_size> block, cs::shared_array<float4, tile_size> tile,
                        cs::device_span<const float4> bodies, cs::device_span<float4> moved,
                        cs::device_span<float3> velocities) {
  const cs::index64 i = cs::thread_index();
  const int rank = block.thread_rank();
  // Threads past the end must not return yet, because they load tiles. Padding has no mass.
  const float4 self = i < bodies.size() ? bodies[i] : float4{};
  float3 pull{};
  for (cs::index64 mine = rank; mine - rank < bodies.size(); mine += tile_size) {
    tile.write([&](auto slots) { slots[rank] = mine < bodies.size() ? bodies[mine] : float4{}; });
    for (const float4 other : tile.view().flat()) {
      const float3 d{other.x - self.x, other.y - self.y, other.z - self.z};
      const float inverse = rsqrtf(d.x * d.x + d.y * d.y + d.z * d.z + softening);
      const float scale = other.w * inverse * inverse * inverse;
      pull = {pull.x + scale * d.x, pull.y + scale * d.y, pull.z + scale * d.z};
    }
  }
  if (i >= bodies.size()) return;
  float3& v = velocities[i];
  v = {v.x + dt * pull.x, v.y + dt * pull.y, v.z + dt * pull.z};
  moved[i] = {self.x + dt * v.x, self.y + dt * v.y, self.z + dt * v.z, self.w};
}

struct exact_body {
  double x, y, z, mass;
  double vx = 0, vy = 0, vz = 0;
};

// Computes the same step in double precision, visiting each pair once.
void advance_on_host(std::vector<exact_body>& bodies) {
  for (std::size_t i = 0; i < bodies.size(); ++i) {
    exact_body& a = bodies[i];
    for (std::size_t j = 0; j < i; ++j) {
      exact_body& b = bodies[j];
      const double dx = b.x - a.x, dy = b.y - a.y, dz = b.z - a.z;
      const double squared = dx * dx + dy * dy + dz * dz + softening;
      const double kick = dt / (squared * std::sqrt(squared));
      a.vx += kick * b.mass * dx, a.vy += kick * b.mass * dy, a.vz += kick * b.mass * dz;
      b.vx -= kick * a.mass * dx, b.vy -= kick * a.mass * dy, b.vz -= kick * a.mass * dz;
    }
  }
  for (exact_body& a : bodies) a.x += dt * a.vx, a.y += dt * a.vy, a.z += dt * a.vz;
}

int main() {
  require_gpu();
  constexpr int count = 4000;  // the last tile is a partial one
  std::mt19937 random(1);
  std::uniform_real_distribution<float> place(-1.0f, 1.0f);
  std::uniform_real_distribution<float> mass(0.5f / count, 1.5f / count);
  std::vector<float4> start(count);
  std::vector<exact_body> expected;
  for (float4& body : start) {
    body = {place(random), place(random), place(random), mass(random)};
    expected.push_back({body.x, body.y, body.z, body.w});
  }

  cs::stream stream;
  cs::device_buffer<float4> bodies = cs::to_device(stream, start);
  cs::device_buffer<float4> moved(stream, count);
  cs::device_buffer<float3> velocities(stream, count, float3{});
  for (int step = 0; step < steps; ++step) {
    cs::launch(stream, cs::cover(count), advance, bodies, moved, velocities);
    std::swap(bodies, moved);  // does not affect the launch that is already enqueued
    advance_on_host(expected);
  }

  // Rounding leaves errors below 1e-6, while leaving out one body gives about 1e-3.
  constexpr double tolerance = 1e-5;
  const std::vector<float4> p = cs::to_host(stream, bodies);
  const std::vector<float3> v = cs::to_host(stream, velocities);
  bool right = true;
  for (std::size_t i = 0; i < expected.size(); ++i) {
    const exact_body& e = expected[i];
    right = right && std::hypot(p[i].x - e.x, p[i].y - e.y, p[i].z - e.z) < tolerance &&
            std::hypot(v[i].x - e.vx, v[i].y - e.vy, v[i].z - e.vz) < tolerance;
  }
  return verdict(right, "4000 bodies move as they do in double precision on the host");
}
