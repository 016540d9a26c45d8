"""Finds cudasafe's files, and builds PyTorch extensions with it."""

from ._extension import load
from ._paths import get_cmake_dir, get_examples, get_gdb_printers, get_include

__all__ = ["get_cmake_dir", "get_examples", "get_gdb_printers", "get_include", "load"]
