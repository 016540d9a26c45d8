// Runs seeded random operations on several streams and threads, and compares with a model on the
// host. They include launches and copies, graphs and their updates, plug-ins, and calls that fail.
// The test orders conflicts between streams with `wait`, as users must, and leaves lifetimes to the
// library.
#include <atomic>
#include <cudasafe/graph.hpp>
#include <memory>
#include <thread>

#include "process/plugin.hpp"
#include "support/gpu.hpp"

namespace {

// The expected contents of a buffer. A graph keeps this alive after the buffer is destroyed, just
// as it keeps the memory alive.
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

using mix_node = cs::kernel_node<cs::device_span<const unsigned>, cs::device_span<unsigned>>;

struct tracked_graph {
  cs::graph_exec exec;
  std::vector<step> steps;
  std::vector<mix_node> nodes;  // if it was built by hand
};

// A step, with the views that it works on.
struct planned_step : step {
  cs::device_span<const unsigned> source;
  cs::device_span<unsigned> target;
};

std::atomic<int> live_keep_alives = 0;

__global__ void fault() { __trap(); }

__global__ void mix(cs::device_span<const unsigned> from, cs::device_span<unsigned> to) {
  for (const cs::index64 i : cs::grid_stride(to.size())) to[i] = to[i] * 31 + from[i];
}

class sequence {
 public:
  sequence(unsigned seed, cs::stream_ref shared, bool provokes_errors)
      : provokes_errors_(provokes_errors),
        random_(seed),
        streams_{own_[0], own_[1], shared, cudaStreamPerThread} {}

  // Counts the results that differ from the model in `wrong`.
  void run(int operations, int& wrong) {
    wrong_ = &wrong;
    for (int i = 0; i < operations; ++i) operate(pick(std::size(streams_)));
    for (tracked_buffer& each : buffers_) verify(0, each);
    // CUDA hangs a thread that exits with work on its own default stream.
    cs::stream_ref(cudaStreamPerThread).synchronize();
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
    if (choice < 70) return apply(on, enqueue_step(streams_[on], on));
    if (choice < 72) return copy_in_plugin(on);
    if (choice < 74) return copy_from_borrowed(on);
    if (choice < 76) return fail_somehow(on % 2);
    if (choice < 80) return verify(on, buffers_[pick(buffers_.size())]);
    if (graphs_.empty() || (choice < 83 && graphs_.size() < 8)) return add_graph(on % 2);
    if (choice < 85) return destroy_one(graphs_);
    tracked_graph& graph = graphs_[pick(graphs_.size())];
    if (choice < 90 && !graph.nodes.empty()) return update(graph);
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

  planned_step plan(bool mixes, int least_count) {
    const int first = pick(buffers_.size());
    tracked_buffer& from = buffers_[first];
    tracked_buffer& to = buffers_[(first + 1 + pick(buffers_.size() - 1)) % buffers_.size()];
    const cs::index64 count =
        least_count + pick(cs::min(from.buffer.size(), to.buffer.size()) + 1 - least_count);
    const step made{from.expected,
                    to.expected,
                    pick(from.buffer.size() - count + 1),
                    pick(to.buffer.size() - count + 1),
                    count,
                    mixes};
    return {made, from.buffer.subspan(made.from_offset, count),
            to.buffer.subspan(made.to_offset, count)};
  }

  // `on` is the stream's index. It is negative under capture, where ordering is left to the launch
  // of the graph.
  step enqueue_step(cs::stream_ref stream, int on) {
    planned_step next = plan(pick(3) != 0, 0);
    if (on >= 0) order(on, next);
    if (next.mixes) {
      cs::launch(stream, cs::cover(next.count), mix, next.source, next.target);
    } else {
      cs::copy(stream, next.source, next.target);
    }
    return next;
  }

  void copy_in_plugin(int on) {
    const planned_step next = plan(false, 0);
    order(on, next);
    loaded_plugin(PLUGIN).find<decltype(plugin_copy)>("plugin_copy")(streams_[on], next.source,
                                                                     next.target);
    apply(on, next);
  }

  // Only the keep-alive owns the memory, and the borrowed buffer is destroyed during the copy.
  void copy_from_borrowed(int on) {
    const planned_step next = plan(false, 1);
    order(on, next);
    const auto deleter = [](cs::device_buffer<unsigned>* buffer) {
      --live_keep_alives, delete buffer;
    };
    std::shared_ptr<cs::device_buffer<unsigned>> owner(new cs::device_buffer<unsigned>, deleter);
    ++live_keep_alives;
    *owner = cs::device_buffer<unsigned>(streams_[on], next.count);
    unsigned* const address = cs::unsafe::raw_pointer(*owner);
    auto borrowed = cs::borrow(address, next.count, std::move(owner));
    cs::copy(streams_[on], next.source, borrowed);
    cs::copy(streams_[on], borrowed, next.target);
    apply(on, next);
  }

  template <class Error, class Action>
  void expect_failure(Action action) {
    try {
      action();
    } catch (const Error&) {
      return;
    }
    ++*wrong_;
  }

  // Makes a call that fails. None of these calls may change any buffer.
  void fail_somehow(int on) {
    const cs::stream_ref stream = streams_[on];
    const planned_step next = plan(true, 1);
    const int kind = pick(provokes_errors_ ? 5 : 4);
    if (kind == 0) {
      expect_failure<cs::out_of_memory>(
          [&] { cs::device_buffer<char>(stream, cs::index64{1} << 50); });
    } else if (kind == 1) {
      cs::device_buffer<unsigned> doomed(stream, next.count, 1U);
      const cs::device_span<unsigned> stale = doomed;
      doomed = {};
      expect_failure<cs::usage_error>([&] { cs::copy(stream, stale, next.target); });
    } else if (kind == 2) {
      cs::call_on_host(stream, [] { throw std::range_error("a callback's"); });
      expect_failure<std::range_error>([&] { stream.synchronize(); });
    } else if (kind == 3) {
      expect_failure<std::range_error>([&] {
        (void)cs::capture(stream, [&](cs::recorder& rec) {
          cs::launch(rec.fork(), cs::cover(next.count), mix, next.source, next.target);
          throw std::range_error("a capture's");
        });
      });
    } else {
      order(on, next);
      apply(on, {next.from, next.to, 0, 0, 0, false});
      expect_failure<cs::cuda_error>([&] {
        cs::enqueue(
            stream,
            [](cudaStream_t raw, unsigned* to) {
              cudaMemsetAsync(to, 0, std::size_t{1} << 50, raw);
            },
            next.target);
      });
    }
  }

  cs::graph build(std::size_t length, std::vector<step>& steps, std::vector<mix_node>& nodes) {
    cs::graph graph;
    for (steps.clear(); steps.size() < length;) {
      const planned_step next = plan(true, 1);
      nodes.push_back(graph.add_kernel(nodes.empty() ? cs::after{} : cs::after{nodes.back()},
                                       cs::cover(next.count), mix, next.source, next.target));
      steps.push_back(next);
    }
    return graph;
  }

  void add_graph(int on) {
    std::vector<step> steps;
    std::vector<mix_node> nodes;
    const cs::graph graph = pick(2) == 0 ? build(1 + pick(4), steps, nodes)
                                         : cs::capture(streams_[on], [&](cs::recorder& rec) {
                                             for (int i = pick(4); i >= 0; --i)
                                               steps.push_back(enqueue_step(rec, -1));
                                           });
    graphs_.push_back({graph.instantiate(), steps, nodes});
  }

  void update(tracked_graph& graph) {
    if (std::vector<mix_node> unused; pick(3) == 0)
      return graph.exec.update(build(graph.nodes.size(), graph.steps, unused));
    const int which = pick(graph.nodes.size());
    planned_step next = plan(true, 0);
    if (pick(4) == 0) next.count = 0;
    graph.exec.update_kernel(graph.nodes[which], cs::cover(next.count), next.source, next.target);
    graph.steps[which] = next;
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
    if (pick(2) == 0) {
      *wrong_ += cs::to_host(streams_[on], subject.buffer) == subject.expected->values ? 0 : 1;
    } else {
      cs::pinned_buffer<unsigned> result(subject.buffer.size());
      cs::copy(streams_[on], subject.buffer, result);
      *wrong_ += std::ranges::equal(result.on_host(), subject.expected->values) ? 0 : 1;
    }
  }

  bool provokes_errors_;
  std::mt19937 random_;
  cs::stream own_[2];
  cs::stream_ref streams_[4];
  std::vector<tracked_buffer> buffers_;
  std::vector<tracked_graph> graphs_;
  int* wrong_ = nullptr;
};

constexpr int threads = 4;

void run_sequences(int operations, bool provokes_errors) {
  const cs::stream shared;
  cs::trim_device_pool(shared.device());
  const cs::index64 before = bytes_in_use();
  std::vector<int> wrong(threads, 0);
  {
    std::vector<std::jthread> workers;
    workers.reserve(threads);
    for (unsigned t = 0; t < threads; ++t)
      workers.emplace_back(
          [&, t] { sequence(t, shared, provokes_errors).run(operations / threads, wrong[t]); });
  }
  CHECK(all_equal(wrong, 0));
  cs::trim_device_pool(shared.device());
  CHECK(bytes_in_use() == before);
  CHECK(live_keep_alives == 0);
}

}  // namespace

TEST_CASE("a million random operations agree with the host, and all memory comes back" *
          UNSANITIZED) {
  // With CUDASAFE_SANITIZE, a million would take many minutes.
  run_sequences(CUDASAFE_SANITIZE ? 20'000 : 1'000'000, true);
}

TEST_CASE("so do 2,000, which are few enough for the sanitizer") { run_sequences(2000, false); }

// This case loses the CUDA context, so CTest runs it in a process of its own.
TEST_CASE("kernel fault: every thread ends with an exception, and none with a wrong result" *
          doctest::skip()) {
  const cs::stream shared;
  std::vector<int> wrong(threads, 0);
  std::vector<std::string> endings(threads);
  {
    std::vector<std::jthread> workers;
    workers.reserve(threads);
    for (unsigned t = 0; t < threads; ++t) {
      workers.emplace_back([&, t] {
        endings[t] = message_of<cs::cuda_error>(
            [&] { sequence(t, shared, false).run(10'000'000, wrong[t]); });
      });
    }
    usleep(1'000'000);
    cs::launch(shared, one_thread, fault);
  }
  CHECK(all_equal(wrong, 0));
  for (const std::string& ending : endings) CHECK_SAYS(ending, "the context is lost");
}
