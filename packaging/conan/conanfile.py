"""The Conan recipe."""

import re
from pathlib import Path

from conan import ConanFile
from conan.tools.cmake import CMake, CMakeToolchain, cmake_layout
from conan.tools.files import copy


class Cudasafe(ConanFile):
    name = "cudasafe"
    description = "A header-only C++20 library that stops CUDA's well-known bugs"
    license = "MIT"
    package_type = "header-library"
    settings = ("os", "arch", "compiler", "build_type")

    def checkout(self) -> Path:
        return Path(self.recipe_folder).parents[1]

    def set_version(self) -> None:
        header = (self.checkout() / "include/cudasafe/core/version.hpp").read_text()
        self.version = ".".join(re.findall(r"^#define CUDASAFE_VERSION_[A-Z]+ (\d+)$", header, re.MULTILINE))

    def export_sources(self) -> None:
        for pattern in ("CMakeLists.txt", "LICENSE", "cmake/*", "include/*", "packaging/*"):
            copy(self, pattern, self.checkout(), self.export_sources_folder, excludes="build/*")

    def layout(self) -> None:
        cmake_layout(self)

    def generate(self) -> None:
        CMakeToolchain(self).generate()

    def build(self) -> None:
        CMake(self).configure()

    def package(self) -> None:
        CMake(self).install()

    def package_id(self) -> None:
        self.info.clear()

    def package_info(self) -> None:
        # Our own CMake package finds the toolkit, and defines cudasafe_lint, which Conan's would not.
        self.cpp_info.set_property("cmake_find_mode", "none")
        self.cpp_info.builddirs = ["share/cmake/cudasafe"]
        self.cpp_info.bindirs = []
        self.cpp_info.libdirs = []
