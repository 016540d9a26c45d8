#!/usr/bin/env bash
# The compiler launcher of cudasafe_lint. It compiles a source, and then lints it with those of the
# compiler's flags that decide what the source means.
#
#   cudasafe-lint.sh <config> <clang-tidy> <C++ compiler> [<flag for clang>...] -- <compile command>
config=$1 tidy=$2 host=$3
shift 3
extra=()
while [ "$1" != -- ]; do
  extra+=("$1")
  shift
done
shift

# The compiler goes first, because its own errors are the clearer ones.
"$@" || exit

flags=() source="" object="" nvcc="" cuda="" arch=sm_75

# read_flags <word>...
read_flags() {
  local words
  while [ $# -gt 0 ]; do
    case $1 in
      @*)
        mapfile -t words < <(xargs printf '%s\n' <"${1#@}")
        read_flags "${words[@]}" ;;
      --options-file) read_flags "@$2"; shift ;;
      -c | -dc | -ptx | -cubin | -fatbin | -optix-ir) [[ $2 == -* ]] || { source=$2; shift; } ;;
      -o) object=$2; shift ;;
      -x) [[ $2 != cu* ]] || cuda=yes; shift ;;
      -ccbin) host=$2; shift ;;
      -ccbin=*) host=${1#*=} ;;
      -I | -D | -U | -isystem | -include | -iquote) flags+=("$1" "$2"); shift ;;
      -isystem=*) flags+=(-isystem "${1#*=}") ;;
      # nvcc needs a backslash before a comma in a definition.
      -D*) flags+=("${1//\\,/,}") ;;
      -I* | -U* | -std=* | --sysroot=* | --cuda-path=* | -march=* | -mavx* | -mfma | -mf16c) flags+=("$1") ;;
      -Xcompiler | -Xptxas | -Xcudafe | -MT | -MF) shift ;;
      nvcc | */nvcc) nvcc=$1 ;;
      *) [[ $1 =~ (compute|sm)_([0-9]+[af]?) ]] && arch=sm_${BASH_REMATCH[2]} ;;
    esac
    shift
  done
}
read_flags "$@"

# clang would otherwise take the newest libstdc++ on the machine, whose headers may not be installed.
# GCC's own folder supplies omp.h.
libgcc=$("$host" -print-libgcc-file-name 2>/dev/null)
[[ $libgcc != */libgcc.a ]] || flags+=("--gcc-install-dir=${libgcc%/*}" -idirafter "${libgcc%/*}/include")

# lint [<flag>...]
lint() {
  local output status unparsed=':[0-9]+: error: .*\[clang-diagnostic-error\]$'
  output=$("$tidy" --quiet --experimental-custom-checks "--config-file=$config" "$source" -- "${flags[@]}" \
    -Wno-everything -ferror-limit=0 --system-header-prefix=cudasafe/ "$@" "${extra[@]}" 2>&1)
  status=$?
  [ $status -ne 0 ] || return 0

  # The compiler accepted the source, so an error in a statement means that clang lacks something,
  # such as an intrinsic. It has still checked the other statements, unless a header was missing.
  local errors
  errors=$(grep -E '(^|: )error: ' <<<"$output")
  if [ $status -eq 1 ] && [[ $errors != *"file not found"* ]] && ! grep -qvE "$unparsed" <<<"$errors"; then
    head -n 5 <<<"$errors" | sed 's/: error: /: warning: cudasafe: not linted, because clang says: /' >&2
    return 0
  fi

  sed '/ generated[ .]/d' <<<"$output" >&2
  # Without the object, the next build reports the findings again.
  rm -f "$object"
  echo "cudasafe: the lint refused $source; see cudasafe's docs/lint.md" >&2
  exit 1
}

if [ -z "$cuda" ]; then
  lint
  exit
fi

if [ -n "$nvcc" ]; then
  # nvcc may be a link or a wrapper, so ask it where its toolkit is.
  toolkit=$("$nvcc" --dryrun -E -x cu /dev/null 2>&1 | sed -n 's/^#\$ TOP=//p')
  flags+=("--cuda-path=$toolkit" -isystem "$toolkit/include/cccl")
fi
# Cooperative groups hides its cluster API from other compilers than nvcc, unless this is defined.
flags+=(-xcuda -nocudalib -D_CG_CLUSTER_INTRINSICS_AVAILABLE)
lint --cuda-host-only
# The host pass sees all device code except what is under `#if __CUDA_ARCH__`.
if grep -q __CUDA_ARCH__ "$source"; then lint --cuda-device-only "--cuda-gpu-arch=$arch"; fi
