// Attention and its gradients in fp64, on random input.
#pragma once

#include "checks.hpp"

namespace matmul {

/// Queries of shape (B, S, H, D), which attend to `keys` positions of `kv_heads` heads.
struct attention_problem {
  attention_problem(cs::stream_ref stream, const cs::coords<4>& shape, cs::index64 keys,
                    cs::index64 kv_heads)
      // Large queries make the softmax far from uniform.
      : q(stream, shape, 1, 8),
        k(stream, {shape[0], keys, kv_heads, shape[3]}, 2),
        v(stream, k.on_device.shape(), 3),
        d_out(stream, shape, 4) {}

  /// Computes the exact results. A query sees the first `seen(batch, position)` keys.
  template <std::invocable<cs::index64, cs::index64> Seen>
  void solve(Seen seen) {
    const auto [batches, length, heads, width] = q.on_device.shape();
    const cs::index64 keys = k.on_device.extent(1);
    const cs::index64 kv_heads = k.on_device.extent(2);
    out = dq = std::vector<double>(q.on_host.size());
    dk = dv = std::vector<double>(k.on_host.size());
    log_sum_exp.resize(batches * heads * length);
    const cs::index_space<3> queries({batches, length, heads});
    for (cs::index64 i = 0; i < queries.size(); ++i) {
      const auto [batch, position, head] = queries[i];
      log_sum_exp[(batch * heads + head) * length + position] =
          attend(i * width, (batch * keys * kv_heads + head / (heads / kv_heads)) * width,
                 cs::min(seen(batch, position), keys));
    }
  }

  random_array<4> q;
  random_array<4> k;
  random_array<4> v;
  random_array<4> d_out;
  std::vector<double> out;
  std::vector<double> log_sum_exp;
  std::vector<double> dq;
  std::vector<double> dk;
  std::vector<double> dv;

 private:
  // Takes the offsets of the query and of its first key, and returns its log-sum-exp.
  double attend(cs::index64 query, cs::index64 first_key, cs::index64 count) {
    const cs::index64 width = q.on_device.extent(3);
    const cs::index64 token = k.on_device.extent(2) * width;
    const double scale = 1 / std::sqrt(1.0 * width);
    std::vector<double> weights(count);
    double total = 0;
    for (cs::index64 j = 0; j < count; ++j)
      total += weights[j] =
          std::exp(scale * dot(q.on_host, query, k.on_host, first_key + j * token, width));
    const auto d_weight = [&](cs::index64 j) {
      return dot(d_out.on_host, query, v.on_host, first_key + j * token, width);
    };
    double delta = 0;
    for (cs::index64 j = 0; j < count; ++j) delta += (weights[j] /= total) * d_weight(j);
    for (cs::index64 j = 0; j < count; ++j) {
      const cs::index64 key = first_key + j * token;
      const double d_score = scale * weights[j] * (d_weight(j) - delta);
      for (cs::index64 d = 0; d < width; ++d) {
        out[query + d] += weights[j] * static_cast<float>(v.on_host[key + d]);
        dv[key + d] += weights[j] * static_cast<float>(d_out.on_host[query + d]);
        dq[query + d] += d_score * static_cast<float>(k.on_host[key + d]);
        dk[key + d] += d_score * static_cast<float>(q.on_host[query + d]);
      }
    }
    return std::log(total);
  }
};

/// Whether a result agrees with its exact values, to within `share` of the largest or of 1. The
/// kernels round their weights and scores to bf16, so their errors follow the terms and not the
/// sum.
inline bool attention_agrees(const std::vector<__nv_bfloat16>& values,
                             const std::vector<double>& exact, double share = 4e-3) {
  double largest = 1;
  for (const double value : exact) largest = std::max(largest, std::abs(value));
  return agrees(values, [&](cs::index64 i) { return exact[i]; }, share * largest);
}

}  // namespace matmul
