"""Tests the PyTorch operators and their examples, and DLPack with PyTorch at the other end."""

import subprocess
import sys
import time
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

HERE = Path(__file__).resolve().parent
EXAMPLES = HERE.parents[1] / "examples" / "interop" / "pytorch"
sys.path.insert(0, str(EXAMPLES))


def skip(why):
    print(f"not run: {why}")
    sys.exit(77)


try:
    import torch
    import transpose_op
except ModuleNotFoundError as missing:
    skip(f"there is no {missing.name}")


def transpose(matrix):
    return torch.ops.cudasafe_example.transpose(matrix)


def random(*shape, dtype=torch.float32):
    return torch.randn(*shape, device="cuda").to(dtype)


class Transpose(unittest.TestCase):
    def test_example(self):
        self.assertTrue(transpose_op.transposes())

    def test_types_and_shapes(self):
        for dtype in (torch.float32, torch.bfloat16):
            for matrix in (
                random(8, 8, dtype=dtype),
                random(1000, 2008, dtype=dtype),
                random(400, 512, dtype=dtype)[::2, 16:116],
                random(0, 64, dtype=dtype),
            ):
                with self.subTest(dtype=dtype, shape=matrix.shape):
                    self.assertTrue(torch.equal(transpose(matrix), matrix.T))

    def test_current_stream(self):
        matrix, values = torch.zeros(512, 256, device="cuda"), random(512, 256)
        transpose(matrix)
        torch.cuda.synchronize()
        with torch.cuda.stream(torch.cuda.Stream()):
            # On any other stream, the transpose would overtake the copy.
            torch.cuda._sleep(200_000_000)
            matrix.copy_(values)
            self.assertTrue(torch.equal(transpose(matrix), values.T))

    def test_graph(self):
        matrix = random(512, 256)
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            result = transpose(matrix + 1)
        for _ in range(2):
            matrix.copy_(random(512, 256))
            result.fill_(float("nan"))
            graph.replay()
            self.assertTrue(torch.equal(result, (matrix + 1).T))

    def test_refusals(self):
        for matrix, cause in (
            (random(8, 8, dtype=torch.float64), "dtype float64, needed float32"),
            (torch.randn(8, 8), "not on a CUDA device.*cpu"),
            (random(8, 8, 8), "rank 3, needed 2"),
            (random(8, 16).T, "not contiguous.*axis 1, stride 16"),
            (random(8, 7), "16 bytes"),
            (random(8, 16)[:, 1:], "16 bytes"),
            (random(7, 8), "16 bytes"),
            (random(8, 8).to_sparse(), "sparse"),
        ):
            with self.subTest(cause=cause):
                self.assertRaisesRegex(RuntimeError, f"cudasafe: .*{cause}", transpose, matrix)
        self.assertTrue(transpose_op.transposes())


class Exchange(unittest.TestCase):
    def setUp(self):
        self.ops = torch.ops.cudasafe_test
        self.before = self.ops.pool_bytes()

    def assert_pool_empties(self):
        # The driver reports a graph's destruction asynchronously, from its own thread.
        deadline = time.monotonic() + 5
        while self.ops.pool_bytes() != self.before and time.monotonic() < deadline:
            time.sleep(0.01)
        self.assertEqual(self.ops.pool_bytes(), self.before)

    def test_dlpack_both_ways(self):
        values = random(300, 70)
        held = torch.cuda.memory_allocated()
        result = self.ops.copied(values.clone())
        self.assertTrue(torch.equal(result, values))
        self.assertEqual(self.ops.pool_bytes(), self.before + 4 * values.numel())
        self.assertEqual(torch.cuda.memory_allocated(), held)
        del result
        self.assert_pool_empties()

    def test_temporaries_from_torch(self):
        source, target = random(1024, 1024), random(1024, 1024)
        self.ops.use_torch_allocator(True)
        self.addCleanup(self.ops.use_torch_allocator, False)
        held = torch.cuda.memory_allocated()
        torch.cuda.reset_peak_memory_stats()
        # The host runs ahead of the GPU, and each call still reuses the last one's block.
        torch.cuda._sleep(100_000_000)
        for _ in range(20):
            self.ops.copy_through_temporary(source, target)
        self.assertEqual(torch.cuda.max_memory_allocated(), held + source.nbytes)
        self.assertEqual(torch.cuda.memory_allocated(), held)
        self.assertTrue(torch.equal(source, target))

        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            self.ops.copy_through_temporary(source, target)
        self.assertGreaterEqual(torch.cuda.memory_allocated(), held + source.nbytes)
        source.copy_(random(1024, 1024))
        graph.replay()
        self.assertTrue(torch.equal(source, target))
        self.assertEqual(self.ops.pool_bytes(), self.before)

    def test_graph_keeps_our_buffer(self):
        source, target = random(300, 70), random(300, 70)
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            self.ops.copy_through_temporary(source, target)
        self.assertEqual(self.ops.pool_bytes(), self.before + 4 * source.numel())
        graph.replay()
        self.assertTrue(torch.equal(source, target))
        del graph
        self.assert_pool_empties()


if __name__ == "__main__":
    if not torch.cuda.is_available() or torch.cuda.get_device_capability() != (9, 0):
        skip("it needs a Hopper GPU")
    # Each extension takes most of a minute to compile.
    builds = [
        [sys.executable, "-B", "-c", code]
        for code in (
            "import axpy_op",
            "import gpt_ops",
            f"import cudasafe; cudasafe.load('cudasafe_cases', {str(HERE / 'torch_operators.cu')!r})",
        )
    ]
    with ThreadPoolExecutor() as pool:
        others = [pool.submit(subprocess.run, command, cwd=EXAMPLES, check=True) for command in builds]
        transpose_op.build(HERE / "torch_exchange.cpp")
    for build in others:
        build.result()
    unittest.main(argv=[*sys.argv, *([] if sys.argv[1:] else ["__main__", "torch_operator_cases"])], module=None)
