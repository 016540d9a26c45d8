// Usage: bench [--seed=N] [filter...]. A filter is a prefix of "group/case", and the seed chooses
// the shapes that are drawn at random. Writes results.json.
#include "harness.hpp"

#include <algorithm>
#include <cmath>
#include <cudasafe/graph.hpp>
#include <cudasafe/memory/pool.hpp>
#include <cudasafe/runtime/timed_event.hpp>
#include <fstream>
#include <map>
#include <memory>
#include <sstream>
#include <vector>

#include "requirements.hpp"

namespace bench {
namespace {

std::multimap<turn, void (*)(cs::stream_ref)>& groups() {
  static std::multimap<turn, void (*)(cs::stream_ref)> all;
  return all;
}

constexpr double control_tolerance = 0.01;

std::vector<std::string> filters;
std::vector<std::string> results;
unsigned long seed = 0;
bool all_right = true;

// Seconds for one call.
double sample(cs::stream_ref stream, const comparison& subject, bool ours) {
  const std::function<void()>& side = ours ? subject.ours : subject.theirs;
  if (subject.prepare) subject.prepare(ours);
  stream.synchronize();
  cs::timed_event start;
  cs::timed_event stop;
  // An untimed call goes first, so that the GPU is busy while the timed ones are enqueued.
  if (subject.timed_by == clock::gpu) side();
  if (subject.evict) subject.evict();
  stream.record(start);
  const auto began = std::chrono::steady_clock::now();
  for (int i = 0; i < subject.calls; ++i) side();
  if (subject.timed_by == clock::wall) stream.synchronize();
  std::chrono::duration<double> taken = std::chrono::steady_clock::now() - began;
  stream.record(stop);
  cs::check(cudaDeviceSynchronize());
  if (subject.timed_by == clock::gpu) taken = cs::elapsed(start, stop);
  return taken.count() / subject.calls;
}

double quantile(std::vector<double> values, double fraction) {
  std::ranges::sort(values);
  return values[static_cast<std::size_t>(fraction * static_cast<double>(values.size() - 1))];
}

// One call of the result replays all of a sample's calls.
comparison as_replays(cs::stream_ref stream, comparison subject) {
  for (std::function<void()>* side : {&subject.ours, &subject.theirs}) {
    const cs::graph graph = cs::capture(stream, [&](cs::recorder& /*recorder*/) {
      for (int i = 0; i < subject.calls; ++i) (*side)();
    });
    *side = [stream, exec = std::make_shared<cs::graph_exec>(graph.instantiate())] {
      exec->launch(stream);
    };
  }
  subject.work *= std::exchange(subject.calls, 1);
  subject.timed_by = clock::gpu;
  return subject;
}

void write_results() {
  std::ofstream file("results.json");
  file << "[";
  for (const std::string& result : results)
    file << (&result == results.data() ? "\n  " : ",\n  ") << result;
  file << "\n]\n";
}

}  // namespace

registered::registered(void (*run)(cs::stream_ref), turn when) noexcept {
  groups().emplace(when, run);
}

bool wanted(const std::string& name) {
  return filters.empty() || std::ranges::any_of(filters, [&](const std::string& filter) {
           return name.starts_with(filter) || filter.starts_with(name);
         });
}

std::mt19937 shape_generator(const std::string& group) {
  const std::string words = group + std::to_string(seed);
  std::seed_seq sequence(words.begin(), words.end());
  return std::mt19937(sequence);
}

void compare(cs::stream_ref stream, const comparison& subject) {
  if (!wanted(subject.name)) return;
  if (subject.timed_by == clock::graph) return compare(stream, as_replays(stream, subject));
  if (!subject.check()) {
    std::printf("%-48s WRONG RESULT\n", subject.name.c_str());
    all_right = false;
    return;
  }
  std::vector<double> ours;
  std::vector<double> theirs;
  std::vector<double> ratios;
  // The first round warms up. The sides take turns to go first, so that neither gets the cooler
  // chip.
  for (int round = 0; round <= subject.samples; ++round) {
    const bool we_start = round % 2 == 0;
    const double first = sample(stream, subject, we_start);
    const double second = sample(stream, subject, !we_start);
    if (round == 0) continue;
    ours.push_back(we_start ? first : second);
    theirs.push_back(we_start ? second : first);
    ratios.push_back(theirs.back() / ours.back());
  }
  const auto figure = [&](const std::vector<double>& seconds) {
    return subject.work > 0 ? subject.work / quantile(seconds, 0.5) : quantile(seconds, 0.5) * 1e6;
  };
  const double ratio = quantile(theirs, 0.5) / quantile(ours, 0.5);
  const double spread = (quantile(ratios, 0.75) - quantile(ratios, 0.25)) / ratio;
  std::printf("%-48s %10.3f %10.3f %-8s %8.3f %6.1f%%  %s\n", subject.name.c_str(), figure(ours),
              figure(theirs), subject.unit.c_str(), ratio, 100 * spread, subject.baseline.c_str());
  // Both sides of a control do the same, so any other ratio is a bias in the method.
  if (subject.name.starts_with("control/") && std::abs(ratio - 1) > control_tolerance) {
    std::printf("%-48s BIASED: it must score 1.00\n", subject.name.c_str());
    all_right = false;
  }
  std::fflush(stdout);
  std::ostringstream json;
  json << R"({"name": ")" << subject.name << R"(", "baseline": ")" << subject.baseline
       << R"(", "unit": ")" << subject.unit << R"(", "ours": )" << figure(ours) << R"(, "theirs": )"
       << figure(theirs) << R"(, "ratio": )" << ratio << R"(, "spread": )" << spread
       << R"(, "gpu": ")" << stream.device().name() << R"("})";
  results.push_back(json.str());
}

}  // namespace bench

int main(int argc, char** argv) {
  for (const std::string& argument : std::vector<std::string>(argv + 1, argv + argc)) {
    if (argument.starts_with("--seed=")) {
      bench::seed = std::stoul(argument.substr(argument.find('=') + 1));
    } else {
      bench::filters.push_back(argument);
    }
  }
  bench::write_results();
  require_gpu({.capability = 90, .exactly = true, .free_mib = 16'000});
  const cudasafe::stream stream;
  std::printf("%s\n%-48s %10s %10s %-8s %8s %7s  %s\n", stream.device().name().c_str(), "name",
              "ours", "theirs", "unit", "ratio", "spread", "baseline");
  for (const auto& [when, run] : bench::groups()) {
    run(stream);
    cudasafe::trim_device_pool(stream.device());
  }
  bench::write_results();
  return bench::all_right ? EXIT_SUCCESS : EXIT_FAILURE;
}
