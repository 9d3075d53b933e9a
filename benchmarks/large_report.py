"""The size of the HTML report of a 20,000-op model, and how long Chromium takes to show it.

usage: python benchmarks/large_report.py [MODELWHY]
"""

import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

# Resolves once a frame has been drawn, with the milliseconds since the file was asked for.
DRAWN = """new Promise(done =>
    requestAnimationFrame(() => requestAnimationFrame(() => done(performance.now()))))"""


def chain_of_ops(folder: Path, count: int) -> Path:
    """An ML Program as text, with names as long as a converter's."""
    kind = "tensor<fp16, [1, 64, 32, 32]>"
    names = ["x", *(f"encoder_layers_{i}_hidden_states_cast_fp16" for i in range(count))]
    lines = [
        f"{kind} {names[i + 1]} = "
        + (f"relu(x = {names[i]});" if i % 3 else f"add(x = {names[i]}, y = {names[i // 2]});")
        for i in range(count)
    ]
    path = folder / "model.mil"
    body = "\n".join(lines)
    path.write_text(
        f"program(1.3)\n{{\nfunc main<ios18>({kind} x) {{\n{body}\n}} -> ({names[-1]});\n}}"
    )
    return path


def main(modelwhy: str = "build/release/modelwhy") -> None:
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        report = Path(folder, "report.html")
        model = chain_of_ops(Path(folder), 20_000)
        subprocess.run([modelwhy, model, "--report", report], check=True, capture_output=True)
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        times = []
        for _ in range(5):
            page = browser.new_page()
            page.goto(report.as_uri())
            times.append(page.evaluate(DRAWN))
            page.close()
        print(f"{report.stat().st_size / 1e6:.1f} MB, shown in {statistics.median(times):.0f} ms")


if __name__ == "__main__":
    main(*sys.argv[1:])
