"""Usage: printers_test.py <gdb or cuda-gdb> <the program debugged.cu>. Checks what the printers show."""

import subprocess
import sys
from pathlib import Path

debugger, program = sys.argv[1:]
printers = Path(__file__).resolve().parents[2] / "packaging/gdb/cudasafe_printers.py"
SPAN = "device_span of shape [6] = {[0] = 10, [1] = 11, [2] = 12, [3] = 13, [4] = 14, [5] = 15}"
TURNED = "shape [3, 2] = {[0, 0] = 10, [0, 1] = 13, [1, 0] = 11, [1, 1] = 14, [2, 0] = 12, [2, 1] = 15}"
MATRIX = "shape [2, 3] = {[0, 0] = 10, [0, 1] = 11, [0, 2] = 12, [1, 0] = 13, [1, 1] = 14, [1, 2] = 15}"

expected = {"span": SPAN, "turned": TURNED}
if "cuda" in Path(debugger).name:
    if not Path("/dev/nvidiactl").exists():
        print("not run: there is no GPU")
        sys.exit(77)
    commands = ["set breakpoint pending on", "break stop_on_device", "run device"]
else:
    commands = ["break stop_on_host", "run", "up"]
    expected |= {
        "index": "= 7",
        "moved": "device_span32 of shape [2] = {[0] = 14, [1] = 15}",
        "noalias": "noalias_span of shape [2] = {[0] = 10, [1] = 11}",
        "matrix": MATRIX,
        "pitched": MATRIX,
        "by_column": TURNED,
        "unreadable": "shape [5] at 0x100, which cannot be read",
    }
commands = [f"source {printers}", *commands, *(f"print {name}" for name in expected)]
arguments = [word for command in commands for word in ("-ex", command)]
output = subprocess.run([debugger, "-batch", *arguments, program], capture_output=True, text=True)
print(output.stdout, output.stderr)
values = [line for line in output.stdout.splitlines() if line.startswith("$")]
assert len(values) == len(expected)
for (name, text), line in zip(expected.items(), values, strict=True):
    assert text in line, name
