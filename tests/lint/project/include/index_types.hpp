// build.cmake changes each of these to int, which makes one source wrong.
#pragma once

using kernel_index = long;
using host_index = long;
