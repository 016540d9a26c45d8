#include <index_types.hpp>

float* row_of(float* values, host_index row, int width) { return values + row * width; }
