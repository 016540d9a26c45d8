// A case's name is "<id>: <what the report must say>". CTest runs each in a process of its own.
#pragma once

#include "support/gpu.hpp"

template <class Kernel, class... Arguments>
void check_traps(cs::stream_ref stream, const cs::config& shape, Kernel kernel,
                 Arguments&&... arguments) {
  cs::launch(stream, shape, kernel, arguments...);
  const std::string message = message_of<cs::cuda_error>([&] { stream.sync(); });
  MESSAGE(message);  // CTest matches it against the case's name.
  CHECK_SAYS(message.substr(0, message.find('\n')), "faulty");
  CHECK_SAYS(message, "the context is lost");
  CHECK_SAYS(message, "Recent launches, newest first:\n  ");
}
