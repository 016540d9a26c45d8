// Textures and surfaces, and the CUDA arrays behind them.
#pragma once

#include <cudasafe/layout.hpp>
#include <cudasafe/texture/array.hpp>
#include <cudasafe/texture/surface.hpp>
#include <cudasafe/texture/texture.hpp>

#ifdef __CUDACC__
#include <cudasafe/texture/copy.hpp>
#endif
