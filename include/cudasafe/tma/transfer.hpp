// The timeout for waits on TMA loads.
#pragma once

#include <cudasafe/tma/region.hpp>
#include <cudasafe/tma/team.hpp>

/// In checked builds, a wait on a barrier or pipeline traps after this many seconds.
#ifndef CUDASAFE_WAIT_SECONDS
#define CUDASAFE_WAIT_SECONDS 10
#endif
