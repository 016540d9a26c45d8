// Kernels that are loaded at run time, from a cubin, a fatbin or PTX. To compile them from source,
// include interop/nvrtc.hpp.
#pragma once

#include <cudasafe/launch.hpp>
#include <cudasafe/library/library.hpp>
#include <cudasafe/library/loaded_kernel.hpp>
