// The time limit on waits in checked kernels.
#pragma once

/// How many seconds a checked kernel waits for a TMA load, a pipeline stage, a team's barrier or a
/// published value before it traps. With 0 there is no limit, and teams use no shared memory.
#ifndef CUDASAFE_WAIT_SECONDS
#define CUDASAFE_WAIT_SECONDS 10
#endif
