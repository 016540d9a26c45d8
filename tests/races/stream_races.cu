// Races between streams, between the branches of a graph, and between a stream and the host.
#include <algorithm>
#include <cudasafe/graph.hpp>
#include <cudasafe/launch.hpp>
#include <cudasafe/layout.hpp>
#include <cudasafe/memory.hpp>
#include <cudasafe/runtime.hpp>
#include <span>

#include "programs.hpp"

namespace races {
namespace {

constexpr int batch_size = 2048;

__global__ void scale_batch(int factor, cs::device_span<const int> in, cs::device_span<int> out) {
  for (const cs::index64 i : cs::grid_stride(out.size())) out[i] = factor * in[i];
}

__global__ void add_batch(cs::device_span<const int> in, cs::device_span<int> sums) {
  for (const cs::index64 i : cs::grid_stride(sums.size())) sums[i] += in[i];
}

// Two streams and three buffers, whose setup has finished so that it orders nothing afterwards.
struct two_streams {
  cs::stream first;
  cs::stream second;
  cs::device_buffer<int> in = cs::to_device(first, samples(batch_size));
  cs::device_buffer<int> middle{first, batch_size, 1};
  cs::device_buffer<int> out{first, batch_size, 0};
  cs::config grid = cs::cover(batch_size);

  two_streams() { first.sync(); }

  // Reads `out` on the second stream, and checks that it is `factor` times the input.
  void finish(bool mended, int factor) {
    const auto result = cs::to_host(second, out);
    first.sync();
    if (mended) require_each(result, [factor](int i) { return factor * sample(i); });
  }
};

// A kernel reads what a kernel on another stream writes.
void read_after_write(bool mended) {
  cs::stream producer;
  cs::stream consumer;
  const auto in = cs::to_device(producer, samples(batch_size));
  cs::device_buffer<int> middle(producer, batch_size, 0);
  cs::device_buffer<int> out(consumer, batch_size, 0);
  cs::launch(producer, cs::cover(batch_size), scale_batch, 2, in, middle);
  if (mended) consumer.wait(producer);
  cs::launch(consumer, cs::cover(batch_size), scale_batch, 3, middle, out);
  const auto result = cs::to_host(consumer, out);
  producer.sync();
  if (mended) require_each(result, [](int i) { return 6 * sample(i); });
}
const registered read_after_write_entry("streams/read_after_write", read_after_write);

// A pipeline waits for each upload, but the next upload does not wait for the kernel that reads.
void write_after_read(bool mended) {
  two_streams s;
  const auto batches = [](int i) { return (i / batch_size + 1) * sample(i % batch_size); };
  cs::pinned_buffer<int> staging(cs::index64{3} * batch_size);
  std::ranges::copy(tabulate(3 * batch_size, batches), staging.on_host().begin());
  cs::event consumed;
  for (cs::index64 step = 0; step < 3; ++step) {
    if (mended) s.first.wait(consumed);
    cs::copy(s.first, staging.subspan(step * batch_size, batch_size), s.middle);
    s.second.wait(s.first);
    cs::launch(s.second, s.grid, add_batch, s.middle, s.out);
    s.second.record(consumed);
  }
  s.finish(mended, 1 + 2 + 3);
}
const registered write_after_read_entry("streams/write_after_read", write_after_read);

// A fill on one stream may land after the kernel's results on another.
void write_after_write(bool mended) {
  two_streams s;
  cs::fill(s.first, s.out, -1);
  if (mended) s.first.sync();
  cs::launch(s.second, s.grid, scale_batch, 2, s.in, s.out);
  s.finish(mended, 2);
}
const registered write_after_write_entry("streams/write_after_write", write_after_write);

// The result is downloaded on another stream than the one that computes it.
void download_on_other_stream(bool mended) {
  two_streams s;
  cs::launch(s.first, s.grid, scale_batch, 2, s.in, s.out);
  cs::event computed = s.first.record();
  if (mended) computed.sync();
  s.finish(mended, 2);
}
const registered download_on_other_stream_entry("streams/download_on_other_stream",
                                                download_on_other_stream);

// A C library clears the sums on the default stream, for which a non-blocking stream does not wait.
void library_on_default_stream(bool mended) {
  two_streams s;
  const cs::stream_ref legacy = cudaStreamLegacy;
  cs::enqueue(
      legacy,
      [](cudaStream_t on, void* to, std::size_t bytes) {
        return cudaMemsetAsync(to, 0, bytes, on);
      },
      s.out, s.out.size_bytes());
  if (mended) cs::check(cudaDeviceSynchronize());
  cs::launch(s.second, s.grid, add_batch, s.in, s.out);
  s.finish(mended, 1);
  legacy.sync();
}
const registered library_on_default_stream_entry("streams/library_on_default_stream",
                                                 library_on_default_stream);

// A callback edits a pinned buffer that another stream is still downloading into.
void callback_before_download(bool mended) {
  two_streams s;
  cs::pinned_buffer<int> staging(batch_size, 0);
  cs::copy(s.first, s.in, staging);
  if (mended) s.second.wait(s.first);
  cs::call_on_host(
      s.second,
      [](std::span<int> values) {
        for (int& value : values) value *= 2;
      },
      staging);
  cs::copy(s.second, staging, s.out);
  s.finish(mended, 2);
}
const registered callback_before_download_entry("streams/callback_before_download",
                                                callback_before_download);

// The consumer waits for a relay stream before the relay has waited for the producer.
void relay_out_of_order(bool mended) {
  two_streams s;
  cs::stream relay;
  cs::copy(s.first, s.in, s.middle);
  if (mended) relay.wait(s.first);
  s.second.wait(relay);
  if (!mended) relay.wait(s.first);
  cs::launch(s.second, s.grid, scale_batch, 2, s.middle, s.out);
  s.finish(mended, 2);
  relay.sync();
}
const registered relay_out_of_order_entry("streams/relay_out_of_order", relay_out_of_order);

// The consumer waits for an event that was recorded before the producer's last kernel.
void event_recorded_early(bool mended) {
  two_streams s;
  cs::event ready;
  cs::launch(s.first, s.grid, scale_batch, 2, s.in, s.middle);
  if (!mended) s.first.record(ready);
  cs::launch(s.first, s.grid, add_batch, s.in, s.middle);
  if (mended) s.first.record(ready);
  s.second.wait(ready);
  cs::copy(s.second, s.middle, s.out);
  s.finish(mended, 3);
}
const registered event_recorded_early_entry("streams/event_recorded_early", event_recorded_early);

// Two streams work on their own halves of the data, but in the same part of a workspace.
void one_workspace(bool mended) {
  constexpr int half = batch_size / 2;
  two_streams s;
  for (const int start : {0, half}) {
    const cs::stream_ref stream = start == 0 ? s.first : s.second;
    const cs::index64 offset = start;
    const auto workspace = mended ? s.middle.subspan(offset, half) : s.middle.first(half);
    cs::launch(stream, cs::cover(half), scale_batch, 2, s.in.subspan(offset, half), workspace);
    cs::launch(stream, cs::cover(half), scale_batch, 3, workspace, s.out.subspan(offset, half));
  }
  s.second.wait(s.first);
  s.finish(mended, 6);
}
const registered one_workspace_entry("streams/one_workspace", one_workspace);

__global__ void add_up_rows(cs::device_rows<const int> rows, cs::device_span<int> sums) {
  for (const cs::index64 i : cs::grid_stride(sums.size()))
    for (cs::index64 row = 0; row < rows.size(); ++row) sums[i] += rows(row, i);
}

// A kernel reaches, through a table of pointers, a buffer that another stream writes.
void behind_a_pointer_table(bool mended) {
  two_streams s;
  const cs::device_ptr_array<const int> rows(s.second, {s.in, s.middle});
  cs::launch(s.first, s.grid, scale_batch, 2, s.in, s.middle);
  if (mended) s.second.wait(s.first.record());
  cs::launch(s.second, s.grid, add_up_rows, rows, s.out);
  s.finish(mended, 3);
}
const registered behind_a_pointer_table_entry("streams/behind_a_pointer_table",
                                              behind_a_pointer_table);

// Two streams fill the left and right columns of a matrix, and both include the middle one.
void overlapping_columns(bool mended) {
  two_streams s;
  const auto matrix = cs::as_mdspan(s.out, {32, 64});
  cs::fill(s.first, cs::slice(matrix, cs::full_extent, cs::range{0, mended ? 32 : 33}), 1);
  cs::fill(s.second, cs::slice(matrix, cs::full_extent, cs::range{32, 64}), 2);
  s.second.wait(s.first);
  const auto result = cs::to_host(s.second, s.out);
  if (mended) require_each(result, [](int i) { return i % 64 < 32 ? 1 : 2; });
}
const registered overlapping_columns_entry("streams/overlapping_columns", overlapping_columns);

// A graph's input is refreshed on the stream that captured it, but the graph runs on another.
void graph_on_other_stream(bool mended) {
  two_streams s;
  const cs::graph step = cs::capture(s.first, [&](cs::recorder& rec) {
    cs::launch(rec, s.grid, scale_batch, 2, s.middle, s.out);
  });
  cs::graph_exec exec = step.instantiate();
  cs::copy(s.first, s.in, s.middle);
  if (mended) s.second.wait(s.first);
  exec.launch(s.second);
  s.finish(mended, 2);
}
const registered graph_on_other_stream_entry("streams/graph_on_other_stream",
                                             graph_on_other_stream);

// A capture uses the result of a parallel branch without joining it.
void branch_not_joined(bool mended) {
  two_streams s;
  const cs::graph step = cs::capture(s.second, [&](cs::recorder& rec) {
    auto&& branch = rec.fork();
    cs::launch(branch, s.grid, scale_batch, 2, s.in, s.middle);
    cs::launch(rec, s.grid, scale_batch, 3, s.in, s.out);
    if (mended) rec.wait(branch);
    cs::launch(rec, s.grid, add_batch, s.middle, s.out);
  });
  cs::graph_exec exec = step.instantiate();
  exec.launch(s.second);
  s.finish(mended, 5);
}
const registered branch_not_joined_entry("streams/branch_not_joined", branch_not_joined);

// A graph that is built by hand lacks the edge from a fill to the kernel that adds to it.
void missing_edge(bool mended) {
  two_streams s;
  cs::graph graph;
  const auto clear = graph.add_fill({}, s.out, 0);
  const auto load = graph.add_copy({}, s.in, s.middle);
  const auto add = graph.add_kernel({load}, s.grid, add_batch, s.middle, s.out);
  if (mended) graph.add_edge(clear, add);
  cs::graph_exec exec = graph.instantiate();
  exec.launch(s.second);
  s.finish(mended, 1);
}
const registered missing_edge_entry("streams/missing_edge", missing_edge);

// The host prepares the next batch through an old on_host() span while the upload may still run.
void host_writes_old_span(bool mended) {
  two_streams s;
  cs::pinned_buffer<int> staging(batch_size);
  std::span<int> host = staging.on_host();
  std::ranges::copy(samples(batch_size), host.begin());
  cs::copy(s.second, staging, s.out);
  if (mended) host = staging.on_host();
  std::ranges::fill(host, -1);
  s.finish(mended, 1);
}
const registered host_writes_old_span_entry("streams/host_writes_old_span", host_writes_old_span);

}  // namespace
}  // namespace races
