"""Tests define_operator and the example operators. torch_test.py builds them, and runs this."""

import subprocess
import sys
import unittest
from pathlib import Path

import axpy_op
import cudasafe
import gpt_ops
import torch
from torch.nn import functional
from torch.testing import assert_close

cases = cudasafe.load("cudasafe_cases", Path(__file__).with_name("torch_operators.cu"))
axpy = axpy_op.ops.axpy
transpose = torch.ops.cudasafe_example.transpose


def random(*shape, dtype=torch.float32, grad=False):
    return torch.randn(shape, device="cuda").to(dtype).requires_grad_(grad)


def heads(tokens, count, size=64, grad=True):
    return random(2, tokens, count, size, dtype=torch.bfloat16, grad=grad)


def with_gradients(function, inputs, above):
    out = function(*inputs)
    return out, *torch.autograd.grad(out, inputs, above.to(out.dtype))


def in_double(inputs):
    return [tensor.detach().double().requires_grad_() for tensor in inputs]


class Arguments(unittest.TestCase):
    def test_dtypes_and_ranks(self):
        for dtype in (torch.float32, torch.half, torch.bfloat16):
            for shape in ((), (0, 3), (1000,), (3, 4, 5, 6, 7)):
                with self.subTest(dtype=dtype, shape=shape):
                    x, y = random(*shape, dtype=dtype), random(*shape, dtype=dtype)
                    expected = (y.float() + 2 * x.float()).to(dtype)
                    axpy(2, x, y)
                    assert_close(y, expected)
                    assert_close(cases.dispatched(x), x + x)

    def test_half_sums_under_torchs_flags(self):
        for dtype in (torch.half, torch.bfloat16):
            x = torch.randint(-3, 4, (64,), device="cuda").to(dtype)
            in_block = torch.stack([x.sum(), x.min(), x.max(), x.sum()])
            assert_close(cases.sums(x), (x.sum(), x.float().sum(), x.cumsum(0), in_block), rtol=0, atol=0)

    def test_numbers_defaults_and_optionals(self):
        x, bias = random(5, 6), random(1)
        assert_close(cases.shift(x, 7), x.flatten()[:7] + 0.5)
        assert_close(cases.shift(x, 30, bias, negate=True, step=2), x.flatten() - 2 + bias)

    def test_stored_indices(self):
        table, ids = random(50), torch.randint(50, (7, 9), device="cuda", dtype=torch.int32)
        assert_close(cases.take(table, ids), table[ids])
        self.assertRaisesRegex(RuntimeError, "'ids'.*wrong dtype", cases.take, table, ids.long())

    def test_keywords_and_pythons_numbers(self):
        x = random(100)
        assert_close(cases.between(x), (x >= -0.5) & (x < 0.5))
        compiled = torch.compile(lambda y: cases.between(in_=y, from_=0), fullgraph=True, backend="aot_eager")
        assert_close(compiled(x), (x >= 0) & (x < 0.5))

    def test_sizes_that_depend_on_data(self):
        class Masked(torch.nn.Module):
            def forward(self, x):
                y = x[x > 0]
                axpy(1, x[-x < 0], y)
                return y

        x = random(100)
        assert_close(torch.export.export(Masked(), (x,)).module()(x), 2 * x[x > 0])

    def test_leading_axes_merge(self):
        for x in (random(7), random(3, 4, 10)[..., ::2], random(6, 5).T, random(0, 4, 2)):
            assert_close(cases.staged(x), x)

    def test_errors_name_the_argument(self):
        x = random(4, 6)
        huge = torch.empty(2**31, device="cuda")
        freed = random(4, 6)
        freed.untyped_storage().resize_(0)
        for call, words in (
            (lambda: axpy(1, freed, x), "'x'.*shrunk or freed"),
            (lambda: axpy(1, x, x.to("meta")), "'y'.*different devices"),
            (lambda: axpy(1, x, random(9).unfold(0, 6, 1)), "'y'.*repeats its elements"),
            (lambda: axpy(1, x.double(), x), "axpy: argument 'x'.*float64, needed float32 or float16 or bfloat16"),
            (lambda: axpy(1, x, x.half()), "'y'.*float16, needed float32"),
            (lambda: axpy(1, x, x.cpu()), "'y'.*not on a CUDA device"),
            (lambda: axpy(1, x, random(6, 4)), r"'y'.*wrong size.*\[6, 4\], needed \[4, 6\], as in x"),
            (lambda: axpy(1, random(6, 4).T, x), "'x'.*not contiguous"),
            (lambda: axpy(1, x, random(1, 6).expand(4, 6)), "'y'.*repeats its elements"),
            (lambda: cases.shift(x, 1, random(2)), "'bias'.*size 2, needed 1"),
            (lambda: cases.shift(x, 1, random(1, 1)), "'bias'.*rank 2, needed 1"),
            (lambda: cases.shift(x, 2**31), "'count'.*does not fit"),
            (lambda: cases.shift(x, -1), "'y'.*negative size"),
            (lambda: cases.shift(huge, 1), "'x'.*2147483648"),
            (lambda: cases.staged(random(3, 4, 5).transpose(0, 1)), "'x'.*cannot be viewed as one"),
            (lambda: gpt_ops.layer_norm(random(2, 8), random(8), random(16)), "'bias'.*along d, size 16, needed 8"),
        ):
            with self.subTest(words=words):
                self.assertRaisesRegex(RuntimeError, words, call)


class Memory(unittest.TestCase):
    def test_temporaries_come_from_torch(self):
        x = random(1024, 1024)
        held = torch.cuda.memory_allocated()
        torch.cuda.reset_peak_memory_stats()
        torch.cuda._sleep(100_000_000)
        for _ in range(20):
            cases.staged(x)
        self.assertEqual(torch.cuda.max_memory_allocated(), held + 2 * x.nbytes)
        self.assertEqual(torch.cuda.memory_allocated(), held)

    def test_a_graph_reuses_temporaries(self):
        x = random(1024, 1024)
        cases.staged(x)
        held = torch.cuda.memory_allocated()
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            y = x
            for _ in range(10):
                y = cases.staged(y + 1)
        self.assertLess(torch.cuda.memory_allocated(), held + 2 * x.nbytes)
        x.copy_(random(1024, 1024))
        graph.replay()
        assert_close(y, x + 10)

    def test_a_tensor_on_another_stream_stays_alive(self):
        expected, y = random(4096), random(4096)
        cases.copy_aside(expected.clone(), y)
        # Otherwise the first of these would get the clone's memory.
        others = [torch.zeros(4096, device="cuda") for _ in range(8)]
        cases.wait_aside()
        assert_close(y, expected)
        self.assertFalse(any(other.any() for other in others))


class Autograd(unittest.TestCase):
    def test_transpose_has_its_gradient(self):
        a = random(8, 8, grad=True)
        (transpose(a) + a).sum().backward()
        assert_close(a.grad, torch.full_like(a, 2))

    def test_no_backward_raises(self):
        a = random(8, 8, grad=True)
        self.assertRaisesRegex(RuntimeError, "'x'.*has no backward", cases.staged, a)
        self.assertRaisesRegex(RuntimeError, "'y'.*has no backward", axpy, 1, random(8, 8), a + 1)
        self.assertRaisesRegex(Exception, "has no backward", torch.compile(cases.staged, fullgraph=True), a)
        with torch.autograd.forward_ad.dual_level():
            dual = torch.autograd.forward_ad.make_dual(random(8, 8), random(8, 8))
            self.assertRaisesRegex(RuntimeError, "no forward-mode", transpose, dual)
        plain = random(8, 8)
        self.assertRaisesRegex(RuntimeError, "has no backward", torch.func.grad(lambda x: cases.staged(x).sum()), plain)
        self.assertRaisesRegex(RuntimeError, "no forward-mode", torch.func.jvp, cases.staged, (plain,), (plain,))
        with torch.no_grad():
            assert_close(cases.staged(a), a)

    def test_a_mask_needs_no_backward(self):
        a = random(100, grad=True)
        (a * cases.between(a)).sum().backward()
        assert_close(a.grad, ((a >= -0.5) & (a < 0.5)).float())

    def test_overwriting_a_saved_tensor_raises(self):
        a, b = random(8, grad=True), random(8)
        product = (a * b).sum()
        axpy(1, random(8), b)
        self.assertRaisesRegex(RuntimeError, "modified by an inplace operation", product.backward)

    def test_layer_norm(self):
        for dtype, error in ((torch.float32, 1e-4), (torch.bfloat16, 1e-2)):
            for shape in ((1, 8), (3, 1001, 520), (9, 4104), (0, 16)):
                inputs = [random(*size, dtype=dtype, grad=True) for size in (shape, shape[-1:], shape[-1:])]
                above = random(*shape, dtype=dtype)
                expected = with_gradients(
                    lambda x, w, b: functional.layer_norm(x, w.shape, w, b), in_double(inputs), above
                )
                with self.subTest(dtype=dtype, shape=shape):
                    found = with_gradients(gpt_ops.layer_norm, inputs, above)
                    assert_close(found, expected, rtol=error, atol=error, check_dtype=False)

    def test_attention(self):
        for causal, size in ((False, 64), (True, 128)):

            def reference(q, k, v, causal=causal):
                q, k, v = (tensor.transpose(1, 2) for tensor in (q, k, v))
                out = functional.scaled_dot_product_attention(q, k, v, is_causal=causal, enable_gqa=True)
                return out.transpose(1, 2)

            inputs = [heads(301, 4, size), heads(301, 2, size), heads(301, 2, size)]
            above = heads(301, 4, size, grad=False)
            found = with_gradients(lambda *qkv, causal=causal: gpt_ops.attention(*qkv, causal), inputs, above)
            expected = with_gradients(reference, in_double(inputs), above)
            assert_close(found, expected, rtol=0.02, atol=0.04, check_dtype=False)


class Compilation(unittest.TestCase):
    def test_opcheck(self):
        x, weight = random(3, 5, 16), random(16)
        q = heads(40, 2, grad=False)
        out, log_sum_exp = gpt_ops.ops.attention(q, q, q, True)
        for operator, arguments in (
            (axpy, (2.0, x, random(3, 5, 16))),
            (transpose, (random(8, 16, grad=True),)),
            (gpt_ops.ops.layer_norm, (random(3, 5, 16, grad=True), random(16, grad=True), weight, 1e-5)),
            (gpt_ops.ops.layer_norm_backward, (x + 1, x, weight, random(3, 5), random(3, 5))),
            (gpt_ops.ops.attention, (heads(40, 2), heads(40, 1), heads(40, 1), True)),
            (gpt_ops.ops.attention_backward, (q + 1, q, q, q, out, log_sum_exp, True)),
            (cases.shift, (x, 7)),
        ):
            with self.subTest(operator=str(operator)):
                self.assertEqual(set(torch.library.opcheck(operator, arguments).values()), {"SUCCESS"})

    def test_compiled_and_replayed(self):
        def model(x, weight):
            scaled = weight.detach().clone()
            axpy(2.0, weight.detach(), scaled)
            q = gpt_ops.layer_norm(transpose(x), weight, scaled).view(1, -1, 1, 64)
            return gpt_ops.attention(q, q, q).float().square().sum()

        weight = random(64, dtype=torch.bfloat16, grad=True)
        for options, lengths in (({"dynamic": True}, (40, 72)), ({"mode": "reduce-overhead"}, (40,) * 4)):
            torch.compiler.reset()
            compiled = torch.compile(model, fullgraph=True, **options)
            for length in lengths:
                inputs = [random(64, length, dtype=torch.bfloat16, grad=True), weight]
                expected = with_gradients(model, inputs, torch.ones((), device="cuda"))
                found = with_gradients(compiled, inputs, torch.ones((), device="cuda"))
                with self.subTest(options=options):
                    assert_close(found, expected, rtol=0.03, atol=0.03 * expected[1].abs().max().item())


class Examples(unittest.TestCase):
    def test_gpt_trains_as_with_stock_kernels(self):
        script = Path(gpt_ops.__file__).with_name("train_gpt.py")
        self.assertIn("correct", subprocess.check_output([sys.executable, "-B", script, "--steps=10"], text=True))
