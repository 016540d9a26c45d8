// When the opt-in owners let go of what they own. No work runs here until something waits for it,
// so AddressSanitizer sees any release that comes too early.
#include <atomic>
#include <cudasafe/allocator.hpp>
#include <cudasafe/interop/owned_handle.hpp>
#include <cudasafe/ipc.hpp>
#include <cudasafe/library.hpp>
#include <cudasafe/texture.hpp>
#include <cudasafe/texture/detail/texel_copy.hpp>

#include "helpers.hpp"
#include "support/child.hpp"

namespace {

// Lends one block from the library's pool, to one buffer at a time.
struct one_block_cache {
  explicit one_block_cache(cs::stream_ref stream) : block(stream, 64) {}

  std::shared_ptr<void> allocate_owned(cudaStream_t /*stream*/, std::size_t /*bytes*/) {
    if (lent.exchange(true)) throw std::bad_alloc();
    return {cs::unsafe::raw_pointer(block), [this](void*) { lent = false; }};
  }

  cs::device_buffer<int> block;
  std::atomic<bool> lent = false;
};

struct offset_resource {
  void* allocate(cudaStream_t stream, std::size_t bytes, std::size_t /*alignment*/) const {
    void* block = nullptr;
    cs::check(cudaMallocFromPoolAsync(&block, bytes + offset, cs::native_pool(cs::device(device)),
                                      stream));
    return static_cast<char*>(block) + offset;
  }
  void deallocate(cudaStream_t stream, void* block, std::size_t /*bytes*/,
                  std::size_t /*alignment*/) const {
    cs::check(cudaFreeAsync(static_cast<char*>(block) - offset, stream));
  }

  int device = 0;
  std::size_t offset = 0;
};

void read_first(cs::tex::texture_view<int, cs::tex::buffer> texture, int* out) {
  *out = *reinterpret_cast<const int*>(texture.native());  // NOLINT(performance-no-int-to-ptr)
}

}  // namespace

TEST_CASE("a caching allocator gets its block at once, unless another stream still uses it") {
  {
    const cs::stream own;
    const cs::stream other;
    one_block_cache cache(own);
    const cs::memory_resource resource(&cache);
    const auto use_on = [&](cs::stream_ref stream) {
      cs::device_buffer<int> values(own, 4, resource);
      launch_increment(stream, values);
    };
    use_on(own);
    CHECK_FALSE(cache.lent);
    use_on(other);
    CHECK(cache.lent);
    // The allocator is full, so this waits for that work, and tries again.
    const cs::device_buffer<int> last(own, 4, resource);
    CHECK_THROWS_AS(cs::device_buffer<int>(own, 4, resource), std::bad_alloc);
  }
  CHECK(all_released());
}

TEST_CASE("a resource's unusable memory is refused, and given back") {
  {
    const cs::stream stream;
    const auto allocate = [&](offset_resource from) {
      return cs::device_buffer<int>(stream, 4, cs::memory_resource(from));
    };
    CHECK_REFUSED("bytes past alignment 16", allocate({.offset = 16}));
    CHECK_REFUSED("memory's device 1", allocate({.device = 1}));
    cs::device_buffer<int> fine = allocate({});
    const cs::stream other;
    launch_increment(other, fine);
  }
  CHECK(all_released());
}

TEST_CASE("the default resource can change while other threads allocate") {
  {
    const cs::stream stream;
    const std::jthread changer([](const std::stop_token& stop) {
      while (!stop.stop_requested())
        cs::set_default_memory_resource(cs::device(0), cs::memory_resource(offset_resource{}));
      cs::set_default_memory_resource(cs::device(0), {});
    });
    for (int i = 0; i < 200; ++i) {
      cs::device_buffer<int> values(stream, 1, i);
      launch_increment(stream, values);
      REQUIRE(cs::to_host(stream, values)[0] == i + 1);
    }
  }
  CHECK(all_released());
}

TEST_CASE("work keeps textures, libraries, registered memory and handles") {
  {
    const cs::stream stream;
    cs::pinned_buffer<int> out(1, 0);
    std::atomic<bool> destroyed = false;
    {
      cs::pinned_buffer<int> registered = cs::register_host(std::vector{6});
      cs::launch(stream, cs::cover(1), cs::library(".version").kernel<fake::kernel>("increment"),
                 registered, 1);
      cs::device_buffer<int> values(stream, 1);
      cs::copy(stream, registered, values);
      cs::launch(stream, cs::cover(1), fake::declare_kernel(read_first),
                 cs::tex::texture<int, cs::tex::buffer>(values), out);
      const cs::owned_handle<int> plan(
          stream, [](int* made) { *made = 1; }, [&](int) { destroyed = true; });
      cs::enqueue(stream, [](cudaStream_t on, int) { fake::as_stream(on).push([] {}); }, plan);
    }
    CHECK_FALSE(destroyed);
    CHECK(out.on_host()[0] == 7);
    stream.synchronize();
    CHECK(eventually([&] { return destroyed.load(); }));
  }
  CHECK(all_released());
}

TEST_CASE("arrays, textures and handles are refused on another device") {
  const cs::stream near;
  const cs::stream far(cs::device(1));
  cs::tex::array<int, cs::tex::d2> image(near, {1, 1});
  cs::device_buffer<int> here(near, 1);
  cs::device_buffer<int> there(far, 1);
  cs::tex::array<int, cs::tex::d2> twin(far, {1, 1});
  CHECK_REFUSED("only on the device that made it",
                cs::detail::copy_between_arrays(far, image.view(), twin.view(), {}));
  const cs::owned_handle<int> plan(near, [](int*) {}, [](int) {});
  CHECK_REFUSED("only on the device that made it",
                cs::enqueue(far, [](cudaStream_t, int) {}, plan));
  const cs::tex::texture<int, cs::tex::buffer> texture(there);
  CHECK_REFUSED("device", cs::launch(near, cs::cover(1), read_first, texture, here));
}
