// Random programs, in which the sanitizer must report exactly the races that a brute-force model
// finds.
#include <cstdlib>

#include "random_work.hpp"

namespace {

using random_work::dice;
using random_work::work;
using access_list = std::vector<random_work::access>;
// A set of operations, which is closed under "happens before".
using past = std::bitset<256>;

class model {
 public:
  [[nodiscard]] bool races(const access_list& next, const past& before) const {
    for (std::size_t i = 0; i < operations_.size(); ++i) {
      if (!before[i] && conflict(operations_[i], next)) return true;
    }
    return false;
  }

  void add(const access_list& next, past& line) {
    line.set(operations_.size());
    operations_.push_back(next);
  }

  [[nodiscard]] access_list all_accesses() const {
    access_list all;
    for (const access_list& each : operations_) all.insert(all.end(), each.begin(), each.end());
    return all;
  }

  static bool conflict(const access_list& first, const access_list& second) {
    for (const auto& one : first) {
      for (const auto& other : second) {
        if (one.conflicts_with(other)) return true;
      }
    }
    return false;
  }

 private:
  std::vector<access_list> operations_;
};

struct outcomes {
  int races = 0;
  int ordered = 0;  // conflicts that something orders
  int disjoint = 0;
};

struct tally {
  outcomes work, launches, captures, graphs;
};

class random_program {
 public:
  random_program(unsigned seed, tally& counts) : roll_(seed), counts_(counts) {
    for (int i = 0; i < 2; ++i) add_buffer(0);
  }

  // Returns false once the library and the model have disagreed.
  bool step() {
    const int at = roll_.below(stream_count);
    const int choice = roll_.below(100);
    if (choice < 42) {
      enqueue(at);
    } else if (choice < 54) {
      launch_graph(at);
    } else if (choice < 58) {
      capture(at);
    } else if (choice < 62) {
      build_graph();
    } else if (choice < 63) {
      add_buffer(at);
    } else if (choice < 83) {
      order_streams(at);
    } else if (choice < 91) {
      wait_on_host(at);
    } else if (choice < 95) {
      fake::run_all();
    } else {
      for (int i = roll_.below(6); i > 0; --i) fake::run_one(roll_.below(16));
    }
    return agreed_;
  }

 private:
  static constexpr int stream_count = 4;
  static constexpr int event_count = 3;

  struct replay {
    cs::graph_exec exec;
    access_list accesses;
    past last_launch;
  };

  // Returns whether `action` threw a report.
  template <class Action>
  bool expect(bool race, bool conflict, outcomes& count, Action action) {
    const std::string said = message_of<cs::sanitizer_error>(action);
    const bool reported = said != "nothing was thrown";
    ++(race ? count.races : (conflict ? count.ordered : count.disjoint));
    if (reported != race) {
      agreed_ = false;
      FAIL_CHECK("the model finds ", std::string(race ? "a race" : "none"), ", but: ", said);
    }
    return reported;
  }

  // Work on stream `at` that also comes after `before`. A refused call must change nothing.
  template <class Action>
  bool submit(int at, const access_list& accesses, past before, outcomes& count, Action action) {
    before |= streams_past_[at] | host_;
    for (const auto& each : accesses) before |= initialized_[each.buffer];
    if (expect(model_.races(accesses, before), model_.races(accesses, {}), count, action))
      return false;
    model_.add(accesses, streams_past_[at] = before);
    return true;
  }

  void enqueue(int at) {
    const work next(roll_, memory_.size());
    submit(at, next.accesses(), {}, counts_.work, [&] { next.enqueue(streams_[at], memory_); });
  }

  void launch_graph(int at) {
    if (replays_.empty()) return;
    replay& chosen = replays_[roll_.below(replays_.size())];
    if (submit(at, chosen.accesses, chosen.last_launch, counts_.launches,
               [&] { chosen.exec.launch(streams_[at]); }))
      chosen.last_launch = streams_past_[at];
  }

  void add_buffer(int at) {
    memory_.emplace_back(streams_[at], random_work::words, 0U);
    initialized_.push_back(streams_past_[at]);
  }

  void order_streams(int at) {
    const int other = roll_.below(stream_count);
    const int point = roll_.below(event_count);
    if (roll_.one_in(2)) {
      streams_[at].wait(streams_[other]);
      streams_past_[at] |= streams_past_[other];
    } else if (roll_.one_in(2)) {
      streams_[at].record(events_[point]);
      events_past_[point] = streams_past_[at];
    } else {
      streams_[at].wait(events_[point]);
      streams_past_[at] |= events_past_[point];
    }
  }

  void wait_on_host(int at) {
    const int point = roll_.below(event_count);
    const int choice = roll_.below(9);
    if (choice < 2) streams_[at].synchronize();
    if (choice < 4 && streams_[at].query()) host_ |= streams_past_[at];
    if (choice == 4 || choice == 5) events_[point].synchronize();
    if (choice >= 4 && choice < 8 && events_[point].query()) host_ |= events_past_[point];
    if (choice < 8) return;
    cs::check(cudaDeviceSynchronize());
    for (const past& each : streams_past_) host_ |= each;
  }

  // A report makes the whole capture fail.
  void capture(int at) {
    model recorded;
    bool reported = false;
    const auto body = [&](cs::recorder& origin) {
      std::deque<cs::recorder> forks;
      std::vector<const cs::recorder*> branches{&origin};
      std::vector<past> pasts(1);
      for (int steps = roll_.between(2, 12); steps > 0 && !reported; --steps) {
        const int own = roll_.below(branches.size());
        if (roll_.one_in(branches.size() == 1 ? 2 : 6)) {
          branches.push_back(&forks.emplace_back(branches[own]->fork()));
          pasts.push_back(past(pasts[own]));
        } else if (roll_.one_in(5)) {
          const int other = roll_.below(branches.size());
          branches[own]->wait(*branches[other]);
          pasts[own] |= pasts[other];
        } else {
          const work next(roll_, memory_.size());
          const access_list accesses = next.accesses();
          reported = expect(recorded.races(accesses, pasts[own]), recorded.races(accesses, {}),
                            counts_.captures, [&] { next.enqueue(*branches[own], memory_); });
          recorded.add(accesses, pasts[own]);
        }
      }
    };
    try {
      cs::graph_exec exec = cs::capture(streams_[at], body).instantiate();
      CHECK_FALSE(reported);
      replays_.push_back({std::move(exec), recorded.all_accesses(), {}});
    } catch (const cs::usage_error& failure) {
      if (!reported) FAIL(std::string(failure.what()));
    }
  }

  // Edges go up a random ranking, so a node may have to wait for one that was added after it.
  void build_graph() {
    const int count = roll_.between(2, 6);
    std::vector<int> rank(count);
    for (int& each : rank) each = roll_.below(100);
    cs::graph graph;
    model built;
    past ignored;
    std::vector<cs::node> nodes;
    std::vector<access_list> accesses;
    std::vector<past> before(count);
    for (int own = 0; own < count; ++own) {
      std::vector<cs::node> dependencies;
      for (int other = 0; other < own; ++other) {
        before[own][other] = rank[other] < rank[own] && !roll_.one_in(3);
        before[other][own] = rank[other] > rank[own] && !roll_.one_in(3);
        if (before[own][other]) dependencies.push_back(nodes[other]);
      }
      const work next(roll_, memory_.size());
      nodes.push_back(next.add_to(graph, dependencies, memory_));
      built.add(accesses.emplace_back(next.accesses()), ignored);
      for (int other = 0; other < own; ++other) {
        if (before[other][own]) graph.add_edge(nodes[own], nodes[other]);
      }
    }
    for (int middle = 0; middle < count; ++middle) {
      for (past& each : before) {
        if (each[middle]) each |= before[middle];
      }
    }
    bool conflict = false;
    bool race = false;
    for (int own = 0; own < count; ++own) {
      for (int other = 0; other < own; ++other) {
        if (!model::conflict(accesses[own], accesses[other])) continue;
        conflict = true;
        race = race || (!before[own][other] && !before[other][own]);
      }
    }
    expect(race, conflict, counts_.graphs,
           [&] { replays_.push_back({graph.instantiate(), built.all_accesses(), {}}); });
  }

  dice roll_;
  tally& counts_;
  bool agreed_ = true;

  cs::stream streams_[stream_count];
  std::vector<cs::event> events_{event_count};
  random_work::buffers memory_;
  std::vector<replay> replays_;

  model model_;
  past host_;
  past streams_past_[stream_count];
  past events_past_[event_count];
  std::vector<past> initialized_;
};

}  // namespace

TEST_CASE("random programs throw exactly where a brute-force model finds a race") {
  const char* const asked = std::getenv("CUDASAFE_TEST_PROGRAMS");
  const unsigned programs = asked != nullptr ? static_cast<unsigned>(std::stoul(asked)) : 200;
  tally counts;
  for (unsigned seed = 0; seed < programs; ++seed) {
    CAPTURE(seed);
    random_program program(seed, counts);
    for (int step = 0; step < 120; ++step) {
      CAPTURE(step);
      if (!program.step()) break;
    }
    fake::run_all();
  }
  for (const outcomes& each : {counts.work, counts.launches, counts.captures, counts.graphs}) {
    const int all = each.races + each.ordered + each.disjoint;
    CHECK(all > 500);
    CHECK(each.races > all / 25);
    CHECK(each.ordered > all / 25);
    CHECK(each.disjoint > all / 25);
  }
  CHECK(all_released());
}
