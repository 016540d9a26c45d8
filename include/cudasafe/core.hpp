// 64-bit indices, checked narrowing and errors.
#pragma once

#include <cudasafe/core/check.hpp>
#include <cudasafe/core/error.hpp>
#include <cudasafe/core/error_handler.hpp>
#include <cudasafe/core/index64.hpp>
#include <cudasafe/core/narrow.hpp>
#include <cudasafe/core/version.hpp>
