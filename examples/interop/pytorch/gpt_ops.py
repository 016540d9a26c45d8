"""Builds gpt_ops.cu, and gives its operators their backward passes. Needs a Hopper GPU."""

from pathlib import Path
from typing import Any

import cudasafe
import torch
from torch import Tensor

ops = cudasafe.load("cudasafe_gpt", Path(__file__).with_name("gpt_ops.cu"), checked=False)


def save_layer_norm(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, ...]) -> None:
    x, weight, _bias, _epsilon = inputs
    _y, mean, scale = output
    ctx.mark_non_differentiable(mean, scale)
    ctx.set_materialize_grads(False)
    ctx.save_for_backward(x, weight, mean, scale)


def layer_norm_backward(ctx: Any, dy: Tensor, *_unused: None) -> tuple[Tensor | None, ...]:
    return *ops.layer_norm_backward(dy.contiguous(), *ctx.saved_tensors), None


def save_attention(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, ...]) -> None:
    q, k, v, ctx.causal = inputs
    out, log_sum_exp = output
    ctx.mark_non_differentiable(log_sum_exp)
    ctx.set_materialize_grads(False)
    ctx.save_for_backward(q, k, v, out, log_sum_exp)


def attention_backward(ctx: Any, d_out: Tensor, _unused: None) -> tuple[Tensor | None, ...]:
    return *ops.attention_backward(d_out.contiguous(), *ctx.saved_tensors, ctx.causal), None


torch.library.register_autograd("cudasafe_gpt::layer_norm", layer_norm_backward, setup_context=save_layer_norm)
torch.library.register_autograd("cudasafe_gpt::attention", attention_backward, setup_context=save_attention)


def layer_norm(x: Tensor, weight: Tensor, bias: Tensor, epsilon: float = 1e-5) -> Tensor:
    """Normalizes the last axis, whose size is a multiple of 8."""
    y: Tensor = ops.layer_norm(x.contiguous(), weight, bias, epsilon)[0]
    return y


def attention(q: Tensor, k: Tensor, v: Tensor, causal: bool = True) -> Tensor:
    """Takes and returns bf16 tensors of (batch, tokens, heads, 64 or 128)."""
    out: Tensor = ops.attention(q, k, v, causal)[0]
    return out
