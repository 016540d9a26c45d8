"""Trains a small GPT with our attention and layer norm, and again with PyTorch's, and compares them.

It needs a Hopper GPU. All runs start from the same weights, see the same text, and take turns at each step.
"""

import argparse
import random
import statistics
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import gpt_ops
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

LAYERS, WIDTH, HEADS, CONTEXT, LETTERS = 4, 512, 4, 4096, 128


class Kernels(NamedTuple):
    layer_norm: Callable[[Tensor, Tensor, Tensor], Tensor]
    attention: Callable[[Tensor, Tensor, Tensor], Tensor]


def stock_layer_norm(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    return functional.layer_norm(x, weight.shape, weight, bias)


def stock_attention(backend: SDPBackend, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    with sdpa_kernel(backend):
        out = functional.scaled_dot_product_attention(
            q.transpose(1, 2), k.transpose(1, 2), v.transpose(1, 2), is_causal=True
        )
    return out.transpose(1, 2)


KERNELS = {
    "cudasafe": Kernels(gpt_ops.layer_norm, gpt_ops.attention),
    "PyTorch, cuDNN": Kernels(stock_layer_norm, partial(stock_attention, SDPBackend.CUDNN_ATTENTION)),
    "PyTorch, flash": Kernels(stock_layer_norm, partial(stock_attention, SDPBackend.FLASH_ATTENTION)),
}


class Block(nn.Module):
    def __init__(self, kernels: Kernels) -> None:
        super().__init__()
        self.kernels = kernels
        self.first, self.second = nn.LayerNorm(WIDTH), nn.LayerNorm(WIDTH)
        self.qkv, self.mix = nn.Linear(WIDTH, 3 * WIDTH), nn.Linear(WIDTH, WIDTH)
        self.mlp = nn.Sequential(nn.Linear(WIDTH, 4 * WIDTH), nn.GELU(), nn.Linear(4 * WIDTH, WIDTH))

    def forward(self, x: Tensor) -> Tensor:
        normal = self.kernels.layer_norm(x, self.first.weight, self.first.bias)
        q, k, v = self.qkv(normal).unflatten(-1, (3, HEADS, -1)).unbind(2)
        x = x + self.mix(self.kernels.attention(q, k, v).flatten(2))
        out: Tensor = x + self.mlp(self.kernels.layer_norm(x, self.second.weight, self.second.bias))
        return out


class Gpt(nn.Module):
    def __init__(self, kernels: Kernels) -> None:
        super().__init__()
        self.kernels = kernels
        self.letters = nn.Embedding(LETTERS, WIDTH)
        self.positions = nn.Parameter(0.1 * torch.randn(CONTEXT, WIDTH))
        self.blocks = nn.Sequential(*(Block(kernels) for _ in range(LAYERS)))
        self.last, self.head = nn.LayerNorm(WIDTH), nn.Linear(WIDTH, LETTERS)

    def forward(self, text: Tensor) -> Tensor:
        """The loss of predicting each letter from those before it."""
        x = self.blocks(self.letters(text[:, :-1]) + self.positions)
        logits = self.head(self.kernels.layer_norm(x, self.last.weight, self.last.bias))
        return functional.cross_entropy(logits.flatten(0, 1).float(), text[:, 1:].flatten())


class Run:
    def __init__(self, kernels: Kernels, compiled: bool) -> None:
        torch.manual_seed(0)
        model = Gpt(kernels).to("cuda", torch.bfloat16)
        self.loss_of = torch.compile(model, fullgraph=True) if compiled else model
        self.optimizer = torch.optim.AdamW(model.parameters(), lr=3e-4, fused=True)
        self.losses: list[float] = []
        self.milliseconds: list[float] = []

    def step(self, text: Tensor) -> None:
        start, stop = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        start.record()
        loss = self.loss_of(text)
        loss.backward()
        self.optimizer.step()
        self.optimizer.zero_grad()
        stop.record()
        stop.synchronize()
        self.losses.append(loss.item())
        self.milliseconds.append(start.elapsed_time(stop))


def make_text(rng: random.Random) -> Tensor:
    things = ["warp", "block", "stream", "graph", "kernel", "buffer", "tile", "barrier"]
    verbs = ["waits for", "launches", "follows", "keeps", "overtakes", "fills"]
    sentences = (f"The {rng.choice(things)} {rng.choice(verbs)} a {rng.choice(things)}. " for _ in range(40_000))
    return torch.tensor(list("".join(sentences).encode()), device="cuda")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=100)
    parser.add_argument("--batch", type=int, default=16)
    parser.add_argument("--compile", action="store_true", help="runs every model through torch.compile")
    arguments = parser.parse_args()
    rng = random.Random(0)
    windows = make_text(rng).unfold(0, CONTEXT + 1, 1)
    runs = {name: Run(kernels, arguments.compile) for name, kernels in KERNELS.items()}
    for _ in range(arguments.steps):
        text = windows[rng.sample(range(len(windows)), arguments.batch)]
        for run in rng.sample(list(runs.values()), len(runs)):
            run.step(text)

    print(torch.cuda.get_device_name())
    for name, run in runs.items():
        step = statistics.median(run.milliseconds)
        print(f"{name:15} loss {run.losses[0]:.4f} to {run.losses[-1]:.4f}, {step:.2f} ms a step")
    ours, *others = runs.values()
    fastest = min(others, key=lambda run: statistics.median(run.milliseconds))
    apart = max(abs(x / y - 1) for x, y in zip(ours.losses, fastest.losses, strict=True))
    ratio = statistics.median(fastest.milliseconds) / statistics.median(ours.milliseconds)
    print(f"{ratio:.3f} times PyTorch's speed, and the losses are at most {apart:.2%} apart")
    if not apart < torch.finfo(torch.bfloat16).eps:
        raise SystemExit("WRONG: the losses differ by more than one step of bf16")
    print("correct: the losses")


if __name__ == "__main__":
    main()
