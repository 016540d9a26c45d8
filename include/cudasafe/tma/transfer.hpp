// What a transfer involves: its region, its team, and the time limit on waiting for it.
#pragma once

#include <cudasafe/core/wait_limit.hpp>
#include <cudasafe/tma/region.hpp>
#include <cudasafe/tma/team.hpp>
