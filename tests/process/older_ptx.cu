// This file is compiled to PTX for sm_75, which the driver then compiles for Hopper at run time.
#include <cudasafe/launch/dependent.hpp>

__global__ void count_stale(const int* value, int expected, int* stale) {
  cudasafe::wait_for_previous_kernel();
  if (*value != expected) ++*stale;
}
