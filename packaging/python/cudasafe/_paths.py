"""Where the package keeps its files."""

from pathlib import Path

PREFIX = Path(__file__).resolve().parent


def get_include() -> str:
    """The folder to pass to the compiler's -I."""
    return str(PREFIX / "include")


def get_cmake_dir() -> str:
    """The folder to set CMake's cudasafe_DIR to. It also has the lint's checks."""
    return str(PREFIX / "share" / "cmake" / "cudasafe")


def get_examples() -> str:
    """The folder of the examples, which has the starter project and the PyTorch operators."""
    return str(PREFIX / "examples")


def get_gdb_printers() -> str:
    """The script to `source` in gdb or cuda-gdb."""
    return str(PREFIX / "share" / "cudasafe" / "cudasafe_printers.py")
