"""Builds transpose_op.cu as a PyTorch extension, and runs it. Needs a Hopper GPU.

TMA needs both sides of the matrix to be multiples of 16 bytes.
"""

from pathlib import Path

import cudasafe
import torch
from torch import Tensor


def backward(_context: object, gradient: Tensor) -> Tensor:
    turned: Tensor = torch.ops.cudasafe_example.transpose(gradient.contiguous())
    return turned


def build(*more_sources: Path) -> None:
    """Registers torch.ops.cudasafe_example.transpose."""
    cudasafe.load("cudasafe_example", [Path(__file__).with_name("transpose_op.cu"), *more_sources])
    torch.library.register_autograd("cudasafe_example::transpose", backward)


def transposes() -> bool:
    """Whether the operator agrees with PyTorch's own transpose."""
    matrix = torch.randn(1000, 2004, device="cuda")
    return bool(torch.equal(torch.ops.cudasafe_example.transpose(matrix), matrix.T))


if __name__ == "__main__":
    build()
    if not transposes():
        raise SystemExit("WRONG: the transpose")
    print("correct: the transpose")
