#!/bin/sh
# Runs a compile command that has -Xptxas=-v. Fails if a kernel spills or has an array in local memory,
# or on any C75xx note, such as that ptxas serializes its multiplies or ignores setmaxnreg.
report=$("$@" 2>&1) || { printf '%s\n' "$report"; exit 1; }
if ! printf '%s\n' "$report" | grep -q 'spill stores'; then
  echo "ptxas gave no report"
elif ! printf '%s\n' "$report" | grep -E -B1 ' [1-9][0-9]* bytes (spill|stack frame)|C75[0-9][0-9]'; then
  exit 0
fi
# Make must not take the object for up to date.
while [ $# -gt 1 ]; do
  [ "$1" = -o ] && rm -f "$2"
  shift
done
exit 1
