"""Prints cudasafe's paths, copies its examples, and runs its lint."""

import argparse
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

from . import get_cmake_dir, get_examples, get_gdb_printers, get_include

PATHS = {"include": get_include, "cmake-dir": get_cmake_dir, "gdb-printers": get_gdb_printers}
TEMPLATES = {"starter": "starter", "examples": "."}


def copy(template: str, folder: Path) -> None:
    if folder.exists():
        sys.exit(f"cudasafe: {folder} exists already")
    shutil.copytree(Path(get_examples(), TEMPLATES[template]), folder, ignore=shutil.ignore_patterns("__pycache__"))


def lint(compile_command: list[str]) -> int:
    tidy = Path(sysconfig.get_path("scripts"), "clang-tidy")
    if not tidy.exists():
        sys.exit("cudasafe: the lint needs the package's extra; install cudasafe[lint]")
    folder = Path(get_cmake_dir())
    launcher = ["bash", str(folder / "cudasafe-lint.sh"), str(folder / "cudasafe.clang-tidy"), str(tidy), "g++", "--"]
    return subprocess.call([*launcher, *compile_command, f"-I{get_include()}"])


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m cudasafe", description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    for name, path in PATHS.items():
        commands.add_parser(name, help=path.__doc__)
    copier = commands.add_parser("copy", help="Copies the starter project, or all examples, to a new folder.")
    copier.add_argument("template", choices=TEMPLATES)
    copier.add_argument("folder", type=Path)
    linter = commands.add_parser("lint", help="Runs a command such as `nvcc -std=c++20 -c x.cu`, and lints its source.")
    linter.add_argument("compiler")
    linter.add_argument("flags", nargs=argparse.REMAINDER)
    arguments = parser.parse_args()
    if arguments.command == "copy":
        copy(arguments.template, arguments.folder)
    elif arguments.command == "lint":
        if "-c" not in arguments.flags:
            parser.error("the command must compile one source, as in -c x.cu")
        sys.exit(lint([arguments.compiler, *arguments.flags]))
    else:
        print(PATHS[arguments.command]())


if __name__ == "__main__":
    main()
