#!/bin/sh
# Usage: check_instructions.sh <project root> <nvcc> [<host compiler>]
# Compiles instructions.cu to Hopper's PTX and that to sm_120, in the current folder, and reads both.
set -eu
"$2" ${3:+-ccbin "$3"} -std=c++20 -I"$1/include" -arch=sm_90 -ptx \
  "$1/tests/tma/instructions.cu" -o instructions.ptx
"$2" ${3:+-ccbin "$3"} -arch=sm_120 -cubin instructions.ptx -o instructions.cubin

if grep -a -q __cuda_syscall instructions.cubin; then
  echo "a plain load calls into the driver"
  exit 1
fi
if grep -q 'cvta\.to\.shared' instructions.ptx; then
  echo "a tile's address goes through a generic pointer: see tests/toolchain/stale_register.cu"
  exit 1
fi
made=$(grep -c 'mbarrier\.init' instructions.ptx)
invalidated=$(grep -c 'mbarrier\.inval' instructions.ptx || true)
if [ "$invalidated" -lt "$made" ]; then
  echo "$made mbarriers are initialised, but $invalidated invalidated"
  exit 1
fi
