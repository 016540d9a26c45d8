// The host's cost of launches, replays and allocations.
#include <cudasafe/graph.hpp>
#include <cudasafe/ordering.hpp>

#include "data.hpp"

namespace bench::runtime_cases {
namespace {

using buffer = cs::device_buffer<int>;

__global__ void add_views(cs::device_span<const int> a, cs::device_span<const int> b,
                          cs::device_span<int> sum) {
  sum[0] = a[0] + b[0];
}
__global__ void add_pointers(const int* a, const int* b, int* sum) { *sum = *a + *b; }
__global__ void increment(int* value) { ++*value; }

// The launches write `outputs` buffers in turn.
void launches(const std::string& name, cs::stream_ref stream, std::size_t outputs = 1) {
  const raw_stream raw;
  const buffer a(stream, 1, 2);
  const buffer b(stream, 1, 3);
  std::vector<buffer> sums;
  std::vector<int*> addresses;
  addresses.reserve(outputs);
  for (std::size_t i = 0; i < outputs; ++i)
    addresses.push_back(cs::unsafe::raw_pointer(sums.emplace_back(stream, 1, 0)));
  std::size_t turn = 0;
  const auto ours = [&] {
    cs::launch(stream, {cs::blocks{1}, cs::threads{1}}, add_views, a, b, sums[turn++ % outputs]);
  };
  const auto theirs = [&, x = cs::unsafe::raw_pointer(a), y = cs::unsafe::raw_pointer(b)] {
    add_pointers<<<1, 1, 0, raw.handle>>>(x, y, addresses[turn++ % outputs]);
  };
  compare(stream, {name, "<<<>>>", "us", 0, clock::host, 200, 201, ours, theirs,
                   [&] { return ours(), cs::to_host(stream, sums[0])[0] == 5; }});
}

// Two streams take turns at one buffer, so that every launch must wait for the one before.
void handovers() {
  const cs::stream ordered[] = {cs::stream(cs::auto_order), cs::stream(cs::auto_order)};
  const raw_stream raw[2];
  const cs::event done;
  buffer count(ordered[0], 1, 0);
  const auto ours = [&] {
    for (const cs::stream& stream : ordered)
      cs::launch(stream, {cs::blocks{1}, cs::threads{1}}, increment, count);
  };
  const auto theirs = [&, address = cs::unsafe::raw_pointer(count), event = done.native()] {
    for (const raw_stream& stream : raw) {
      cudaStreamWaitEvent(stream.handle, event);
      increment<<<1, 1, 0, stream.handle>>>(address);
      cudaEventRecord(event, stream.handle);
    }
  };
  compare(ordered[0],
          {"auto_order/handover", "<<<>>> and an event", "us", 0, clock::host, 100, 201, ours,
           theirs, [&] { return ours(), cs::to_host(ordered[0], count)[0] == 2; }});
}

// The exec of one kernel for each buffer.
cs::graph_exec incrementing(cs::stream_ref stream, std::vector<buffer>& buffers) {
  return cs::capture(stream,
                     [&](cs::recorder& rec) {
                       for (buffer& each : buffers)
                         cs::launch(rec, {cs::blocks{1}, cs::threads{1}}, increment, each);
                     })
      .instantiate();
}

// Both sides launch one exec. Each exec of a graph has its own steady speed, even in raw CUDA, so
// one for each side would compare the execs and not the launches.
void replays(cs::stream_ref stream, int count, bool control) {
  std::vector<buffer> buffers;
  buffers.reserve(count);
  for (int i = 0; i < count; ++i) buffers.emplace_back(stream, 1, 0);
  const cs::graph_exec exec = incrementing(stream, buffers);
  const std::function<void()> theirs = [raw = exec.native(), on = stream.native()] {
    cs::check(cudaGraphLaunch(raw, on));
  };
  const std::function<void()> ours = control ? theirs : [&] { exec.launch(stream); };
  const auto check = [&] {
    cs::fill(stream, buffers.back(), 41);
    ours();
    return cs::to_host(stream, buffers.back())[0] == 42;
  };
  const std::string name =
      control ? "control/replay" : "replay/" + std::to_string(count) + "_buffers";
  compare(stream, {name, "cudaGraphLaunch", "us", 0, clock::wall, 2000 / count + 2, 51, ours,
                   theirs, check});
}

// The same raw call on both sides.
void controls(cs::stream_ref stream) {
  replays(stream, 10, true);

  buffer counter(stream, 1, 0);
  const auto launch = [on = stream.native(), address = cs::unsafe::raw_pointer(counter)] {
    increment<<<1, 1, 0, on>>>(address);
  };
  compare(stream, {"control/launch", "<<<>>>", "us", 0, clock::host, 200, 401, launch, launch,
                   [&] { return launch(), cs::to_host(stream, counter)[0] == 1; }});

  const auto from = random_buffer<float>(stream, 1 << 26);
  cs::device_buffer<float> to(stream, from.size());
  const auto copy = raw_memcpy(stream, from, to);
  compare(stream, {"control/copy", "cudaMemcpy", "GB/s", traffic(from), clock::gpu, 4, 31, copy,
                   copy, produces(stream, copy, to, from)});
}

void allocations(const std::string& name, cs::stream_ref stream) {
  constexpr int count = 1 << 20;
  const raw_stream raw;
  cudaMemPool_t pool = nullptr;
  std::uint64_t keep_all = UINT64_MAX;
  cs::check(cudaDeviceGetDefaultMemPool(&pool, stream.device().id()));
  cs::check(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &keep_all));
  const auto theirs = [&] {
    void* block = nullptr;
    cs::check(cudaMallocAsync(&block, count * sizeof(int), raw.handle));
    cs::check(cudaFreeAsync(block, raw.handle));
  };
  compare(stream, {name, "cudaMallocAsync, warm pool", "us", 0, clock::host, 500, 101,
                   [&] { const buffer block(stream, count); }, theirs,
                   [&] { return cs::to_host(stream, buffer(stream, count, 4)).back() == 4; }});
}

// Replaces one of many live buffers, and launches on it. Our time should grow no more than CUDA's.
void scaling(cs::stream_ref stream, std::size_t count) {
  const raw_stream raw;
  std::vector<buffer> live;
  std::vector<int*> raw_live(count);
  live.reserve(count);
  for (int*& block : raw_live) {
    live.emplace_back(stream, 1);
    cs::check(cudaMallocAsync(&block, sizeof(int), raw.handle));
  }
  std::size_t next = 0;
  const auto ours = [&] {
    buffer& chosen = live[next++ * 7919 % count];
    chosen = buffer(stream, 1, 0);
    cs::launch(stream, {cs::blocks{1}, cs::threads{1}}, increment, chosen);
    return &chosen;
  };
  const auto theirs = [&] {
    int*& chosen = raw_live[next++ * 7919 % count];
    cs::check(cudaFreeAsync(chosen, raw.handle));
    cs::check(cudaMallocAsync(&chosen, sizeof(int), raw.handle));
    cs::check(cudaMemsetAsync(chosen, 0, sizeof(int), raw.handle));
    increment<<<1, 1, 0, raw.handle>>>(chosen);
  };
  compare(stream,
          {"scaling/" + std::to_string(count) + "_live_buffers", "raw CUDA", "us", 0, clock::host,
           100, 51, ours, theirs, [&] { return cs::to_host(stream, *ours())[0] == 1; }});
  for (int* block : raw_live) cs::check(cudaFreeAsync(block, raw.handle));
}

const registered group([](cs::stream_ref shared) {
  const cs::stream owned;
  const raw_stream foreign;
  if (wanted("control/")) controls(shared);
  if (wanted("launch/")) launches("launch/three_buffers", owned);
  if (wanted("foreign_stream/")) launches("foreign_stream/launch", foreign.handle);
  if (wanted("auto_order/")) {
    launches("auto_order/launch", cs::stream(cs::auto_order));
    launches("auto_order/eight_outputs", cs::stream(cs::auto_order), 8);
    handovers();
  }
  if (wanted("alloc/")) allocations("alloc/4_MiB", owned);
  if (wanted("foreign_stream/")) allocations("foreign_stream/alloc", foreign.handle);
  for (const int count : {10, 1000}) {
    if (wanted("replay/")) replays(shared, count, false);
  }
  for (const std::size_t count : {1000, 100'000}) {
    if (wanted("scaling/")) scaling(owned, count);
  }
});

}  // namespace
}  // namespace bench::runtime_cases
