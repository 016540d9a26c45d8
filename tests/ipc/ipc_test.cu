// Tests buffers that two processes share.
#include <cudasafe/ipc.hpp>

#include "support/child.hpp"
#include "support/gpu.hpp"

namespace {

constexpr int shared_count = 700'001;

}  // namespace

TEST_CASE("ipc child that exports" * doctest::skip()) {
  const cs::stream stream;
  cs::ipc_buffer<int> values(stream, shared_count);
  cs::copy(stream, random_vector<int>(shared_count), values);
  cs::export_buffer(stream, parent_socket, values);
  cs::export_buffer(stream, parent_socket, values);
  pause();
}

TEST_CASE("ipc child that imports" * doctest::skip()) {
  const cs::stream stream;
  cs::ipc_buffer<int> values = cs::import_buffer<int>(stream, parent_socket);
  cs::launch(stream, cs::cover(values.size()), add<>, values, 2);
  stream.synchronize();
  tell(parent_socket, values.size());
  pause();
}

TEST_CASE("a buffer outlives the process that exported it" * UNSANITIZED) {
  const cs::stream stream;
  child_process child("ipc child that exports");
  cs::ipc_buffer<int> early = cs::import_buffer<int>(stream, child.socket, shared_count);
  char next = 0;
  REQUIRE(recv(child.socket, &next, 1, MSG_PEEK) == 1);
  child.kill();
  const cs::ipc_buffer<int> late = cs::import_buffer<int>(stream, child.socket);
  CHECK(cs::to_host(stream, late) == random_vector<int>(shared_count));
  cs::fill(stream, early, 9);
  CHECK(all_equal(cs::to_host(stream, late), 9));
  CHECK_REFUSED("the other end is closed", cs::import_buffer<int>(stream, child.socket));
  CHECK_REFUSED("only the process that allocated", cs::export_buffer(stream, child.socket, early));
  const cs::ipc_buffer<int> own(stream, 1);
  CHECK_REFUSED("a live process", cs::export_buffer(stream, child.socket, own));
}

TEST_CASE("a buffer outlives the process that imported it" * UNSANITIZED) {
  const cs::stream stream;
  child_process child("ipc child that imports");
  cs::ipc_buffer<int> values(cs::stream(), shared_count, 40);
  cs::export_buffer(stream, child.socket, values);
  CHECK(hear<cs::index64>(child.socket) == shared_count);
  child.kill();
  cs::launch(stream, cs::cover(values.size()), add<>, values, 1);
  CHECK(all_equal(cs::to_host(stream, values), 43));
}

TEST_CASE("an import checks the type and the size") {
  const cs::stream stream;
  const cs::index64 before = bytes_in_use();
  {
    const socket_pair pair;
    const cs::ipc_buffer<int> values(stream, 10, 1);
    for (int i = 0; i < 3; ++i) cs::export_buffer(stream, pair.ends[0], values);
    CHECK_REFUSED("exported int, of bytes 4, imported float",
                  cs::import_buffer<float>(stream, pair.ends[1]));
    CHECK_REFUSED("exported 10, expected 11", cs::import_buffer<int>(stream, pair.ends[1], 11));
    CHECK(cs::to_host(stream, cs::import_buffer<int>(stream, pair.ends[1], 10)) ==
          std::vector(10, 1));
    cs::export_buffer(stream, pair.ends[0], cs::ipc_buffer<int>(stream, 0));
    CHECK(cs::import_buffer<int>(stream, pair.ends[1]).empty());
  }
  cs::trim_device_pool(stream.device());
  CHECK(bytes_in_use() == before);
}

TEST_CASE("an import refuses a foreign handle" * UNSANITIZED) {
  const cs::stream stream;
  const socket_pair pair;
  tell(pair.ends[0], 42);
  CHECK_REFUSED("does not come from export_buffer", cs::import_buffer<int>(stream, pair.ends[1]));
  CHECK_REFUSED("Bad file descriptor", cs::import_buffer<int>(stream, -1));

  cs::export_buffer(stream, pair.ends[0], cs::ipc_buffer<int>(stream, 10));
  cs::detail::buffer_description real;
  const cs::detail::file_descriptor memory = cs::detail::receive_buffer(pair.ends[1], real, {});
  const auto send = [&](const cs::detail::buffer_description& described,
                        const cs::detail::file_descriptor& file) {
    cs::detail::send_buffer(pair.ends[0], described, file, {});
  };
  send(real, cs::detail::file_descriptor(open("/dev/null", O_RDWR)));
  CHECK_REFUSED("not GPU memory", cs::import_buffer<int>(stream, pair.ends[1]));
  auto changed = real;
  changed.mapped_bytes *= 2;
  send(changed, memory);
  CHECK_REFUSED("of the stated size", cs::import_buffer<int>(stream, pair.ends[1]));
  changed = real;
  changed.device_uuid[3] ^= 1;
  send(changed, memory);
  CHECK_REFUSED("another GPU", cs::import_buffer<int>(stream, pair.ends[1]));
}
