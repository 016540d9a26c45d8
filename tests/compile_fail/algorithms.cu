// CUB's and Thrust's algorithms.
#include <cudasafe/interop/cub/reduce.hpp>
#include <cudasafe/interop/cub/sort.hpp>
#include <cudasafe/interop/thrust.hpp>

namespace cs = cudasafe;

struct sum {
#ifdef MISTAKE_host_functor  // expect: calling a __host__ function
  // not our words: only the compiler sees where a function runs
  // no line: it names the functor instead
  int operator()(int a, int b) const { return a + b; }
#else
  __device__ int operator()(int a, int b) const { return a + b; }
#endif
};

void mistakes(cs::stream_ref stream, cs::device_span<const int> in, cs::device_span<int> out,
              [[maybe_unused]] const int* limit) {
#ifdef MISTAKE_capturing_functor  // expect: captures cannot be checked or kept alive
  cs::reduce(stream, in, out, 0, [=] __device__(int a, int b) { return (a + b) % *limit; });
#else
  cs::reduce(stream, in, out, 0, [] __host__ __device__(int a, int b) { return a + b; });
#endif

#ifdef MISTAKE_short_result  // expect: would narrow to the result's type
  cs::reduce(stream, in, out.as<short>());
#else
  cs::reduce(stream, in, out, 0, sum{});
#endif

#ifdef MISTAKE_kept_iterator  // expect: good only inside with_thrust
  cs::with_thrust(stream, [](auto /*policy*/, auto all) { return all.begin(); }, in);
#else
  cs::with_thrust(stream, [](auto /*policy*/, auto all) { return all.size(); }, in);
#endif
}

struct by_x {
  __device__ bool operator()(char2 a, char2 b) const { return a.x < b.x; }
};

void operands(cs::stream_ref stream, cs::device_span<const int> in, cs::device_buffer<int>& out,
              cs::device_span<char2> pairs) {
#ifdef MISTAKE_const_result  // expect: the algorithm writes to a const buffer or view
  cs::reduce(stream, in, std::as_const(out), 0, sum{});
#else
  cs::reduce(stream, in, out, 0, sum{});
#endif

#ifdef MISTAKE_no_order  // expect: only built-in numbers have a default order
  cs::sort(stream, pairs);
#else
  cs::sort(stream, pairs, by_x{});
#endif
}
