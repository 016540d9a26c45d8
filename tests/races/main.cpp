// Runs the racy programs and their mended twins, and counts the sanitizer's reports.
//
//   races [runs] [name prefix]   fails if a twin is reported, or if too few races are caught
//   races once <name>            runs one racy program, for another tool to look at
//   races list
#include <cstdio>
#include <cudasafe/runtime/stream.hpp>
#include <string>

#include "races/programs.hpp"
#include "requirements.hpp"

namespace {

struct tally {
  int reported = 0;
  int as_race = 0;
  std::string first;
};

tally run(const races::program& subject, bool mended, int runs) {
  tally counted;
  for (int i = 0; i < runs; ++i) {
    try {
      subject.run(mended);
    } catch (const cudasafe::sanitizer_error& found) {
      const std::string said = found.what();
      if (counted.reported++ == 0) counted.first = said;
      counted.as_race += said.find("a race") != std::string::npos ? 1 : 0;
    }
    // A program that was stopped leaves work running, whose reports are not the next one's.
    cudasafe::check(cudaDeviceSynchronize());
    try {
      cudasafe::stream().sync();
    } catch (const cudasafe::sanitizer_error& late) {
      if (mended && counted.reported++ == 0) counted.first = late.what();
    }
  }
  return counted;
}

int count_all(int runs, const std::string& prefix) {
  int programs = 0;
  int caught = 0;
  int false_alarms = 0;
  for (const races::program& subject : races::programs()) {
    if (!std::string(subject.name).starts_with(prefix)) continue;
    const tally racy = run(subject, false, runs);
    const tally mended = run(subject, true, runs);
    std::printf("%-40s caught %2d of %d, twin %d\n", subject.name, racy.as_race, runs,
                mended.reported);
    if (racy.reported > 0) std::printf("  %s\n", racy.first.c_str());
    if (mended.reported > 0) std::printf("  FALSE ALARM: %s\n", mended.first.c_str());
    std::fflush(stdout);
    ++programs;
    caught += 20 * racy.as_race >= 19 * runs ? 1 : 0;
    false_alarms += mended.reported;
  }
  std::printf("%d of %d caught in 95%% of their runs\n", caught, programs);
  return verdict(programs > 0 && false_alarms == 0 && 10 * caught >= 9 * programs,
                 "nine races in ten are caught, and no twin is reported");
}

}  // namespace

int main(int argc, char** argv) {
  const std::string first = argc > 1 ? argv[1] : "20";
  const std::string name = argc > 2 ? argv[2] : "";
  if (first == "list") {
    for (const races::program& subject : races::programs()) std::puts(subject.name);
    return 0;
  }
  require_gpu();
  if (first != "once") return count_all(std::stoi(first), name);
  for (const races::program& subject : races::programs()) {
    if (subject.name == name) return subject.run(false), 0;
  }
  std::printf("there is no program %s\n", name.c_str());
  return 2;
}
