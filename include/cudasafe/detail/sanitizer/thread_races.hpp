// Judges what sanitized kernels have logged, and words the reports.
#pragma once

#include <cudasafe/core/detail/watch_tables.hpp>
#include <cudasafe/detail/sanitizer/reports.hpp>
#include <cudasafe/detail/sanitizer/site_reader.hpp>
#include <fstream>
#include <map>
#include <sstream>

namespace cudasafe::inline CUDASAFE_ABI::detail {

// One finding, with what each of its two sites does to the element.
class judged_finding {
 public:
  enum class verdict : std::uint8_t { harmless, unwritten, race };

  struct side {
    const watched_site* site = nullptr;  // null for a thread that was not seen
    element_use use;
  };

  judged_finding(const watch_finding& seen, side own, side other)
      : seen_(seen), own_(std::move(own)), other_(std::move(other)) {}

  [[nodiscard]] verdict judge() const {
    if (conflicts(own_, other_) || conflicts(other_, own_) || saw_a_write()) return verdict::race;
    const kind how = own_.use.how;
    const bool reads = own_.site->kind.is_const ? how != kind::deferred
                                                : how == kind::reads || how == kind::updates;
    return seen_.unwritten && reads ? verdict::unwritten : verdict::harmless;
  }

  [[nodiscard]] bool knows_both_sides() const {
    return other_.site != nullptr && (other_.use.writes() || own_.use.writes() ||
                                      is_unclear(other_) || other_.use.how == kind::atomic);
  }

  [[nodiscard]] std::string text() const {
    const bool is_race = judge() == verdict::race;
    const std::string what =
        std::string(is_race ? "a race between threads on " : "a read of unwritten memory at ") +
        "element " + std::to_string(seen_.index) + " of a view of " +
        (seen_.is_shared ? "shared" : "global") + " memory,";
    fault_record record{};
    record.line = own_.site->line;
    record.grid_size = seen_.grid_size;
    record.block_size = seen_.block_size;
    record.block = seen_.block;
    record.thread = seen_.thread;
    const auto set = [&](fault_record::text which, const char* value) {
      std::snprintf(record.texts[which], fault_record::text_bytes, "%s", value);
    };
    set(fault_record::rule, what.c_str());
    set(fault_record::file, own_.site->file);
    set(fault_record::function, own_.site->function);
    const std::string said = describe(record, process_state<diagnostics>().kernels).text();
    if (!is_race) return said + ". It still holds the poison that new memory is filled with.";
    return said + ". This thread " + verb(own_) + " it, and another " + what_the_other_does() +
           ", with nothing to order them. " + remedy();
  }

 private:
  using kind = element_use::kind;

  static bool is_unclear(const side& one) {
    return one.use.how == kind::unknown || one.use.how == kind::touches;
  }

  // Both were about to use the element, and the source shows that the first writes it.
  static bool conflicts(const side& writer, const side& other) {
    if (writer.site == nullptr || other.site == nullptr || other.use.how == kind::deferred)
      return false;
    // A barrier may come before a write through a reference, but cannot order two of them.
    const bool both_touch = writer.use.how == kind::touches && other.use.how == kind::touches;
    if (!writer.use.writes() && !both_touch) return false;
    const std::string& written = writer.use.member;
    const std::string& used = other.use.member;
    // A function that gets a whole struct may use only its other members.
    if (used.empty() && !written.empty()) return other.use.writes() || other.use.how == kind::reads;
    return (used + ".").starts_with(written + ".") || (written + ".").starts_with(used + ".");
  }

  [[nodiscard]] bool saw_a_write() const {
    const kind how = own_.use.how;
    if (!seen_.changed || own_.use.may_not_race()) return false;
    return how != kind::argument || own_.site->kind.is_const;
  }

  static const char* verb(const side& one) {
    if (one.use.writes() || one.use.how == kind::touches) return "writes";
    if (one.use.how == kind::atomic) return "atomically updates";
    return one.use.how == kind::reads || one.site->kind.is_const ? "reads" : "uses";
  }

  [[nodiscard]] std::string what_the_other_does() const {
    if (!knows_both_sides()) return "writes it";
    return verb(other_) +
           (" it at " +
            text_of(
                {{}, *other_.site->file != '\0' ? other_.site->file : nullptr, other_.site->line}));
  }

  [[nodiscard]] std::string remedy() const {
    std::string said = seen_.is_shared
                           ? "Put a barrier between them, or use a shared_array"
                           : "Give each element to one thread, or use two buffers or two launches";
    said += "; for atomic updates, use an atomic_view such as atomic_span.";
    if (own_.use.how == kind::unknown) {
      said +=
          " The source did not show what this subscript is for. If it only takes an address, use "
          "subspan or data() + i.";
    }
    return said;
  }

  watch_finding seen_;
  side own_;
  side other_;
};

class thread_races {
 public:
  // Adds the reports of all that kernels have logged since the last call. With `again`, the same
  // mistakes will be reported the next time that they happen.
  void take_reports(std::vector<std::string>& reports, bool again) {
    const scoped_lock lock(mutex_);
    for (const auto* context = process_state<context_watches>().newest(); context != nullptr;
         context = context->older) {
      if (context->tables != nullptr &&
          __atomic_exchange_n(&context->log->has_news, 0, __ATOMIC_SEQ_CST) != 0)
        read_log(*context, reports, again);
    }
  }

 private:
  // A race explains an unwritten read, and a pair of sites says more than one side of it.
  using rank = std::pair<judged_finding::verdict, bool>;
  static constexpr rank whole_race{judged_finding::verdict::race, true};

  struct told_findings {
    std::map<std::uint16_t, rank> best;  // by site
    std::set<std::pair<judged_finding::verdict, std::pair<std::uint16_t, std::uint16_t>>> sites;
  };

  static bool is_ready(const unsigned& flag) noexcept {
    return __atomic_load_n(&flag, __ATOMIC_ACQUIRE) != 0;
  }

  // The files are read once for each site. A file that cannot be read is empty.
  judged_finding::side side_at(const watch_log& log, std::uint16_t number) {
    if (number == watch_finding::no_site) return {};
    const watched_site& site = log.sites[number];
    const auto [known, is_new] = uses_.try_emplace(&site);
    element_use& use = known->second;
    if (is_new) {
      std::ostringstream text;
      text << std::ifstream(site.file).rdbuf();
      use = site_reader(text.str()).use_at(site.line, site.column);
      if (site.kind.is_atomic) use.how = element_use::kind::atomic;
      // The source must have changed since it was compiled.
      if (site.kind.is_const && use.writes()) use.how = element_use::kind::unknown;
    }
    return {&site, use};
  }

  void read_log(const context_watches::entry& context, std::vector<std::string>& reports,
                bool again) {
    watch_log& log = *context.log;
    // A running kernel, or a later launch, can log more of a race that has been listed.
    told_findings this_time;
    told_findings& told = again ? this_time : listed_[&log];
    std::vector<std::pair<watch_finding, judged_finding>> found;
    std::vector<unsigned> reported;
    for (unsigned place = 0; place < watch_log::finding_count; ++place) {
      watch_finding& seen = log.findings[place];
      if (!is_ready(seen.ready) || !is_ready(log.sites[seen.site].ready) ||
          (seen.other_site != watch_finding::no_site &&
           !is_ready(log.sites[seen.other_site].ready)))
        continue;
      seen.ready = 0;
      const judged_finding judged(seen, side_at(log, seen.site), side_at(log, seen.other_site));
      const rank worth{judged.judge(), judged.knows_both_sides()};
      if (worth.first == judged_finding::verdict::harmless) continue;
      found.emplace_back(seen, judged);
      reported.push_back(place);
      told.best[seen.site] = std::max(told.best[seen.site], worth);
      if (worth == whole_race) told.best[seen.other_site] = worth;
    }
    std::ranges::stable_sort(found, std::greater{},
                             [](const auto& each) { return each.second.judge(); });
    for (const auto& [seen, judged] : found) {
      const rank worth{judged.judge(), judged.knows_both_sides()};
      const std::uint16_t other = worth == whole_race ? seen.other_site : seen.site;
      if (worth == told.best[seen.site] &&
          told.sites.emplace(worth.first, std::minmax(seen.site, other)).second)
        reports.push_back(judged.text());
    }
    if (again && !reported.empty()) forget(context, reported);
  }

  // A failure here only keeps those findings from being reported twice.
  static void forget(const context_watches::entry& watch, const std::vector<unsigned>& places) {
    context_record* context = process_state<known_contexts>().newest.load();
    while (context != nullptr && context->faults.record.load() != watch.context)
      context = context->older;
    if (context == nullptr) return;
    const context_scope scope(*context);
    const relaxed_capture_guard relaxed;
    cudaStream_t stream = nullptr;
    if (scope.status() != cudaSuccess || clear_last_error(cudaStreamCreateWithPriority(
                                             &stream, cudaStreamNonBlocking, 0)) != cudaSuccess)
      return;
    for (const unsigned place : places)
      clear_last_error(
          cudaMemsetAsync(watch.tables->finding_keys + place, 0, sizeof(unsigned), stream));
    clear_last_error(cudaStreamSynchronize(stream));
    clear_last_error(cudaStreamDestroy(stream));
  }

  mutex mutex_;
  std::map<const watched_site*, element_use> uses_;
  std::map<const watch_log*, told_findings> listed_;
};

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
