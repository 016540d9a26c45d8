// Buffers, their views, and transfers between them.
#pragma once

#include <cudasafe/core.hpp>
#include <cudasafe/memory/argument_traits.hpp>
#include <cudasafe/memory/borrow.hpp>
#include <cudasafe/memory/copy.hpp>
#include <cudasafe/memory/device_buffer.hpp>
#include <cudasafe/memory/device_jagged.hpp>
#include <cudasafe/memory/device_object.hpp>
#include <cudasafe/memory/device_ptr_array.hpp>
#include <cudasafe/memory/device_span32.hpp>
#include <cudasafe/memory/fill.hpp>
#include <cudasafe/memory/host_buffers.hpp>
#include <cudasafe/memory/index_span.hpp>
#include <cudasafe/memory/migration.hpp>
#include <cudasafe/memory/noalias_span.hpp>
#include <cudasafe/memory/pool.hpp>
#include <cudasafe/memory/print.hpp>
#include <cudasafe/memory/symbol.hpp>
#include <cudasafe/memory/transfer.hpp>
#include <cudasafe/memory/unsafe.hpp>
