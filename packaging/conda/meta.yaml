{% set number = load_file_regex(load_file="include/cudasafe/core/version.hpp",
                                regex_pattern="VERSION_MAJOR (\\d+)[\\s\\S]*?VERSION_MINOR (\\d+)[\\s\\S]*?VERSION_PATCH (\\d+)") %}

package:
  name: cudasafe
  version: {{ number[1] }}.{{ number[2] }}.{{ number[3] }}

source:
  git_url: ../..

build:
  noarch: generic
  script:
    - cmake -B build/package -G Ninja
    - cmake --install build/package --prefix "$PREFIX"

requirements:
  build:
    - cmake >=3.25
    - ninja

test:
  commands:
    - test -f "$PREFIX/include/cudasafe/cudasafe.hpp"
    - test -f "$PREFIX/share/cmake/cudasafe/cudasafe-config.cmake"

about:
  license: MIT
  license_file: LICENSE
  summary: A header-only C++20 library that stops CUDA's well-known bugs
