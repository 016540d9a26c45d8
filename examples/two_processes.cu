// Shows a buffer that two processes share. One fills it and exits, and the other then reads it.
#include <sys/socket.h>
#include <sys/wait.h>

#include <algorithm>
#include <cudasafe/ipc.hpp>
#include <cudasafe/launch.hpp>
#include <ranges>

#include "requirements.hpp"

namespace cs = cudasafe;

constexpr cs::index64 length = 1 << 20;

__global__ void number(cs::device_span<int> values) {
  for (const cs::index64 i : cs::grid_stride(values.size())) values[i] = cs::narrow<int>(i);
}

int produce(int socket) {
  const cs::stream stream;
  cs::ipc_buffer<int> values(stream, length, 0);
  cs::launch(stream, cs::cover(length), number, values);
  cs::export_buffer(stream, socket, values);
  return EXIT_SUCCESS;
}

int consume(int socket) {
  const cs::stream stream;
  cs::ipc_buffer<int> values = cs::import_buffer<int>(stream, socket, length);
  wait(nullptr);  // The memory outlives the process that allocated it.
  return verdict(
      std::ranges::equal(cs::to_host(stream, values), std::views::iota(0, cs::narrow<int>(length))),
      "the other process's values");
}

int main() {
  int sockets[2] = {};
  if (socketpair(AF_UNIX, SOCK_STREAM, 0, sockets) != 0) return verdict(false, "no socket");
  // CUDA does not work in a process that was forked after its first use.
  const bool is_child = fork() == 0;
  close(sockets[is_child ? 1 : 0]);
  require_gpu();
  return is_child ? produce(sockets[0]) : consume(sockets[1]);
}
