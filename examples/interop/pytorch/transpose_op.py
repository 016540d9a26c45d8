"""Builds transpose_op.cu as a PyTorch extension, and runs it. Needs a Hopper GPU."""

from pathlib import Path

import torch
from torch.utils import cpp_extension

HERE = Path(__file__).resolve().parent
INCLUDE = HERE.parents[2] / "include"


def build(*more_sources: Path) -> None:
    """Registers torch.ops.cudasafe_example.transpose."""
    cpp_extension.load(
        name="cudasafe_example",
        sources=[str(source) for source in (HERE / "transpose_op.cu", *more_sources)],
        # nvcc finds CCCL by itself, but a .cpp file needs its folder.
        extra_include_paths=[str(INCLUDE), f"{cpp_extension.CUDA_HOME}/include/cccl"],
        extra_cflags=["-std=c++20"],
        extra_cuda_cflags=["-std=c++20", "-DNDEBUG", "-gencode=arch=compute_90a,code=sm_90a"],
        is_python_module=False,
    )


def transposes() -> bool:
    """Whether the operator agrees with PyTorch's own transpose."""
    matrix = torch.randn(1000, 2004, device="cuda")
    return torch.equal(torch.ops.cudasafe_example.transpose(matrix), matrix.T)


if __name__ == "__main__":
    build()
    if not transposes():
        raise SystemExit("WRONG: the transpose")
    print("correct: the transpose")
