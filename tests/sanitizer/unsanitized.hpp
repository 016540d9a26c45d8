#pragma once

#include <cudasafe/memory.hpp>

// Many threads add to the first element, in a kernel that was built without the sanitizer.
void race_unwatched(cudasafe::stream_ref stream, cudasafe::device_span<int> values);
