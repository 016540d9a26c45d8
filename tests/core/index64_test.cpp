// Arithmetic, comparisons and checked narrowing of 64-bit indices.
#include <algorithm>
#include <cmath>
#include <map>
#include <sstream>
#include <unordered_set>

#if __has_include(<format>)
#include <format>
#endif

#include "support/check.hpp"

using cs::index64;

template <class T>
constexpr bool yields_index = std::is_same_v<decltype(index64{} + T{}), index64> &&
                              std::is_same_v<decltype(T{} * index64{}), index64> &&
                              std::is_same_v<decltype(T{} % index64{}), index64> &&
                              std::is_same_v<decltype(index64{} >> T{}), index64>;

enum constant : short { none, block_size = 256 };
static_assert(yields_index<char> && yields_index<int> && yields_index<unsigned> &&
              yields_index<std::size_t> && yields_index<long long> && yields_index<index64> &&
              yields_index<constant>);
static_assert(std::is_same_v<decltype(index64{} * 0.5f), float> &&
              std::is_same_v<decltype(0.5 / index64{}), double>);
static_assert(std::is_trivially_copyable_v<index64> && sizeof(index64) == 8);

TEST_CASE("arithmetic widens before it computes") {
  const int side = 1 << 20;
  CHECK((index64{side} * side).value() == 1LL << 40);
  CHECK((4000000000U + index64{4000000000U}).value() == 8000000000);
  CHECK((index64{3} - 5U).value() == -2);
  index64 i = 7;
  i *= 3U;
  i -= short{1};
  CHECK(i++ == 20);
  CHECK((i & 3) == 1);
  CHECK(-i / 4 == -5);
}

TEST_CASE("comparisons are by value, whatever the sign") {
  CHECK(index64{-1} < std::size_t{0});
  CHECK(index64{-1} != SIZE_MAX);
  CHECK(index64{-1} < 1U);
  CHECK(index64{2} < 2.5);
  CHECK(cs::min(index64{5}, SIZE_MAX) == 5);
  CHECK(cs::max(-1, 3U) == 3);
}

TEST_CASE("index64 works with floating point, iostreams and containers") {
  const index64 i = 2;
  std::vector<double> values(i + 1);
  values[i] = std::sqrt(static_cast<double>(i * 8));
  CHECK(*(values.begin() + i) == 4);
  CHECK(std::max(i, index64{9}) == 9);
  CHECK(std::unordered_set<index64>{i, 2, 3}.size() == 2);
  CHECK(std::map<index64, int>{{3, 0}, {i, 0}}.begin()->first == 2);
  CHECK(std::to_string(i) == "2");
  CHECK(to_string(-i << 40) == "-2199023255552");

  std::stringstream text;
  text << (i << 40);
  index64 read;
  text >> read;
  CHECK(read == 2199023255552);
}

#if __has_include(<format>)
TEST_CASE("std::format prints an index64 as an integer") {
  CHECK(std::format("{} {:#06x}", index64{1} << 40, index64{255}) == "1099511627776 0x00ff");
}
#endif

TEST_CASE("narrow checks the lower and upper limits of the target type") {
  CHECK(cs::narrow<int>(index64{INT32_MIN}) == INT32_MIN);
  CHECK(cs::narrow<unsigned>(index64{UINT32_MAX}) == UINT32_MAX);
  CHECK(cs::narrow<std::size_t>(SIZE_MAX) == SIZE_MAX);
  CHECK_REFUSED("value 2147483648, bits 32", cs::narrow<int>(index64{1} << 31));
  CHECK_REFUSED("value -1", cs::narrow<unsigned>(-1));
  CHECK_REFUSED("does not fit", cs::narrow<std::size_t>(index64{-1}));
  CHECK_REFUSED("does not fit", cs::narrow<index64>(SIZE_MAX));
}

TEST_CASE("ceil_div does not overflow") {
  CHECK(cs::ceil_div(0, 4) == 0);
  CHECK(cs::ceil_div(9, 4) == 3);
  CHECK(cs::ceil_div(INT64_MAX, 2) == index64{1} << 62);
}
