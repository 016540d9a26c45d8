// Each kind of operation in a race, and what the report says.
#include "race_helpers.hpp"

namespace {

struct holds_span {
  cs::device_span<int> target;
};

void through_rows(cs::device_rows<int> /*rows*/) {}
void through_const_rows(cs::device_rows<const int> /*rows*/) {}
void through_structs(cs::device_span<const holds_span> /*structs*/) {}

using operation = std::function<void(cs::stream_ref, cs::source_line)>;

// Races `action` with a write of `target`, in both orders, and then adds the wait that is advised.
void check_races(two_streams& with, cs::device_span<int> target, const std::string& name,
                 const operation& action, const std::string& bytes = "bytes 16 to 31") {
  const operation write = [&](cs::stream_ref on, cs::source_line where) {
    writes(on, target, where);
  };
  for (const bool comes_first : {true, false}) {
    CAPTURE(name);
    CAPTURE(comes_first);
    const operation& later = comes_first ? write : action;
    fake::drain();
    (comes_first ? action : write)(with.first, line_in("earlier"));
    const std::size_t busy_streams = fake::state().busy.size();
    const std::string said = REPORT_OF(later(with.second, line_in("later")));
    CHECK(fake::state().busy.size() == busy_streams);
    CHECK_SAYS(said, "a race between streams");
    CHECK_SAYS(said, name + (comes_first ? " at earlier:7" : " at later:7"));
    CHECK_SAYS(said, comes_first ? "kernel at later:7 writes" : "kernel at earlier:7 writes");
    CHECK_SAYS(said, bytes + " of the buffer made at buffer:7");
    CHECK_SAYS(said,
               "Before later:7, call second.wait(first), where first is the stream made at "
               "first_stream:7 and second is the stream made at second_stream:7");
    with.second.wait(with.first);
    later(with.second, line_in("later"));
  }
  fake::drain();
}

std::vector<std::string> handled_reports;

}  // namespace

TEST_CASE_FIXTURE(two_streams, "launches, copies, fills and enqueued functions race") {
  cs::device_buffer<int> other(first, 4, 0);
  const auto check = [&](const char* name, const operation& action) {
    check_races(*this, high(), name, action);
  };
  check("kernel", [&](auto on, auto where) { reads(on, values, where); });
  check("kernel", [&](auto on, auto where) { writes(on, values, where); });
  check("the copy", [&](auto on, auto where) { cs::copy(on, high(), other, where); });
  check("the copy", [&](auto on, auto where) { cs::copy(on, other, high(), where); });
  check("the fill", [&](auto on, auto where) { cs::fill(on, values, 1, where); });
  check("the enqueued function", [&](auto on, auto where) {
    cs::enqueue(
        {on, where},
        [](cudaStream_t raw, int* to) { return cudaMemsetAsync(to, 0, 8 * sizeof(int), raw); },
        values);
  });
}

TEST_CASE_FIXTURE(two_streams, "a callback races with work on the buffers that it is given") {
  cs::pinned_buffer<int> pinned(8, 0, line_in("buffer"));
  check_races(*this, pinned.last(4), "the host callback", [&](auto on, auto where) {
    cs::call_on_host({on, where}, [](std::span<const int>) {}, std::as_const(pinned));
  });
}

TEST_CASE_FIXTURE(two_streams, "work races through a table of rows") {
  cs::device_ptr_array<int> table(first, {high()});
  check_races(*this, values, "kernel",
              [&](auto on, auto where) { launch_one(on, where, through_rows, table); });
  launch_one(first, {}, through_const_rows, table);
  reads(second, values);
  writes(second, low());

  cs::device_jagged<int> jagged(first, {{1}, {2, 3}}, line_in("buffer"));
  check_races(
      *this, jagged.row(1), "kernel",
      [&](auto on, auto where) { launch_one(on, where, through_rows, jagged); },
      "bytes 260 to 267");
}

TEST_CASE_FIXTURE(two_streams, "work races through the views that are stored in a buffer") {
  const auto structs = cs::to_device(first, std::vector<holds_span>{{low()}, {high()}});
  const auto cloned = structs.clone(first);
  for (const cs::device_span<const holds_span> all : {structs.view(), cloned.view()}) {
    check_races(*this, high(), "kernel",
                [&](auto on, auto where) { launch_one(on, where, through_structs, all); });
    check_races(*this, values, "kernel",
                [&](auto on, auto where) { launch_one(on, where, through_structs, all.last(1)); });
    launch_one(first, {}, through_structs, all.last(1));
    writes(second, low());
  }
  // A copy of the structs does not follow their views.
  (void)structs.clone(second);
}

TEST_CASE_FIXTURE(two_streams, "a graph's launch races with what its exec uses now") {
  cs::graph graph;
  const auto node = graph.add_kernel({}, cs::cover(1), fake::declare_kernel(write_span), low());
  cs::graph_exec exec = graph.instantiate();
  const operation launch = [&](auto on, auto where) { exec.launch(on, where); };
  check_races(*this, values, "the graph", launch, "bytes 0 to 15");

  exec.update_kernel(node, cs::cover(1), high());
  check_races(*this, values, "the graph", launch);
  exec.launch(first);
  writes(second, low());

  exec.update(cs::capture(first, [&](cs::recorder& rec) { writes(rec, low()); }));
  check_races(*this, values, "the graph", launch, "bytes 0 to 15");
  exec.launch(first);
  writes(second, high());
}

TEST_CASE_FIXTURE(two_streams, "a refused launch of an exec does not order its stream") {
  const cs::stream third;
  const cs::graph_exec exec =
      cs::capture(first, [&](cs::recorder& rec) { writes(rec, low()); }).instantiate();
  writes(first, high());
  exec.launch(first);
  third.wait(first);
  reads(third, low());
  CHECK_RACE(exec.launch(second));
  CHECK_RACE(reads(second, high()));
}

TEST_CASE_FIXTURE(two_streams, "branches of a capture race until they are joined") {
  const auto record = [&](bool joins) {
    return cs::capture(first, [&](cs::recorder& rec) {
      const cs::recorder branch = rec.fork(line_in("fork"));
      writes(branch, high(), line_in("earlier"));
      if (joins) rec.wait(branch);
      reads(rec, values, line_in("later"));
    });
  };
  const std::string said = REPORT_OF(record(false));
  CHECK_SAYS(said, "a race between branches of a capture");
  CHECK_SAYS(said, "at later:7 reads what kernel kernel at earlier:7 writes");
  CHECK_SAYS(said, "bytes 16 to 31 of the buffer made at buffer:7");
  CHECK_SAYS(said, "Before later:7, call second.wait(first)");
  record(true).instantiate().launch(first);
}

TEST_CASE_FIXTURE(two_streams, "nodes of a graph race until an edge orders them") {
  cs::graph graph;
  const cs::node whole = graph.add_fill({std::vector<cs::node>(), line_in("earlier")}, values, 1);
  const cs::node part = graph.add_fill({std::vector<cs::node>(), line_in("later")}, high(), 2);
  const std::string said = REPORT_OF(graph.instantiate());
  CHECK_SAYS(said, "a race between nodes of a graph");
  CHECK_SAYS(said, "the fill at later:7 writes what the fill at earlier:7 writes");
  CHECK_SAYS(said, "bytes 16 to 31 of the buffer made at buffer:7");
  CHECK_SAYS(said, "add_edge");
  CHECK_RACE(cs::graph().add_child({}, graph));
  graph.add_edge(part, whole);
  graph.instantiate().launch(first);
  CHECK(cs::to_host(first, values)[7] == 1);

  // This covers `whole`, but runs before it, so it cannot stand for it.
  const cs::node start = graph.add_fill({}, values, 3);
  graph.add_edge(start, part);
  graph.add_fill({start}, low(), 4);
  CHECK_RACE(graph.instantiate());
}

TEST_CASE_FIXTURE(two_streams, "two nodes race although a third comes after both") {
  cs::graph graph;
  const cs::node last = graph.add_fill({graph.add_fill({}, values, 1)}, values, 2);
  graph.add_edge(graph.add_fill({}, values, 3), last);
  CHECK_RACE(graph.instantiate());
}

TEST_CASE_FIXTURE(two_streams, "a program that continues gets each distinct report once") {
  const cs::error_handler before = cs::set_error_handler(
      [](const cs::error& report) noexcept { handled_reports.emplace_back(report.what()); });
  CHECK_FALSE(cs::continue_after_reports(true));
  for (cs::index64 i = 0; i < values.size(); ++i) {
    launch_increment(first, values.subspan(i, 1));
    launch_increment(second, values.subspan(i, 1));
  }
  CHECK(handled_reports.size() == 1);
  reads(first, values, line_in("another"));
  CHECK(cs::continue_after_reports(false));
  cs::set_error_handler(before);
  REQUIRE(handled_reports.size() == 2);
  CHECK_SAYS(handled_reports[1], "at another:7 reads");
  fake::drain();
  CHECK(cs::to_host(first, values) == std::vector(8, 2));
}
