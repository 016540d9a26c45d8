"""Usage: tutorial_test.py host|device. Runs the tutorial's commands, and compares what they print with the page.

A command is a `sh` block that a `text` block follows, in which `...` skips ahead. Those that run a program
are for the device.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cudasafe

on_device = sys.argv[1] == "device"
if on_device and not Path("/dev/nvidiactl").exists():
    print("not run: there is no GPU")
    sys.exit(77)

page = (Path(__file__).resolve().parents[2] / "docs/tutorial.md").read_text()
steps = re.findall(r"```sh\n([^`]*)```\n\n```text\n([^`]*)```", page)
assert len(steps) == page.count("```text")
steps = [step for step in steps if ("./a.out" in step[0]) == on_device]
assert steps


def prints_as_shown(step):
    command, shown = step
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(Path(cudasafe.get_examples(), "tutorial"), folder, dirs_exist_ok=True)
        environment = os.environ | {"CUDASAFE": cudasafe.get_include()}
        run = subprocess.run(f"({command}) 2>&1", shell=True, cwd=folder, env=environment, stdout=subprocess.PIPE)
    pattern = ".*".join(re.escape("".join(piece.split())) for piece in shown.split("..."))
    matches = re.search(pattern, "".join(run.stdout.decode().split())) is not None
    print("as shown:" if matches else "WRONG:", command, run.stdout.decode())
    return matches


with ThreadPoolExecutor() as pool:
    sys.exit(0 if all(list(pool.map(prints_as_shown, steps))) else 1)
