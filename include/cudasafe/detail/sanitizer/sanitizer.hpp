// The host's side of CUDASAFE_SANITIZE. Including this turns it on for the whole process.
#pragma once

#include <cudasafe/detail/sanitizer/stream_races.hpp>
#include <cudasafe/detail/sanitizer/thread_races.hpp>

namespace cudasafe::inline CUDASAFE_ABI::detail {

class process_sanitizer final : public sanitizer_hooks {
 public:
  // Each launches a kernel before the work, so only a CUDA file can provide it.
  atomic<void (*)(const submission& work)> poison_shared;
  atomic<void (*)(const submission& work, std::chrono::nanoseconds length)> delay;

  CUDASAFE_COLD static process_sanitizer& install() noexcept {
    if (sanitizer() == nullptr) {
      auto fresh = std::make_unique<process_sanitizer>();
      void* none = nullptr;
      if (CUDASAFE_PROCESS_ROOT.parts[static_cast<int>(process_part::sanitizer)].compare_exchange(
              none, static_cast<sanitizer_hooks*>(&*fresh)))
        fresh.release()->start();
    }
    return installed();
  }

  observed_work& before(submission& work, const operation& what) override {
    const std::shared_ptr<work_record> record = work_record::of(work, what);
    const bool stops = !process_state<diagnostics>().continues.load();
    const std::vector<std::string> reports = streams_.add(work, record, stops);
    channel_.deliver(reports, stops);
    if (work.line() != nullptr) prepare(work, *record);
    record->then = [](const work_record& done, const submission& by) noexcept {
      installed().streams_.enqueued(done, by);
    };
    return work_record::keep_until_enqueued(record);
  }

  void initialized(resource& fresh, mark point) noexcept override {
    streams_.initialized(fresh, point);
  }
  void recorded(resource& event, timeline& line) override { streams_.recorded(event, line); }
  void awaited(resource& event, timeline& line) override { streams_.awaited(event, line); }
  void exposed(timeline& line) override { streams_.exposed(line); }
  void exposed(resource& event) override { streams_.exposed(event); }
  void lent_to_host(resource& buffer) override { streams_.lent_to_host(buffer); }

  void host_reached(mark point) override {
    streams_.host_reached(point);
    deliver_due_reports();
  }
  void host_reached(resource& event) override {
    streams_.host_reached(event);
    deliver_due_reports();
  }
  void host_reached(resource& buffer, const mark_set& uses) override {
    streams_.host_reached(buffer, uses);
    deliver_due_reports();
  }

  void added_node(resource& graph, cudaGraph_t parent, cudaGraphNode_t node, resource& work,
                  const operation& what, source_line where) override {
    auto record = std::make_shared<work_record>();
    record->lane = node;
    record->what = what;
    record->where = where;
    record->nodes.assign(node);
    streams_.add_node(graph, parent, work, std::move(record));
  }

  void completed_graph(resource& graph) override {
    channel_.deliver(streams_.graph_of(graph).check_nodes(),
                     !process_state<diagnostics>().continues.load());
  }

  void poison(cudaStream_t stream, void* address, std::int64_t bytes, bool holds_int32,
              source_line where) override {
    using size = std::size_t;
    static auto* const set_words =
        driver_function<cudaError_t(void*, size, std::uint32_t, size, size, cudaStream_t)>(
            "cuMemsetD2D32Async", where);
    constexpr const char* operation = "poisoning new memory";
    const std::uint32_t word = holds_int32 ? int32_poison_word : poison_word;
    const auto words = static_cast<size>(bytes / 4);
    if (words > 0) require(set_words(address, 4 * words, word, words, 1, stream), operation, where);
    for (std::int64_t i = bytes - bytes % 4; i < bytes; ++i) {
      require(cudaMemsetAsync(static_cast<char*>(address) + i, byte_of(word, i), 1, stream),
              operation, where);
    }
  }

  void poison_on_host(void* address, std::int64_t bytes, bool holds_int32) override {
    const std::uint32_t word = holds_int32 ? int32_poison_word : poison_word;
    // Host blocks are a whole number of words.
    std::fill_n(static_cast<std::uint32_t*>(address), (bytes + 3) / 4, word);
  }

 private:
  static process_sanitizer& installed() noexcept {
    return static_cast<process_sanitizer&>(*sanitizer());
  }

  void prepare(const submission& work, work_record& record) {
    using namespace std::chrono_literals;
    if (const auto poison = poison_shared.load(); poison && record.what.has_fresh_shared_memory)
      poison(work);
    const auto hold_back = delay.load();
    if (hold_back == nullptr || (record.what.kind != operation_kind::library_call &&
                                 record.what.kind != operation_kind::callback))
      return;
    // A loop would become too slow if each of its rounds had the long delay.
    const auto length = count_call(work.where()) < 16 ? 6000us : 300us;
    // Half, because the two clocks differ.
    record.held_until = std::chrono::steady_clock::now() + length / 2;
    hold_back(work, length);
  }

  unsigned count_call(source_line where) {
    const scoped_lock lock(mutex_);
    return calls_[{where.file(), where.line()}]++;
  }

  static int byte_of(std::uint32_t word, std::int64_t position) noexcept {
    return static_cast<int>(word >> position % 4 * 8 & 0xFF);
  }

  // A program that makes only raw calls after a mistake has no wait to throw it.
  static void start() noexcept {
    const char* const setting = std::getenv("CUDASAFE_SANITIZE_CONTINUE");
    if (setting != nullptr && std::string_view(setting) == "1") continue_after_reports(true);
    std::atexit([] {
      std::vector<std::string> reports;
      installed().streams_.take_found_host_writes(reports);
      installed().threads_.take_reports(reports, false);
      installed().channel_.deliver(reports, false);
    });
  }

  void deliver_due_reports() {
    const bool stops = !process_state<diagnostics>().continues.load();
    std::vector<std::string> reports;
    streams_.compare_host_snapshots();
    streams_.take_found_host_writes(reports);
    threads_.take_reports(reports, stops);
    channel_.deliver(reports, stops);
  }

  stream_races streams_;
  thread_races threads_;
  report_channel channel_;
  mutex mutex_;
  std::map<std::pair<const char*, int>, unsigned> calls_;  // by source line
};

// Each file has its own, so that it runs before that file's other initializers.
[[maybe_unused]] static process_sanitizer& this_files_sanitizer = process_sanitizer::install();

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
