#include "kernels.hpp"

cudasafe::device_buffer<int> sevens(cudasafe::stream_ref stream, cudasafe::index64 count) {
  return {stream, count, 7};
}
