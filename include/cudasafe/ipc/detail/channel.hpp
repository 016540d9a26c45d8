// Sends a buffer's description and its file descriptor through a Unix domain socket.
#pragma once

#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>
#include <cudasafe/core/error.hpp>
#include <string_view>
#include <utility>

namespace cudasafe::inline CUDASAFE_ABI::detail {

class file_descriptor {
 public:
  explicit file_descriptor(int given) noexcept : number(given) {}
  file_descriptor(file_descriptor&& other) noexcept : number(std::exchange(other.number, -1)) {}
  file_descriptor& operator=(file_descriptor&&) = delete;
  ~file_descriptor() {
    if (number >= 0) close(number);
  }

  int number;
};

// Processes that were built with different releases may exchange this. A change needs a new
// signature, and the old one must stay readable.
struct buffer_description {
  static constexpr std::string_view current = "cudasafe ipc 1";

  char signature[16] = {};
  char device_uuid[16] = {};
  std::int64_t mapped_bytes = 0;
  std::int64_t count = 0;
  std::int64_t element_bytes = 0;
  std::uint64_t type_hash = 0;  // of the whole name
  char type[192] = {};          // as much of the name as fits
};

// A message of one description, with room for one descriptor.
struct descriptor_message {
  explicit descriptor_message(buffer_description& described) noexcept
      : payload{&described, sizeof described} {
    header.msg_iov = &payload;
    header.msg_iovlen = 1;
    header.msg_control = control;
    header.msg_controllen = sizeof control;
  }
  descriptor_message(const descriptor_message&) = delete;
  descriptor_message& operator=(const descriptor_message&) = delete;

  iovec payload;
  msghdr header{};
  alignas(cmsghdr) char control[CMSG_LEN(sizeof(int))] = {};
};

[[noreturn]] CUDASAFE_COLD inline void fail_on_socket(int socket, const char* reason,
                                                      source_line where) {
  fail("sharing a buffer needs a Unix domain socket to a live process",
       {{"socket", socket}, {"because", reason}}, where);
}

inline void require_unix_socket(int socket, source_line where) {
  int domain = 0;
  socklen_t size = sizeof domain;
  if (getsockopt(socket, SOL_SOCKET, SO_DOMAIN, &domain, &size) != 0)
    fail_on_socket(socket, std::strerror(errno), where);
  if (domain != AF_UNIX) fail_on_socket(socket, "it is of another kind", where);
}

inline void send_buffer(int socket, buffer_description described, const file_descriptor& memory,
                        source_line where) {
  require_unix_socket(socket, where);
  descriptor_message sent(described);
  cmsghdr* const rights = CMSG_FIRSTHDR(&sent.header);
  rights->cmsg_level = SOL_SOCKET;
  rights->cmsg_type = SCM_RIGHTS;
  rights->cmsg_len = CMSG_LEN(sizeof(int));
  std::memcpy(CMSG_DATA(rights), &memory.number, sizeof(int));
  if (TEMP_FAILURE_RETRY(sendmsg(socket, &sent.header, MSG_NOSIGNAL)) < 0)
    fail_on_socket(socket, std::strerror(errno), where);
}

// The whole message was sent at once, so a shorter one is foreign, and its rest is not waited for.
inline file_descriptor receive_buffer(int socket, buffer_description& described,
                                      source_line where) {
  require_unix_socket(socket, where);
  descriptor_message received(described);
  const ssize_t bytes = TEMP_FAILURE_RETRY(recvmsg(socket, &received.header, MSG_CMSG_CLOEXEC));
  if (bytes <= 0)
    fail_on_socket(socket, bytes == 0 ? "the other end is closed" : std::strerror(errno), where);
  file_descriptor memory(-1);
  const cmsghdr* const rights = CMSG_FIRSTHDR(&received.header);
  if (rights != nullptr && rights->cmsg_type == SCM_RIGHTS &&
      rights->cmsg_len >= CMSG_LEN(sizeof(int)))
    std::memcpy(&memory.number, CMSG_DATA(rights), sizeof(int));
  described.signature[sizeof described.signature - 1] = described.type[sizeof described.type - 1] =
      0;
  if (bytes != sizeof described || described.signature != buffer_description::current ||
      memory.number < 0) {
    fail("the socket's next message does not come from export_buffer",
         {{"bytes", bytes}, {"descriptors", memory.number < 0 ? 0 : 1}}, where);
  }
  return memory;
}

}  // namespace cudasafe::inline CUDASAFE_ABI::detail
