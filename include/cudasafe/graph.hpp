// CUDA graphs, captured from a stream or built node by node, that keep their buffers alive.
#pragma once

#include <cudasafe/graph/capture.hpp>
#include <cudasafe/graph/graph.hpp>
#include <cudasafe/graph/graph_exec.hpp>
#include <cudasafe/graph/replay_cache.hpp>
#include <cudasafe/launch.hpp>
