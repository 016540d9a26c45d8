// Seeded random operations over several streams and threads, against a host model. Conflicts
// between streams are ordered with `wait`, as users must; lifetimes are left to the library.
#include <cudasafe/graph.hpp>
#include <memory>
#include <thread>

#include "support/gpu.hpp"

namespace {

// What a buffer should hold. A graph keeps this after the buffer is gone, as it keeps the memory.
struct model {
  std::vector<unsigned> values;
  int last_writer = -1;
  std::vector<int> readers;
};

struct tracked_buffer {
  cs::device_buffer<unsigned> buffer;
  std::shared_ptr<model> expected;
};

struct step {
  std::shared_ptr<model> from;
  std::shared_ptr<model> to;
  cs::index64 from_offset;
  cs::index64 to_offset;
  cs::index64 count;
  bool mixes;
};

struct tracked_graph {
  cs::graph_exec exec;
  std::vector<step> steps;
};

__global__ void mix(cs::device_span<const unsigned> from, cs::device_span<unsigned> to) {
  for (const cs::index64 i : cs::grid_stride(to.size())) to[i] = to[i] * 31 + from[i];
}

class sequence {
 public:
  sequence(unsigned seed, cs::stream_ref shared)
      : random_(seed), streams_{own_[0], own_[1], shared, cudaStreamPerThread} {}

  // Returns the number of buffers that differed from the model.
  int run(int operations) {
    for (int i = 0; i < operations; ++i) operate(pick(std::size(streams_)));
    for (tracked_buffer& each : buffers_) verify(0, each);
    return wrong_;
  }

 private:
  int pick(cs::index64 limit) { return cs::narrow<int>(random_() % limit); }

  template <class T>
  void destroy_one(std::vector<T>& list) {
    std::swap(list[pick(list.size())], list.back());
    list.pop_back();
  }

  void operate(int on) {
    const int choice = pick(100);
    if (buffers_.size() < 2 || (choice < 20 && buffers_.size() < 40)) return allocate(on);
    if (choice < 38) return destroy_one(buffers_);
    if (choice < 78) return apply(on, enqueue_step(streams_[on], on));
    if (choice < 82) return verify(on, buffers_[pick(buffers_.size())]);
    if (graphs_.empty() || (choice < 85 && graphs_.size() < 8)) return capture(on % 2);
    if (choice < 88) return destroy_one(graphs_);
    const tracked_graph& graph = graphs_[pick(graphs_.size())];
    for (const step& each : graph.steps) order(on, each);
    graph.exec.launch(streams_[on]);
    for (const step& each : graph.steps) apply(on, each);
  }

  void allocate(int on) {
    const auto expected = std::make_shared<model>();
    expected->values.assign(1 + pick(2000), static_cast<unsigned>(random_()));
    buffers_.push_back({pick(2) == 0
                            ? cs::to_device(streams_[on], expected->values)
                            : cs::device_buffer<unsigned>(streams_[on], expected->values.size(),
                                                          expected->values[0]),
                        expected});
  }

  // `on` is negative under capture, where the replay does the ordering.
  step enqueue_step(cs::stream_ref stream, int on) {
    const int first = pick(buffers_.size());
    tracked_buffer& from = buffers_[first];
    tracked_buffer& to = buffers_[(first + 1 + pick(buffers_.size() - 1)) % buffers_.size()];
    const cs::index64 count = pick(cs::min(from.buffer.size(), to.buffer.size()) + 1);
    const step made{from.expected,
                    to.expected,
                    pick(from.buffer.size() - count + 1),
                    pick(to.buffer.size() - count + 1),
                    count,
                    pick(3) != 0};
    if (on >= 0) order(on, made);
    const auto source = from.buffer.subspan(made.from_offset, count);
    const auto target = to.buffer.subspan(made.to_offset, count);
    if (made.mixes) {
      cs::launch(stream, cs::cover(count), mix, source, target);
    } else {
      cs::copy(stream, source, target);
    }
    return made;
  }

  void capture(int on) {
    std::vector<step> steps;
    const cs::graph graph = cs::capture(streams_[on], [&](cs::recorder& rec) {
      for (int i = pick(4); i >= 0; --i) steps.push_back(enqueue_step(rec, -1));
    });
    graphs_.push_back({graph.instantiate(), steps});
  }

  void wait(int on, int other) {
    if (other >= 0 && other != on) streams_[on].wait(streams_[other]);
  }

  void order(int on, const step& next) {
    wait(on, next.from->last_writer);
    wait(on, next.to->last_writer);
    for (const int reader : next.to->readers) wait(on, reader);
  }

  static void apply(int on, const step& done) {
    for (cs::index64 i = 0; i < done.count; ++i) {
      unsigned& value = done.to->values[done.to_offset + i];
      value = (done.mixes ? value * 31 : 0) + done.from->values[done.from_offset + i];
    }
    done.to->last_writer = on;
    done.to->readers.clear();
    if (std::ranges::count(done.from->readers, on) == 0) done.from->readers.push_back(on);
  }

  void verify(int on, const tracked_buffer& subject) {
    wait(on, subject.expected->last_writer);
    wrong_ += cs::to_host(streams_[on], subject.buffer) == subject.expected->values ? 0 : 1;
  }

  std::mt19937 random_;
  cs::stream own_[2];
  cs::stream_ref streams_[4];
  std::vector<tracked_buffer> buffers_;
  std::vector<tracked_graph> graphs_;
  int wrong_ = 0;
};

void run_sequences(int operations) {
  constexpr int threads = 4;
  const cs::stream shared;
  cs::trim_device_pool(shared.device());
  const cs::index64 before = bytes_in_use();
  std::vector<int> wrong(threads, -1);
  {
    std::vector<std::jthread> workers;
    workers.reserve(threads);
    for (unsigned t = 0; t < threads; ++t)
      workers.emplace_back([&, t] { wrong[t] = sequence(t, shared).run(operations / threads); });
  }
  CHECK(all_equal(wrong, 0));
  cs::trim_device_pool(shared.device());
  CHECK(bytes_in_use() == before);
}

}  // namespace

TEST_CASE("100,000 random operations agree with the host, and all memory comes back" *
          UNSANITIZED) {
  run_sequences(100'000);
}

TEST_CASE("so do 2,000, which are few enough for the sanitizer") { run_sequences(2000); }
