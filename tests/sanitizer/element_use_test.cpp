// In each sample, `@` stands just before the place that nvcc gives as the subscript's column.
#include <cudasafe/detail/sanitizer/site_reader.hpp>

#include "support/check.hpp"

namespace {

using use = cs::detail::element_use;
using kind = use::kind;

// The macros before that place move the column by `shift`.
use use_in(std::string text, int shift = 0) {
  const std::size_t at = text.find('@');
  text.erase(at, 1);
  const std::size_t line_start = text.rfind('\n', at) + 1;
  const auto line = 1 + std::count(text.begin(), text.begin() + static_cast<long>(at), '\n');
  return cs::detail::site_reader(text).use_at(static_cast<int>(line),
                                              static_cast<int>(at - line_start + 1) + shift);
}

void check_all(kind expected, std::initializer_list<const char*> samples) {
  for (const char* sample : samples) {
    CAPTURE(std::string(sample));
    CHECK(use_in(sample).how == expected);
  }
}

}  // namespace

TEST_CASE("element use: writes") {
  check_all(kind::assigns,
            {"x@[i] = 1;", "  if (a) p.rows[r]@[y[i]] = 1;", "@m(i, j) = 1;", "(x@[i]) = 2;",
             "m(at@) = 0;", "@*total = 0;", "x@[i] =\n 1;", "if (a) @tile(y, x) = 0;",
             "(c ? a : b)@[i] = 1;", "x.subspan(4)@[i] = 1;", "x.as<float4>()@[i] = v;",
             "x@[i] = atomicAdd(&y[i], 1);", "else x@[i] = 1;", "(c ? x@[i] : y[i]) = 1;",
             "(c ? x[i] : y@[i]) = 1;", "for (;;) x@[i] = 1;"});
  check_all(kind::updates, {"x@[i] += 1;", "++x@[i];", "x@[i]--;", "x@[i] <<= 1;", "@*p |= 4;",
                            "if (a && b) x@[i] *= 2;", "(@*p)++;"});
  check_all(kind::touches,
            {"swap(x@[i], x[j]);", "cuda::std::swap(x[i], x@[j]);", "float& r = x@[i];\n r += 1;"});
}

TEST_CASE("element use: reads") {
  check_all(kind::reads, {"v = x@[i];", "if (x@[i] == 1) f();", "if (x@[i]) f();", "v = a & x@[i];",
                          "v = a && x@[i];", "y[x@[i]] = 1;", "v = x@[i] <= 1;", "v = x@[i] >= 1;",
                          "v = -x@[i];", "atomicAdd(&y[0], x@[i]);", "atomicAdd(&y[x@[i]], 1);",
                          "v = 2 * (x@[i]);", "sum += @a(y, k) * b(k, x);", "v = c ? x@[i] : 0;",
                          "const auto& r = x@[i]; v = r;", "return x@[i] + 1;"});
  check_all(kind::argument, {"f(x@[i]);", "v = fmaxf(a, x@[i]);", "g<int>(x@[i], 2);"});
}

TEST_CASE("element use: atomics") {
  check_all(
      kind::atomic,
      {"atomicAdd(&x@[i], 1);", "int& n = x@[i]; atomicAdd(&n, 1);",
       "v = atomicCAS(&@m(i, j), 0, 1);", "atomicAdd(\n    &x@[i], 1);",
       "atomicAdd((unsigned*)&x@[i], 1);", "atomicAdd(&(x@[i]), 1);", "atomicAdd(&p@[i].count, 1);",
       "cuda::atomic_ref<int>(x@[i]).fetch_add(1);",
       "cuda::atomic_ref<int, cuda::thread_scope_device> flag(x@[0]);",
       "cuda::atomic_ref flag{x@[0]};", "gpuAtomicAdd(&x@[i], v);",
       "atomicMax(reinterpret_cast<int*>(&x@[i]), 1);", "atomicAdd(&\n /* bin */ x\n  @[i], 1);",
       "if (a) atomicOr(&x@[i], 1); else y[i] = 1;"});
}

TEST_CASE("element use: addresses and references") {
  check_all(kind::deferred,
            {"float* p = &x@[0];", "f(&x@[0], n);", "f(a, (float4*)&x@[0]);", "return &x@[i];",
             "auto& r = x@[0];\n if (lane == 0) r = 1;", "auto& r = x@[0];\n __syncthreads();",
             "auto&& r = c ? x@[i] : y[i];", "p = c ? &x@[i] : nullptr;", "x@[i].add(1);",
             "x@[i].values[lane] = 1;", "p = &a.b->x@[i];", "p = &rows[r]@[i];",
             "p = &x.as<int>()@[i];"});
  check_all(kind::deferred,
            {"while (*(volatile int*)&x@[0] == 0) {}", "const volatile int& r = x@[0];\n sync();",
             "p[0].votes[1] = 0;\natomicAdd(p@[i].votes + k, 1);",
             "int& at(int k) const { return x@[k]; }\natomicAdd(&table.at(k), 1);"});
  check_all(kind::unknown, {"int& at(int k) { return x@[k]; }\nat(k) += 1;", "return x@[i];",
                            "return c ? x[i] : y@[i];", "return c ? x@[i] : y[i];"});
}

TEST_CASE("element use: references with no & beside their name") {
  check_all(
      kind::deferred,
      {"using slot = float&;\nslot r = x@[0];\n sync();", "decltype(auto) r = x@[0];\n sync();",
       "typedef float& slot;\nslot r = x@[0];\n sync();", "view::reference r = x@[0];\n f();",
       "auto& [a, b] = x@[0];\n a = 1;", "p = cuda::std::addressof(x@[0]);",
       "auto r = cuda::std::ref(x@[0]);", "auto r = cuda::std::tie(y, x@[0]);"});
  check_all(kind::reads, {"using number = float;\nnumber r = x@[0];\n sync();",
                          "auto [a, b] = x@[0];", "float refined = x@[0];\n sync();"});
}

TEST_CASE("element use: range-for") {
  check_all(kind::reads, {"for (float v : @x) f();", "for (const auto v :\n    @x.first(n)) f();",
                          "for (const float& v : @x) sum += v;"});
  check_all(kind::touches, {"for (float& v : @x) v = 0;", "for (auto&& v : @rows[r]) {\n ++v;\n}"});
  check_all(kind::atomic, {"for (int& n : @x.first(8)) atomicAdd(&n, 1);"});
  check_all(kind::deferred,
            {"for (int& v : @x) {\n if (i++ == lane) v = 0;\n}", "for (auto& [a, b] : @x) a = 0;"});
  check_all(kind::reads, {"for (int i = c ? 0 : @m(0, 0); i < n; ++i) f();"});
}

TEST_CASE("element use: a function in the same file") {
  check_all(kind::reads,
            {"int twice(int v) { return 2 * v; }\nv = twice(x@[i]);",
             "void order(int& a, int& b) { if (a > b) swap(a, b); }\norder(x[i], x@[j]);"});
  check_all(kind::touches, {"void add(float v, float& to) { to += v; }\nadd(f(1, 2), x@[i]);"});
  check_all(kind::atomic, {"void add(int& to) { atomicAdd(&to, 1); }\nadd(x@[i]);"});
  check_all(kind::deferred, {"void f(int& v) { f(v); }\nf(x@[0]);",
                             "void set(int& to, bool mine) { if (mine) to = 1; }\nset(x@[0], own);",
                             "int get(const int& from) { sync(); return from; }\nget(x@[0]);",
                             "using slot = int&;\nvoid set(slot to) { sync(); }\nset(x@[0]);",
                             "void set(int& to) { for (; k; --k) to = 1; }\nset(x@[0]);"});
  check_all(kind::argument, {"void set(body& to) { to.force = 1; }\nset(x@[0]);",
                             "void f(int v) {}\nvoid f(float& v) {}\nf(x@[0]);"});
}

TEST_CASE("element use: members") {
  CHECK(use_in("p@[i].position.x += 1;").member == ".position.x");
  CHECK(use_in("p@[i].position.x += 1;").how == kind::updates);
  CHECK(use_in("v = p@[i].mass;").member == ".mass");
  CHECK(use_in("p@[i] = v;").member.empty());
}

TEST_CASE("element use: the column counts a run of blanks or a comment as one") {
  const cs::detail::site_reader text("{\n  v   = /* y[0] = */ x[i];  y[i] = v;\n}");
  CHECK(text.use_at(2, 8).how == kind::reads);
  CHECK(text.use_at(2, 14).how == kind::assigns);
}

TEST_CASE("element use: macros move the column") {
  for (const bool cuda_is_system : {false, true}) {
    const auto moved = [&](int expansion) { return cuda_is_system ? -1 : expansion; };
    const std::string start = "__global__ void k(span x, span y) { ";
    CHECK(use_in(start + "y@[i] = 2 * x[i]; }", moved(13)).how == kind::assigns);
    CHECK(use_in(start + "y[i] = 2 * x@[i]; }", moved(13)).how == kind::reads);
    CHECK(use_in("__device__ __forceinline__ void f() { ++x@[i]; }", moved(39)).how ==
          kind::updates);
    CHECK(use_in("[] __host__ __device__(auto x) { x@[i] = y[i]; }", moved(26)).how ==
          kind::assigns);
  }
  CHECK(use_in("#define N 256\nif (i < N) x@[i] = y[i];", 2).how == kind::assigns);
  CHECK(use_in("#define N (1  << 20) // many\nif (i < N) x@[i] = y[i];", 8).how == kind::assigns);
  CHECK(use_in("if (i < N) x@[i] = y[i];").how == kind::assigns);
}

TEST_CASE("element use: after a macro of unknown length, only what holds for every subscript") {
  CHECK(use_in("y[AT(i, j)] = a@[AT(j, i)] + b[k];", 7).how == kind::reads);
  CHECK(use_in("if (i < N) x@[i] = y[i];", 3).how == kind::unknown);
  for (int shift = 1; shift < 12; ++shift) {
    CHECK(use_in("if (i < N) atomicAdd(&x@[i], 1);", shift).may_not_race());
    CHECK(use_in("INCREMENT(x@[i]);", shift).may_not_race());
    CHECK(use_in("#define count(k) atomicAdd(&x[k], 1)\ncount@(i);", shift).may_not_race());
  }
}

TEST_CASE("element use: a place that cannot be trusted is never taken for a write") {
  check_all(kind::unknown, {"x[i] @= 1;", "@"});
  CHECK(cs::detail::site_reader("").use_at(10, 4).how == kind::unknown);
  CHECK(cs::detail::site_reader("x[i] = y[i];").use_at(1, 0).how == kind::unknown);
  CHECK(cs::detail::site_reader("x[i] = 1;").use_at(1, 400).how == kind::unknown);
}

TEST_CASE("element use: any text ends") {
  std::mt19937 random(1);
  const std::string letters = "xN1 \n()[]{}<>&*=.,;:-+?\"'/\\";
  int writes = 0;
  for (int round = 0; round < 20'000; ++round) {
    std::string text;
    for (int i = 0; i < 24; ++i) text += letters[random() % letters.size()];
    writes += cs::detail::site_reader(text).use_at(1, static_cast<int>(random() % 24)).writes();
  }
  CHECK(writes > 0);
}
