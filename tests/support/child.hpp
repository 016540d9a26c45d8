// Runs one of this program's skipped test cases in another process, at the far end of a socket.
#pragma once

#include <fcntl.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <csignal>

#include "support/check.hpp"

// The socket's number in the child.
inline constexpr int parent_socket = 99;

template <class T>
void tell(int socket, const T& value) {
  REQUIRE(write(socket, &value, sizeof value) == sizeof value);
}

template <class T>
T hear(int socket) {
  T value{};
  REQUIRE(recv(socket, &value, sizeof value, MSG_WAITALL) == sizeof value);
  return value;
}

struct socket_pair {
  socket_pair() { REQUIRE(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0); }
  socket_pair(const socket_pair&) = delete;
  socket_pair& operator=(const socket_pair&) = delete;
  ~socket_pair() {
    close(ends[0]);
    close(ends[1]);
  }

  int ends[2] = {};
};

class child_process {
 public:
  explicit child_process(const std::string& test_case) {
    int ends[2] = {};
    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], parent_socket);
    std::string words[] = {"/proc/self/exe", "--no-skip", "--minimal", "--test-case=" + test_case};
    char* const arguments[] = {words[0].data(), words[1].data(), words[2].data(), words[3].data(),
                               nullptr};
    REQUIRE(posix_spawn(&id_, arguments[0], &actions, nullptr, arguments, environ) == 0);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    socket = ends[0];
  }
  child_process(const child_process&) = delete;
  child_process& operator=(const child_process&) = delete;
  ~child_process() {
    if (id_ != 0) kill();
    close(socket);
  }

  // Returns whether its test case passed.
  bool finish() {
    int status = -1;
    waitpid(std::exchange(id_, 0), &status, 0);
    return status == 0;
  }

  void kill() {
    ::kill(id_, SIGKILL);
    finish();
  }

  int socket = -1;

 private:
  pid_t id_ = 0;
};
