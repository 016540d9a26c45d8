"""Builds and loads a PyTorch extension."""

import os
from collections.abc import Sequence
from typing import Any

from ._paths import get_include

Path = str | os.PathLike[str]


def target_flags() -> list[str]:
    """Compiles for the machine's GPUs. Hopper's tensor cores need sm_90a, which PyTorch never picks."""
    import torch

    if os.environ.get("TORCH_CUDA_ARCH_LIST"):
        return []
    if not torch.cuda.is_available():
        raise RuntimeError("cudasafe: there is no GPU to compile for; set TORCH_CUDA_ARCH_LIST, such as to 9.0a")
    capabilities = {torch.cuda.get_device_capability(i) for i in range(torch.cuda.device_count())}
    targets = ["90a" if (major, minor) == (9, 0) else f"{major}{minor}" for major, minor in sorted(capabilities)]
    return [f"-gencode=arch=compute_{target},code=sm_{target}" for target in targets]


def load(
    name: str,
    sources: Path | Sequence[Path],
    *,
    checked: bool = True,
    sanitize: bool = False,
    extra_include_paths: Sequence[Path] = (),
    extra_cflags: Sequence[str] = (),
    extra_cuda_cflags: Sequence[str] = (),
    extra_ldflags: Sequence[str] = (),
    verbose: bool = False,
) -> Any:
    """Compiles the sources unless they are unchanged, loads them, and returns `torch.ops.<name>`.

    `name` is the namespace that the sources give to TORCH_LIBRARY. `checked` and `sanitize` set
    CUDASAFE_CHECKED and CUDASAFE_SANITIZE. The other options are those of torch.utils.cpp_extension.load.
    """
    import torch
    from torch.utils import cpp_extension

    if cpp_extension.CUDA_HOME is None:
        raise RuntimeError("cudasafe: the CUDA Toolkit was not found; put nvcc on the PATH, or set CUDA_HOME")
    files = [sources] if isinstance(sources, str | os.PathLike) else sources
    common = ["-std=c++20", "-O3", f"-DCUDASAFE_CHECKED={int(checked)}", f"-DCUDASAFE_SANITIZE={int(sanitize)}"]
    # nvcc finds CCCL by itself, but a .cpp file needs its folder.
    folders = [get_include(), f"{cpp_extension.CUDA_HOME}/include/cccl", *extra_include_paths]
    cpp_extension.load(
        name=name,
        sources=[os.fspath(file) for file in files],
        extra_include_paths=[os.fspath(folder) for folder in folders],
        extra_cflags=[*common, *extra_cflags],
        extra_cuda_cflags=[*common, "--extended-lambda", *target_flags(), *extra_cuda_cflags],
        extra_ldflags=list(extra_ldflags),
        with_cuda=True,
        is_python_module=False,
        verbose=verbose,
    )
    return getattr(torch.ops, name)
