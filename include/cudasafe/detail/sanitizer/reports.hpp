// Words the reports of races between operations, and delivers every kind of report.
#pragma once

#include <cudasafe/core/error_handler.hpp>
#include <cudasafe/detail/hazards/access_history.hpp>
#include <set>
#include <string>

namespace cudasafe::inline CUDASAFE_ABI::detail {

inline std::string opening(const char* words) { return message(words, {}, nowhere()).text(); }

inline std::string text_of(source_line where) {
  if (where.file() == nullptr) return "an unknown line";
  return where.file() + (":" + std::to_string(where.line()));
}

inline std::string text_of(const work_record& work) {
  constexpr const char* kinds[] = {
      "kernel ", "the copy", "the fill", "the enqueued function", "the host callback", "the graph"};
  message text;
  text.add(kinds[static_cast<int>(work.what.kind)]);
  if (work.what.kernel_name != nullptr) add_kernel_name(text, work.what.kernel_name);
  return text.text() + (" at " + text_of(work.where));
}

inline const char* text_of(access_mode mode) noexcept {
  if (mode == access_mode::atomic) return "atomically updates";
  return mode == access_mode::read ? "reads" : "writes";
}

// Names the bytes from `first` to `end` of a buffer.
inline std::string text_of(const resource& item, std::intptr_t first, std::intptr_t end) {
  if (item.made_at.file() == nullptr) {
    char address[32];
    std::snprintf(address, sizeof address, "%#llx", static_cast<unsigned long long>(first));
    return std::to_string(end - first) + " bytes of borrowed memory at " + address;
  }
  const auto start = reinterpret_cast<std::intptr_t>(item.address);
  return "bytes " + std::to_string(first - start) + " to " + std::to_string(end - start - 1) +
         " of the buffer made at " + text_of(item.made_at);
}

// Two accesses that nothing orders.
struct operation_race {
  enum class place : std::uint8_t { streams, capture, graph };

  access_history::entry earlier;
  resource_access later;

  [[nodiscard]] std::string text(const work_record& work, place found) const {
    constexpr const char* titles[] = {"streams", "branches of a capture", "nodes of a graph"};
    const work_record& other = *earlier.work;
    std::string said = opening("a race between ");
    said += titles[static_cast<int>(found)];
    said += ": " + text_of(work) + " " + text_of(later.touched.mode) + " what " + text_of(other) +
            " " + text_of(earlier.touched.mode) + ", within " +
            text_of(*later.item, std::max(later.touched.first, earlier.touched.first),
                    std::min(later.touched.end(), earlier.touched.end())) +
            ". ";
    if (found == place::graph) {
      said += "Make one node depend on the other, with add_edge.";
    } else {
      said += "Before " + text_of(work.where) + ", call second.wait(first), where first is " +
              stream_of(other, found) + " and second is " + stream_of(work, found) + ".";
    }
    if (takes_writable_view(work, later.touched) || takes_writable_view(other, earlier.touched)) {
      said +=
          " A writable view counts as a write of all its elements: if the work does less, pass a "
          "slice, a const view or an atomic_view.";
    }
    return said;
  }

 private:
  static std::string stream_of(const work_record& work, place found) {
    if (work.stream_made_at.file() != nullptr)
      return "the stream made at " + text_of(work.stream_made_at);
    return (found == place::capture ? "the branch used at " : "the foreign stream used at ") +
           text_of(work.where);
  }

  static bool takes_writable_view(const work_record& work, const memory_access& touched) noexcept {
    return touched.mode == access_mode::write && work.what.kind != operation_kind::copy &&
           work.what.kind != operation_kind::fill;
  }
};

class report_channel {
 public:
  // If the program `stops`, throws the reports as one sanitizer_error. Otherwise hands the new ones
  // to the error handler.
  void deliver(const std::vector<std::string>& reports, bool stops) {
    if (stops && !reports.empty()) {
      std::string all;
      for (const std::string& each : reports) all += (all.empty() ? "" : "\n") + each;
      raise(sanitizer_error(all));
    }
    for (const std::string& each : reports) {
      if (is_new(each)) report(sanitizer_error(each));
    }
  }

 private:
  // A loop repeats a report with other bytes or threads. Its lines stay the same, and each of those
  // follows a colon.
  bool is_new(const std::string& text) {
    std::string key;
    bool in_line_number = false;
    for (const char letter : text.substr(0, text.find(" of borrowed memory"))) {
      const bool digit = letter >= '0' && letter <= '9';
      in_line_number = letter == ':' || (in_line_number && digit);
      if (!digit || in_line_number) key += letter;
    }
    const scoped_lock lock(mutex_);
    return listed_.insert(key).second;
  }

  mutex mutex_;
  std::set<std::string> listed_;
};

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
