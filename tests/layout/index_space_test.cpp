// Converting flat indices to coordinates, and the fast division that does it.
#include <cudasafe/layout/index_space.hpp>

#include "support/check.hpp"

namespace {

// Tries divisors near powers of two, and dividends near multiples of the divisor. Those are where
// a wrong multiplier would make the quotient off by one.
template <class Word>
long count_wrong_quotients() {
  constexpr int bits = 8 * sizeof(Word);
  constexpr Word largest = (Word{1} << (bits - 1)) - 1;
  std::mt19937_64 random(1);
  long wrong = 0;
  for (int trial = 0; trial < 200'000; ++trial) {
    const Word power = Word{1} << random() % bits;
    const auto near =
        static_cast<Word>(trial % 2 == 0 ? power - random() % 3 + 1 : random() % power);
    const Word value = std::clamp<Word>(near, 1, largest + 1);
    const cs::detail::divisor<Word> divisor(value);
    const Word multiple = static_cast<Word>(random() & largest) / value * value;
    for (const Word dividend :
         {Word{0}, largest, multiple, static_cast<Word>(multiple - 1),
          static_cast<Word>(largest / value * value - 1), static_cast<Word>(random())}) {
      Word quotient = dividend & largest;
      const __uint128_t exact = quotient;
      const Word remainder = divisor.divide(quotient);
      wrong += quotient != exact / value || remainder != exact % value ? 1 : 0;
    }
  }
  return wrong;
}

}  // namespace

TEST_CASE("division by a precomputed multiplier is exact") {
  CHECK(count_wrong_quotients<std::uint32_t>() == 0);
  CHECK(count_wrong_quotients<std::uint64_t>() == 0);
}

TEST_CASE("an index space numbers coordinates in row-major order, around 2^31, 2^32 and 2^62") {
  std::mt19937_64 random(2);
  for (int trial = 0; trial < 30'000; ++trial) {
    const int power = trial % 3 == 0 ? 62 : 30 + trial % 3;
    const cs::index64 b = 1 + random() % 1000;
    const cs::index64 c = 1 + random() % 100'000;
    const cs::index64 a = (cs::index64{1} << power) / (b * c) + random() % 2;
    const cs::index_space<3> space({a, b, c});
    const cs::index64 number =
        trial % 2 == 0 ? space.size() - 1 : cs::index64{random() >> 1} % space.size();
    const auto [i, j, k] = space[number];
    REQUIRE((j < b && k < c &&
             (__int128_t{i.value()} * b.value() + j.value()) * c.value() + k.value() ==
                 number.value()));
  }
  const cs::index64 limit = cs::index64{1} << 31;
  CHECK(cs::index_space<2>({1, limit})[limit - 1] == cs::coords{0, limit - 1});
  CHECK(cs::index_space<2>({0, 5}).size() == 0);
  CHECK_REFUSED("overflows", cs::index_space<3>({limit, limit, limit}));
}
