// Graphs that own what they refer to, captured or built by hand.
#pragma once

#include <cudasafe/graph/capture.hpp>
#include <cudasafe/graph/graph.hpp>
#include <cudasafe/graph/graph_exec.hpp>
#include <cudasafe/launch.hpp>
