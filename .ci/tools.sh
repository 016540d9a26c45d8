# Sourced by the other scripts here. Installs from conda-forge into CUDASAFE_TOOLS.
CUDASAFE_TOOLS=${CUDASAFE_TOOLS:-$PWD/build/tools}

# provide <folder> <package>...
provide() {
  local prefix=$CUDASAFE_TOOLS/$1
  shift
  [ -d "$prefix/conda-meta" ] || micromamba create --yes --quiet --prefix "$prefix" --channel conda-forge "$@"
}

# Version 22 is the first that reads CUDA 13.
provide_clang() {
  provide llvm clang-tools=22 clangxx=22
  PATH=$CUDASAFE_TOOLS/llvm/bin:$PATH
  CUDA=$(dirname "$(dirname "$(command -v nvcc)")")
  CLANG_FLAGS="--cuda-path=$CUDA -Wno-unknown-cuda-version -isystem $CUDA/include/cccl"
  CLANG_FLAGS+=" --gcc-install-dir=$(dirname "$(g++ -print-libgcc-file-name)")"
  export CUDA CLANG_FLAGS
}

# provide_nvcc <version>
provide_nvcc() {
  provide "cuda-$1" "cuda-version=$1" cuda-nvcc-impl cuda-cudart-dev cuda-cccl cuda-nvtx-dev
}

provide_extras() {
  provide extra dlpack doxygen fmt=9
  provide_cutlass
}

# Only the headers, from NVIDIA's Python package. They go beside DLPack's, where CMake and the lint look.
provide_cutlass() {
  local include=$CUDASAFE_TOOLS/extra/include unpacked
  [ ! -d "$include/cute" ] || return 0
  unpacked=$(mktemp -d "$CUDASAFE_TOOLS/cutlass.XXXXXX")
  python3 -m pip download --quiet --no-deps --dest "$unpacked" nvidia-cutlass==4.2.0.0
  python3 -m zipfile --extract "$unpacked"/*.whl "$unpacked"
  mv "$unpacked"/cutlass_library/source/include/{cutlass,cute} "$include"
  rm -r "$unpacked"
}

# Only the headers, which are all that compiling an extension needs.
provide_torch() {
  TORCH_INCLUDE=$CUDASAFE_TOOLS/torch/include
  export TORCH_INCLUDE
  [ ! -d "$TORCH_INCLUDE" ] || return 0
  python3 -m pip download --quiet --no-deps --dest "$CUDASAFE_TOOLS" torch==2.11.0
  python3 -c 'import sys, zipfile
with zipfile.ZipFile(sys.argv[1]) as wheel:
    wheel.extractall(sys.argv[2], [n for n in wheel.namelist() if n.startswith("torch/include/")])' \
    "$CUDASAFE_TOOLS"/torch-*.whl "$CUDASAFE_TOOLS"
  rm "$CUDASAFE_TOOLS"/torch-*.whl
}

# Python's linter and type checker, the site's builder, and Conan.
provide_python() {
  local venv=$CUDASAFE_TOOLS/python
  if [ ! -x "$venv/bin/conan" ]; then
    python3 -m venv "$venv"
    "$venv/bin/pip" install --quiet ruff mypy 'mkdocs<2' mkdocs-material conan
  fi
  PATH=$venv/bin:$PATH
}
