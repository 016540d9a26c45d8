"""Times the kernels whose baselines are reached through PyTorch, and adds their rows to results.json.

The method is that of harness.cpp. Each sample empties L2, and each of its calls has its own inputs.
"""

import argparse
import ctypes
import itertools
import json
import math
import random
import statistics
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import conv2d, scaled_dot_product_attention

SAMPLES = 15

# A side takes the number of the copy of the inputs, and returns the results.
Side = Callable[[int], Sequence[Tensor]]


class Case(NamedTuple):
    name: str
    unit: str
    work: float
    calls: int
    ours: Side
    baselines: dict[str, Side]


class ExportedTensor(ctypes.Structure):
    _fields_ = (("data", ctypes.c_void_p), ("shape", ctypes.c_int64 * 4))


class Exports:
    """The functions of exports.cu."""

    def __init__(self, path: Path) -> None:
        self.library = ctypes.CDLL(str(path.resolve()))

    def call(self, function: str, tensors: Sequence[Tensor], option: int = 0) -> None:
        array = (ExportedTensor * len(tensors))(*(ExportedTensor(t.data_ptr(), tuple(t.shape)) for t in tensors))
        self.library[function](ctypes.c_void_p(torch.cuda.current_stream().cuda_stream), array, option)


def draw(rng: random.Random, least: int, most: int, step: int = 1) -> int:
    return round(least * math.pow(most / least, rng.random()) / step) * step


def randoms(calls: int, *shape: int) -> list[Tensor]:
    first = torch.randn(shape, device="cuda", dtype=torch.bfloat16)
    return [first] + [first.clone() for _ in range(calls - 1)]


def poisoned(like: Tensor) -> Tensor:
    return torch.full_like(like, math.nan)


def calls_for(seconds: float) -> int:
    return min(max(round(2e-3 / seconds), 2), 12)


def cudnn_attention(q: Tensor, k: Tensor, v: Tensor, causal: bool) -> Tensor:
    """Takes and returns (B, S, H, D) tensors."""
    with sdpa_kernel(SDPBackend.CUDNN_ATTENTION):
        q, k, v = (t.transpose(1, 2) for t in (q, k, v))
        out = scaled_dot_product_attention(q, k, v, is_causal=causal, enable_gqa=True)
    return out.transpose(1, 2)


def attention_case(exports: Exports, rng: random.Random, d: int, causal: bool, group: int, backward: bool) -> Case:
    length = draw(rng, 1000, 16000, 8)
    batch, heads = max(16000 // length, 1), 2048 // d
    work = 4e-12 * batch * heads * length * length * d * (0.5 if causal else 1) * (2.5 if backward else 1)
    calls = calls_for(work / 550)
    q = randoms(calls, batch, length, heads, d)
    k, v = (randoms(calls, batch, length, heads // group, d) for _ in range(2))
    out = [poisoned(q[0]) for _ in range(calls)]
    sums = torch.empty(batch if backward else 0, heads, length, device="cuda")
    shape = f"{batch}x{length}x{heads}x{d}" + ("_causal" if causal else "") + (f"_group{group}" if group > 1 else "")

    def forward(i: int) -> list[Tensor]:
        exports.call("forward", [q[i], k[i], v[i], out[i], sums], causal)
        return [out[i]]

    if not backward:
        baselines: dict[str, Side] = {"cuDNN": lambda i: [cudnn_attention(q[i], k[i], v[i], causal)]}
        return Case(f"attention/{shape}", "TFLOP/s", work, calls, forward, baselines)

    d_out = randoms(calls, *q[0].shape)
    gradients = [poisoned(t[0]) for t in (q, k, v)]
    leaves = [[t[i].detach().requires_grad_() for t in (q, k, v)] for i in range(calls)]
    their_out = [cudnn_attention(x, y, z, causal) for x, y, z in leaves]
    for i in range(calls):
        forward(i)

    def ours(i: int) -> list[Tensor]:
        exports.call("backward", [q[i], k[i], v[i], out[i], sums, d_out[i], *gradients], causal)
        return gradients

    def theirs(i: int) -> Sequence[Tensor]:
        return list(torch.autograd.grad(their_out[i], leaves[i], d_out[i], retain_graph=True))

    return Case(f"attention_backward/{shape}", "TFLOP/s", work, calls, ours, {"cuDNN": theirs})


def decode_case(exports: Exports, rng: random.Random, d: int, page: int) -> Case:
    batch, kv_heads, group = draw(rng, 4, 128), 8, rng.choice((4, 8))
    length = draw(rng, 1024, min(16384, 2**19 // batch), 64)
    work = 4e-9 * batch * length * kv_heads * d
    calls = calls_for(work / 3000)
    q = randoms(calls, batch, kv_heads * group, d)
    k, v = (randoms(calls, batch, length, kv_heads, d) for _ in range(2))
    order = torch.randperm(batch * length // page, device="cuda")
    k_pages, v_pages = ([t.view(-1, page, kv_heads, d)[order] for t in copies] for copies in (k, v))
    table = order.argsort().int().view(batch, -1)
    lengths = torch.full((batch,), length, device="cuda", dtype=torch.int32)
    out = poisoned(q[0])

    def ours(i: int) -> list[Tensor]:
        exports.call("decode", [q[i], k_pages[i], v_pages[i], table, lengths, out])
        return [out]

    def one_query(i: int) -> list[Tensor]:
        return [cudnn_attention(q[i].unsqueeze(1), k[i], v[i], False)]

    def group_as_queries(i: int) -> list[Tensor]:
        packed = q[i].view(batch, kv_heads, group, d).transpose(1, 2)
        return [cudnn_attention(packed, k[i], v[i], False).transpose(1, 2)]

    name = f"attention_decode/{batch}x{length}x{kv_heads * group}x{d}_page{page}"
    return Case(name, "GB/s", work, calls, ours, {"cuDNN": one_query, "cuDNN, heads as queries": group_as_queries})


def grouped_case(exports: Exports, rng: random.Random) -> Case:
    experts, n, k = draw(rng, 8, 64), draw(rng, 1024, 7168, 256), draw(rng, 1024, 7168, 256)
    mean_rows = draw(rng, 2048, 32768) / experts
    rows = [1 + int(rng.expovariate(1 / mean_rows)) for _ in range(experts)]
    starts = [0, *itertools.accumulate(rows)]
    work = 2e-12 * starts[-1] * n * k
    calls = min(calls_for(work / 600), 4)
    a, b = randoms(calls, starts[-1], k), randoms(calls, experts, n, k)
    c, their_c = (torch.full((starts[-1], n), math.nan, device="cuda", dtype=torch.bfloat16) for _ in range(2))
    ends = torch.tensor(starts[1:], device="cuda", dtype=torch.int32)
    host_rows = torch.tensor(rows, dtype=torch.int32)
    pointers = [
        torch.tensor([[t.data_ptr() for t in parts] for parts in (x.split(rows), y, their_c.split(rows))]).cuda()
        for x, y in zip(a, b, strict=True)
    ]

    def ours(i: int) -> list[Tensor]:
        exports.call("grouped_gemm", [a[i], b[i], ends, c])
        return [c]

    def cublas(i: int) -> list[Tensor]:
        exports.call("cublas_grouped_gemm", [b[i], pointers[i], host_rows])
        return [their_c]

    baselines: dict[str, Side] = {
        "PyTorch": lambda i: [torch._grouped_mm(a[i], b[i].transpose(1, 2), offs=ends)],
        "cuBLAS": cublas,
    }
    return Case(f"gemm_grouped/{experts}_groups_{starts[-1]}x{n}x{k}", "TFLOP/s", work, calls, ours, baselines)


def conv_case(exports: Exports, rng: random.Random, taps: int) -> Case:
    work = math.inf
    while not 1e-4 < work < 0.3:
        batch, side, stride = draw(rng, 1, 256), draw(rng, 7, 56), rng.choice((1, 1, 1, 2))
        channels, filters = draw(rng, 64, 1280, 64), draw(rng, 64, 1280, 64)
        out_side = (side - 1) // stride + 1
        work = 2e-12 * batch * out_side**2 * filters * taps**2 * channels
    calls = calls_for(work / 500)
    images, weights = randoms(calls, batch, side, side, channels), randoms(calls, filters, taps, taps, channels)
    out = torch.full((batch, out_side, out_side, filters), math.nan, device="cuda", dtype=torch.bfloat16)

    def ours(i: int) -> list[Tensor]:
        exports.call("conv", [images[i], weights[i], out], stride)
        return [out]

    def theirs(i: int) -> list[Tensor]:
        x, w = (t[i].permute(0, 3, 1, 2) for t in (images, weights))
        return [conv2d(x, w, None, stride, taps // 2).permute(0, 2, 3, 1)]

    shape = f"{batch}x{side}x{side}x{channels}_{taps}x{taps}x{filters}" + ("_stride2" if stride == 2 else "")
    return Case(f"conv_graph_api/{shape}", "TFLOP/s", work, calls, ours, {"cuDNN, graph API": theirs})


def cases(exports: Exports, group: str, seed: int) -> Iterator[Case]:
    rng = random.Random(f"{group}{seed}")
    if group == "conv_graph_api":
        yield from (conv_case(exports, rng, taps) for taps in (1, 3, 5) * 6)
    for d, second, third in itertools.product((64, 128), (False, True), (False, True)):
        if group == "attention":
            yield attention_case(exports, rng, d, second, 4 if third else 1, backward=False)
        elif group == "attention_backward" and not third:
            yield attention_case(exports, rng, d, second, 1, backward=True)
        elif group == "attention_decode":
            yield decode_case(exports, rng, d, 64 if second else 16)
        elif group == "gemm_grouped":
            yield grouped_case(exports, rng)


def sample(side: Side, calls: int, evicted: Tensor) -> float:
    """Seconds for one call. The GPU sleeps first, so that it never waits for Python."""
    start, stop = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    torch.cuda._sleep(600_000 * (calls + 1))
    side(0)
    evicted.max()
    start.record()
    for i in range(calls):
        side(i)
    stop.record()
    stop.synchronize()
    return float(start.elapsed_time(stop)) * 1e-3 / calls


def check(case: Case, theirs: Side) -> None:
    for found, expected in zip(case.ours(0), theirs(0), strict=True):
        error = (found.float() - expected.reshape(found.shape).float()).abs().max()
        if not error <= 0.02 * expected.abs().max():
            raise SystemExit(f"{case.name}: wrong result")


def measure(case: Case, evicted: Tensor) -> dict[str, str | float]:
    for side in case.baselines.values():
        check(case, side)
    baseline = min(case.baselines, key=lambda n: min(sample(case.baselines[n], case.calls, evicted) for _ in range(2)))
    ours: list[float] = []
    theirs: list[float] = []
    sides = [(case.ours, ours), (case.baselines[baseline], theirs)]
    for _ in range(SAMPLES):
        for side, times in sides:
            times.append(sample(side, case.calls, evicted))
        sides.reverse()
    ratio = statistics.median(theirs) / statistics.median(ours)
    low, _, high = statistics.quantiles(y / x for x, y in zip(ours, theirs, strict=True))
    return {
        "name": case.name,
        "baseline": baseline,
        "unit": case.unit,
        "ours": case.work / statistics.median(ours),
        "theirs": case.work / statistics.median(theirs),
        "ratio": ratio,
        "spread": (high - low) / ratio,
        "gpu": torch.cuda.get_device_name(),
    }


def main() -> None:
    groups = ["attention", "attention_backward", "attention_decode", "gemm_grouped", "conv_graph_api"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("exports", type=Path, help="the path of libbench_exports.so")
    parser.add_argument("--seed", type=int, default=0, help="chooses the shapes")
    parser.add_argument("--groups", nargs="+", choices=groups, default=groups)
    arguments = parser.parse_args()
    exports = Exports(arguments.exports)
    torch.backends.cudnn.benchmark = True
    file = Path("results.json")
    rows = json.loads(file.read_text()) if file.exists() else []
    rows = [row for row in rows if row["name"].split("/")[0] not in arguments.groups]
    with torch.cuda.stream(torch.cuda.Stream()):
        evicted = torch.zeros(48 << 20, device="cuda")
        for group in arguments.groups:
            for case in cases(exports, group, arguments.seed):
                rows.append(measure(case, evicted))
                print("{name:56} {ours:9.1f} {theirs:9.1f} {unit:8} {ratio:6.3f}  {baseline}".format(**rows[-1]))
                file.write_text("[\n  " + ",\n  ".join(map(json.dumps, rows)) + "\n]\n")


if __name__ == "__main__":
    main()
