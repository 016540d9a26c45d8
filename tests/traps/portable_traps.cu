// Device checks and fault reports that need no Hopper GPU. Each case loses the CUDA context.
#include <cudasafe/heap.hpp>
#include <cudasafe/layout.hpp>
#include <cudasafe/texture.hpp>

#include "trap.hpp"

__global__ void faulty_subscript(cs::device_span<int> values) { values[values.size()] = 0; }
__global__ void faulty_slice(cs::device_span<int> values) { values.subspan(2, 3)[0] = 0; }
__global__ void faulty_span32(cs::device_span32<int> values, int offset) {
  values += 3;
  values[offset] = 0;
}
__global__ void faulty_swap(cs::device_span32<int> a, cs::device_span32<int> b) {
  a = b.data();
  a[0] = a.size();
}
__global__ void faulty_conversion(cs::device_span<int> values) {
  cs::device_span32<int>{values}[0] = 0;
}
__global__ void faulty_iterator(cs::device_span<int> values) {
  *(values.begin() + values.size()) = 0;
}
__global__ void faulty_narrow(cs::device_span<int> values) {
  values[0] = cs::narrow<int>(values.size() << 31);
}
__global__ void faulty_shared(cs::shared_span<int> values) { values[threadIdx.x - 1] = 0; }
__global__ void faulty_coordinate(cs::device_mdspan<int, cs::dims<2>> view) { view(0, 2) = 0; }
__global__ void faulty_allocation(cs::pool_ref pool) {
  const auto block = pool.allocate<int>(100);
  block.or_trap()[0] = 0;
}
__global__ void faulty_layer(cs::tex::texture_view<int, cs::tex::layered_d1> texture,
                             cs::device_span<int> values) {
  values[0] = texture(0, 3);
}
__global__ void faulty_fetch(cs::tex::texture_view<int, cs::tex::buffer> texture,
                             cs::device_span<int> values) {
  values[0] = texture[4];
}
__global__ void faulty_surface(cs::tex::surface_view<int, cs::tex::d2> surface) {
  surface.write(0, 1, 2);
}

struct fixture {
  cs::stream stream;
  cs::device_buffer<int> values{stream, 4};
};

TEST_CASE("subscript: subscript out of range .index 4, size 4.") {
  fixture f;
  check_traps(f.stream, one_thread, faulty_subscript, f.values);
}

TEST_CASE("texture_layer: there is no such layer .layer 3, layers 3.") {
  fixture f;
  const cs::tex::array<int, cs::tex::layered_d1> texels(f.stream, {.width = 8, .layers = 3});
  const cs::tex::texture<int, cs::tex::layered_d1> texture(texels);
  check_traps(f.stream, one_thread, faulty_layer, texture, f.values);
}

TEST_CASE("texture_index: subscript out of range .index 4, size 4.") {
  fixture f;
  const cs::device_buffer<int> table(f.stream, 4, 0);
  const cs::tex::texture<int, cs::tex::buffer> texture(table);
  check_traps(f.stream, one_thread, faulty_fetch, texture, f.values);
}

TEST_CASE("surface: coordinate out of range .coordinate 2, extent 2.") {
  fixture f;
  cs::tex::array<int, cs::tex::d2> texels(f.stream, {.width = 8, .height = 2});
  cs::tex::surface<int, cs::tex::d2> surface(texels);
  check_traps(f.stream, one_thread, faulty_surface, surface);
}

TEST_CASE("slice: the slice ends out of range .count 3") {
  fixture f;
  check_traps(f.stream, one_thread, faulty_slice, f.values);
}

TEST_CASE("span32_after: subscript out of range .index 4, size 4.") {
  fixture f;
  check_traps(f.stream, one_thread, faulty_span32, f.values, 1);
}

TEST_CASE("span32_before: subscript out of range .index -1, size 4.") {
  fixture f;
  check_traps(f.stream, one_thread, faulty_span32, f.values, -4);
}

TEST_CASE("span32_size: that was assigned a raw pointer has no size") {
  fixture f;
  check_traps(f.stream, one_thread, faulty_swap, f.values.first(2), f.values.last(2));
}

TEST_CASE("span32_conversion: too many elements for the 32-bit offsets") {
  fixture f;
  check_traps(f.stream, one_thread, faulty_conversion,
              cs::unsafe::span_at(cs::unsafe::raw_pointer(f.values), 1L << 31));
}

TEST_CASE("iterator: subscript out of range .index 4, size 4.") {
  fixture f;
  check_traps(f.stream, one_thread, faulty_iterator, f.values);
}

TEST_CASE("narrow: does not fit the integer type .value 8589934592") {
  fixture f;
  check_traps(f.stream, one_thread, faulty_narrow, f.values);
}

TEST_CASE("shared: subscript out of range .index 4294967295, size 8.") {
  check_traps(cs::stream(), one_thread, faulty_shared, cs::shared<int>(8));
}

TEST_CASE("coordinate: coordinate out of range .coordinate 2, extent 2.") {
  fixture f;
  check_traps(f.stream, one_thread, faulty_coordinate, cs::as_mdspan(f.values, {2, 2}));
}

TEST_CASE("allocation: an in-kernel allocation failed") {
  const cs::stream stream;
  check_traps(stream, one_thread, faulty_allocation, cs::pool_heap(stream, 1, 16));
}

TEST_CASE("library_kernels: subscript out of range") {
  fixture f;
  cs::device_buffer<double> values(f.stream, 4);
  cs::device_mdarray<double, cs::dims<2>, cs::column_major> transposed(f.stream, {2, 2});
  cs::arena_heap arena(f.stream, 1024);
  const cs::source_line shelf_line;
  const cs::source_line fill_line;
  const cs::source_line copy_line;
  {
    const cs::block_shelf<int, cs::arena_ref> shelf(f.stream, arena, 4, shelf_line);
  }
  cs::trim_device_pool(f.stream.device());     // Waits until the shelf has been freed.
  cs::fill(f.stream, values, 0.1, fill_line);  // No memset can write this value.
  cs::copy(f.stream, cs::as_mdspan(values, {2, 2}), transposed, copy_line);
  cs::launch(f.stream, one_thread, faulty_subscript, f.values);

  const std::string report = message_of<cs::cuda_error>([&] { f.stream.synchronize(); });
  MESSAGE(report);
  const auto at = [](cs::source_line where) {
    return std::string(" at ") + where.file() + ":" + std::to_string(where.line());
  };
  const std::string newest_first =
      "\n  cudasafe's copy kernel" + at(copy_line) + "\n  cudasafe's fill kernel" + at(fill_line);
  const std::string cleanup = "the cleanup kernel of a block_shelf created" + at(shelf_line);
  CHECK_SAYS(report, newest_first);
  CHECK_SAYS(report, cleanup);
}

TEST_CASE("fault_seen_by_destructor: subscript out of range") {
  fixture f;
  cs::pinned_buffer<int> result(4, -1);
  {
    const cs::pinned_buffer<int> staging(4, 5);
    cs::launch(f.stream, cs::cover(0), faulty_subscript, f.values);  // loads the kernel
    stall held(f.stream);
    cs::launch(f.stream, one_thread, faulty_subscript, f.values);
    cs::copy(f.stream, staging, f.values);
    cs::copy(f.stream, f.values, result);
    held.release();
    CHECK(cudaDeviceSynchronize() == cudaErrorLaunchFailure);
  }
  const std::string report = message_of<cs::cuda_error>([&] { (void)result.on_host(); });
  MESSAGE(report);
  CHECK_SAYS(report, "the context is lost");
}
