"""Builds axpy_op.cu as a PyTorch extension, and runs it."""

from pathlib import Path

import cudasafe
import torch

ops = cudasafe.load("cudasafe_axpy", Path(__file__).with_name("axpy_op.cu"))

if __name__ == "__main__":
    x, y = torch.randn(2, 30, 40, 50, device="cuda")
    expected = y + 2 * x
    ops.axpy(2.0, x, y)
    torch.testing.assert_close(y, expected)
    print("correct: y += 2 x")
