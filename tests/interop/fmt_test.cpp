// fmt prints an index64.
#include <cudasafe/interop/fmt.hpp>

#include "support/check.hpp"

TEST_CASE("fmt formats an index64 as an integer") {
  CHECK(fmt::format("{} {:#06x}", cs::index64{1} << 40, cs::index64{255}) ==
        "1099511627776 0x00ff");
}
