"""Tests the installed Python package, from a folder outside the checkout. .ci/packages runs it."""

import importlib.metadata
import os
import re
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

import cudasafe


def run(*command, check=True):
    result = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    assert not check or result.returncode == 0, result.stdout
    return result.stdout


def cli(*arguments, check=True):
    return run(sys.executable, "-m", "cudasafe", *arguments, check=check).strip()


class Wheel(unittest.TestCase):
    def test_versions_agree(self):
        header = Path(cli("include"), "cudasafe/core/version.hpp").read_text()
        version = ".".join(re.findall(r"^#define CUDASAFE_VERSION_[A-Z]+ (\d+)$", header, re.MULTILINE))
        self.assertEqual(importlib.metadata.version("cudasafe"), version)
        pc = Path(cudasafe.__file__).with_name("share") / "pkgconfig/cudasafe.pc"
        self.assertEqual(run("pkg-config", "--modversion", pc).strip(), version)
        self.assertTrue(os.path.samefile(run("pkg-config", "--cflags", pc).strip()[2:], cudasafe.get_include()))

    def test_printers_are_there(self):
        self.assertIn("pretty_printers", Path(cli("gdb-printers")).read_text())

    def test_starter_builds_and_clangd_shows_our_errors(self):
        with tempfile.TemporaryDirectory() as scratch:
            project = Path(scratch, "project")
            cli("copy", "starter", project)
            self.assertIn("exists already", cli("copy", "starter", project, check=False))
            configured = run("cmake", "-S", project, "-B", project / "build", f"-Dcudasafe_DIR={cli('cmake-dir')}")
            self.assertNotIn("is not linted", configured)
            self.assertNotIn("not linted", run("cmake", "--build", project / "build"))

            main = project / "main.cu"
            check = [os.environ["CLANGD"], f"--check={main}", "--check-locations=false", "--log=error"]
            self.assertEqual(run(*check), "")
            main.write_text(main.read_text().replace("square, values);", "square, numbers.data());"))
            self.assertIn("cudasafe: ", run(*check, check=False))


if __name__ == "__main__":
    unittest.main()
