// Kernels with the sanitizer, against the same kernels with no checks at all.
#include <dlfcn.h>

#include <stdexcept>

#include "data.hpp"
#include "race_check_kernels.hpp"

namespace bench::race_check_cases {
namespace {

// Loading this turns the sanitizer on for the whole process, so the group runs last.
const race_check_set& load_sanitized() {
  void* const plugin = dlopen(RACE_CHECK_PLUGIN, RTLD_NOW);
  if (plugin == nullptr) throw std::runtime_error(dlerror());
  return *reinterpret_cast<decltype(&sanitized_kernels)>(dlsym(plugin, "sanitized_kernels"))();
}

void run_case(cs::stream_ref stream, const std::string& name,
              race_check_set::launcher race_check_set::* start, cs::index64 rows,
              cs::index64 columns) {
  if (!wanted("race_check/" + name)) return;
  static const race_check_set& sanitized = load_sanitized();
  const auto in = random_buffer<float>(stream, rows * columns);
  cs::device_buffer<float> out(stream, in.size());
  cs::device_buffer<float> expected(stream, in.size(), 77.0f);
  const auto run = [&](const race_check_set& set, cs::device_buffer<float>& to) {
    (set.*start)(stream, cs::as_mdspan(in, {rows, columns}), cs::as_mdspan(to, {rows, columns}));
  };
  run(*plain_kernels(), expected);
  const auto ours = [&] { run(sanitized, out); };
  // So few launches that each gets the sanitizer's longest waits.
  compare(stream,
          {"race_check/" + name, "no checks", "us", 0, clock::gpu, 2, 11, ours,
           [&] { run(*plain_kernels(), out); }, produces(stream, ours, out, expected, 1e-5f)});
}

const registered group(
    [](cs::stream_ref stream) {
      run_case(stream, "saxpy", &race_check_set::saxpy, 8192, 16384);
      run_case(stream, "saxpy_64_MiB", &race_check_set::saxpy, 4096, 4096);
      run_case(stream, "saxpy_loop", &race_check_set::saxpy_loop, 8192, 16384);
      run_case(stream, "stencil", &race_check_set::stencil, 8192, 16384);
      run_case(stream, "softmax", &race_check_set::softmax, 16384, 4096);
      run_case(stream, "shared_product", &race_check_set::product, 2048, 2048);
      run_case(stream, "shared_product_1024", &race_check_set::product, 1024, 1024);
      run_case(stream, "shared_transpose", &race_check_set::transpose, 8192, 8192);
      run_case(stream, "shared_scan", &race_check_set::scan, 4096, 4096);
    },
    turn::last);

}  // namespace
}  // namespace bench::race_check_cases
