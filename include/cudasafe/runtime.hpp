// Devices, streams, events and host callbacks.
#pragma once

#include <cudasafe/core.hpp>
#include <cudasafe/runtime/callback.hpp>
#include <cudasafe/runtime/device.hpp>
#include <cudasafe/runtime/event.hpp>
#include <cudasafe/runtime/nvtx_range.hpp>
#include <cudasafe/runtime/peer_access.hpp>
#include <cudasafe/runtime/stream.hpp>
#include <cudasafe/runtime/timed_event.hpp>
