// The functions that the shared library exports.
#pragma once

#include <cudasafe/memory.hpp>

__attribute__((visibility("default"))) cudasafe::device_buffer<int> doubled(
    cudasafe::stream_ref stream, cudasafe::device_span<const int> values);

__attribute__((visibility("default"))) cudasafe::device_buffer<int> sevens(
    cudasafe::stream_ref stream, cudasafe::index64 count);
