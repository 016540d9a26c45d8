"""Writes the manual's figures and chart from docs/results.json. With --check, only compares."""

import json
import math
import re
import sys
from pathlib import Path
from statistics import geometric_mean
from typing import NamedTuple
from xml.sax.saxutils import escape

ROOT = Path(__file__).resolve().parents[1]

HEADLINES = {
    "span": "Kernels on views",
    "collectives": "Softmax, layer norm and a tiled product",
    "checked": "Kernels with their checks on",
    "launch": "Host time of a launch",
    "alloc": "Host time to allocate and free",
    "foreign_stream": "Those two on a stream that cudasafe does not own",
    "permute_share": "5-D permute with 64-bit offsets",
    "tma_copy": "1 GiB copy through typed TMA",
    "gemm_any/large": "Large bf16 GEMM",
    "gemm_any/middling": "Middling bf16 GEMM",
    "gemm_any/decoding": "bf16 GEMM of up to 96 rows",
    "gemm_any/long_k": "bf16 GEMM with a small result and a long K",
    "gemm_fp8": "Block-scaled fp8 GEMM",
    "gemm_grouped": "Grouped GEMM",
    "conv_graph_api": "bf16 convolution",
    "attention": "Attention, forward",
    "attention_backward": "Attention, backward",
    "attention_decode": "Attention, paged decoding",
    "rest": "Textures, loaded kernels, registered memory and cuBLAS",
}

# Groups that are far from their baseline would flatten the chart's other bars.
CHART_LIMIT = 4


class Result(NamedTuple):
    name: str
    baseline: str
    unit: str
    ours: float
    theirs: float
    ratio: float
    spread: float
    gpu: str

    @property
    def card(self) -> str:
        return self.gpu.removeprefix("NVIDIA ").split()[0]


Groups = dict[str, list[Result]]


def read_groups() -> Groups:
    groups: Groups = {}
    for fields in json.loads((ROOT / "docs" / "results.json").read_text()):
        result = Result(**fields)
        groups.setdefault(result.name.rsplit("/", 1)[0], []).append(result)
    return groups


def mean_ratio(results: list[Result]) -> float:
    return geometric_mean(result.ratio for result in results)


def figure(value: float) -> str:
    """Three or four significant digits, with no exponent."""
    return f"{value:,.{3 if value < 2 else 2 if value < 10 else 1 if value < 1000 else 0}f}"


def table(header: list[str], rows: list[list[str]], groups: Groups) -> str:
    cards = sorted({result.gpu for results in groups.values() for result in results})
    lines = ["| " + " | ".join(row) + " |" for row in (header, ["---"] * len(header), *rows)]
    return "\n".join([f"Measured on: {', '.join(cards)}.", "", *lines])


def all_cases(groups: Groups) -> str:
    rows = [
        [f"`{r.name}`", f"`{r.baseline}`", figure(r.ours), figure(r.theirs), r.unit]
        + [f"**{figure(r.ratio)}**", f"{r.spread:.1%}", r.card]
        for results in groups.values()
        for r in results
    ]
    return table(["Case", "Baseline", "Ours", "Theirs", "Unit", "Ratio", "Spread", "GPU"], rows, groups)


def summary(title: str, results: list[Result]) -> list[str]:
    baselines = ", ".join(dict.fromkeys(f"`{result.baseline}`" for result in results))
    worst = min(result.ratio for result in results)
    cards = ", ".join(dict.fromkeys(result.card for result in results))
    return [title, baselines, f"{mean_ratio(results):.2f}", f"{worst:.2f}", cards]


def headlines(groups: Groups) -> str:
    rows = [summary(title, groups[name]) for name, title in HEADLINES.items()]
    return table(["Work", "Baseline", "Mean ratio", "Worst case", "GPU"], rows, groups)


def chart(groups: Groups) -> str:
    """A bar for each group's mean and a dot for each case, on a logarithmic axis."""
    shown = {name: results for name, results in groups.items() if 1 / CHART_LIMIT < mean_ratio(results) < CHART_LIMIT}
    width, row = 760, 24
    bottom = 44 + row * len(shown)

    def x(ratio: float) -> int:
        return round(400 + 130 * math.log2(ratio))

    def text(left: int, y: int, anchor: str, words: str) -> str:
        return f'<text x="{left}" y="{y}" text-anchor="{anchor}">{escape(words)}</text>'

    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{bottom + 28}"'
        ' font-family="sans-serif" font-size="13">',
        '<rect width="100%" height="100%" fill="white"/>',
        text(width // 2, 22, "middle", "Speed as a ratio to the baseline: each case, and mean / worst"),
    ]
    for tick in (0.25, 0.5, 1, 2, 4):
        colour = "black" if tick == 1 else "#ddd"
        parts.append(f'<path d="M{x(tick)} 36V{bottom}" stroke="{colour}"/>')
        parts.append(text(x(tick), bottom + 18, "middle", str(tick)))
    for number, (name, results) in enumerate(shown.items()):
        y, mean = 52 + row * number, mean_ratio(results)
        colour = "#6aa6d9" if mean >= 1 else "#e8a15c"
        parts.append(f'<path d="M{x(1)} {y}H{x(mean)}" stroke="{colour}" stroke-width="14"/>')
        parts += [f'<circle cx="{x(result.ratio)}" cy="{y}" r="2.5"/>' for result in results]
        parts.append(text(12, y + 4, "start", f"{name} ({results[0].card})"))
        worst = min(result.ratio for result in results)
        parts.append(text(width - 12, y + 4, "end", f"{mean:.2f} / {worst:.2f}"))
    return "\n".join([*parts, "</svg>", ""])


def with_figures(page: Path, figures: str) -> str:
    before, _, after = re.split(r"<!-- /?figures -->", page.read_text())
    return f"{before}<!-- figures -->\n{figures}\n<!-- /figures -->{after}"


def main() -> None:
    groups = read_groups()
    readme, page = ROOT / "README.md", ROOT / "docs" / "benchmarks.md"
    files = {
        readme: with_figures(readme, headlines(groups)),
        page: with_figures(page, all_cases(groups)),
        page.with_suffix(".svg"): chart(groups),
    }
    for path, content in files.items():
        if "--check" not in sys.argv:
            path.write_text(content)
        elif path.read_text() != content:
            sys.exit(f"{path.name} differs from docs/results.json; run benchmarks/report.py")


if __name__ == "__main__":
    main()
