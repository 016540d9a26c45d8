// Tests NCCL's calls, on every GPU of this process, and between two processes.
#include <cudasafe/graph.hpp>
#include <cudasafe/interop/nccl.hpp>

#include "support/child.hpp"
#include "support/gpu.hpp"

namespace {

namespace nccl = cs::nccl;
using cs::index64;

std::vector<unsigned> values_of(int rank, index64 count) {
  return random_vector<unsigned>(count, static_cast<unsigned>(rank) + 1);
}

// Every rank runs this.
void check_all_calls(const cs::stream& stream, const nccl::communicator& ranks) {
  const int own = ranks.rank();
  const int last = ranks.size() - 1;
  constexpr index64 part = 1001;
  const index64 count = part * ranks.size();
  std::vector<unsigned> sums(count);
  std::vector<unsigned> largest(count);
  std::vector<unsigned> gathered;
  for (int rank = 0; rank <= last; ++rank) {
    const std::vector<unsigned> theirs = values_of(rank, count);
    for (index64 i = 0; i < count; ++i) {
      sums[i] += theirs[i];
      largest[i] = std::max(largest[i], theirs[i]);
    }
    gathered.insert(gathered.end(), theirs.begin(), theirs.begin() + part.value());
  }
  const auto mine = cs::to_device(stream, values_of(own, count));
  cs::device_buffer<unsigned> out(stream, count);
  const auto result_of = [&](auto call) {
    cs::fill(stream, out, 77);
    call();
    return cs::to_host(stream, out);
  };
  CHECK(result_of([&] { nccl::all_reduce(stream, ranks, mine, out); }) == sums);
  CHECK(result_of([&] { nccl::reduce(stream, ranks, mine, out, last, nccl::reduction::max); }) ==
        (own == last ? largest : std::vector<unsigned>(count, 77)));
  CHECK(result_of([&] { nccl::all_gather(stream, ranks, mine.first(part), out); }) == gathered);
  CHECK(result_of([&] {
          nccl::reduce_scatter(stream, ranks, mine, out.subspan(own * part, part));
          nccl::all_gather(stream, ranks, out.subspan(own * part, part), out);
        }) == sums);
  CHECK(result_of([&] {
          cs::copy(stream, mine, out);
          nccl::broadcast(stream, ranks, out, last);
        }) == values_of(last, count));

  // The temporary has gone, and its successor has taken its place, before NCCL enqueues anything.
  const auto pass_on = [&](cs::stream_ref on) {
    nccl::group([&] {
      nccl::send(on, ranks, mine.clone(on), own == last ? 0 : own + 1);
      (void)cs::device_buffer<unsigned>(on, count, 0);
      nccl::group([&] { nccl::receive(on, ranks, out, own == 0 ? last : own - 1); });
    });
  };
  const std::vector<unsigned> passed = values_of(own == 0 ? last : own - 1, count);
  CHECK(result_of([&] { pass_on(stream); }) == passed);
  CHECK(result_of([&] { cs::capture(stream, pass_on).instantiate().launch(stream); }) == passed);

  CHECK_REFUSED("the same length", nccl::all_reduce(stream, ranks, mine, out.first(5)));
  CHECK_REFUSED("not as in place",
                nccl::all_reduce(stream, ranks, out.first(5), out.subspan(1, 5)));
  CHECK_REFUSED("one end", nccl::all_gather(stream, ranks, mine.first(5), out));
  CHECK_REFUSED("no such rank", nccl::send(stream, ranks, mine, last + 1));
  CHECK(all_equal(result_of([&] {
                    CHECK_REFUSED("no such rank", nccl::group([&] {
                                    nccl::all_reduce(stream, ranks, mine, out);
                                    nccl::broadcast(stream, ranks, out, -1);
                                  }));
                  }),
                  77U));
}

// NCCL refuses two ranks on one GPU, unless it takes them for two machines.
void act_as_machine(const char* name) {
  setenv("NCCL_HOSTID", name, 1);
  setenv("NCCL_SOCKET_IFNAME", "lo", 1);
  setenv("NCCL_NET", "Socket", 1);
}

}  // namespace

TEST_CASE("every call works on one rank" * UNSANITIZED) {
  const cs::stream stream;
  const nccl::communicator alone(stream, nccl::unique_id(), 0, 1);
  check_all_calls(stream, alone);
  check_all_calls(stream, nccl::communicator::borrow(stream, alone.native()));
  CHECK_REFUSED("no such rank", nccl::communicator(stream, ncclUniqueId{}, 1, 1));
}

TEST_CASE("one thread drives every GPU in a group") {
  std::vector<cs::stream> streams;
  std::vector<cs::device_buffer<float>> values;
  for (const cs::device gpu : cs::device::all())
    values.emplace_back(streams.emplace_back(gpu), 100, 1.5f);
  const std::vector<nccl::communicator> ranks = nccl::communicator::for_all(streams);
  std::vector<cs::device_buffer<float>> sums;
  nccl::group([&] {
    for (std::size_t i = 0; i < ranks.size(); ++i)
      nccl::all_reduce(streams[i], ranks[i], values[i], sums.emplace_back(streams[i], 100, NAN));
    values.clear();
  });
  for (std::size_t i = 0; i < ranks.size(); ++i)
    CHECK(all_equal(cs::to_host(streams[i], sums[i]), 1.5f * static_cast<float>(ranks.size())));
}

TEST_CASE("nccl child" * doctest::skip()) {
  act_as_machine("second");
  const cs::stream stream;
  check_all_calls(stream, nccl::communicator(stream, hear<ncclUniqueId>(parent_socket), 1, 2));
}

TEST_CASE("two processes: every call works between them" * doctest::skip()) {
  act_as_machine("first");
  child_process child("nccl child");
  const cs::stream stream;
  const ncclUniqueId id = nccl::unique_id();
  tell(child.socket, id);
  check_all_calls(stream, nccl::communicator(stream, id, 0, 2));
  CHECK(child.finish());
}
