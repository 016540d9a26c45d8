// Streams that wait for each other by themselves.
#pragma once

#include <cudasafe/core.hpp>
#include <cudasafe/ordering/auto_order.hpp>
