// What the host can do with views: slicing, converting and printing them. These need no GPU.
#include <cudasafe/layout.hpp>
#include <cudasafe/memory.hpp>
#include <sstream>

#include "support/check.hpp"

namespace {

using span = cs::device_span<float>;
using span32 = cs::device_span32<float>;

template <class T>
std::string printed(const T& value) {
  return (std::ostringstream() << value).str();
}

}  // namespace

static_assert(std::is_trivially_copyable_v<span32> &&
              std::is_same_v<decltype(span32().size()), int>);
static_assert(std::is_convertible_v<span32, cs::device_span32<const float>> &&
              !std::is_constructible_v<span32, cs::device_span32<const float>> &&
              !std::is_constructible_v<span32, const cs::device_buffer<float>&> &&
              !std::is_constructible_v<span32, float*> &&
              !std::is_constructible_v<float*, cs::device_span32<const float>>);

// A program's own operators are chosen over the library's refusals and printers.
namespace own {
using view = cs::device_span<short>;
view operator+(view elements, cs::index64 offset) { return elements.subspan(offset); }
std::ostream& operator<<(std::ostream& out, view /*elements*/) { return out << "own"; }

TEST_CASE("a program's own operators on a span still work") {
  short memory[4];
  const view all = cs::unsafe::span_at(memory, 4);
  CHECK((all + 1).size() == 3);
  std::ostringstream text;
  text << all;
  CHECK(text.str() == "own");
}
}  // namespace own

TEST_CASE("slices are checked on the host, with no GPU") {
  alignas(16) float memory[12];
  const span all = cs::unsafe::span_at(memory, 12);
  CHECK(cs::unsafe::raw_pointer(all.subspan(4, 8)) == memory + 4);
  CHECK(all.subspan(12).empty());
  CHECK(all.end() - all.begin() == 12);
  CHECK(all.as<float4>().size() == 3);
  CHECK_REFUSED("offset 13, size 12", all.subspan(13, 0));
  CHECK_REFUSED("offset -1", all.subspan(-1, 1));
  CHECK_REFUSED("count 9", all.subspan(4, 9));
  CHECK_REFUSED("ends out of range", all.subspan(4, INT64_MAX));
  CHECK_REFUSED("misaligned", all.subspan(1, 4).as<float4>());
  CHECK_REFUSED("whole number", all.subspan(0, 6).as<float4>());
}

TEST_CASE("first, last and size_bytes") {
  float memory[12];
  const span all = cs::unsafe::span_at(memory, 12);
  const cs::noalias_span<const float> read_only = all;
  CHECK(all.first(5).size_bytes() == 20);
  CHECK(cs::unsafe::raw_pointer(all.last(5)) == memory + 7);
  CHECK(read_only.last(7).first(2).size_bytes() == 8);
  CHECK(cs::unsafe::raw_pointer(span32(all).last(2)) == memory + 10);
  CHECK_REFUSED("count 13", all.first(13));
  CHECK_REFUSED("offset -1", all.last(13));
  CHECK_REFUSED("offset 13", read_only.last(-1));
  CHECK_REFUSED("count 13", span32(all).first(13));
}

TEST_CASE("a device_span32 keeps its bounds through arithmetic, and checks its size") {
  float memory[12];
  span32 at = cs::unsafe::span_at(memory, 12);
  at += 5U;
  CHECK(at.size() == 7);
  CHECK((at + 8).empty());
  CHECK((at - 6).empty());
  CHECK((at + (1L << 32)).empty());
  CHECK((at + 100 - 104).size() == 11);
  CHECK(cs::unsafe::raw_pointer(span(at--)) == memory + 5);
  CHECK(span(at).size() == 8);
  CHECK(at != nullptr);
  CHECK(span32(nullptr) == nullptr);

  CHECK(span32(cs::unsafe::span_at(memory, INT32_MAX)).size_bytes() == 4L * INT32_MAX);
  CHECK_REFUSED("size 2147483648", span32(cs::unsafe::span_at(memory, 1L << 31)));
  CHECK_REFUSED("size 4294967296", span32(cs::unsafe::span_at(memory, 1 << 30)).as<char>());
}

TEST_CASE("shapes, buffers and views print") {
  float memory[6];
  const span all = cs::unsafe::span_at(memory, 6);
  CHECK(printed(cs::coords{2, 3}) == "(2, 3)");
  CHECK(printed(cs::coords<0>{}) == "()");
  CHECK(printed(all) == "view(size 6)");
  CHECK(printed(span32(all) + 1) == "view(size 5)");
  CHECK(printed(cs::as_mdspan(all, {2, 3})) == "view(shape (2, 3))");
  CHECK(printed(cs::device_buffer<float>()) == "buffer(size 0)");
}
