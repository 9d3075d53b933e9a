"""The manual's tables, headline and chart, made from what the benchmarks saved in results/."""

import json
import statistics
from pathlib import Path
from typing import Any

RESULTS = Path(__file__).with_name("results")
PEERS = {"stock": "Stock export", "pytorch": "PyTorch", "onnx": "ONNX Runtime"}
COLUMNS = PEERS | {
    "openvino": "OpenVINO",
    "litert": "LiteRT",
    "ncnn": "ncnn",
    "fastest": "Fastest peer",
}
SUITES = ("held-out", "tuned", "other", "needless-work")
CONVOLUTIONAL = ("resnet18", "esrgan", "safmn", "vocoder")
QUANTIZERS = {
    "modelwhy": "**modelwhy**",
    "executorch_static": "ExecuTorch",
    "executorch_dynamic": "ExecuTorch",
    "torchao": "torchao",
    "nncf": "NNCF, on OpenVINO",
    "onnxruntime": "ONNX Runtime",
}
CHART_STYLE = """
text{font:13px system-ui,sans-serif;fill:#1a2027}.faint{fill:#59636e;font-size:12px}
.page{fill:#fff}line{stroke:#59636e}.stock{fill:#0b62c4}.pytorch{fill:#e69f00}.onnx{fill:#8a97a6}
@media(prefers-color-scheme:dark){text{fill:#e6eaef}.faint{fill:#9ba6b2}.page{fill:#12161b}
.stock{fill:#79b8ff}}"""

Models = dict[str, dict[str, float]]


def load(name: str) -> Any:
    return json.loads((RESULTS / f"{name}.json").read_text())


def mean_of(models: Models, peer: str) -> float:
    return statistics.geometric_mean(one[peer] for one in models.values() if peer in one)


def factor(ratio: float | None) -> str:
    return "" if ratio is None else f"{ratio:.{2 if ratio < 10 else 0}f}x"


def table(header: list[str], rows: list[list[str]], aligned: bool = False) -> str:
    lines = [header, ["---", *["--:"] * (len(header) - 1)], *rows]
    if aligned:
        first, *others = (max(map(len, column)) for column in zip(*lines, strict=True))
        lines = [[line[0].ljust(first), *map(str.rjust, line[1:], others)] for line in lines]
    return "\n".join(f"|{'|'.join(line)}|" for line in lines)


def by_gain(models: Models) -> list[tuple[str, dict[str, float]]]:
    return sorted(models.items(), key=lambda item: -item[1].get("stock", 0))


def ratio_table(models: Models, more: dict[str, str], aligned: bool = False) -> str:
    """With those of COLUMNS and `more` that some model has. A mean is over its column's cells."""
    columns = {
        key: title
        for key, title in (COLUMNS | more).items()
        if any(key in one for one in models.values())
    }
    rows = [
        [model, f"{one['repaired_ms']:g}", *(factor(one.get(key)) for key in columns)]
        for model, one in by_gain(models)
    ]
    rows.append(["**Geometric mean**", "", *(factor(mean_of(models, key)) for key in columns)])
    return table(["Model", "Repaired, ms", *columns.values()], rows, aligned)


def speed_table(name: str) -> str:
    """Of the default repair. The last columns are of the one with flags, if the run had any."""
    result = load(name)
    models = result["models"]
    for tuned in result.get("variants", {}).values():
        for model, ratios in tuned.items():
            models[model] |= {f"tuned {key}": ratio for key, ratio in ratios.items()}
    more = {"tuned default": "Gain from tuning", "tuned fastest": "Tuned, to fastest peer"}
    return ratio_table(models, more)


def versions() -> str:
    used = load("held-out-avx512")["versions"]
    return f"With {', '.join(f'{package} {version}' for package, version in used.items())}."


def processor_table() -> str:
    runs = [load(f"tuned-{vectors}")["models"] for vectors in ("avx2", "avx512")]
    rows = [[name, *(factor(run[name]["onnx"]) for run in runs)] for name in CONVOLUTIONAL]
    return table(["Model", "AVX2", "AVX-512"], rows)


def quantized_table() -> str:
    rows = []
    for name, result in load("quantized").items():
        for maker, title in QUANTIZERS.items():
            if one := result.get(maker):
                figures = f"{one['error']:.1%}", f"{one['bytes'] / 1e6:.1f}", factor(one["time"])
                rows.append([name if maker == "modelwhy" else "", title, *figures])
    return table(["Model", "Quantized by", "Error", "MB", "Time"], rows)


def headline() -> str:
    models = load("held-out-avx512")["models"]
    stock, pytorch, onnx = (factor(mean_of(models, peer)) for peer in PEERS)
    return (
        f"On {len(models)} pretrained models that it was not tuned on, repaired files run **{stock}"
        f"** as fast as the stock export,\n{pytorch} as fast as PyTorch, {onnx} as fast as ONNX "
        f"Runtime, and {factor(mean_of(models, 'fastest'))} as fast as the best of four other "
        "runtimes for each\n(geometric means; two cores of an AMD Zen 5, AVX-512). Convolutional "
        "models gain more with `--tune`, above all with only AVX2.\n"
        "See [Benchmarks](docs/benchmarks.md)."
    )


def chart() -> str:
    """A group of bars for each held-out model, one for each peer."""
    models = by_gain(load("held-out-avx512")["models"])
    width, height, left, top, floor = 760, 250, 40, 56, 222
    pitch, bar = (width - left) / len(models), 32
    unit = (floor - top - 14) / max(one[peer] for _, one in models for peer in PEERS)
    shapes = [
        f'<rect class="page" width="{width}" height="{height}" rx="8"/>',
        '<text x="12" y="22" font-weight="600">How many times as fast the repaired file runs '
        "(AMD Zen 5, AVX-512, 2 threads)</text>",
        f'<line x1="{left}" x2="{width - 8}" y1="{floor - unit:.1f}" y2="{floor - unit:.1f}" '
        'stroke-dasharray="4 3"/>',
        f'<text class="faint" x="14" y="{floor - unit + 4:.1f}">1x</text>',
    ]
    for i, (peer, title) in enumerate(PEERS.items()):
        x = 12.0 + 160 * i
        shapes.append(f'<rect class="{peer}" x="{x}" y="33" width="11" height="11"/>')
        shapes.append(f'<text class="faint" x="{x + 16}" y="43">vs. {title}</text>')
    for group, (name, one) in enumerate(models):
        middle = left + pitch * (group + 0.5)
        shapes.append(f'<text x="{middle:.1f}" y="{floor + 18}" text-anchor="middle">{name}</text>')
        for i, peer in enumerate(PEERS):
            x, y = middle + bar * (i - 1), floor - unit * one[peer]
            shapes.append(
                f'<rect class="{peer}" x="{x - bar / 2 + 1:.1f}" y="{y:.1f}" width="{bar - 2}" '
                f'height="{floor - y:.1f}"/><text class="faint" x="{x:.1f}" '
                f'y="{min(y, floor - unit) - 4:.1f}" text-anchor="middle">{one[peer]:.1f}</text>'
            )
    frame = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" viewBox="0 0 {width} {height}">'
    )
    return "\n".join([frame, f"<style>{CHART_STYLE}</style>", *shapes, "</svg>\n"])


def passages() -> dict[str, str]:
    """By the name of the comment that marks each one's place."""
    tables = {f"{name}-avx512": speed_table(f"{name}-avx512") for name in SUITES}
    return tables | {
        "versions": versions(),
        "by-processor": processor_table(),
        "quantized": quantized_table(),
        "headline": headline(),
    }
