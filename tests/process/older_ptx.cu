// Compiled to PTX for sm_75, which the driver compiles for Hopper.
#include <cudasafe/launch/dependent.hpp>

__global__ void count_stale(const int* value, int expected, int* stale) {
  cudasafe::wait_for_previous_kernel();
  if (*value != expected) ++*stale;
}
