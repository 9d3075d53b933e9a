"""Times `explain --no-run` on graphs of the shapes that make a pass quadratic.

usage: pass_scale.py MODELWHY

Each is written as text, and made a .pte by the modelwhy-opt beside MODELWHY. A time is the median
of whole processes, which take turns.
"""

import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from processes import run

OPS = (2_000, 20_000)
TURNS = 5
TYPE = "f32[4,6,8]"
TURNED = ["input %x: f32[8,4,6]", "%v0 = XNNStaticTranspose(%x, perm=[1,2,0])"]


def chain(ops: int) -> Iterator[str]:
    """tanh and add in turns"""
    yield from TURNED
    for i in range(ops):
        step = f"XNNAdd(%v{i}, %v0)" if i % 2 else f"XNNTanh(%v{i})"
        yield f"%v{i + 1} = {step}"
    yield f"%y = XNNStaticTranspose(%v{ops}, perm=[2,0,1])"
    yield "return %y"


def permutes(ops: int) -> Iterator[str]:
    """permutes only"""
    yield "input %v0: f32[6,6,6]"
    for i in range(ops):
        yield f"%v{i + 1}: f32[6,6,6] = aten::permute_copy.out(%v{i}, [1,2,0])"
    yield f"return %v{ops}"


def wide(ops: int) -> Iterator[str]:
    """many readers of one tensor"""
    yield from TURNED
    for i in range(ops // 2):
        yield f"%b{i}: {TYPE} = aten::add.Scalar_out(%v0, {i + 2}, 1)"
    for i in range(ops // 2):
        yield f"%v{i + 1} = XNNMaximum(%v{i}, %b{i})"
    yield f"%y = XNNStaticTranspose(%v{ops // 2}, perm=[2,0,1])"
    yield "return %y"


def alike(ops: int) -> Iterator[str]:
    """constants that begin alike"""
    yield "input %v0: f32[80]"
    for i in range(ops):
        yield f"const %c{i}: f32[80] = [{'1,' * 79}{i + 2}]"
        yield f"%v{i + 1} = XNNMaximum(%v{i}, %c{i})"
    yield f"return %v{ops}"


def main(modelwhy: str) -> None:
    print(f"| Graph | {OPS[0]:,} ops | {OPS[1]:,} | Ratio |\n|---|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        text, models = Path(folder, "graph.ir"), [f"{folder}/{ops}.pte" for ops in OPS]
        for lines in chain, permutes, wide, alike:
            for ops, model in zip(OPS, models, strict=True):
                text.write_text("\n".join(lines(ops)))
                run(f"{modelwhy}-opt", str(text), "-o", model)
            turns = [
                [run(modelwhy, "explain", model, "--no-run").seconds for model in models]
                for _ in range(TURNS)
            ]
            few, many = (median(times) * 1000 for times in zip(*turns, strict=True))
            print(f"| {lines.__doc__} | {few:,.0f} ms | {many:,.0f} ms | {many / few:.1f} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
