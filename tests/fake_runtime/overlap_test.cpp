// Whether two strided accesses share a byte, against sets of their bytes.
#include <cudasafe/detail/hazards/overlap.hpp>

#include "random_work.hpp"

namespace {

struct strided_bytes {
  cs::detail::memory_access access;
  std::bitset<2048> bytes;
};

// The strides may be zero or equal, and the runs may overlap each other.
strided_bytes random_access(random_work::dice& roll, int rank) {
  const int unit = 1 << roll.below(3);
  strided_bytes made{{roll.below(100), unit, cs::detail::access_mode::write}, {}};
  for (int i = 0; i < unit; ++i) made.bytes.set(made.access.first + i);
  cs::detail::memory_access::axis axes[4] = {};
  for (int axis = 0; axis < rank; ++axis) {
    axes[axis] = {roll.below(roll.one_in(2) ? 8 : 30), roll.between(1, 4)};
    for (std::int64_t i = 1; i < axes[axis].count; ++i)
      made.bytes |= made.bytes << axes[axis].stride * unit;
  }
  made.access.repeat(axes, rank);
  return made;
}

}  // namespace

TEST_CASE("find_overlap and contains agree with sets of bytes") {
  using cs::detail::overlap_answer;
  random_work::dice roll(1);
  int shared = 0;
  int interleaved = 0;
  int contained = 0;
  for (int round = 0; round < 20'000; ++round) {
    CAPTURE(round);
    const strided_bytes a = random_access(roll, roll.below(5));
    const strided_bytes b = random_access(roll, roll.below(5));
    const bool overlap = (a.bytes & b.bytes).any();
    const overlap_answer answer = find_overlap(a.access, b.access);
    REQUIRE(answer == find_overlap(b.access, a.access));
    // An access with too many axes is widened, and marked as uncertain.
    if (!a.access.certain || !b.access.certain) {
      REQUIRE((!overlap || answer != overlap_answer::no));
      continue;
    }
    REQUIRE(answer == (overlap ? overlap_answer::yes : overlap_answer::no));
    if (contains(a.access, b.access)) {
      REQUIRE((b.bytes & ~a.bytes).none());
      ++contained;
    }
    if (overlap) ++shared;
    if (!overlap && a.access.first < b.access.end() && b.access.first < a.access.end())
      ++interleaved;
  }
  CHECK(shared > 2000);
  CHECK(interleaved > 2000);
  CHECK(contained > 20);
}
